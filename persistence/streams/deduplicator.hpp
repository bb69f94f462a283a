#pragma once

#include <functional>
#include <map>
#include <set>

#include "messages/protocols/store_requests.hpp"
#include "persistence/streams/record_cache.hpp"

namespace weir::streams {

/// Remembers which sequence numbers each stream has had from each producer. The records live on
/// disk; memory holds a bounded number of recent ones.
class Deduplicator : public RecordCache<ProducerRecord> {
 public:
  /// What is left of a batch once the events seen before are taken out.
  struct Fresh {
    BatchPtr batch;
    PayloadPtr events;
    uint64_t duplicates = 0;
    uint64_t filtered = 0;  ///< New sequence numbers whose events a gatherer's filter removed.
  };

  using RecordCache::RecordCache;

  /// `stream` is the number of the stream's first log. The batch is returned as it is, with its
  /// bytes, unless part of it is a duplicate.
  Result<Fresh> admit(uint32_t stream, BatchPtr batch, PayloadPtr events, Timestamp now);

  /// Records a batch that is stored whatever has been seen, as a mirror's are.
  Result<> note(uint32_t stream, const Batch& batch, Timestamp now);
  /// Undoes that, for a batch that is removed.
  Result<> forget(uint32_t stream, const Batch& batch, Timestamp now);

  /// Makes the records of the log `other` count as the stream's. There may be millions, so they
  /// stay where they are, and are looked up with the stream's own.
  Result<> inherit(uint32_t stream, uint32_t other);

  /// The stored records of the page with that name.
  Result<ProducerPage> page(uint32_t stream, const std::string& name);
  Result<> note(uint32_t stream, const ProducerPage& page, Timestamp now);

  /// Whether `admit` would leave nothing of the batch.
  Result<bool> has_all(uint32_t stream, const Batch& batch);

  /// Looks at a bounded number of records, and stages the removal of those last seen before their
  /// stream's `horizon`. Returns whether it has been through them all.
  Result<bool> expire_some(const std::function<Timestamp(uint32_t stream)>& horizon);

  /// Forgets what is in memory, staged or not.
  void reset();

 private:
  /// The logs whose records the stream has inherited.
  Result<std::set<uint32_t>*> inheritance_of(uint32_t stream);
  /// Adds what the log has of the producer, staged or stored.
  Result<> add_record(uint32_t log, const Id& producer, ProducerRecord& into);
  Result<ProducerRecord*> load(const std::string& key);
  /// Its record, which the next commit stores.
  Result<ProducerRecord*> heard_from(uint32_t stream, const Id& producer, Timestamp now);

  std::map<uint32_t, std::set<uint32_t>> inheritances_;
};

}  // namespace weir::streams
