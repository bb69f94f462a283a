#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/fetchers/tailed_file.hpp"
#include "actors/output_paths.hpp"
#include "messages/stream.hpp"

namespace weir {

/// Works out which content is in which file, through rotations that it saw and those that it slept
/// through. Both are the same problem: some content is no longer where it was.
class FileTracker {
 public:
  struct Settings {
    std::vector<std::string> patterns;
    std::vector<std::string> excluded;
    std::shared_ptr<const OutputPaths> own_outputs;
    uint64_t max_files = 0;
  };

  explicit FileTracker(Settings settings) : settings_(std::move(settings)) {}

  void restore(const std::vector<Checkpoint>& checkpoints);

  /// Brings `files` up to date. Returns what keeps a file from being read, if anything does.
  std::optional<Error> scan(Timestamp now);

  /// By number; older content has the lower one.
  [[nodiscard]] std::map<uint64_t, TailedFile>& files() { return files_; }
  [[nodiscard]] const std::map<uint64_t, TailedFile>& files() const { return files_; }

  void mark_changed(uint64_t number) { changed_.insert(number); }
  std::vector<Checkpoint> take_checkpoints();

 private:
  /// A path whose content went elsewhere, and what was known of it then.
  struct Rotation {
    Timestamp known_until;
    TextEncoding encoding = TextEncoding::unknown;
  };

  bool follow(uint64_t number, TailedFile& file, const std::vector<FileFacts>& matches);
  bool find_moved(TailedFile& file, const std::vector<FileFacts>& candidates);
  bool find_copy(TailedFile& file, const std::vector<FileFacts>& neighbours);
  [[nodiscard]] std::vector<FileFacts> missed_generations(const std::string& origin,
                                                          const Rotation& rotation) const;
  void adopt(const FileFacts& facts, const std::string& rotated_from);
  void retire_finished(const std::vector<FileFacts>& matches, Timestamp now);
  bool attach(TailedFile& file, const std::string& path, bool copy);
  void claim_outputs();
  bool is_unwanted(const TailedFile& file, const std::vector<FileFacts>& matches) const;
  void put_to_sleep(uint64_t number, TailedFile file);
  bool wake(const FileFacts& facts);
  [[nodiscard]] bool is_excluded(const std::string& path) const;
  [[nodiscard]] bool is_free(const FileFacts& facts) const;
  bool may_be_copy_in_progress(const FileFacts& facts, const std::vector<FileFacts>& matches,
                               Timestamp now);
  void note_returns(const std::vector<FileFacts>& matches, bool first_scan);

  Settings settings_;
  std::map<uint64_t, TailedFile> files_;
  std::map<uint64_t, TailedFile> dormant_;
  std::map<uint64_t, Timestamp> rotated_since_;
  std::deque<FileIdentity> past_outputs_;
  bool scanned_ = false;
  uint64_t next_number_ = 0;
  std::set<uint64_t> changed_;

  // For one scan.
  std::set<std::string> outputs_;
  /// Files that are being read or are our own output, and so are not to be adopted.
  std::set<FileIdentity> claimed_;
  std::map<std::string, Rotation> rotations_;
  std::optional<Error> problem_;
};

}  // namespace weir
