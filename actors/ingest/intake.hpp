#pragma once

#include "actors/runtime/actor.hpp"
#include "actors/transform/filter.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

/// What every gatherer does with its events: runs its filters, and seals the rest as a batch that
/// uses up all of the offer's sequence numbers.
class Intake {
 public:
  Intake(FilterChain filters, const Actor& actor)
      : filters_(std::move(filters)), runtime_(actor.runtime()), probe_(actor.probe()) {}

  /// The offer's numbers start at its event `begin`; those before are left out.
  Append seal(Offer offer, uint32_t begin = 0);

 private:
  FilterChain filters_;
  Runtime& runtime_;
  Probe& probe_;
};

}  // namespace weir
