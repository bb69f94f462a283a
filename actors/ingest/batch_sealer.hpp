#pragma once

#include <mutex>

#include "actors/runtime/actor.hpp"
#include "actors/transform/filter.hpp"
#include "messages/protocols/store_requests.hpp"

namespace weir {

/// What every gatherer does with its events: runs its filters, compresses the rest into a batch,
/// and counts both as the actor's. Thread-safe, since filters with a memory run in the assembler.
class BatchSealer {
 public:
  /// Without `filters` it feeds an assembler, which filters and compresses. Its batches then have a
  /// header but no frame.
  BatchSealer(FilterChainFactory filters, const Actor& actor)
      : make_filters_(std::move(filters)),
        clock_(actor.runtime()),
        cell_(actor.runtime().directory().at(actor.probe().status().path)) {}

  /// Gives `request` its batch, of the events from `begin` on. `runs` number those events, and the
  /// batch uses up their numbers whatever the filters drop.
  Append seal(Append request, std::vector<Run> runs, uint32_t begin = 0);

 private:
  FilterChain::Filtered filter(const PayloadPtr& events, uint32_t begin);

  FilterChainFactory make_filters_;
  const Clock& clock_;
  std::shared_ptr<Cell> cell_;
  std::mutex mutex_;
  std::vector<FilterChain> idle_filters_;  ///< A chain serves one thread at a time.
};

}  // namespace weir
