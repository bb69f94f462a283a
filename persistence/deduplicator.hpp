#pragma once

#include <functional>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "persistence/records.hpp"

namespace weir {

/// Remembers which sequence numbers each stream has had from each producer. The records live on
/// disk; memory holds a bounded number of recent ones.
class Deduplicator {
 public:
  /// What is left of a batch once the events seen before are taken out.
  struct Fresh {
    BatchPtr batch;
    PayloadPtr events;
    uint64_t duplicates = 0;
    uint64_t filtered = 0;  ///< New sequence numbers whose events a gatherer's filter removed.
  };

  explicit Deduplicator(KeyValueStore& disk) : disk_(disk) {}

  /// `stream` is the number of the stream's first log. The batch is returned as it is, with its
  /// bytes, unless part of it is a duplicate.
  Result<Fresh> admit(uint32_t stream, BatchPtr batch, PayloadPtr events, Timestamp now);

  /// Records a batch that is stored whatever has been seen, as a mirror's are.
  Result<> note(uint32_t stream, const Batch& batch, Timestamp now);

  /// Adds the committed records of the log `other` to the stream's.
  Result<> absorb(uint32_t stream, uint32_t other);

  /// Whether `admit` would leave nothing of the batch.
  Result<bool> has_all(uint32_t stream, const Batch& batch);

  /// Adds the records that `admit` changed, for the write that holds the batches.
  void stage(std::vector<Change>& changes);

  /// Looks at a bounded number of records, and stages the removal of those last seen before their
  /// stream's `horizon`. Returns whether it has been through them all.
  Result<bool> expire_some(const std::function<Timestamp(uint32_t stream)>& horizon,
                           std::vector<Change>& changes);

  /// Forgets what is in memory, staged or not.
  void reset();

 private:
  Result<ProducerRecord*> load(const std::string& key);
  /// Its record, which the next commit stores.
  Result<ProducerRecord*> heard_from(uint32_t stream, const Id& producer, Timestamp now);

  KeyValueStore& disk_;
  std::map<std::string, ProducerRecord> recent_;
  std::set<std::string> changed_;
  std::string expire_from_;
};

}  // namespace weir
