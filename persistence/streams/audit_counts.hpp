#pragma once

#include "messages/model/audit.hpp"
#include "persistence/streams/record_cache.hpp"

namespace weir::streams {

/// Counts of events by their creation minute, for each log and for each group on it. They commit
/// with what they count. They live on disk; memory holds a bounded number of recent ones.
class AuditCounts {
 public:
  AuditCounts(KeyValueStore& disk, Staged& staged) : disk_(disk), counts_(disk, staged) {}

  /// Counts a batch that is stored at `offset`.
  Result<> count_stored(const Id& log, const Batch& batch, uint64_t offset, bool entered,
                        Timestamp now);
  Result<> count_consumed(const Id& log, const std::string& group,
                          const std::vector<MinuteCount>& minutes, Timestamp now);
  /// Counts what is in `sent` and not in `stored`.
  Result<> count_repeats(const Id& log, const Batch& sent, const Batch& stored, Timestamp now);
  /// Takes another copy's counts of repeats, where they are higher.
  Result<> merge_repeats(const Id& log, const std::vector<AuditPoint>& theirs);

  /// Adds the counts from `first_minute` on to `points`. Nothing may be staged.
  Result<> read(const Id& log, Tier tier, const std::string& group, int64_t first_minute,
                std::vector<AuditPoint>& points);

  /// Stages the removal of a log's counts.
  Result<> forget(const Id& log);
  /// Looks at a bounded number of counts, and removes those last changed before `horizon`.
  Result<bool> expire_some(Timestamp horizon);

  struct Counts {
    using Key = std::string;
    using Value = AuditCount;
    static constexpr keys::Record record = keys::Record::audit;
    static Key stored_key(const Key& key) { return key; }
    static Key key_in(std::string_view key) { return Key(key); }
    static std::string stored_value(const Value& value);
  };

  /// For the journal to commit.
  [[nodiscard]] RecordCache<Counts>& counts() { return counts_; }
  [[nodiscard]] bool has_staged() const { return counts_.has_changes(); }

 private:
  Result<AuditCount*> load(const std::string& key);
  /// The count is written with the next commit.
  Result<AuditCount*> change(const std::string& key, Timestamp now);

  KeyValueStore& disk_;
  RecordCache<Counts> counts_;
};

}  // namespace weir::streams
