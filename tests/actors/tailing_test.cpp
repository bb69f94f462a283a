#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "actors/fetchers/file_source.hpp"
#include "actors/fetchers/rotated_names.hpp"
#include "sim/simulator/seeded_random.hpp"
#include "tests/support.hpp"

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
  [[nodiscard]] Timestamp wall() const { return from_nanoseconds(0) + 500'000h + elapsed_; }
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
             : random_.one_in(2) ? "app.log"
                                 : "app.log*",
             random_.one_in(3) ? 1 : 100) {
    rig_.write(log_, "");
    if (linked_) fs::create_symlink(log_, rig_.folder() + "shop.link");
    must(rig_.start());
    rig_.run_for(1s);
  }

  void run() {
    for (int step = 0; step < 30; ++step) {
      const uint64_t choice = random_.below(10);
      if (choice < 5) write();
      if (choice == 5 || choice == 6) rotate();
      if (choice == 7) replace();
      if (choice == 8 && rig_.is_up())
        rig_.run_for(random_.pick(std::array<Duration, 3>{1s, 10s, 3min}));
      if (choice == 9) rig_.pass(random_.up_to(2min));
      interleave();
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
  void interleave() {
    rig_.pass(random_.pick(std::array<Duration, 3>{1ms, 10ms, 100ms}));
    if (random_.one_in(20)) {
      story_ += rig_.is_up() ? " KILL" : " START";
      rig_.is_up() ? rig_.kill() : must(rig_.start());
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
      const std::string next = fmt::format("{}.{}{}", log_, generations_.size() - i + 1, ending);
      fs::rename(std::exchange(generations_[i], next), next);
      interleave();
    }
    const std::string name =
        dated_ ? fmt::format("{}.{}", log_, 20260101 + generations_.size()) : log_ + ".1";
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
  std::string log_ = rig_.folder() + "app.log";
  bool copies_ = random_.one_in(2);
  bool dated_ = random_.one_in(2);
  size_t uncompressed_ = random_.pick(std::array<size_t, 3>{0, 1, 1000});
  Strings generations_;  ///< Oldest first.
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
