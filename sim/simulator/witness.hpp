#pragma once

#include <bitset>
#include <map>
#include <set>

#include "messages/model/stream.hpp"
#include "persistence/streams/records.hpp"
#include "sim/simulator/disk.hpp"
#include "sim/simulator/world.hpp"

namespace weir::sim {

/// Sees every batch that becomes durable on any disk, and so knows where each event is without
/// asking a node. It checks that copies of a log agree, and that none has an event twice.
class Witness {
 public:
  explicit Witness(World& world) : world_(world) {}

  void watch(Disk& disk, const std::string& node);

  /// Notes that a log has lost these events for good, so that they may never arrive.
  void forfeit(const Batch& batch);
  [[nodiscard]] bool is_forfeited(const Id& producer, uint64_t sequence) const;

  /// How many disks have synced the event.
  [[nodiscard]] size_t copies_of(const Id& producer, uint64_t sequence) const;

  /// How many events of a stream have been given an offset in a tier. One that has had two offsets,
  /// as after a failover or a promotion, counts twice.
  [[nodiscard]] uint64_t offsets_given(const std::string& stream, Tier tier) const;

  /// Whether any merged or mirrored copy of a stream has been purged.
  [[nodiscard]] bool has_purged(const std::string& stream) const {
    return purged_.contains(stream);
  }

  /// How many events were purged from a stream's merged logs other than this one.
  [[nodiscard]] uint64_t purged_outside(const std::string& stream, const Id& log) const;

  [[nodiscard]] uint64_t heaviest_batch_bytes() const { return heaviest_batch_bytes_; }
  [[nodiscard]] uint64_t largest_batch_bytes() const { return largest_batch_bytes_; }

 private:
  struct Fate {
    std::bitset<32> disks;
    bool forfeited = false;
  };

  struct Place {
    Range sequences;
    Range offsets;  ///< Of their batch.
  };

  void on_durable(size_t disk, const std::vector<Change>& changes);
  void note_removed(size_t disk, const streams::LogRecord& log, const std::string& key);
  void note_skipped(size_t disk, const streams::LogRecord& log);
  /// Whether some copy of the log has a gap in place of these events.
  [[nodiscard]] bool were_skipped(const Id& log, const Id& producer, Range sequences);
  Fate& fate_of(const Id& producer, uint64_t sequence);
  [[nodiscard]] Fate known_fate_of(const Id& producer, uint64_t sequence) const;

  World& world_;
  std::vector<std::string> nodes_;  ///< By disk.
  std::map<Id, std::vector<Fate>> fates_;

  /// The checksum of the batch at each log, epoch and offset.
  std::map<std::tuple<Id, uint64_t, uint64_t>, uint64_t> batches_;

  /// The sequence numbers that each disk's copy of each log has of each producer.
  std::map<std::tuple<size_t, uint32_t, Id, Id>, Ranges> stored_;
  std::map<std::pair<std::string, Tier>, uint64_t> offsets_given_;
  std::map<std::pair<size_t, uint32_t>, uint64_t> ends_;  ///< By disk and log number.
  /// By log: the offsets that some copy has skipped, because they were purged before it got them.
  std::map<Id, Ranges> skipped_;
  std::map<std::pair<Id, Id>, std::vector<Place>> places_;           ///< By log and producer.
  std::map<std::pair<size_t, std::string>, std::vector<Run>> runs_;  ///< By disk and batch's key.
  std::map<std::pair<Id, uint64_t>, size_t> writers_;     ///< The disk, by log and epoch.
  std::map<std::string, std::map<Id, uint64_t>> purged_;  ///< The highest head of each log.
  uint64_t heaviest_batch_bytes_ = 0;
  uint64_t largest_batch_bytes_ = 0;
};

}  // namespace weir::sim
