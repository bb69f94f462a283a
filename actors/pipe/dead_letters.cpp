#include "actors/pipe/dead_letters.hpp"

#include <array>

#include "messages/codecs/batch.hpp"

namespace weir {

Result<std::vector<BatchPtr>> make_dead_letters(const Entry& entry, const Id& source,
                                                const std::vector<DeadLetter>& letters) {
  WEIR_LET(stored, entry.inflate());
  std::vector<BatchPtr> batches;
  PayloadBuilder builder;
  uint32_t span_from = letters.front().index;
  auto next = letters.begin();
  stored->for_each(span_from, letters.back().index + 1, [&](uint32_t index, Event event) {
    if (index != next->index) return;
    AttributeList attributes(event.attributes);
    attributes.set(dead_reason_attribute, *next->reason);
    // One that fails again on replay keeps the offset that it had in the queue.
    if (!event.attributes.find(dead_offset_attribute)) {
      attributes.add(dead_offset_attribute, static_cast<int64_t>(entry.first + index));
    }
    event.attributes = attributes.view();
    builder.add(event);
    if (++next != letters.end() && !builder.full()) return;
    const std::array run{
        Run{source, entry.first + span_from, builder.count(), index + 1 - span_from}};
    batches.push_back(seal_batch(entry.batch->header().tenant, run, *builder.finish()));
    span_from = index + 1;
  });
  return batches;
}

}  // namespace weir
