#include "sim/simulator/witness.hpp"

#include <fmt/core.h>

#include "persistence/streams/keys.hpp"
#include "persistence/streams/stored_batches.hpp"

namespace weir::sim {

void Witness::watch(Disk& disk, const std::string& node) {
  disk.on_durable = std::bind_front(&Witness::on_durable, this, nodes_.size());
  nodes_.push_back(node);
}

uint64_t Witness::purged_outside(const std::string& stream, const Id& log) const {
  uint64_t count = 0;
  if (!has_purged(stream)) return count;
  for (const auto& [other, head] : purged_.at(stream)) count += other == log ? 0 : head;
  return count;
}

void Witness::on_durable(size_t disk, const std::vector<Change>& changes) {
  for (const Change& change : changes) {
    if (change.space == fingerprint_space) continue;
    if (change.space == records_space) {
      if (!change.key.starts_with(static_cast<char>(keys::Record::log))) continue;
      const streams::LogRecord log = streams::decode_log(change.value.value()).value();
      const bool is_copy = log.stream.tier == Tier::merged || log.stream.tier == Tier::mirror;
      if (is_copy && log.head > 0) {
        uint64_t& head = purged_[log.stream.name][log.id];
        head = std::max(head, log.head);
      }
      if (is_copy) note_skipped(disk, log);
      continue;
    }
    const auto number = read_big_endian<uint32_t>(change.key);
    const auto record =
        std::ranges::find(changes, keys::record(keys::Record::log, number), &Change::key);
    const streams::LogRecord log = streams::decode_log(record->value.value()).value();
    if (is_internal(log.stream.name)) continue;
    if (!change.value) {
      note_removed(disk, log, change.key);
      continue;
    }
    const auto stamp = streams::Stamp::of(change.key, change.value.value());
    const BatchPtr batch = batch_in(*change.value);
    const std::string what =
        fmt::format("{} has offsets {} to {} of {} ({}, {}) in epoch {:x}", nodes_[disk],
                    stamp.first, stamp.end, log.stream.name, name_of(log.stream.tier),
                    log.id.hex().substr(0, 4), stamp.epoch);
    world_.note(what);
    if (log.stream.tier == Tier::mirror) note_skipped(disk, log);
    const bool is_mended = stamp.end <= log.mended_end && stamp.end <= ends_[{disk, number}];
    if (!is_mended) ends_[{disk, number}] = stamp.end;
    const auto [known, is_new] =
        batches_.emplace(std::tuple(log.id, stamp.epoch, stamp.first), checksum(batch->bytes()));
    world_.expect(known->second == checksum(batch->bytes()),
                  "all copies of a log have the same bytes at an epoch and offset, but " + what);
    world_.expect(!is_new || !is_mended, "a mended batch is the one that was there, but " + what);
    if (is_mended) continue;
    world_.expect(!is_new || log.stream.tier != Tier::mirror,
                  "a mirror has only what a primary has synced, but " + what);
    if (log.stream.tier == Tier::merged && is_new)
      world_.expect(writers_.emplace(std::pair(log.id, stamp.epoch), disk).first->second == disk,
                    "an epoch has one writer, but " + what);
    runs_[{disk, change.key}] = batch->header().runs;
    if (is_new) offsets_given_[{log.stream.name, log.stream.tier}] += batch->count();
    heaviest_batch_bytes_ = std::max<uint64_t>(heaviest_batch_bytes_, batch->weight());
    largest_batch_bytes_ = std::max<uint64_t>(largest_batch_bytes_, change.value->size());
    for (const Run& run : batch->header().runs) {
      const Range sequences{run.first_sequence, run.first_sequence + run.count};
      Ranges& stored = stored_[{disk, number, log.id, run.producer}];
      // A copy that got a gap in their place does not know them, and may merge them again.
      world_.expect(!remove_range(stored, sequences) ||
                        is_forfeited(run.producer, sequences.first) ||
                        were_skipped(log.id, run.producer, sequences),
                    "no log has an event twice, but " + what);
      if (is_new) places_[{log.id, run.producer}].push_back({sequences, {stamp.first, stamp.end}});
      add_range(stored, sequences);
      for (uint64_t sequence = sequences.first; sequence < sequences.end; ++sequence)
        fate_of(run.producer, sequence).disks.set(disk);
    }
  }
}

void Witness::note_removed(size_t disk, const streams::LogRecord& log, const std::string& key) {
  world_.note(fmt::format("{} takes {} back to {}", nodes_[disk], log.stream.name, log.tail));
  ends_[{disk, log.number}] = log.tail;
  for (const Run& run : runs_[{disk, key}])
    remove_range(stored_[{disk, log.number, log.id, run.producer}],
                 {run.first_sequence, run.first_sequence + run.count});
}

void Witness::note_skipped(size_t disk, const streams::LogRecord& log) {
  if (const uint64_t end = ends_[{disk, log.number}]; log.head > end)
    add_range(skipped_[log.id], {end, log.head});
}

bool Witness::were_skipped(const Id& log, const Id& producer, Range sequences) {
  Ranges unexcused{sequences};
  for (const Place& place : places_[{log, producer}]) {
    if (Ranges skipped = skipped_[log]; remove_range(skipped, place.offsets))
      remove_range(unexcused, place.sequences);
  }
  return unexcused.empty();
}

Witness::Fate& Witness::fate_of(const Id& producer, uint64_t sequence) {
  std::vector<Fate>& fates = fates_[producer];
  if (fates.size() <= sequence) fates.resize(sequence + 1);
  return fates[sequence];
}

Witness::Fate Witness::known_fate_of(const Id& producer, uint64_t sequence) const {
  const auto fates = fates_.find(producer);
  return fates != fates_.end() && sequence < fates->second.size() ? fates->second[sequence]
                                                                  : Fate();
}

void Witness::forfeit(const Batch& batch) {
  for (const Run& run : batch.header().runs) {
    for (uint32_t i = 0; i < run.count && fates_.contains(run.producer); ++i)
      fate_of(run.producer, run.first_sequence + i).forfeited = true;
  }
}

bool Witness::is_forfeited(const Id& producer, uint64_t sequence) const {
  return known_fate_of(producer, sequence).forfeited;
}

size_t Witness::copies_of(const Id& producer, uint64_t sequence) const {
  return known_fate_of(producer, sequence).disks.count();
}

uint64_t Witness::offsets_given(const std::string& stream, Tier tier) const {
  const auto found = offsets_given_.find({stream, tier});
  return found == offsets_given_.end() ? 0 : found->second;
}

}  // namespace weir::sim
