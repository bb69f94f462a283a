#include "actors/ingest/batch_sealer.hpp"

#include <algorithm>

#include "messages/codecs/batch.hpp"

namespace weir {
namespace {

/// A run from which filters have removed events no longer says which number each one has. The store
/// could not cut it where a resend ends, so it must stay as it was submitted.
bool can_join(const Run& run, const Run& next) {
  return run.producer == next.producer && run.first_sequence + run.span == next.first_sequence &&
         run.count == run.span && next.count == next.span;
}

}  // namespace

FilterChain::Filtered BatchSealer::filter(const PayloadPtr& events, uint32_t begin) {
  std::unique_lock lock(mutex_);
  if (idle_filters_.empty())
    idle_filters_.push_back(make_filters_ ? make_filters_() : FilterChain());
  FilterChain filters = std::move(idle_filters_.back());
  idle_filters_.pop_back();
  lock.unlock();
  FilterChain::Filtered kept = filters.run(events, begin, events->count(), clock_.wall());
  lock.lock();
  idle_filters_.push_back(std::move(filters));
  return kept;
}

Append BatchSealer::seal(Append request, std::vector<Run> runs, uint32_t begin) {
  const uint32_t offered = request.events->count() - begin;
  const FilterChain::Filtered kept = filter(request.events, begin);
  Probe& probe = cell_->probe();
  probe.took({offered, request.events->bytes().size()});
  probe.discarded(offered - kept.events->count());
  probe.passed(flow_of(*kept.events));
  probe.show(kept.events);
  auto next = kept.indices.begin();
  std::vector<Run> stored;
  for (Run run : runs) {
    const auto first =
        std::exchange(next, std::lower_bound(next, kept.indices.end(), begin += run.span));
    run.count = kept.events->count() == offered ? run.span : static_cast<uint32_t>(next - first);
    if (stored.empty() || !can_join(stored.back(), run)) {
      stored.push_back(run);
    } else {
      stored.back().span = stored.back().count += run.count;
    }
  }
  request.events = kept.events;
  request.batch = wrap_batch(request.stream.tenant, stored, *kept.events,
                             make_filters_ ? compress(*kept.events) : "");
  return request;
}

}  // namespace weir
