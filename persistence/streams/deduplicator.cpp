#include "persistence/streams/deduplicator.hpp"

#include <algorithm>

#include "messages/codecs/batch.hpp"
#include "persistence/streams/keys.hpp"

namespace weir::streams {

Result<std::set<uint32_t>*> Deduplicator::inheritance_of(uint32_t stream) {
  if (const auto found = inheritances_.find(stream); found != inheritances_.end())
    return &found->second;
  std::set<uint32_t> logs;
  WEIR_TRY(disk_.scan(records_space, keys::record(keys::Record::inheritance, stream),
                      keys::record(keys::Record::inheritance, stream + 1),
                      [&](std::string_view key, std::string_view /*value*/) {
                        logs.insert(read_big_endian<uint32_t>(keys::name_in(key)));
                        return true;
                      }));
  return &(inheritances_[stream] = std::move(logs));
}

Result<> Deduplicator::add_record(uint32_t log, const Id& producer, ProducerRecord& into) {
  const auto add = [&](const ProducerRecord& known) {
    into.last_seen = std::max(into.last_seen, known.last_seen);
    for (const Range& range : known.sequences.ranges()) into.sequences.insert(range);
  };
  const std::string key = keys::producer(log, producer);
  if (const auto found = recent_.find(key); found != recent_.end()) {
    add(found->second);
    return {};
  }
  WEIR_LET(stored, disk_.get(records_space, key));
  return stored ? decode_producer(*stored).map(add) : Result<>();
}

Result<ProducerRecord*> Deduplicator::load(const std::string& key) {
  if (const auto found = recent_.find(key); found != recent_.end()) return &found->second;
  const uint32_t stream = keys::log_in(key);
  const Id producer = keys::producer_in(key);
  ProducerRecord record;
  WEIR_TRY(add_record(stream, producer, record));
  WEIR_LET(inherited, inheritance_of(stream));
  for (const uint32_t log : *inherited) WEIR_TRY(add_record(log, producer, record));
  return &(recent_[key] = std::move(record));
}

Result<ProducerRecord*> Deduplicator::heard_from(uint32_t stream, const Id& producer,
                                                 Timestamp now) {
  std::string key = keys::producer(stream, producer);
  WEIR_LET(record, load(key));
  record->last_seen = now;
  changed_.insert(std::move(key));
  return record;
}

Result<Deduplicator::Fresh> Deduplicator::admit(uint32_t stream, BatchPtr batch, PayloadPtr events,
                                                Timestamp now) {
  Fresh fresh;
  std::vector<Run> kept;
  std::vector<uint32_t> kept_at;  // The index in the batch of each kept run's first event.
  uint32_t run_at = 0;
  for (const Run& run : batch->header().runs) {
    WEIR_LET(record, heard_from(stream, run.producer, now));
    fresh.duplicates += run.count;
    for (const auto part :
         record->sequences.insert({run.first_sequence, run.first_sequence + run.span})) {
      const auto skipped =
          static_cast<uint32_t>(std::min<uint64_t>(part.first - run.first_sequence, run.count));
      const auto span = static_cast<uint32_t>(part.end - part.first);
      const uint32_t count = std::min(span, run.count - skipped);
      kept.push_back({run.producer, part.first, count, span});
      kept_at.push_back(run_at + skipped);
      fresh.duplicates -= count;
      fresh.filtered += span - count;
    }
    run_at += run.count;
  }
  if (fresh.duplicates == 0) {
    fresh.batch = std::move(batch);
    fresh.events = std::move(events);
    return fresh;
  }
  PayloadBuilder builder;
  if (fresh.duplicates < batch->count()) {
    WEIR_LET(all, events ? Result<PayloadPtr>(events) : batch->inflate());
    for (size_t i = 0; i < kept.size(); ++i) {
      all->for_each(kept_at[i], kept_at[i] + kept[i].count,
                    [&](uint32_t /*index*/, const Event& event) { builder.add(event); });
    }
  }
  fresh.events = builder.finish();
  fresh.batch = seal_batch(batch->header().tenant, kept, *fresh.events);
  return fresh;
}

Result<> Deduplicator::note(uint32_t stream, const Batch& batch, Timestamp now) {
  for (const Run& run : batch.header().runs) {
    WEIR_LET(record, heard_from(stream, run.producer, now));
    record->sequences.insert({run.first_sequence, run.first_sequence + run.span});
  }
  return {};
}

Result<> Deduplicator::forget(uint32_t stream, const Batch& batch, Timestamp now) {
  for (const Run& run : batch.header().runs) {
    WEIR_LET(record, heard_from(stream, run.producer, now));
    record->sequences.erase({run.first_sequence, run.first_sequence + run.span});
  }
  return {};
}

Result<> Deduplicator::inherit(uint32_t stream, uint32_t other) {
  WEIR_LET(theirs, inheritance_of(other));
  WEIR_LET(ours, inheritance_of(stream));
  std::set<uint32_t> logs = *theirs;
  logs.insert(other);
  logs.erase(stream);
  for (const uint32_t log : logs) {
    ours->insert(log);
    staged_.put(keys::record(keys::Record::inheritance, stream, big_endian(log)), "");
    for (auto& [key, record] : recent_) {
      if (keys::log_in(key) == stream) WEIR_TRY(add_record(log, keys::producer_in(key), record));
    }
  }
  return {};
}

Result<ProducerPage> Deduplicator::page(uint32_t stream, const std::string& name) {
  constexpr size_t page_bytes = 1 * mib;
  const std::string gap_end = name.substr(0, sizeof(uint64_t));
  ProducerPage page{name};
  size_t bytes = 0;
  const auto add = [&](std::string_view key, std::string_view value) {
    if (bytes < page_bytes) {
      page.records.emplace(keys::name_in(key), value);
      bytes += key.size() + value.size();
    } else {
      page.next = gap_end + std::string(keys::name_in(key));
    }
    return page.next.empty();
  };
  WEIR_TRY(disk_.scan(records_space,
                      keys::record(keys::Record::producer, stream, name.substr(gap_end.size())),
                      keys::record(keys::Record::producer, stream + 1), add));
  return page;
}

Result<> Deduplicator::note(uint32_t stream, const ProducerPage& page, Timestamp now) {
  for (const auto& [name, stored] : page.records) {
    const Id producer = keys::producer_in(keys::record(keys::Record::producer, stream, name));
    WEIR_LET(record, heard_from(stream, producer, now));
    // The other node's damage must not count as this disk's.
    const ProducerRecord theirs = decode_producer(stored).value_or(ProducerRecord());
    for (const Range& range : theirs.sequences.ranges()) record->sequences.insert(range);
  }
  return {};
}

Result<bool> Deduplicator::has_all(uint32_t stream, const Batch& batch) {
  trim();
  for (const Run& run : batch.header().runs) {
    WEIR_LET(record, load(keys::producer(stream, run.producer)));
    if (!record->sequences.contains({run.first_sequence, run.first_sequence + run.span})) {
      return false;
    }
  }
  return true;
}

Result<bool> Deduplicator::expire_some(const std::function<Timestamp(uint32_t stream)>& horizon) {
  return remove_expired(keys::Record::producer, [&](std::string_view key, std::string_view value) {
    const auto record = decode_producer(value);
    return !record || record->last_seen < horizon(keys::log_in(key));
  });
}

void Deduplicator::reset() {
  RecordCache::reset();
  inheritances_.clear();
}

}  // namespace weir::streams
