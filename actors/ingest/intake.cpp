#include "actors/ingest/intake.hpp"

#include <array>

#include "messages/codecs/batch.hpp"

namespace weir {

Append Intake::seal(Offer offer, uint32_t begin) {
  const uint32_t offered = offer.events->count() - begin;
  PayloadPtr kept =
      filters_.run(offer.events, begin, offer.events->count(), runtime_.wall()).events;
  probe_.took({offered, offer.events->bytes().size()});
  probe_.discarded(offered - kept->count());
  probe_.passed(flow_of(*kept));
  probe_.show(kept);
  const std::array run{Run{offer.producer, offer.first_sequence, kept->count(), offered}};
  BatchPtr batch = seal_batch(offer.stream.tenant, run, *kept);
  return {std::move(offer.stream), std::move(batch), std::move(kept), offer.partition_key,
          std::move(offer.checkpoints)};
}

}  // namespace weir
