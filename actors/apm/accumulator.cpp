#include "actors/apm/accumulator.hpp"

#include "messages/codecs/batch.hpp"

namespace weir::apm {

bool Accumulator::is_absurd(const FlatBatch& input, Timestamp time) const {
  return time > input.arrival + most_skew ||
         time < std::max(input.arrival - settings_->limits.reports[0], Timestamp(24h));
}

void Accumulator::count(const FlatBatch& input, Measure measure) {
  if (is_absurd(input, measure.candidate.time)) return;
  measure.key.period = minute_of(measure.candidate.time);
  table_->add(input.tenant, measure);
}

void Accumulator::count_or_note_absurd(const FlatBatch& input, Measure measure) {
  if (!is_absurd(input, measure.candidate.time)) {
    measure.key.period = minute_of(measure.candidate.time);
    waiting_.push_back(measure);
    if (waiting_.size() == Table::most_at_once) finish(input);
    return;
  }
  const std::string claimed = format_timestamp(measure.candidate.time);
  count(input,
        {.key = {Report::notice, 0, measure.key.service, "", absurd_time_notice,
                 report_names.at(static_cast<size_t>(measure.key.report))},
         .candidate =
             {input.arrival, {}, true, measure.candidate.trace_id, measure.candidate.tree_id},
         .detail = claimed});
}

void Accumulator::finish(const FlatBatch& input) {
  table_->add_all(input.tenant, waiting_);
  waiting_.clear();
}

bool Accumulator::may_be_sample(const FlatBatch& input, Measure measure) {
  // Whatever is among the best of all is among the best of any part, so it may forget at any time.
  constexpr size_t most_bytes = 32 * mib;
  if (!contenders_ || contenders_->bytes() > most_bytes) contenders_ = std::make_unique<Table>();
  measure.key.period = minute_of(measure.candidate.time);
  const bool taken = contenders_->add(input.tenant, measure);
  contenders_->take_journal();
  return taken || is_absurd(input, measure.candidate.time);
}

Bundle& Accumulator::bundle_for(const FlatBatch& input, Dataset dataset, const Event& event) {
  if (events_.full() || bundle_.label.tenant != input.tenant || bundle_.dataset != dataset ||
      event.size() > Payload::target_bytes) {
    close_bundle();
    bundle_ = {dataset, {input.tenant}};
  }
  events_.add(event);
  return bundle_;
}

void Accumulator::keep_batch(const FlatBatch& input, Dataset dataset) {
  // Rows of one time keep the order of their bundles.
  close_bundle();
  Bundle bundle{dataset, {input.tenant}, input.batch, {}, input.events};
  for (const Tree& tree : input.flat.trees) bundle.describe(tree);
  for (const Log& log : input.flat.logs) bundle.describe(log);
  keep(std::move(bundle));
}

void Accumulator::close_bundle() {
  if (events_.empty()) return;
  const PayloadPtr events = events_.finish();
  const std::array run{Run{{}, 0, events->count(), events->count()}};
  bundle_.batch = seal_batch(bundle_.label.tenant, run, *events);
  bundle_.events = events;
  keep(std::exchange(bundle_, {}));
}

void Accumulator::keep(Bundle bundle) {
  bundle.finish();
  bundles_.push_back(std::move(bundle));
}

ProcessorOutput Accumulator::take_output(bool folds) {
  close_bundle();
  ProcessorOutput output{.bundles = std::exchange(bundles_, {})};
  if (folds) {
    output.table = std::exchange(table_, std::make_shared<Table>());
  } else {
    output.journal = table_->take_journal();
    output.table_bytes = table_->bytes();
  }
  return output;
}

}  // namespace weir::apm
