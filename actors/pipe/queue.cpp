#include "actors/pipe/queue.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "persistence/stream_store.hpp"

namespace weir {
namespace {

constexpr Duration drain_patience = 500ms;
constexpr Duration start_retry = 1s;

/// Reading stops this long before the deadline, so that what is on its way can still be committed.
constexpr Duration settling_time = 1s;

}  // namespace

void QueueActor::boot(Reply<> done) {
  const auto is_late = [](const Sender& sender) { return sender.start.at == Start::At::latest; };
  const auto late = std::find_if(settings_.senders.begin(), settings_.senders.end(), is_late);
  if (late == settings_.senders.end() || settings_.reading_pipe.empty())
    return readers_.start(std::move(done));
  // "Latest" is the moment when the sender first ran, also for partitions that it meets later.
  const StreamName kept_in{std::string(topic_prefix) + "_senders"};
  settings_.mesh->stores().run(
      kept_in,
      reply<Timestamp>(
          [this, late, done = std::move(done)](const Result<Timestamp>& since) mutable {
            if (!since) {
              probe().stuck(since.error().within("cannot keep where " + late->cursor + " starts"));
              done({});
              return after(start_retry, [this] { boot({}); });
            }
            probe().unstuck();
            late->start = {.at = Start::At::time, .time = *since};
            boot(std::move(done));
          }),
      [kept_in, key = late->cursor + ' ', first_ran = first_ran_](
          StreamStore& store, Timestamp now) -> Result<Timestamp> {
        WEIR_LET(kept, store.checkpoints(kept_in, key));
        if (!kept.empty()) return unpack<Timestamp>(kept.front().value.value_or(""));
        const BatchPtr nothing = Batch::empty(default_tenant);
        return store
            .append({.stream = kept_in, .batch = nothing, .checkpoints = {{key, pack(first_ran)}}},
                    now)
            .map([&] { return first_ran; });
      });
}

void QueueActor::add_readers(SourceReaders::Readers& readers, const SourceReaders::Place& place,
                             const Gather<>& opened) {
  const auto& [node, stream] = place;
  const Ref<protocol::Streams> store = node == settings_.mesh->name() && !stream.name.empty()
                                           ? settings_.store
                                           : settings_.mesh->streams_at(node, stream);
  // A merged log has copies elsewhere, and others may have read those.
  const bool afar =
      node != settings_.mesh->name() || stream.tier == Tier::merged || stream.tier == Tier::mirror;
  for (const Sender& sender : settings_.senders) {
    Feed::Settings feed{
        store,
        {stream, sender.cursor},
        sender.window_bytes,
        [this, &sender, afar](Parcel parcel) {
          parcel.origin.afar = afar;
          push(sender, std::move(parcel));
        },
        [&sender](uint32_t partition) {
          sender.lanes[partition % sender.lanes.size()].tell(&protocol::Stage::flush);
        },
        [this] { probe().set_backlog(readers_.in_flight()); },
        true};
    if (!stream.name.empty())
      readers.emplace_back(*this, feed).open(sender.mode, sender.start, opened.reply());
    feed.cursor.stream = dead_letter_stream(sender.cursor);
    readers.emplace_back(*this, feed).follow();
  }
}

void QueueActor::push(const Sender& sender, Parcel parcel) {
  const Flow flow{parcel.end - parcel.begin, parcel.entry.batch->header().inflated_bytes};
  probe().passed(flow);
  if (!settings_.reading_pipe.empty() && &sender == &settings_.senders.front()) {
    probe().took(flow);
    if (const auto events =
            probe().is_tapped() ? parcel.entry.inflate().value_or(nullptr) : nullptr) {
      probe().show(events, parcel.begin, parcel.end);
    }
  }
  // A stream that once had more partitions shares the lanes among them.
  const Ref<protocol::Stage>& lane = sender.lanes[parcel.partition % sender.lanes.size()];
  std::vector<Parcel> parcels;
  parcels.push_back(std::move(parcel));
  lane.tell(&protocol::Stage::push, std::move(parcels));
  if (draining_) lane.tell(&protocol::Stage::flush);
}

void QueueActor::append(Append request, Attempt attempt, Reply<> done) {
  if (attempt.abandoned()) return;
  probe().took({request.batch->count(), request.batch->header().inflated_bytes});

  const bool own = request.stream.name.empty();
  if (own) request.stream = settings_.stream;
  const Ref<protocol::Store>& store =
      own ? settings_.store : settings_.mesh->stores().of(request.stream);
  store.tell(&protocol::Store::append, std::move(request), std::move(attempt), std::move(done));
}

void QueueActor::checkpoints(std::string prefix, Reply<std::vector<Checkpoint>> done) {
  settings_.store.tell(&protocol::Store::checkpoints, settings_.stream, std::move(prefix),
                       std::move(done));
}

void QueueActor::flush_lanes() const {
  for (const Sender& sender : settings_.senders) {
    for (const auto& lane : sender.lanes) lane.tell(&protocol::Stage::flush);
  }
}

void QueueActor::drain(Instant deadline, Reply<> done) {
  if (context().cell().paused()) return done({});
  draining_ = true;
  flush_lanes();
  settings_.store.tell(&protocol::Store::locate, settings_.stream, Start(), std::string(),
                       reply<Located>([this, deadline, done = std::move(done)](
                                          const Result<Located>& located) mutable {
                         readers_.stop_at(located.value_or(Located()).tails);
                         after(deadline - std::min(settling_time, (deadline - now()) / 2) - now(),
                               [this] { readers_.stop_at({}); });
                         finish_while([this] { return !readers_.finished(); }, drain_patience,
                                      deadline, std::move(done));
                       }));
}

Details QueueActor::inspect() const {
  Details details{{"stream", settings_.stream.text()}};
  for (const auto& [place, readers] : readers_.by_place()) {
    const std::string from = place.first == settings_.mesh->name() ? "" : " from " + place.first;
    for (const CursorReader& reader : readers) {
      const Flow flow = reader.in_flight();
      const bool replays = holds_dead_letters(reader.cursor().stream);
      if (replays && flow.events == 0) continue;
      details.emplace_back(fmt::format("{}{} to {}", replays ? "replaying" : "in flight", from,
                                       reader.cursor().name),
                           fmt::format("{} events, {}", flow.events, format_size(flow.bytes)));
    }
  }
  return details;
}

}  // namespace weir
