#include "actors/pipe/queue.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "messages/base/lookup.hpp"
#include "messages/model/control/placement.hpp"
#include "messages/protocols/calls.hpp"

namespace weir {
namespace {

constexpr Duration drain_patience = 500ms;
constexpr Duration start_retry = 1s;

/// Reading stops this long before the deadline, so that what is on its way can still be committed.
constexpr Duration settling_time = 1s;

}  // namespace

QueueActor::Sender* QueueActor::next_late_sender() {
  const auto is_late = [](const Sender& sender) { return sender.start.at == Start::At::latest; };
  for (Sender& sender : settings_.senders) {
    if (is_late(sender) && !settings_.reading_pipe.empty()) return &sender;
  }
  for (TenantSender& one : settings_.tenant_senders) {
    if (is_late(one.sender)) return &one.sender;
  }
  return nullptr;
}

void QueueActor::boot(Reply<> done) {
  Sender* late = next_late_sender();
  if (late == nullptr) return start_readers(std::move(done));
  // "Latest" is the moment when the sender first ran, also for partitions that it meets later.
  find_first_run(
      late->cursor, reply<Timestamp>([this, late, done = std::move(done)](
                                         const Result<Timestamp>& since) mutable {
        if (!since) {
          probe().stuck(since.error().within("cannot keep where " + late->cursor + " starts"));
          done({});
          return after(start_retry, [this] { boot({}); });
        }
        probe().unstuck();
        late->start = {.at = Start::At::time, .time = *since};
        boot(std::move(done));
      }));
}

void QueueActor::find_first_run(const std::string& cursor, Reply<Timestamp> done) const {
  using Kept = std::optional<std::string>;
  const Ref<protocol::State> state = settings_.access.stores->disk();
  const std::string key = cursor + ' ';
  auto on_kept = [state, key, since = first_ran_,
                  done = std::move(done)](const Result<Kept>& kept) mutable {
    if (!kept) return done(fail(kept.error()));
    if (*kept) return done(unpack<Timestamp>(**kept));
    state.tell(&protocol::State::put, StateTable::sender_starts, {{key, pack(since)}},
               converting<void>(std::move(done), [since] { return since; }));
  };
  state.tell(&protocol::State::get, StateTable::sender_starts, key,
             reply<Kept>(std::move(on_kept)));
}

void QueueActor::start_readers(Reply<> done) {
  readers_.start(std::move(done));
  if (settings_.tenant_senders.empty()) return;
  track(*this, &QueueActor::find_tenants, settings_.access.cluster.topology,
        settings_.access.stores->inventory);
}

/// It goes by the streams that have events, since a cursor would make one, against a tenant's
/// quota.
void QueueActor::find_tenants() {
  if (draining_) return;
  const auto inventory = settings_.access.stores->inventory.get();
  for (const std::string& tenant : placement::tenants_with(*settings_.access.cluster.topology.get(),
                                                           *inventory, settings_.stream.name))
    add_tenant(tenant);
}

void QueueActor::add_tenant(const std::string& tenant) {
  if (tenant == default_tenant || tenants_.contains(tenant)) return;
  TenantStream& stream = tenants_[tenant];
  for (const TenantSender& one : settings_.tenant_senders) {
    if (one.except.contains(tenant)) continue;
    Sender& sender = stream.senders.emplace_back(one.sender);
    sender.tenant = tenant;
    // Its own name gives it a ledger and dead letters of its own.
    sender.cursor += '@' + tenant;
  }
  stream.readers
      .emplace(*this,
               SourceReaders::Source{settings_.access,
                                     {settings_.stream.name, tenant},
                                     settings_.pipe,
                                     settings_.tier,
                                     settings_.apm_copies,
                                     settings_.follows_primary},
               std::bind_front(&QueueActor::add_readers, this, std::cref(stream.senders)))
      .start({});
}

std::vector<const SourceReaders*> QueueActor::all_readers() const {
  std::vector<const SourceReaders*> all{&readers_};
  for (const auto& [tenant, stream] : tenants_) all.push_back(&stream.readers.value());
  return all;
}

void QueueActor::report_backlog() const {
  Flow flow = readers_.in_flight();
  for (const auto& [tenant, stream] : tenants_) flow += stream.readers.value().in_flight();
  probe().set_backlog(flow);
}

void QueueActor::add_readers(const std::vector<Sender>& senders, SourceReaders::Readers& readers,
                             const SourceReaders::Place& place, const std::string& suffix,
                             const CursorReader::BeforeOpening& before_opening,
                             const Gather<>& opened) {
  const auto& [node, stream] = place;
  const Ref<protocol::Streams> store = node == settings_.access.cluster.name() &&
                                               !stream.name.empty() &&
                                               stream.tenant == settings_.stream.tenant
                                           ? settings_.store
                                           : settings_.access.streams_at(node, stream);
  // A merged log has copies elsewhere, and others may have read those.
  const bool shared = node != settings_.access.cluster.name() || stream.tier == Tier::merged ||
                      stream.tier == Tier::mirror;
  for (const Sender& sender : senders) {
    Feed::Settings feed{
        store,
        {stream, sender.cursor + suffix},
        sender.window_bytes,
        [this, &sender, shared](PendingBatch pending) {
          pending.origin.afar = shared;
          pending.origin.tenant = sender.tenant;
          pending.marks_tenant = sender.marks_tenant;
          push(sender, std::move(pending));
        },
        [&sender](uint32_t partition) {
          sender.lanes[partition % sender.lanes.size()].tell(&protocol::Stage::flush);
        },
        [this] { report_backlog(); },
        true,
        sender.reads_ahead};
    if (sender.reserves && shared) {
      feed.holder = node;
      feed.calls = settings_.access.calls;
    }
    if (!stream.name.empty())
      readers.emplace_back(*this, feed, before_opening)
          .open(sender.mode, sender.start, opened.reply());
    feed.cursor.stream = dead_letter_stream(feed.cursor.name);
    readers.emplace_back(*this, feed).follow();
  }
}

void QueueActor::push(const Sender& sender, PendingBatch pending) {
  const Flow flow{pending.end - pending.begin, pending.entry.batch->header().inflated_bytes};
  probe().passed(flow);
  if (!settings_.reading_pipe.empty() && &sender == &settings_.senders.front()) {
    probe().took(flow);
    if (const auto events =
            probe().is_tapped() ? pending.entry.inflate().value_or(nullptr) : nullptr) {
      probe().show(events, pending.begin, pending.end);
    }
  }
  // A stream that once had more partitions shares the lanes among them.
  const Ref<protocol::Stage>& lane = sender.lanes[pending.partition % sender.lanes.size()];
  lane.tell(&protocol::Stage::push, std::move(pending));
  if (draining_) lane.tell(&protocol::Stage::flush);
}

void QueueActor::append(Append request, Attempt attempt, Reply<> done) {
  if (attempt.abandoned()) return;
  probe().took({request.batch->count(), request.batch->header().inflated_bytes});

  const bool own = request.stream.name.empty();
  if (own) request.stream = settings_.stream;
  const Ref<protocol::Streams>& store =
      own ? settings_.store : settings_.access.stores->of(request.stream);
  store.tell(&protocol::Store::append, std::move(request), std::move(attempt), std::move(done));
}

void QueueActor::checkpoints(std::string prefix, Reply<std::vector<Checkpoint>> done) {
  settings_.store.tell(&protocol::LocalStreams::checkpoints, settings_.stream, std::move(prefix),
                       std::move(done));
}

void QueueActor::drain(Instant deadline, Reply<> done) {
  if (context().cell().paused()) return done({});
  draining_ = true;
  const auto flush = [](const Sender& sender) {
    for (const auto& lane : sender.lanes) lane.tell(&protocol::Stage::flush);
  };
  std::ranges::for_each(settings_.senders, flush);
  std::ranges::for_each(settings_.tenant_senders, flush, &TenantSender::sender);
  for (auto& [tenant, stream] : tenants_) stream.readers.value().stop_at({});
  settings_.store.tell(
      &protocol::Store::locate, settings_.stream, Start(), std::string(),
      reply<Located>(
          [this, deadline, done = std::move(done)](const Result<Located>& located) mutable {
            readers_.stop_at(located.value_or(Located()).tails);
            after(deadline - std::min(settling_time, (deadline - now()) / 2) - now(),
                  [this] { readers_.stop_at({}); });
            finish_while(
                [this] { return !std::ranges::all_of(all_readers(), &SourceReaders::finished); },
                drain_patience, deadline, std::move(done));
          }));
}

Details QueueActor::inspect() const {
  Details details{{"stream", settings_.stream.text()}};
  for (const SourceReaders* source : all_readers()) {
    for (const auto& [place, readers] : source->by_place()) {
      const std::string from =
          place.first == settings_.access.cluster.name() ? "" : " from " + place.first;
      for (const CursorReader& reader : readers) {
        const Flow flow = reader.in_flight();
        const bool replays = holds_dead_letters(reader.cursor().stream);
        if (replays && flow.events == 0) continue;
        details.emplace_back(fmt::format("{}{} to {}", replays ? "replaying" : "in flight", from,
                                         reader.cursor().name),
                             fmt::format("{} events, {}", flow.events, format_size(flow.bytes)));
      }
    }
  }
  return details;
}

}  // namespace weir
