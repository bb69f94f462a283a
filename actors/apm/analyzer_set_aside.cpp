// The part of Analyzer that keeps events which an analyzer that is down may have counted, until
// that one is back or has been forgotten.

#include "actors/apm/analyzer.hpp"

namespace weir::apm {
namespace {

constexpr Duration set_aside_interval = 500ms;
constexpr Duration dead_peer_interval = 5s;

/// A slice, as it is stored.
struct SetAside {
  std::string tenant;
  Timestamp arrival;
  Origin origin;
  std::string filtered;  ///< The payload, unless it is that of `origin.batch`.
  uint32_t begin = 0;
  uint32_t end = 0;

  friend auto fields(SetAside& it) {
    Identity& identity = it.origin.identity;
    return std::tie(it.tenant, it.arrival, it.filtered, it.begin, it.end, it.origin.log,
                    it.origin.first, it.origin.indices, it.origin.batch, identity.sender,
                    identity.merged, identity.stored, identity.begin, identity.committed,
                    identity.horizon);
  }
};

Result<FlatSlice> restore(const Checkpoint& entry, const Id& reader) {
  WEIR_LET(kept, unpack<SetAside>(entry.value.value()));
  WEIR_LET(events,
           kept.origin.batch ? kept.origin.batch->inflate() : Payload::parse(kept.filtered));
  const Slice slice{.events = events,
                    .begin = kept.begin,
                    .end = kept.end,
                    .producer = reader,
                    .origin = std::make_shared<const Origin>(kept.origin)};
  WEIR_LET(input, flatten(slice, kept.tenant, kept.arrival));
  return FlatSlice{slice, input};
}

}  // namespace

bool Analyzer::set_aside(const FlatSlice& taken) {
  const Slice& slice = taken.slice;
  const Origin& origin = *slice.origin;
  Progress& progress = progresses_[origin.log];
  const uint64_t end = origin.offset_of(slice.end - 1) + 1;
  if (first_gap(progress.offsets, origin.offset_of(slice.begin)).first >=
      std::min(end, progress.doubtful_end))
    return false;
  const SetAside kept{taken.input->tenant,
                      taken.input->arrival,
                      origin,
                      origin.batch ? "" : std::string(slice.events->bytes()),
                      slice.begin,
                      slice.end};
  open_.set_aside.push_back({origin.log.hex() + big_endian(origin.offset_of(slice.begin)) +
                                 big_endian(end) + big_endian(slice.begin),
                             pack(kept)});
  open_.flow += {slice.count(), slice.events->lines(slice.begin, slice.end).size()};
  progress.reader = {};
  progress.used = runtime().wall();
  open_.changed.insert(origin.log);
  return true;
}

void Analyzer::review_set_aside() {
  if (trouble_ || !has_set_aside_) return;
  const auto on_read = [this, run = run_](Result<std::vector<Checkpoint>> entries) {
    if (trouble_ || run != run_) return;
    has_set_aside_ = !entries || !entries->empty();
    if (!has_set_aside_) return;
    const bool can_ask =
        std::ranges::all_of(peers(), std::bind_front(&Topology::is_up, parts_.topology.get()));
    reviewing_set_aside_.ring_by(now() + (can_ask ? set_aside_interval : dead_peer_interval));
    if (!entries || !can_ask) return;
    const Origin first = unpack<SetAside>(*entries->front().value).value_or(SetAside()).origin;
    const std::string log = entries->front().key.substr(0, Id().hex().size());
    std::erase_if(*entries, [&](const Checkpoint& one) { return !one.key.starts_with(log); });
    claim(first.log, {.lineage = {first.identity.sender, first.identity.merged},
                      .generation = progresses_[first.log].generation,
                      .set_aside = std::move(*entries)});
  };
  parts_.writer.tell(&ReportWriter::set_aside, reply<std::vector<Checkpoint>>(on_read));
}

void Analyzer::count_set_aside(std::vector<Checkpoint> entries) {
  if (entries.empty()) return;
  for (Checkpoint& entry : entries) {
    // With a reader of its own, no offset in between passes for filtered.
    const Result<FlatSlice> slice = restore(entry, runtime().random().id());
    slice ? count_once(*slice) : probe().error(slice.error().within("events that were set aside"));
    open_.set_aside.push_back({std::move(entry.key)});
  }
  open_.folds = true;
  hurry({});
}

}  // namespace weir::apm
