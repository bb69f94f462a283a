#include <fmt/core.h>

#include "actors/plugins/fetchers/tailing/rotated_names.hpp"
#include "messages/codecs/compression.hpp"
#include "sim/simulator/seeded_random.hpp"
#include "tests/unit/actors/plugins/fetchers/tail_rig.hpp"

namespace weir::test {
namespace {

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

}  // namespace
}  // namespace weir::test
