#pragma once

#include <fcntl.h>
#include <sys/stat.h>

#include <filesystem>
#include <fstream>

#include "actors/plugins/fetchers/tailing/file_source.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {

namespace fs = std::filesystem;

/// A tailer on virtual time, and real files whose times are set from that.
class TailRig {
 public:
  explicit TailRig(const std::string& pattern = "app.log", uint64_t max_files = 100) {
    settings = {{{folder() + pattern}, {}, {}, max_files}, {1 * mib}, 100ms, forever};
  }

  [[nodiscard]] std::string folder() const { return scratch_.path() + '/'; }
  [[nodiscard]] Timestamp wall() const { return from_nanoseconds(0) + 400'000h + elapsed_; }
  [[nodiscard]] bool is_up() const { return source_.has_value(); }
  void pass(Duration time) { elapsed_ += time; }
  void kill() { source_.reset(); }

  Result<> start() {
    std::vector<Checkpoint> checkpoints;
    for (const auto& [key, value] : stored) checkpoints.push_back({key, value});
    return source_.emplace(settings).restore(checkpoints);
  }

  bool fetch() {
    const Source::Fetched fetched = source_.value().fetch(Instant(elapsed_), wall());
    for (const Checkpoint& checkpoint : fetched.checkpoints) {
      if (checkpoint.value) stored[checkpoint.key] = *checkpoint.value;
      if (!checkpoint.value) stored.erase(checkpoint.key);
    }
    if (fetched.events) {
      fetched.events->for_each([&](uint32_t /*index*/, const Event& event) {
        lines.emplace_back(event.body);
        files.push_back(text_at(event.attributes, "file"));
        cuts.push_back(event.attributes.find("weir.cut").has_value());
      });
    }
    if (!fetched.note.empty()) note = fetched.note;
    problem = fetched.problem ? fetched.problem->message : "";
    return fetched.more;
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

  FileSource::Settings settings;  ///< For the next start.
  Strings lines;
  Strings files;
  std::vector<bool> cuts;
  std::string note;
  std::string problem;
  std::map<std::string, std::string> stored;

 private:
  Scratch scratch_;
  std::optional<FileSource> source_;
  Duration elapsed_{};
};

}  // namespace weir::test
