#include "actors/apm/analyzer.hpp"

#include "messages/metrics/chunk.hpp"
#include "messages/model/control/apm_copies.hpp"

namespace weir::apm {
namespace {

/// A sender's window is three times this, so it goes on reading during a commit.
constexpr uint64_t bytes_a_checkpoint = 4 * mib;
constexpr Duration checkpoint_delay = 100ms;

constexpr uint64_t most_table_bytes = 64 * mib;
/// The journals of so much input are folded as soon as it pauses, which frees their room.
constexpr uint64_t burst_bytes = 16 * mib;

Lineage lineage_of(const Origin& origin) {
  return {origin.identity.sender, origin.identity.merged};
}

/// A promotion ends all ownership, as a new generation of the cursor does: the mirror may not have
/// heard of a seizure, and whoever made that may have counted what the mirror now brings.
uint64_t ownership_generation(const Origin& origin, const Homes& homes) {
  const Home* home = find_home(homes, origin.share.cursor.stream.name);
  const uint64_t promotions = origin.identity.merged && home != nullptr ? home->promotions() : 0;
  return origin.share.generation + (promotions << 16U);
}

/// A slice's events in their stored batch, with those around them that filters have removed.
Receipts::Events stored_events_of(const Slice& slice) {
  const Origin& origin = *slice.origin;
  const Identity& identity = origin.identity;
  const auto index_of = [&](uint32_t at) { return origin.offset_of(at) - origin.first; };
  const Range indices{slice.begin == 0 ? identity.begin : index_of(slice.begin),
                      slice.end == slice.events->count()
                          ? identity.stored->count()
                          : std::max(index_of(slice.end - 1) + 1, index_of(slice.end))};
  return {identity.stored->header(), indices, identity.committed, identity.horizon,
          identity.sender};
}

/// `done`, made to tell of the events that the store refuses.
Reply<> telling_of_refusals(std::vector<metrics::IntakePtr> intakes, Reply<> done) {
  if (intakes.empty()) return done;
  return converting<void>(std::move(done), [intakes = std::move(intakes)]() -> Result<> {
    Error refusal{Code::invalid};
    for (const metrics::IntakePtr& intake : intakes) {
      refusal.advice.discarded += intake->refused_events;
      if (intake->refused_events > 0) refusal.message = "the metrics store: " + intake->reason;
    }
    return refusal.advice.discarded == 0 ? Result<>() : fail(refusal);
  });
}

}  // namespace

Result<FlatBatchPtr> flatten(const Slice& slice, std::string tenant, Timestamp arrival,
                             const Ranges& skipped) {
  const auto input = std::make_shared<FlatBatch>();
  input->tenant = std::move(tenant);
  input->arrival = arrival;
  input->events = slice.events;
  if (skipped.empty() && slice.count() == slice.events->count()) input->batch = slice.origin->batch;
  // A guess, which spares copying them as they grow.
  constexpr size_t bytes_a_message = 128;
  if (slice.events->groups().front().kind == EventKind::log) {
    input->flat.logs.reserve(slice.count());
  } else if (slice.events->groups().front().kind != EventKind::metric) {
    input->flat.trees.reserve(slice.count());
    input->flat.messages.reserve(slice.events->lines(slice.begin, slice.end).size() /
                                 bytes_a_message);
  }
  Result<> added;
  slice.events->for_each(slice.begin, slice.end, [&](uint32_t index, const Event& event) {
    if (!added || covers(skipped, slice.origin->offset_of(index))) return;
    added = input->flat.add(event);
    if (!added || !metrics::holds_metrics(event)) return;
    if (!input->intake)
      (input->intake = std::make_shared<metrics::Intake>())->tenant = input->tenant;
    added = input->intake->points.add(event);
  });
  WEIR_TRY(added);
  return input;
}

void Analyzer::boot(Reply<> done) {
  done({});
  recover();
  if (parts_.settings->has_moved) return move_out();
  track(*this, &Analyzer::take_back_piece, parts_.progress);
  track(*this, &Analyzer::report_problems, parts_.topology);
}

void Analyzer::recover() {
  parts_.writer.tell(&ReportWriter::recover, reply<Counted>([this](Result<Counted> stored) {
    if (!stored) return start_over(stored.error());
    progresses_ = std::move(stored->progresses);
    receipts_ = {};
    for (const Receipt& receipt : stored->receipts) receipts_.restore(receipt);
    run_ = runtime().random().id();
    inputs_ = 0;
    trouble_.reset();
    has_set_aside_ = true;
    review_set_aside();
    for (Reply<>& flushed : std::exchange(open_.waiting, {})) flushed({});
  }));
}

void Analyzer::start_over(const Error& cause) {
  const bool is_restart = cause.code == Code::interrupted;
  trouble_ = Error{is_restart ? cause.code : Code::unavailable, "the APM store: " + cause.message};
  if (!is_restart) probe().error(*trouble_);
  for (const auto& [log, claim] : std::exchange(claims_, {})) claim.attempt.abandon();
  std::array rounds{std::exchange(committing_, {}).value_or(Round()), std::exchange(open_, {})};
  for (Round& round : rounds) {
    for (Reply<>& done : round.waiting) done(fail(*trouble_));
  }
  due_at_ = fold_at_ = std::nullopt;
  after(is_restart ? 10ms : 1000ms, [this] { recover(); });
}

void Analyzer::take(const std::vector<FlatSlice>& slices, const Attempt& attempt, Reply<> done) {
  if (attempt.abandoned()) return;
  if (trouble_) return done(fail(*trouble_));
  if (has_stopped_counting()) return done(fail(Code::interrupted, "the analyzer is leaving"));
  const auto earlier = static_cast<ptrdiff_t>(open_.intakes.size());
  for (const FlatSlice& taken : slices) {
    const Origin& origin = *taken.slice.origin;
    if (taken.slice.attempt.abandoned()) continue;
    const bool afar = origin.afar || origin.identity.has_copies;
    Progress& progress = progresses_[origin.log];
    const uint64_t generation = ownership_generation(origin, *parts_.homes.get());
    if (!progress.is_owned_in(generation)) {
      progress.owned = !afar && peers().empty();
      progress.generation = generation;
    }
    if (!progress.owned) {
      // That log alone is read again later, and the sender's others go on.
      taken.slice.attempt.abandon();
      claim(origin.log, {lineage_of(origin), afar, generation, origin.share, origin.holder});
    } else if (!set_aside(taken)) {
      count_once(taken);
    }
  }
  await_commit(
      telling_of_refusals({open_.intakes.begin() + earlier, open_.intakes.end()}, std::move(done)));
}

void Analyzer::record(std::string tenant, const std::vector<metrics::StoredSeries>& series,
                      std::vector<metrics::Metadata> metadata, Reply<> done) {
  if (trouble_) return done(fail(*trouble_));
  if (parts_.progress.get()->leaving || has_stopped_counting())
    return done(fail(Code::unavailable, "the analyzer is leaving"));
  const auto intake = open_.intakes.emplace_back(std::make_shared<metrics::Intake>());
  intake->tenant = std::move(tenant);
  intake->is_from_stream = false;
  intake->points.metadata = std::move(metadata);
  metrics::Samples samples;
  for (const auto& [labels, chunks] : series) {
    metrics::read_chunks(chunks, INT64_MIN, INT64_MAX, samples);
    for (const auto& [time, value] : samples.floats)
      intake->points.add({labels.encoded(), time, value});
    for (const auto& [time, value] : samples.histograms)
      intake->points.add({labels.encoded(), time, 0, &value});
  }
  await_commit(telling_of_refusals({intake}, std::move(done)));
}

void Analyzer::await_commit(Reply<> done) {
  if (open_.flow.bytes >= bytes_a_checkpoint) return hurry(std::move(done));
  open_.waiting.push_back(std::move(done));
  if (!due_at_) alarm_.ring_by(due_at_.emplace(now() + checkpoint_delay));
}

void Analyzer::count_once(const FlatSlice& taken) {
  const Slice& slice = taken.slice;
  Progress& progress = progresses_[slice.origin->log];
  const Range offsets{slice.origin->offset_of(slice.begin),
                      slice.origin->offset_of(slice.end - 1) + 1};
  Ranges counted = progress.offsets;
  if (slice.origin->identity.stored) {
    const Receipts::Events events = stored_events_of(slice);
    const uint64_t first = slice.origin->first;
    for (const Range& repeat : receipts_.repeats_among(events))
      add_range(counted, {first + repeat.first, first + repeat.end});
    receipts_.add(events);
  }
  const Range fresh = first_gap(counted, offsets.first);
  FlatBatchPtr input = taken.input;
  if (fresh.first != offsets.first || fresh.end < offsets.end) {
    for (uint32_t i = slice.begin; i < slice.end; ++i)
      repeats_ += covers(counted, slice.origin->offset_of(i)) ? 1 : 0;
    input = flatten(slice, input->tenant, input->arrival, counted).value();
  }
  const bool follows = progress.reader == slice.producer && progress.next <= offsets.first;
  add_range(progress.offsets, {follows ? progress.next : offsets.first, offsets.end});
  progress.lineage = lineage_of(*slice.origin);
  progress.used = runtime().wall();
  progress.reader = slice.producer;
  progress.next = offsets.end;
  open_.changed.insert(slice.origin->log);
  const Flow flow{slice.count(), slice.events->lines(slice.begin, slice.end).size()};
  probe().took(flow);
  open_.flow += flow;
  if (input->intake) open_.intakes.push_back(input->intake);
  if (input->flat.empty()) return;
  ++inputs_;
  for (const Ref<Processor>& processor : parts_.processors)
    processor.tell(&Processor::take, run_, input);
  if (!fold_at_) unfolded_ = {now()};
  unfolded_.bytes += flow.bytes;
  fold_at_ = unfolded_.since + parts_.settings->fold_delay;
  if (unfolded_.bytes > burst_bytes) fold_at_ = std::min(*fold_at_, now() + 1s);
}

void Analyzer::flush(Reply<> done) {
  if (trouble_ && trouble_->code != Code::interrupted) return done(fail(*trouble_));
  if (!trouble_ && !fold_at_ && !committing_ && open_.waiting.empty()) return done({});
  if (trouble_) return open_.waiting.push_back(std::move(done));
  open_.folds = true;
  hurry(std::move(done));
}

void Analyzer::drain(Instant /*deadline*/, Reply<> done) {
  if (trouble_ || context().cell().paused()) return done({});
  flush(std::move(done));
}

void Analyzer::hurry(Reply<> done) {
  open_.waiting.push_back(std::move(done));
  due_at_ = now();
  checkpoint();
}

void Analyzer::checkpoint() {
  if (trouble_ || committing_) return;
  const Instant next =
      std::min(due_at_.value_or(Instant::max()), fold_at_.value_or(Instant::max()));
  if (next == Instant::max()) return;
  if (next > now()) return alarm_.ring_by(next);
  due_at_.reset();
  Commit made{.folds = open_.folds || (fold_at_ && *fold_at_ <= now())};
  if (made.folds) fold_at_.reset();
  for (const Id& log : open_.changed) made.counted.progresses[log] = progresses_[log];
  made.counted.receipts = receipts_.take_changes(runtime().wall());
  made.pieces = std::move(open_.pieces);
  made.intakes = std::move(open_.intakes);
  made.set_aside = open_.set_aside;
  committing_ = std::exchange(open_, {});
  const bool folds = made.folds;
  const Gather<ProcessorOutput> outputs(reply<Gather<ProcessorOutput>::Outcomes>(
      [this, made = std::move(made)](Result<Gather<ProcessorOutput>::Outcomes> outcomes) mutable {
        commit(std::move(made), std::move(outcomes).value());
      }));
  for (const Ref<Processor>& processor : parts_.processors)
    processor.tell(&Processor::take_output, run_, inputs_, folds, outputs.reply());
}

void Analyzer::commit(Commit commit, Gather<ProcessorOutput>::Outcomes outputs) {
  uint64_t table_bytes = 0;
  for (Result<ProcessorOutput>& output : outputs) {
    if (!output) return start_over(output.error());
    table_bytes += output->table_bytes;
    commit.outputs.push_back(std::move(*output));
  }
  if (table_bytes > most_table_bytes) open_.folds = true;
  parts_.writer.tell(&ReportWriter::commit, std::move(commit),
                     reply(std::bind_front(&Analyzer::on_committed, this)));
}

void Analyzer::on_committed(const Result<>& outcome) {
  if (!outcome) return start_over(outcome.error());
  Round round = std::exchange(committing_, {}).value();
  probe().passed(round.flow);
  if (!round.set_aside.empty()) {
    has_set_aside_ = true;
    reviewing_set_aside_.ring_by(now());
  }
  for (Reply<>& done : round.waiting) done({});
  checkpoint();
}

Details Analyzer::inspect() const {
  return {{"copy",
           std::to_string(apm_copies::copy_of(parts_.topology.get()->find(parts_.calls.self())))},
          {"logs", std::to_string(progresses_.size())},
          {"has_events_set_aside", has_set_aside_ ? "yes" : "no"},
          {"repeats_skipped", std::to_string(repeats_)}};
}

}  // namespace weir::apm
