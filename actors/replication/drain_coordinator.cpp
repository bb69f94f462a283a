#include "actors/replication/drain_coordinator.hpp"

#include <fmt/core.h>

#include "actors/cluster/placement.hpp"
#include "messages/base/log.hpp"
#include "messages/base/text.hpp"
#include "messages/protocols/apm/handover.hpp"
#include "persistence/streams/stream_store.hpp"

namespace weir {
namespace {

constexpr Duration survey_interval = 100ms;
/// Senders that are getting on may finish, since what they have in flight would be sent twice.
constexpr Duration sender_patience = 3s;
constexpr uint64_t piece_bytes = 8 * mib;

uint64_t owed_by(const LogView& log) {
  uint64_t owed = 0;
  for (const CursorView& view : log.cursors) {
    if (view.cursor.mode == CursorMode::follow && !view.in_use) continue;
    owed += log.tail - std::min(log.tail, view.cursor.offset);
  }
  return owed;
}

/// The node that a log has been promised to, or nothing.
std::string promised_to(const LogView& log) {
  for (const CursorView& view : log.cursors) {
    if (view.name.starts_with(heir_cursor_prefix))
      return view.name.substr(heir_cursor_prefix.size());
  }
  return "";
}

/// A pipe of this node that is owed events of its own queue, or nothing.
std::string owed_pipe(const StreamView& stream, const LogView& log) {
  for (const CursorView& view : stream.policy.queue ? log.cursors : std::vector<CursorView>()) {
    if (view.held > 0 && !is_group(view.name) && !is_internal(view.name))
      return view.name.substr(0, view.name.find('/'));
  }
  return "";
}

}  // namespace

void DrainCoordinator::boot(Reply<> done) {
  mesh_->bus_state.follow(*this, [this] { review(); });
  mesh_->progress.follow(*this, [this] { review(); });
  review();
  done({});
}

void DrainCoordinator::review() {
  const NodeProgress progress = *mesh_->progress.get();
  const bool ordered = mesh_->bus_state.get()->orders_cleanup(mesh_->setup().self);
  if (busy_ || !progress.informed || progress.handed_over || (!ordered && !progress.leaving))
    return;
  busy_ = true;
  if (ordered && mesh_->stores().sealed) return survey();
  log::info("{}", ordered ? "draining" : "the drain was called off");
  if (ordered) mesh_->progress.update([](NodeProgress& own) { own.leaving = true; });
  mesh_->stores().sealed = false;
  mesh_->host().set_gathering(!ordered, reply([this, ordered](const Result<>& outcome) {
    if (!outcome) return pause(outcome.error());
    mesh_->stores().sealed = ordered;
    mesh_->progress.update([&](NodeProgress& own) { own.leaving = ordered; });
    probe().unstuck();
    busy_ = false;
    review();
  }));
}

void DrainCoordinator::pause(const Error& cause) {
  if (cause.code != Code::interrupted) probe().stuck(cause.within("cannot leave yet"));
  after(survey_interval, [this] {
    busy_ = false;
    review();
  });
}

void DrainCoordinator::survey() {
  const Gather<StoreView> both(reply<Gather<StoreView>::Outcomes>([this](const auto& views) {
    for (const Result<StoreView>& view : views.value()) {
      if (!view) return pause(view.error());
    }
    on_survey(*views->front(), *views->back());
  }));
  mesh_->stores().disk().tell(&protocol::Store::view, both.reply());
  mesh_->stores().memory().tell(&protocol::Store::view, both.reply());
}

void DrainCoordinator::on_survey(const StoreView& disk, const StoreView& memory) {
  std::optional<Error> obstacle;
  for (const StoreView* store : {&disk, &memory}) {
    for (StreamView stream : store->streams) {
      stream.in_memory = store == &memory;
      for (const LogView& log : stream.logs) {
        const auto heir = judge(stream, log);
        if (!heir && (!obstacle || obstacle->code == Code::interrupted)) obstacle = heir.error();
        if (!heir || !*heir) continue;
        return offer({stream.name, log, **heir}, {stream.name, {log.partition, log.id, log.epoch}});
      }
    }
  }
  if (obstacle) return pause(*obstacle);
  mesh_->call(mesh_->name(), apm::hand_over_call, {}, reply([this](const Result<>& told) {
                if (!told) return pause(told.error().within("APM"));
                probe().unstuck();
                busy_ = false;
                if (!mesh_->bus_state.get()->orders_cleanup(mesh_->setup().self)) return review();
                mesh_->progress.update([](NodeProgress& own) { own.handed_over = true; });
              }));
}

Result<std::optional<std::string>> DrainCoordinator::judge(const StreamView& stream,
                                                           const LogView& log) {
  const std::string name = quote(stream.name.text());
  const uint64_t owed = owed_by(log);
  if (stream.name.tier == Tier::arriving) return std::nullopt;
  const auto homes = mesh_->homes.get();
  if (const Home* home = find_home(*homes, stream.name.name);
      home != nullptr && home->primary == mesh_->name()) {
    return fail(
        Code::unavailable,
        fmt::format("it is the primary of stream {}; {}", quote(stream.name.name),
                    home->mirrors.empty()
                        ? "give that a mirror, which may be at the same site, and promote it"
                        : "promote a mirror"));
  }
  if (stream.name.tier == Tier::mirror) return std::nullopt;
  if (const std::string heir = promised_to(log); mesh_->topology.get()->find(heir) != nullptr)
    return heir;
  if (holds_dead_letters(stream.name)) {
    if (owed == 0) return std::nullopt;
    return fail(Code::unavailable,
                fmt::format("{} has {} dead letters; replay or purge them", name, owed));
  }
  auto& [last_owed, since] = progress_.try_emplace(log.id, owed, now()).first->second;
  if (std::exchange(last_owed, owed) != owed) since = now();
  if (owed > 0 && now() - since < sender_patience) return fail(Code::interrupted, "");
  // Producers know who they have sent to, and not its heir, so only merged events may move.
  for (const CursorView& view : log.cursors) {
    if (view.held == 0 || (view.name != merge_cursor && view.name != second_copy_cursor)) continue;
    return fail(Code::unavailable,
                fmt::format("{} events of stream {} wait to be merged", view.held, name));
  }
  const bool movable = stream.name.tier == Tier::local && !stream.in_memory;
  if (log.head == log.tail || (!movable && owed == 0)) return std::nullopt;

  const std::string heir = movable
                               ? placement::heir_of(*mesh_->topology.get(), mesh_->setup().self,
                                                    stream.name, owed_pipe(stream, log), refusing_)
                               : "";
  if (!heir.empty()) return heir;
  return fail(
      Code::unavailable,
      owed > 0
          ? fmt::format("stream {} has events to deliver, and no active node can take them", name)
          : fmt::format("no active node can take stream {}", name));
}

void DrainCoordinator::offer(const Move& move, Handover piece) {
  const bool last = piece.cursors.has_value();
  mesh_->call(move.heir, calls::take_over, {},
              reply<uint64_t>([this, move, last](const Result<uint64_t>& next) {
                if (!next && next.error().remedy() != Remedy::fatal &&
                    next.error().code != Code::interrupted)
                  refusing_.insert(move.heir);
                if (!next) return pause(next.error().within(move.heir));
                probe().unstuck();
                if (!last || *next < move.log.tail) return carry_on(move, *next);
                log::info("handed {} events of stream {} to {}", move.log.tail - move.log.head,
                          move.stream.text(), move.heir);
                mesh_->stores().disk().tell(&protocol::Store::give_up, move.stream, move.log.id,
                                            reply([this](const Result<>& emptied) {
                                              emptied ? survey() : pause(emptied.error());
                                            }));
              }),
              piece);
}

void DrainCoordinator::carry_on(const Move& move, uint64_t offset) {
  const Position from{move.log.partition, move.log.id, move.log.epoch, offset};
  const Ref<protocol::Store>& store = mesh_->stores().disk();
  if (offset < move.log.tail) {
    return store.tell(&protocol::Store::read, {move.stream, {from}, piece_bytes}, 0s, Attempt(),
                      reply<Chunk>([this, move](const Result<Chunk>& chunk) {
                        if (!chunk) return pause(chunk.error());
                        if (chunk->entries.empty()) return pause({Code::interrupted, ""});
                        probe().passed({chunk->entries.back().end - chunk->from.offset, 0});
                        offer(move, {move.stream, chunk->from, chunk->entries});
                      }));
  }
  // The cursors as they are now: readers have gone on meanwhile.
  mesh_->stores().run(move.stream,
                      reply<StreamState>([this, move, from](const Result<StreamState>& state) {
                        if (!state) return pause(state.error());
                        for (const StreamState::LogState& log : state->logs) {
                          if (log.id == move.log.id)
                            return offer(move, {move.stream, from, {}, log.cursors});
                        }
                        pause({Code::interrupted, ""});
                      }),
                      [move](StreamStore& own, Timestamp) {
                        return own.promise(move.stream, move.log.id, move.heir).and_then([&] {
                          return own.state(move.stream);
                        });
                      });
}

}  // namespace weir
