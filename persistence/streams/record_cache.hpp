#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "persistence/streams/commit.hpp"
#include "persistence/streams/keys.hpp"
#include "persistence/streams/records.hpp"

namespace weir::streams {

/// A bounded number of recent records of one type, by their stored keys, in front of those on disk.
template <class Value>
class RecordCache {
 public:
  RecordCache(KeyValueStore& disk, Staged& staged) : disk_(disk), staged_(staged) {}

  [[nodiscard]] bool has_changes() const { return !changed_.empty(); }

  /// Stages the changes. Memory keeps them until `confirm` says that they are on disk.
  void stage() {
    writing_ = true;
    for (const std::string& key : std::exchange(changed_, {}))
      staged_.put(key, encode(recent_.at(key)));
  }

  void confirm() {
    writing_ = false;
    trim();
  }

  /// Forgets what is in memory, staged or not.
  void reset() {
    recent_.clear();
    changed_.clear();
  }

 protected:
  void trim() {
    if (writing_ || recent_.size() <= most_recent + changed_.size()) return;
    std::erase_if(recent_, [&](const auto& known) { return !changed_.contains(known.first); });
  }

  void remove(std::string key) {
    recent_.erase(key);
    staged_.put(std::move(key), std::nullopt);
  }

  /// Looks at a bounded number of stored records, and removes those for whose key and value
  /// `has_expired`. Returns whether it has been through them all.
  Result<bool> remove_expired(keys::Record type, const KeyValueStore::Visitor& has_expired) {
    size_t seen = 0;
    const auto visit = [&](std::string_view key, std::string_view value) {
      if (++seen > records_per_expiry_step) {
        expire_from_ = key;
        return false;
      }
      if (has_expired(key, value) && !changed_.contains(std::string(key))) remove(std::string(key));
      return true;
    };
    const std::string from = std::max(std::exchange(expire_from_, {}), keys::first(type));
    WEIR_TRY(disk_.scan(records_space, from, keys::end(type), visit));
    return expire_from_.empty();
  }

  KeyValueStore& disk_;
  Staged& staged_;
  std::map<std::string, Value> recent_;
  std::set<std::string> changed_;  ///< The next commit stores these.

 private:
  static constexpr size_t most_recent = 4096;
  static constexpr size_t records_per_expiry_step = 5000;

  bool writing_ = false;
  std::string expire_from_;
};

}  // namespace weir::streams
