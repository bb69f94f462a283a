#include "actors/pipe/filter_stage.hpp"

#include <fmt/core.h>

#include "actors/pipe/dead_letters.hpp"
#include "messages/protocols/packing.hpp"

namespace weir {
namespace {

/// What comes before a sender's own filters.
class Preparer final : public Filter {
 public:
  explicit Preparer(const Parcel& parcel) : parcel_(parcel) {}

  bool apply(EventDraft& draft) override {
    if (parcel_.replayed) DeadLetterOpener().apply(draft);
    if (!parcel_.marks_tenant) return true;
    // A tenant must not pass for another. A record shows its own of that name with `_` in front.
    AttributeList marked;
    draft.event().attributes.for_each([&](const Attribute& attribute) {
      const bool claims = attribute.name == tenant_attribute ||
                          (attribute.name.starts_with('_') &&
                           attribute.name.substr(1).starts_with(tenant_attribute));
      if (!claims) marked.add(attribute.name, attribute.value);
    });
    marked.add(tenant_attribute, std::string_view(parcel_.origin.tenant));
    draft.set_attributes(std::move(marked));
    return true;
  }

 private:
  const Parcel& parcel_;
};

}  // namespace

void FilterStage::push(std::vector<Parcel> parcels) {
  std::vector<Parcel> onward;
  for (Parcel& parcel : parcels) {
    if (parcel.attempt.abandoned()) continue;
    if (draining_) {
      turned_away_.push_back(std::move(parcel));
      continue;
    }
    filter(parcel);
    if (parcel.events && parcel.events->count() > 0) {
      onward.push_back(std::move(parcel));
    } else {
      parcel.done(std::move(parcel.outcome));
    }
  }
  if (!onward.empty()) next_.tell(&protocol::Stage::push, std::move(onward));
}

void FilterStage::filter(Parcel& parcel) {
  const uint32_t count = parcel.end - parcel.begin;
  probe().took({count, parcel.entry.batch->header().inflated_bytes});
  const auto stored = parcel.entry.inflate();
  if (!stored) {
    probe().error(stored.error().within(
        fmt::format("offsets {} to {} are damaged", parcel.entry.first, parcel.entry.end - 1)));
    probe().discarded(count);
    parcel.outcome.tally.damaged = count;
    return;
  }
  Preparer preparer(parcel);
  auto [events, indices, derived, removed, routed] =
      filters_.run(*stored, parcel.begin, parcel.end, {},
                   parcel.replayed || parcel.marks_tenant ? &preparer : nullptr);
  parcel.outcome.tally.derived = derived;
  parcel.outcome.tally.filtered = removed;
  parcel.fan_out = fan_out_;
  probe().discarded(parcel.outcome.tally.filtered);
  probe().passed(flow_of(*events));
  probe().show(events);
  // Other filters leave other events, which must not pass for repeats of these.
  parcel.source = parcel.source.derive(fingerprint_);
  if (events == *stored) parcel.origin.batch = parcel.entry.batch;
  parcel.events = std::move(events);
  parcel.indices = std::move(indices);
  take_out_unwanted(parcel);
}

/// A repeat counts as delivered if it has been.
void FilterStage::take_out_unwanted(Parcel& parcel) const {
  const auto may_be_unused = [](const Payload::Group& group) {
    return group.kind == EventKind::metric || group.kind == EventKind::record;
  };
  if (parcel.repeats.empty() &&
      !(demand_.is_partial && std::ranges::any_of(parcel.events->groups(), may_be_unused)))
    return;
  Tally taken_out;
  PayloadBuilder kept;
  std::vector<uint32_t> indices;
  parcel.events->for_each([&](uint32_t at, const Event& event) {
    const uint32_t index = parcel.indices.empty() ? at : parcel.indices[at];
    if (!demand_.has(event) || covers(parcel.undelivered, index)) {
      ++taken_out.dropped;
    } else if (covers(parcel.repeats, index)) {
      ++taken_out.delivered;
    } else {
      kept.add(event);
      indices.push_back(index);
    }
  });
  if (taken_out.settled() == 0) return;
  probe().discarded(taken_out.dropped);
  // What is left is numbered otherwise, and must not pass for repeats of other events.
  parcel.source = parcel.source.derive(pack(std::tuple(parcel.entry.first, indices)));
  parcel.events = kept.finish();
  parcel.indices = std::move(indices);
  parcel.origin.batch = nullptr;
  parcel.done = converting<Outcome>(std::move(parcel.done), [taken_out](Outcome outcome) {
    outcome.tally += taken_out;
    return outcome;
  });
}

void FilterStage::drain(Instant /*deadline*/, Reply<> done) {
  draining_ = true;
  done({});
}

}  // namespace weir
