#include "actors/pipe/dispatch.hpp"

#include <map>

#include "messages/codecs/native.hpp"

namespace weir {
namespace {

/// The longest stretches of a batch's events that are all of these kinds, and of one type.
std::vector<std::pair<KindAndEncoding, Slice>> slices_of(const PendingBatch& pending,
                                                         uint32_t index, AcceptedKinds accepted) {
  std::vector<std::pair<KindAndEncoding, Slice>> slices;
  const auto origin = std::make_shared<Origin>(pending.origin);
  origin->indices = pending.indices;
  const uint64_t first_number =
      (pending.entry.first + pending.begin - pending.earlier.stored) * pending.fan_out +
      pending.earlier.passed;
  for (const Payload::Group& group : pending.events->groups()) {
    const bool local =
        accepted.kinds != accepted.local_kinds && is_local(pending.events->attributes_of(group));
    if (!(local ? accepted.local_kinds : accepted.kinds).test(static_cast<size_t>(group.kind)))
      continue;
    const KindAndEncoding type =
        accepted.by_type
            ? KindAndEncoding(group.kind, native::encoding_of(pending.events->attributes_of(group)))
            : KindAndEncoding();
    if (slices.empty() || slices.back().second.end != group.first || slices.back().first != type) {
      slices.emplace_back(type, Slice{pending.events, group.first, group.first, index,
                                      pending.attempt, pending.source, first_number, origin});
    }
    slices.back().second.end += group.count;
  }
  return slices;
}

void count_fates(PendingBatch& pending, const std::vector<Undelivered>& undelivered) {
  Tally& tally = pending.outcome.tally;
  std::vector<const Undelivered*> fates(undelivered.empty() ? 0 : pending.events->count());
  for (const Undelivered& one : undelivered) {
    for (uint32_t at = one.slice.begin; at < one.slice.end; ++at) {
      if (fates[at] == nullptr || !fates[at]->reason) fates[at] = &one;
    }
  }
  for (uint32_t at = 0; at < fates.size(); ++at) {
    if (fates[at] == nullptr) continue;
    ++(fates[at]->reason ? tally.dead_lettered : tally.dropped);
    if (fates[at]->reason) {
      pending.outcome.dead_letters.push_back(
          {pending.indices.empty() ? at : pending.indices[at], fates[at]->reason});
    }
  }
  tally.delivered = pending.events->count() - tally.dead_lettered - tally.dropped;
}

}  // namespace

KindAndEncoding type_of(const Delivery& delivery) {
  const Slice& slice = delivery.front();
  KindAndEncoding type;
  slice.events->for_each(slice.begin, slice.begin + 1, [&](uint32_t /*index*/, const Event& event) {
    type = {event.kind, native::encoding_of(event.attributes)};
  });
  return type;
}

Flow measure(const Delivery& delivery) {
  Flow total;
  for (const Slice& slice : delivery) {
    total.events += slice.count();
    total.bytes += slice.events->lines(slice.begin, slice.end).size();
  }
  return total;
}

std::vector<Delivery> Dispatch::select(AcceptedKinds accepted, uint64_t max_bytes) const {
  std::vector<Delivery> deliveries;
  struct Open {
    size_t index = 0;
    uint64_t bytes = 0;
  };
  std::map<KindAndEncoding, Open> filling;
  const auto add = [&](const KindAndEncoding& type, const Slice& slice, uint64_t bytes) {
    if (!filling.contains(type) || filling[type].bytes + bytes > max_bytes) {
      filling[type] = {deliveries.size()};
      deliveries.emplace_back();
    }
    filling[type].bytes += bytes;
    Delivery& last = deliveries[filling[type].index];
    if (!last.empty() && last.back().batch_index == slice.batch_index &&
        last.back().end == slice.begin) {
      last.back().end = slice.end;
    } else {
      last.push_back(slice);
    }
  };
  for (uint32_t index = 0; index < batches_.size(); ++index) {
    for (const auto& typed : slices_of(batches_[index], index, accepted)) {
      const Slice& slice = typed.second;
      if (const uint64_t bytes = slice.events->lines(slice.begin, slice.end).size();
          bytes <= max_bytes) {
        add(typed.first, slice, bytes);
        continue;
      }
      slice.events->for_each(slice.begin, slice.end, [&](uint32_t at, const Event& event) {
        Slice one = slice;
        one.begin = at;
        one.end = at + 1;
        add(typed.first, one, event.body.size() + 1);
      });
    }
  }
  return deliveries;
}

void Dispatch::drop_other_than(AcceptedKinds accepted) {
  for (uint32_t index = 0; index < batches_.size() && !accepted.local_kinds.all(); ++index) {
    for (auto& [type, slice] :
         slices_of(batches_[index], index, {~accepted.kinds, ~accepted.local_kinds})) {
      undelivered_[index].push_back({std::move(slice)});
    }
  }
}

void Dispatch::note(std::vector<Undelivered> undelivered) {
  for (Undelivered& one : undelivered)
    undelivered_.at(one.slice.batch_index).push_back(std::move(one));
}

uint64_t Dispatch::finish() {
  uint64_t given_up = 0;
  std::vector<PendingBatch> batches = std::exchange(batches_, {});
  for (size_t index = 0; index < batches.size(); ++index) {
    PendingBatch& pending = batches[index];
    // Fallbackers skip abandoned slices, so their silence does not mean that these were delivered.
    if (pending.attempt.abandoned()) continue;
    count_fates(pending, undelivered_[index]);
    given_up += pending.outcome.tally.dead_lettered + pending.outcome.tally.dropped;
    pending.done(std::move(pending.outcome));
  }
  return given_up;
}

}  // namespace weir
