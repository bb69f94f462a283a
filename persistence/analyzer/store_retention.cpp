// The part of Store that purges trees, logs, metrics and business data.

#include "persistence/analyzer/store.hpp"

namespace weir::apm {
namespace {

/// The room of what is purged may come back only with a compaction.
constexpr Duration reclaiming_time = 2s;
/// Room comes back by whole tables.
constexpr uint64_t extra_room_bytes = 8 * mib;
/// Live tails read a part here, also if ClickHouse has it.
constexpr Duration tailing_time = 1min;

}  // namespace

uint64_t Store::dataset_bytes() const {
  uint64_t total = 0;
  for (const Volumes& volumes : datasets_) total += volumes.bytes();
  for (const Parts& parts : parts_) total += parts.bytes();
  return total;
}

Limits Store::limits_now() const {
  Limits limits = settings_.limits;
  const uint64_t free_bytes = disk_->free_bytes();
  const uint64_t room = free_bytes - std::min(free_bytes, settings_.reserve_bytes);
  limits.dataset_bytes =
      std::min(limits.dataset_bytes, dataset_bytes() + std::min(room, limits.dataset_bytes));
  return limits;
}

bool Store::leaves(Dataset dataset) const {
  return dataset != Dataset::logs &&
         !(dataset == Dataset::trees ? settings_.trees_go_to : settings_.reports_go_to).empty();
}

std::optional<Store::Purgeable> Store::first_volume(Dataset dataset, Timestamp now) {
  Volumes& volumes = volumes_of(dataset);
  if (volumes.list().empty()) return std::nullopt;
  const Volume volume = volumes.list().front();
  const bool awaits_index = dataset != Dataset::business && volumes.first_unindexed(0) < volume.end;
  if ((leaves(dataset) && volumes.sent < volume.end) ||
      (awaits_index && (leaves(dataset) || exports_rows())))
    return std::nullopt;
  const bool is_due = leaves(dataset) || now - volume.written > settings_.limits.datasets.at(
                                                                    static_cast<size_t>(dataset));
  return Purgeable{volume.written, is_due, [=, &volumes](WriteSet& writes) {
                     if (!is_due)
                       volumes.note_purged_early(std::min(volume.latest, volume.written));
                     volumes.drop_before(volume.end);
                     volumes.save(writes);
                   }};
}

std::optional<Store::Purgeable> Store::first_part(Signal signal, Timestamp now) {
  Parts& parts = parts_of(signal);
  if (parts.list().empty()) return std::nullopt;
  const search::PartInfo part = parts.list().front();
  if (exports_rows() && part.sent == Timestamp()) return std::nullopt;
  const Duration retention = settings_.limits.datasets.at(static_cast<size_t>(dataset_of(signal)));
  const bool is_due =
      exports_rows() ? now - part.sent > tailing_time : now - part.written > retention;
  return Purgeable{part.written, is_due, [=, this, &parts](WriteSet& writes) {
                     parts.drop_first(writes);
                     if (is_due || exports_rows()) return;
                     Volumes& volumes = volumes_of(dataset_of(signal));
                     volumes.note_purged_early(std::min(part.latest, part.written));
                     volumes.save(writes);
                   }};
}

Result<> Store::make_room(Timestamp now) {
  const auto is_over = [&] { return dataset_bytes() > settings_.limits.dataset_bytes; };
  const auto is_short = [&] { return disk_->free_bytes() < settings_.reserve_bytes; };
  if (!is_over() && !is_short()) return {};
  WEIR_TRY(purge(now, settings_.reserve_bytes));
  if (is_over())
    return fail(Code::full,
                "apm.max_size is taken up by what ClickHouse or Cassandra has yet to get");
  if (is_short()) return fail(Code::full, "the disk is full: less than node.disk_reserve is free");
  return {};
}

Result<> Store::purge(Timestamp now, uint64_t wanted_bytes) {
  uint64_t most_bytes = settings_.limits.dataset_bytes;
  uint64_t most_metric_bytes = settings_.metrics.bytes;
  const uint64_t free_bytes = disk_->free_bytes();
  if (free_bytes < wanted_bytes && (now < made_room_ || now > made_room_ + reclaiming_time)) {
    made_room_ = now;
    const uint64_t lacking = wanted_bytes - free_bytes + extra_room_bytes;
    // The larger gives way, or a flood of logs would take a month of metrics with it.
    const uint64_t larger = std::max(dataset_bytes(), metrics_.parts.bytes());
    uint64_t& most = larger == dataset_bytes() ? most_bytes : most_metric_bytes;
    most = std::min(most, larger - std::min(larger, lacking));
  }
  WriteSet writes{*disk_};
  metrics_.purge(writes, now - settings_.metrics.retention, most_metric_bytes);
  while (true) {
    std::optional<Purgeable> oldest;
    for (const std::optional<Purgeable>& first :
         {first_part(Signal::logs, now), first_part(Signal::spans, now),
          first_volume(Dataset::trees, now), first_volume(Dataset::logs, now),
          first_volume(Dataset::business, now)}) {
      if (first && (first->is_due || dataset_bytes() > most_bytes) &&
          (!oldest || first->written < oldest->written))
        oldest = first;
    }
    if (!oldest) break;
    oldest->drop(writes);
  }
  if (writes.changes.empty()) return {};
  WEIR_TRY(write(writes));
  discard_dropped();
  return {};
}

void Store::discard_dropped() {
  for (const Volumes& volumes : datasets_) volumes.discard(*disk_);
  for (const Parts& parts : parts_) parts.discard(*disk_);
  metrics_.discard(*disk_);
}

}  // namespace weir::apm
