#pragma once

#include <deque>
#include <map>
#include <string_view>

#include "actors/ingest/fetcher.hpp"
#include "actors/plugins/fetchers/tailing/file_tracker.hpp"

namespace weir {

/// Reads the tracked files in turn, a batch from each.
class FileSource final : public Source {
 public:
  struct Settings {
    FileTracker::Settings tracking;
    TailedFile::Format format;
    Duration scan_interval{};
    Duration flush_after{};
  };

  explicit FileSource(Settings settings)
      : settings_(std::move(settings)), tracker_(settings_.tracking) {}

  Result<> restore(const std::vector<Checkpoint>& checkpoints) override {
    return tracker_.restore(checkpoints);
  }
  Fetched fetch(Instant now, Timestamp wall) override;
  [[nodiscard]] Details inspect() const override;

 private:
  struct FailedRead {
    Error error;
    Instant retry_at;
  };

  void scan(Instant now, Timestamp wall);
  void read_next(Instant now, Timestamp wall, Fetched& fetched);
  [[nodiscard]] Duration newline_wait_of(const FileTracker::Tracked& tracked, Instant now) const;

  Settings settings_;
  FileTracker tracker_;
  std::optional<Instant> started_at_;
  Instant next_scan_;
  std::optional<Duration> rest_;  ///< Between scans, if the last fetch made one.
  std::optional<Error> scan_problem_;
  std::string loss_;
  std::map<uint64_t, FailedRead> failures_;  ///< Of the last read, by the file's number.

  /// Until the next scan, for each origin by its first file's number. A file waits for its older
  /// generations.
  std::map<uint64_t, std::deque<FileTracker::Tracked*>> due_;
  uint64_t last_turn_ = UINT64_MAX;
};

}  // namespace weir
