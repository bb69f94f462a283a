#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/plugins/fetchers/tailing/tailed_file.hpp"
#include "actors/runtime/watched.hpp"
#include "messages/model/stream.hpp"

namespace weir {

/// All content that the file fetcher knows, with its checkpoints and descriptors. A `FileScan`
/// brings it up to date.
class FileTracker {
 public:
  struct Settings {
    std::vector<std::string> patterns;
    std::vector<std::string> excluded;
    Watched<std::set<std::string>> own_outputs;
    uint64_t max_files = 0;
  };

  enum class Place : uint8_t { at_path, deleted_but_open, missing };

  struct Tracked {
    uint64_t number = 0;
    TailedFile file;
    Place place = Place::at_path;
    Timestamp left_at;      ///< When it was last found to have left its place.
    uint32_t searches = 0;  ///< Since then, in vain.
    bool archived = false;  ///< It was deleted after a compressor had copied it.
                            /// What is being added to it seems to be a copy of the live file.
    bool awaits_truncation = false;
    /// Its time and offset at the last look.
    std::optional<std::pair<Timestamp, uint64_t>> looked_at;

    [[nodiscard]] bool is_live() const { return place == Place::at_path && !file.rotated(); }
  };

  /// What was written under one path, oldest first.
  struct Family {
    std::vector<Tracked*> members;
    Timestamp horizon;
    /// Its folders are searched in each scan up to the first after this.
    std::optional<Timestamp> searched_until;
    bool unsettled = false;   ///< The last scan saw a rotation half done.
    bool unreadable = false;  ///< It could not read a file that may be a member.
  };

  explicit FileTracker(Settings settings) : settings_(std::move(settings)) {}

  Result<> restore(const std::vector<Checkpoint>& checkpoints);
  std::vector<Checkpoint> take_checkpoints();

  [[nodiscard]] const std::map<uint64_t, Tracked>& files() const { return files_; }
  [[nodiscard]] std::map<std::string, Family>& families() { return families_; }

  /// To be called after each use, so that its descriptor is counted and any change is stored.
  void record_use(Tracked& tracked, bool changed);

 private:
  friend class FileScan;

  Tracked& add(TailedFile file);
  void forget(Tracked& tracked);
  void forget_oldest_dormant();
  Family& rename_family(const std::string& origin, const std::string& path);
  /// Notes when these patterns were first used. True if that is now.
  bool begin(Timestamp now);
  /// The node's outputs, also under the names that rotation has given them.
  std::set<FileIdentity> outputs_at(const std::set<std::string>& paths);

  Settings settings_;
  std::map<uint64_t, Tracked> files_;
  std::map<std::string, Family> families_;  ///< By origin.
  uint64_t next_number_ = 0;
  std::set<uint64_t> changed_;
  std::set<uint64_t> open_;
  size_t most_dormant_ = 1024;

  std::string began_with_;
  Timestamp began_at_;
  bool began_changed_ = false;

  // What one scan leaves for the next.
  std::optional<Timestamp> scanned_at_;
  std::set<FileIdentity> unconfirmed_;
  std::deque<FileIdentity> past_outputs_;
};

}  // namespace weir
