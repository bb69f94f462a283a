#include "actors/pipe/feed.hpp"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "messages/codecs/batch.hpp"

namespace weir {
namespace {

constexpr uint64_t largest_read_bytes = 2 * mib;
constexpr std::chrono::duration<double> read_ahead_time = 5s;

/// Copies events out of a stored batch, numbered by `source` and their offsets in it.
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

}  // namespace

Feed::Feed(const Actor& actor, Settings settings, const CursorSet::Member& start,
           std::function<void()> on_stale)
    : Part(actor),
      settings_(std::move(settings)),
      on_stale_(std::move(on_stale)),
      start_(start),
      source_(start.position.log.derive(
          fmt::format("{} {}", settings_.cursor.name, start.cursor.generation))),
      credit_(actor.runtime().memory().delivery.window(settings_.window_bytes)),
      read_ahead_(actor.runtime().memory().read_ahead.window(
          actor.runtime().memory().read_ahead.limit() * 3 / 4)),
      next_(start.position),
      outbox_(actor, std::bind_front(&Feed::send, this), std::bind_front(&Feed::settle, this),
              [this] {
                advance();
                read();
                settings_.on_progress();
              }),
      settled_{settings_.cursor, next_.partition, start.cursor.generation, next_.offset,
               next_.offset} {}

// After a promotion or a lost tail, an offset can name another event, which is no repeat.
Id Feed::source_of(const Entry& entry) const { return source_.derive(std::to_string(entry.epoch)); }

void Feed::read_until(uint64_t offset) {
  until_ = offset;
  read();
}

double Feed::recently_delivered_bytes() const {
  return delivered_bytes_ * std::exp((delivered_at_ - actor_.now()) / read_ahead_time);
}

void Feed::read() {
  if (reading_ || next_.offset >= until_) return;
  const MemoryBudget& memory = actor_.runtime().memory();
  const bool ahead = settings_.reads_ahead && credit_.available() == 0 &&
                     static_cast<double>(outbox_.bytes()) < recently_delivered_bytes();
  const Credit& window = ahead ? read_ahead_ : credit_;
  const uint64_t available = window.available();
  if (available == 0 || (within_batch_ && !outbox_.empty()))
    return settings_.flush(next_.partition);
  reading_ = true;
  // After a failure it asks without waiting, to learn that all is well even if nothing is new.
  settings_.store.tell(
      &protocol::Streams::read,
      {settings_.cursor.stream, {next_}, std::min(available, largest_read_bytes), until_},
      stuck_ && !advancing_ ? 0s : forever, life_,
      converting<Chunk>(
          reply<ChargedChunk>(std::bind_front(&Feed::on_read, this)),
          [window, pool = ahead ? memory.read_ahead : memory.delivery, may_cut = settings_.may_cut](
              Chunk chunk) { return charge(std::move(chunk), window, pool, may_cut); }));
}

void Feed::on_read(Result<ChargedChunk> charged) {
  reading_ = false;
  if (!charged) return retry(charged.error(), &Feed::read);
  Chunk& chunk = charged->chunk;
  backoff_.reset();
  if (!advancing_ && std::exchange(stuck_, false)) actor_.probe().unstuck();
  if (charged->refused && credit_.used() > 0) return settings_.flush(next_.partition);
  if (chunk.entries.empty()) return read();
  if (chunk.from.offset != next_.offset || chunk.from.log != next_.log) {
    // A copy is called, since the call may destroy this feed.
    return std::function(on_stale_)();
  }
  if (settings_.calls && (chunk.end() > reserved_.offset || chunk.from.epoch != reserved_.epoch))
    return reserve(std::move(*charged));
  next_.epoch = chunk.from.epoch;
  for (size_t i = 0; i < chunk.entries.size() && next_.offset < until_; ++i) {
    Entry& entry = chunk.entries[i];
    const uint64_t weight = entry.batch ? entry.batch->weight() : 0;
    const uint64_t from = std::exchange(next_.offset, entry.end);
    within_batch_ = charged->cut;
    outbox_.push(std::make_shared<Item>(
                     Item{std::move(entry), from, std::move(charged->grants[i]), charged->cut}),
                 weight);
  }
  charged->grants.clear();
  if (next_.offset >= until_) settings_.flush(next_.partition);
  read();
  settings_.on_progress();
}

void Feed::reserve(ChargedChunk charged) {
  // A reader that is behind would otherwise pay a round trip for each read.
  constexpr uint64_t reads_reserved = 8;
  const uint64_t end = next_.offset + reads_reserved * (charged.chunk.end() - next_.offset);
  reading_ = true;
  auto on_reserved = [this, charged = std::move(charged)](Result<uint64_t> granted) mutable {
    reading_ = false;
    if (!granted && is_too_old(settings_.holder, granted.error())) granted = charged.chunk.end();
    if (!granted && granted.error().code != Code::stale) return retry(granted.error(), &Feed::read);
    if (!granted || *granted < charged.chunk.end()) return std::function(on_stale_)();
    reserved_ = {.epoch = charged.chunk.from.epoch, .offset = *granted};
    on_read(std::move(charged));
  };
  settings_.calls.value().call(settings_.holder, calls::reserve, {},
                               reply<uint64_t>(std::move(on_reserved)), share(), end);
}

void Feed::send(const ItemPtr& item, const Attempt& attempt, Reply<> done) {
  const Entry& entry = item->entry;
  if (!entry.batch) {
    Tally& tally = item->outcome.tally;
    (entry.is_purged() ? tally.expired : tally.damaged) = entry.end - item->from;
    actor_.probe().error(
        {Code::not_found,
         fmt::format("{} missed offsets {} to {} of stream {}, which {}", settings_.cursor.name,
                     item->from, entry.end - 1, settings_.cursor.stream.name,
                     entry.is_purged() ? "had been purged" : "are damaged")});
    return done({});
  }
  auto answer =
      actor_.reply<Outcome>([item, done = std::move(done)](Result<Outcome> outcome) mutable {
        if (outcome) item->outcome = std::move(*outcome);
        done(outcome.map([](const Outcome&) {}));
      });
  PendingBatch pending{
      .entry = entry,
      .begin = static_cast<uint32_t>(item->from - entry.first),
      .end = entry.batch->count(),
      .replayed = start_.cursor.mode == CursorMode::replay,
      .source = source_of(entry),
      .partition = next_.partition,
      .attempt = attempt,
      .done = attempt.guard(std::move(answer)),
      .origin = {.log = next_.log.derive(fmt::format("{} {}", settings_.cursor.name, entry.epoch)),
                 .first = entry.first,
                 .share = share(),
                 .holder = settings_.holder},
      .earlier = item->from == settled_.to ? pieces_ : EarlierPieces()};
  if (settings_.receipts) settings_.receipts->mark(pending, start_, settings_.cursor.stream.tier);
  settings_.push(std::move(pending));
}

void Feed::settle(const ItemPtr& item) {
  Outcome& outcome = item->outcome;
  require(outcome.tally.settled() == item->entry.end - item->from + outcome.tally.derived,
          "every event has one fate");
  if (settings_.reads_ahead && outcome.tally.delivered > 0) {
    delivered_bytes_ =
        recently_delivered_bytes() + static_cast<double>(item->entry.batch->weight());
    delivered_at_ = actor_.now();
  }
  if (!outcome.dead_letters.empty()) {
    const auto batches =
        make_dead_letters(item->entry, source_of(item->entry), outcome.dead_letters);
    require(batches.has_value(), "a batch that was inflated once inflates again");
    settled_.dead_letters.insert(settled_.dead_letters.end(), batches->begin(), batches->end());
    // The cursor waits for the rest of a cut batch, and the rest needs this credit.
    if (item->cut) item->grant = {};
    item->entry.events = nullptr;
    settled_with_letters_.push_back(item);
  } else {
    release(*item);
  }
  pieces_.stored += item->entry.end - item->from;
  pieces_.passed += outcome.tally.settled() - outcome.tally.filtered;
  if (!item->cut) pieces_ = {};
  settled_.tally += outcome.tally;
  settled_.to = item->entry.end;
}

void Feed::release(Item& item) const {
  item.grant = {};
  if (settings_.receipts) settings_.receipts->add(item.entry, item.from, start_, item.outcome);
}

void Feed::advance() {
  if (advancing_ || settled_.from == settled_.to || pieces_.stored > 0) return;
  advancing_ = std::exchange(
      settled_, {settings_.cursor, next_.partition, generation(), settled_.to, settled_.to});
  advancing_->epoch = next_.epoch;
  advancing_with_letters_ = std::exchange(settled_with_letters_, {});
  send_advance();
}

void Feed::send_advance() {
  settings_.store.tell(&protocol::Streams::advance, advancing_.value(),
                       reply<void>(std::bind_front(&Feed::on_advanced, this)));
}

void Feed::on_advanced(const Result<>& outcome) {
  if (!outcome && outcome.error().code == Code::stale) return std::function(on_stale_)();
  // Delivery goes on meanwhile: a disk that cannot take the cursor must still be drained.
  if (!outcome) return retry(outcome.error(), &Feed::send_advance);
  backoff_.reset();
  if (std::exchange(stuck_, false)) actor_.probe().unstuck();
  advancing_.reset();
  for (const ItemPtr& item : std::exchange(advancing_with_letters_, {})) release(*item);
  advance();
  read();
}

void Feed::retry(const Error& error, void (Feed::*step)()) {
  if (error.code != Code::interrupted) {
    actor_.probe().stuck(error.within(settings_.cursor.name));
    stuck_ = true;
  }
  after(backoff_, [this, step] { (this->*step)(); });
}

}  // namespace weir
