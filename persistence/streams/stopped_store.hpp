#pragma once

#include "persistence/kv/data_directory.hpp"
#include "persistence/streams/storage.hpp"

namespace weir {

/// The data directory of a node that does not run. Opening and reading it mends what damage they
/// find, so unless that is wanted they work on a scratch copy.
class StoppedStore {
 public:
  static Result<std::unique_ptr<StoppedStore>> open(const std::string& path, bool mends);

  explicit StoppedStore(DataDirectory directory) : directory_(std::move(directory)) {}
  ~StoppedStore();

  Result<StoreView> view();

  /// Visits a log's entries from an offset on. Each batch is inflated, or else told as a gap.
  Result<> read(const StreamName& stream, const LogView& log, uint64_t from,
                const std::function<Result<>(const Entry&)>& visit);

  /// Reads every key, the APM store's too, so that no damaged file goes unnoticed.
  Result<> check_files(const std::function<void()>& on_key);
  Result<> close() { return store_->journal.close(); }

  /// What was wrong with the files, as far as they have been read.
  [[nodiscard]] const std::vector<std::string>& damage() const { return damage_; }

  /// The events of a log that its node knew to be lost.
  [[nodiscard]] uint64_t known_losses(const Id& log) const;

 private:
  Result<> start(bool mends);
  std::unique_ptr<KeyValueStore> disk_at(const std::string& path, const std::string& what);

  DataDirectory directory_;
  std::string scratch_;
  std::string path_;
  SystemRandom random_;
  std::vector<std::string> damage_;
  std::map<Id, uint64_t> known_losses_;
  std::shared_ptr<KeyValueStore> disk_;
  std::optional<streams::Storage> store_;
};

}  // namespace weir
