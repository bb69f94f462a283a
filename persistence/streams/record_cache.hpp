#pragma once

#include <algorithm>
#include <map>
#include <set>

#include "persistence/streams/commit.hpp"
#include "persistence/streams/keys.hpp"

namespace weir::streams {

/// A bounded number of recent records of one type, in front of those on disk. `Type` gives their
/// `Key` and `Value`, their `record` type, and `stored_key`, `key_in` and `stored_value`.
template <class Type>
class RecordCache {
 public:
  using Key = typename Type::Key;
  using Value = typename Type::Value;

  RecordCache(KeyValueStore& disk, Staged& staged) : disk_(disk), staged_(staged) {}

  /// What is in memory. Whoever changes one of these calls `note_change`.
  [[nodiscard]] std::map<Key, Value>& recent() { return recent_; }
  [[nodiscard]] Value* find(const Key& key) {
    const auto found = recent_.find(key);
    return found == recent_.end() ? nullptr : &found->second;
  }
  void note_change(const Key& key) { changed_.insert(key); }
  [[nodiscard]] bool has_changes() const { return !changed_.empty(); }

  /// Stages the changes. Memory keeps them until `confirm` says that they are on disk.
  void stage() {
    writing_ = true;
    for (const Key& key : std::exchange(changed_, {}))
      staged_.put(Type::stored_key(key), Type::stored_value(recent_.at(key)));
  }

  void confirm() {
    writing_ = false;
    trim();
  }

  void trim() {
    if (writing_ || recent_.size() <= most_recent + changed_.size()) return;
    std::erase_if(recent_, [&](const auto& known) { return !changed_.contains(known.first); });
  }

  /// Forgets what is in memory, staged or not.
  void reset() {
    recent_.clear();
    changed_.clear();
  }

  void remove(std::string_view stored_key) {
    recent_.erase(Type::key_in(stored_key));
    staged_.put(std::string(stored_key), std::nullopt);
  }

  /// Looks at a bounded number of stored records, and removes those for whose key and value
  /// `has_expired`. Returns whether it has been through them all.
  Result<bool> expire_some(const KeyValueStore::Visitor& has_expired) {
    size_t seen = 0;
    const auto visit = [&](std::string_view key, std::string_view value) {
      if (++seen > records_per_expiry_step) {
        expire_from_ = key;
        return false;
      }
      if (has_expired(key, value) && !changed_.contains(Type::key_in(key))) remove(key);
      return true;
    };
    const std::string from = std::max(std::exchange(expire_from_, {}), keys::first(Type::record));
    WEIR_TRY(disk_.scan(records_space, from, keys::end(Type::record), visit));
    return expire_from_.empty();
  }

 private:
  static constexpr size_t most_recent = 4096;
  static constexpr size_t records_per_expiry_step = 5000;

  KeyValueStore& disk_;
  Staged& staged_;
  std::map<Key, Value> recent_;
  std::set<Key> changed_;
  bool writing_ = false;
  std::string expire_from_;
};

}  // namespace weir::streams
