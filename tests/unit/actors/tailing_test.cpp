#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "actors/plugins/fetchers/tailing/file_source.hpp"
#include "actors/plugins/fetchers/tailing/rotated_names.hpp"
#include "sim/simulator/seeded_random.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

namespace fs = std::filesystem;

/// A tailer on virtual time, and real files whose times are set from that.
class TailRig {
 public:
  TailRig(const std::string& pattern, uint64_t max_files) {
    settings_ = {{{folder() + pattern}, {}, std::make_shared<OutputPaths>(), max_files},
                 {1 * mib},
                 100ms,
                 forever};
  }

  [[nodiscard]] std::string folder() const { return scratch_.path() + '/'; }
  [[nodiscard]] Timestamp wall() const { return from_nanoseconds(0) + 400'000h + elapsed_; }
  [[nodiscard]] bool is_up() const { return source_.has_value(); }
  void pass(Duration time) { elapsed_ += time; }
  void kill() { source_.reset(); }

  Result<> start() {
    std::vector<Checkpoint> checkpoints;
    for (const auto& [key, value] : stored) checkpoints.push_back({key, value});
    return source_.emplace(settings_).restore(checkpoints);
  }

  bool fetch() {
    const Source::Harvest harvest = source_.value().fetch(Instant(elapsed_), wall());
    for (const Checkpoint& checkpoint : harvest.checkpoints) {
      if (checkpoint.value) stored[checkpoint.key] = *checkpoint.value;
      if (!checkpoint.value) stored.erase(checkpoint.key);
    }
    if (harvest.events) std::ranges::move(bodies_of(*harvest.events), std::back_inserter(lines));
    problem = harvest.problem ? harvest.problem->message : "";
    return harvest.more;
  }

  void run_for(Duration time) {
    for (const Duration end = elapsed_ + time; elapsed_ < end;
         pass(std::max<Duration>(100ms, time / 20))) {
      while (fetch()) {
      }
    }
  }

  void write(const std::string& path, std::string_view bytes,
             std::ios::openmode mode = std::ios::app) const {
    std::ofstream(path, mode) << bytes;
    set_time(path, wall());
  }

  static void set_time(const std::string& path, Timestamp time) {
    const timespec stamp{to_nanoseconds(time) / 1'000'000'000,
                         to_nanoseconds(time) % 1'000'000'000};
    ASSERT_EQ(::utimensat(AT_FDCWD, path.c_str(), std::array{stamp, stamp}.data(), 0), 0);
  }

  Strings lines;
  std::string problem;
  std::map<std::string, std::string> stored;

 private:
  Scratch scratch_;
  FileSource::Settings settings_;
  std::optional<FileSource> source_;
  Duration elapsed_{};
};

/// Does to a log what writers, logrotate, the kubelet, rsync and editors do. Between any two of
/// their system calls the tailer may look, die or start.
class TailTrial {
 public:
  explicit TailTrial(uint64_t seed)
      : random_(seed),
        linked_(random_.one_in(4)),
        rig_(linked_             ? "*.link"
             : random_.one_in(2) ? "*/app.log"
                                 : "*/app.log*",
             random_.one_in(3) ? 1 : 100) {
    fs::create_directory(folder_of(log_));
    rig_.write(log_, "");
    if (linked_) fs::create_symlink(log_, rig_.folder() + "shop.link");
    must(rig_.start());
    rig_.run_for(1s);
  }

  void run() {
    for (int step = 0; step < 30; ++step) {
      const uint64_t choice = random_.below(10);
      if (choice < 5) write();
      if (choice == 5 || choice == 6) appends_ ? append_to_archive() : rotate();
      if (choice == 9 && !linked_ && random_.one_in(4)) move_folder();
      if (choice == 7) replace();
      if (choice == 8 && rig_.is_up())
        rig_.run_for(random_.pick(std::array<Duration, 3>{1s, 10s, 3min}));
      if (choice == 9) rig_.pass(random_.up_to(2min));
      interleave(true);
    }
    end_line();
    if (!rig_.is_up()) must(rig_.start());
    rig_.run_for(30s);
    EXPECT_EQ(rig_.problem, "");
    const auto [got, wanted] = std::ranges::mismatch(rig_.lines, written_);
    EXPECT_TRUE(got == rig_.lines.end() && wanted == written_.end())
        << rig_.lines.size() << " lines for " << written_.size() << ", and "
        << (got == rig_.lines.end() ? "none" : *got) << " for "
        << (wanted == written_.end() ? "none" : *wanted) << ", after" << story_;
  }

 private:
  void interleave(bool between_steps = false) {
    rig_.pass(random_.pick(std::array<Duration, 3>{1ms, 10ms, 100ms}));
    // In a new folder, a file that is half rewritten cannot be told from a new one.
    if (random_.one_in(20) && (between_steps || !moved_)) {
      story_ += rig_.is_up() ? " KILL" : " START";
      rig_.is_up() ? rig_.kill() : must(rig_.start());
      if (std::exchange(moved_, false)) rig_.run_for(1s);
    }
    for (uint64_t left = random_.below(3); left > 0 && rig_.is_up(); --left) {
      story_ += '.';
      rig_.fetch();
    }
  }

  void write() {
    std::string text = std::exchange(unwritten_, "");
    for (uint64_t left = 1 + random_.below(random_.one_in(3) ? 100 : 3); left > 0; --left)
      text += written_.emplace_back(fmt::format("{} {:x}", written_.size(), random_.next())) + '\n';
    const size_t size = text.size() - (random_.one_in(4) ? random_.below(10) : 0);
    unwritten_ = text.substr(size);
    story_ += fmt::format(" write<{}", written_.size());
    rig_.write(log_, text.substr(0, size));
  }

  void end_line() { rig_.write(log_, std::exchange(unwritten_, "")); }

  void write_slowly(const std::string& path, const std::string& bytes) {
    rig_.write(path, "", std::ios::trunc);
    interleave();
    const size_t half = random_.below(bytes.size());
    rig_.write(path, bytes.substr(0, half));
    interleave();
    rig_.write(path, bytes.substr(half));
    interleave();
  }

  void rotate() {
    end_line();
    story_ += copies_ ? " copytruncate" : " rename";
    for (size_t i = 0; !dated_ && i < generations_.size(); ++i) {
      const std::string ending = generations_[i].substr(uncompressed_name(generations_[i]).size());
      const std::string next =
          fmt::format("{}.{}{}{}", log_, generations_.size() - i + 1, added_, ending);
      fs::rename(std::exchange(generations_[i], next), next);
      interleave();
    }
    const std::string name =
        fmt::format("{}.{}{}", log_, dated_ ? 20260101 + generations_.size() : 1, added_);
    generations_.push_back(name);
    if (copies_) {
      write_slowly(name, must(read_file(log_, mib)));
    } else {
      fs::rename(log_, name);
      interleave();
    }
    rig_.write(log_, "", std::ios::trunc);
    interleave();
    if (generations_.size() > uncompressed_)
      compress(generations_[generations_.size() - 1 - uncompressed_]);
  }

  void append_to_archive() {
    end_line();
    story_ += " append";
    std::string bytes;
    put_compressed(bytes, Compression::gzip, must(read_file(log_, mib)));
    rig_.write(log_ + ".1.gz", bytes);
    rig_.write(log_, "", std::ios::trunc);
  }

  /// To another file system, while the node is down.
  void move_folder() {
    story_ += " MOVE";
    if (!rig_.is_up()) must(rig_.start());
    rig_.run_for(10s);
    rig_.kill();
    const std::string from = folder_of(log_);
    const std::string to = fmt::format("{}{}/", rig_.folder(), story_.size());
    fs::copy(from, to);
    for (const auto& entry : fs::directory_iterator(from))
      TailRig::set_time(to + file_name_of(entry.path()),
                        must(examine(entry.path().string())).modified);
    fs::remove_all(from);
    moved_ = true;
    log_ = to + file_name_of(log_);
    for (std::string& path : generations_) path.replace(0, from.size(), to);
  }

  void compress(std::string& path) {
    story_ += " compress";
    const Compression format = random_.one_in(2) ? Compression::gzip : Compression::zstd;
    const std::string source =
        std::exchange(path, path + (format == Compression::gzip ? ".gz" : ".zst"));
    std::string bytes;
    put_compressed(bytes, format, must(read_file(source, mib)));
    write_slowly(path, bytes);
    if (!dated_ || random_.one_in(2)) TailRig::set_time(path, must(examine(source)).modified);
    fs::remove(source);
  }

  void replace() {
    end_line();
    const std::string longer = must(read_file(log_, mib)) +
                               written_.emplace_back(fmt::format("{} added", written_.size())) +
                               '\n';
    const uint64_t how = random_.below(3);
    story_ += fmt::format(" {}<{}", std::array{"rsync", "editor", "cp"}.at(how), written_.size());
    if (how == 1) fs::rename(log_, log_ + '~');
    interleave();
    write_slowly(how == 0 ? rig_.folder() + ".draft" : log_, longer);
    if (how == 0) fs::rename(rig_.folder() + ".draft", log_);
    if (how == 1) fs::remove(log_ + '~');
  }

  sim::SeededRandom random_;
  bool linked_;
  TailRig rig_;
  std::string log_ = rig_.folder() + "0/app.log";
  bool appends_ = random_.one_in(8);
  std::string added_ = random_.one_in(4) ? ".old" : "";
  bool copies_ = random_.one_in(2);
  bool dated_ = random_.one_in(2);
  size_t uncompressed_ = random_.pick(std::array<size_t, 3>{0, 1, 1000});
  Strings generations_;  ///< Oldest first.
  bool moved_ = false;   ///< Since the node was last up.
  Strings written_;
  std::string unwritten_;
  std::string story_;
};

/// WEIR_TAIL_SEEDS asks for more seeds.
TEST(Tailing, EachLineArrivesOnceAndInOrderWhateverIsDoneToItsFile) {
  const char* wanted = std::getenv("WEIR_TAIL_SEEDS");
  for (uint64_t seed = 1; seed <= (wanted == nullptr ? 300 : std::stoull(wanted)); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    TailTrial(seed).run();
  }
}

TEST(Tailing, ADamagedOffsetIsAnErrorAndNoFreshStart) {
  TailRig rig("app.log", 10);
  rig.stored["0"] = "damaged";
  EXPECT_THAT(error_of(rig.start()), HasSubstr("a stored offset is damaged"));
}

TEST(Tailing, AFolderOfManyFilesCanBeAwayForLong) {
  TailRig rig("logs/*.log", 10);
  fs::create_directory(rig.folder() + "logs");
  for (const std::string& name : numbers(0, 1100))
    rig.write(rig.folder() + "logs/" + name + ".log", "x\n");
  must(rig.start());
  rig.run_for(100ms);
  rig.kill();
  fs::rename(rig.folder() + "logs", rig.folder() + "away");
  must(rig.start());
  for (int scans = 0; scans < 4; ++scans, rig.pass(1h)) rig.fetch();
  fs::rename(rig.folder() + "away", rig.folder() + "logs");
  rig.run_for(100ms);
  EXPECT_EQ(rig.lines.size(), 1100);
}

TEST(Tailing, GenerationsThatSayTheSameAreEachRead) {
  TailRig rig("app.log", 10);
  const std::string log = rig.folder() + "app.log";
  rig.write(log, "done\n");
  must(rig.start());
  rig.run_for(1s);
  rig.kill();
  for (const char* date : {"-20260101", "-20260102"}) {
    fs::rename(log, log + date);
    rig.pass(24h);
    // Birth times are the real clock's, and must differ too.
    const int64_t born = must(examine(log + date)).identity.born_ns;
    do {
      fs::remove(log);
      rig.write(log, "done\n");
    } while (born != 0 && must(examine(log)).identity.born_ns == born);
  }
  must(rig.start());
  rig.run_for(10s);
  EXPECT_THAT(rig.lines, ElementsAre("done", "done", "done"));
}

TEST(Tailing, AnotherWritersFileIsNoGeneration) {
  TailRig rig("worker.log", 10);
  const std::string log = rig.folder() + "worker.log";
  rig.write(log, "one\n");
  must(rig.start());
  rig.run_for(1s);
  for (const char* other : {"worker-1.log", "worker.log-2"})
    rig.write(rig.folder() + other, "other\n");
  fs::rename(log, log + ".1");
  rig.write(log, "two\n");
  rig.run_for(10s);
  EXPECT_THAT(rig.lines, ElementsAre("one", "two"));
}

TEST(Tailing, GenerationsAreFoundUnderAnyNameThatLogrotateGives) {
  for (const char* form :
       {"app.log.{}.old", "app.log.{}.txt", "app.{}.log", "app..{}log", "app.log2026010{}",
        "app.log-2026-W0{}", "app.log_2026010{}.bak", "app-2026010{}.log", "app.log.{}.gzip",
        "app.log.old-2026010{}", "app.log-20260101-0{}h00"}) {
    SCOPED_TRACE(form);
    TailRig rig("app.log", 10);
    const std::string log = rig.folder() + "app.log";
    rig.write(log, "0\n");
    must(rig.start());
    rig.run_for(1s);
    rig.kill();
    for (const std::string& number : numbers(1, 4)) {
      fs::rename(log, rig.folder() + fmt::format(fmt::runtime(form), number));
      rig.pass(1h);
      rig.write(log, number + '\n');
    }
    for (const char* other : {"app-2.log", "app.log.1.lck", "app.2.err", "app2.log"})
      rig.write(rig.folder() + other, "other\n");
    must(rig.start());
    rig.run_for(10s);
    EXPECT_EQ(rig.lines, numbers(0, 4));
  }
}

TEST(Tailing, AFileThatIsAddedToItsArchiveIsReadOnce) {
  for (const std::string archive : {"app.log.1.gz", "app.log.1"}) {
    for (const bool from_before : {false, true}) {
      SCOPED_TRACE(fmt::format("{} {}", archive, from_before));
      TailRig rig("app.log", 10);
      const std::string log = rig.folder() + "app.log";
      const auto add = [&](const std::string& text) {
        std::string packed;
        put_compressed(packed, Compression::gzip, text);
        rig.write(rig.folder() + archive, archive.ends_with(".gz") ? packed : text);
      };
      if (from_before) add("from before\n");
      rig.pass(1h);
      rig.write(log, "");
      must(rig.start());
      for (int round = 0; round < 3; ++round) {
        rig.write(log, fmt::format("{}\n", 2 * round));
        rig.run_for(3min);
        rig.write(log, fmt::format("{}\n", 2 * round + 1));
        add(must(read_file(log, mib)));
        if (round == 1) rig.run_for(3s);
        rig.write(log, "", std::ios::trunc);
        rig.run_for(3s);
      }
      EXPECT_EQ(rig.lines, numbers(0, 6));
    }
  }
}

TEST(Tailing, TheDatedTargetsThatALinkPassedAreReadAndNoOthers) {
  const auto lines_of = [](const Strings& targets, const Strings& others) {
    TailRig rig("cur.log", 10);
    for (const std::string& target : targets) {
      fs::create_directories(folder_of(rig.folder() + target));
      rig.write(rig.folder() + target, target + '\n');
      fs::remove(rig.folder() + "cur.log");
      fs::create_symlink(target, rig.folder() + "cur.log");
      if (target == targets.front()) {
        must(rig.start());
        rig.run_for(1s);
        rig.kill();
      }
      rig.pass(24h);
    }
    for (const std::string& other : others) rig.write(rig.folder() + other, "other\n");
    must(rig.start());
    rig.run_for(10s);
    return rig.lines;
  };
  for (const auto& [targets, others] : std::vector<std::pair<Strings, Strings>>{
           {{"a-20260101.txt", "a-20260102.txt", "a-20260103.txt"},
            {"b-20260102.txt", "a-20260102.err", "a-20251231.txt", "a-20260104.txt"}},
           {{"w1-2026-01-05-80.log", "w1-2026-01-31-80.log", "w1-2026-02-05-80.log"},
            {"w2-2026-01-31-80.log", "w1-2026-01-31-81.log"}},
           {{"2025/12/31/a.log", "2026/01/01/a.log", "2026/01/02/a.log"}, {"2026/01/01/b.log"}},
           {{"a[1].1767225600", "a[1].1767312000", "a[1].1767398400"}, {"a1.1767312000"}},
           {{"worker-1.log", "worker-3.log"}, {"worker-2.log"}},
           {{"pid-2001.log", "pid-2050.log"}, {"pid-2020.log"}},
           {{"w1-20260101.log", "w3-20260103.log"}, {"w2-20260102.log"}}})
    EXPECT_EQ(lines_of(targets, others), targets);
}

TEST(Tailing, AnotherLogsGenerationInAFolderBelowIsNoCopy) {
  TailRig rig("app.log", 10);
  rig.write(rig.folder() + "app.log", "started\n");
  must(rig.start());
  rig.run_for(1s);
  fs::create_directory(rig.folder() + "other");
  for (const char* name : {"other/app.log", "other/app.log.1"})
    rig.write(rig.folder() + name, "started\nsecret\n");
  rig.write(rig.folder() + "app.log", "new\n", std::ios::trunc);
  rig.run_for(10s);
  EXPECT_THAT(rig.lines, ElementsAre("started", "new"));
}

TEST(Tailing, LinesReadBetweenTheCopyAndTheTruncationDoNotMakeTheCopyNew) {
  TailRig rig("app.log*", 10);
  const std::string log = rig.folder() + "app.log";
  rig.write(log, "one\n");
  must(rig.start());
  rig.run_for(1s);
  rig.write(log + ".1", "one\n");
  rig.write(log, "two\n");
  rig.run_for(1s);
  rig.write(log, "three\n", std::ios::trunc);
  rig.run_for(2min);
  EXPECT_THAT(rig.lines, ElementsAre("one", "two", "three"));
}

TEST(Tailing, ACopyThatIsNeverFollowedByATruncationIsNotRead) {
  TailRig rig("app.log*", 10);
  rig.write(rig.folder() + "app.log", "one\n");
  must(rig.start());
  rig.run_for(1s);
  for (const char* copy : {"app.log.1", "app.log.bak"}) rig.write(rig.folder() + copy, "one\n");
  rig.run_for(2min);
  EXPECT_THAT(rig.lines, ElementsAre("one"));
}

}  // namespace
}  // namespace weir::test
