#include "actors/replication/merger.hpp"

#include <fmt/core.h>

#include "messages/base/log.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/batch.hpp"
#include "messages/model/control/placement.hpp"

namespace weir {
namespace {

constexpr Duration review_interval = 250ms;
constexpr Duration merge_read_wait = 30s;
/// How long a stream is held still for its heir at a time.
constexpr Duration stillness = 2s;

/// Whether a merge that was begun under one home can go on under the other.
bool is_same_work(const Home& one, const Home& other) {
  const auto work = [](const Home& it) {
    return std::tie(it.primary, it.primary_id, it.epoch, it.mirrors, it.sources, it.guarded);
  };
  return work(one) == work(other);
}

}  // namespace

Merge::Merge(const Actor& actor, StreamAccess access, std::shared_ptr<SiteThrottle> throttle,
             StreamName merged, Home home)
    : Part(actor),
      access_(std::move(access)),
      throttle_(std::move(throttle)),
      merged_(std::move(merged)),
      home_(std::move(home)),
      credit_(actor.runtime().memory().intake.window(2 * SiteThrottle::window_bytes)),
      outbox_(
          actor, std::bind_front(&Merge::store, this),
          [this](const Item& item) { stored_[item.end.log] = item.end; },
          [this] {
            for (const auto& [node, source] : sources_) pull(node);
          }) {
  start();
}

void Merge::start() {
  auto on_state = [this](const Result<StreamState>& state) {
    store_problem_ = state || state.error().code == Code::interrupted ? "" : state.error().message;
    if (!state) return after(review_interval, [this] { start(); });
    for (const Checkpoint& checkpoint : state->checkpoints) {
      if (const auto position = unpack<Position>(checkpoint.value.value_or("")))
        read_[position->log] = *position;
    }
    stored_ = read_;
    started_ = true;
    review();
    after(1s, [this] { confirm_primacy(); });
  };
  access_.stores->disk().tell(&protocol::Replicas::become_primary, merged_, home_.epoch,
                              home_.mirrors, home_.guarded, reply<StreamState>(on_state));
}

void Merge::confirm_primacy() {
  access_.stores->disk().tell(&protocol::Replicas::stream_state, merged_,
                              reply<StreamState>([this](const Result<StreamState>& state) {
                                lost_ = lost_ || (state && state->logs.empty());
                              }));
}

void Merge::review() {
  problem_ = store_problem_;
  if (!started_) return;
  const auto topology = access_.cluster.topology.get();
  std::set<std::string> wanted;
  for (const Member* holder : placement::holders(*topology, local())) {
    if (home_.merges(holder->site)) wanted.insert(holder->name);
  }
  std::erase_if(sources_, [&](const auto& entry) {
    return !wanted.contains(entry.first) && !entry.second.busy && !entry.second.releasing;
  });
  for (const std::string& node : wanted) {
    Source& source = sources_[node];
    pull(node);
    release(node, source);
    if (problem_.empty() && !source.problem.empty())
      problem_ =
          fmt::format("cannot merge stream {} from {}: {}", merged_.text(), node, source.problem);
  }
  check_mirrors();
}

void Merge::pull(const std::string& node) {
  Source& source = sources_.at(node);
  if (source.busy || credit_.available() == 0 || is_still()) return;
  source.busy = true;
  if (!source.holding) {
    return access_.calls.call(node, calls::hold, {}, reply([this, node](const Result<>& held) {
                                if (!held) return on_failure(node, held.error());
                                Source& answered = sources_.at(node);
                                answered = {.holding = true, .releasing = answered.releasing};
                                pull(node);
                              }),
                              CursorName{local(), merge_cursor}, std::vector<Position>());
  }
  std::vector<Position> from = values_of(read_);
  // Another log comes first each time, so that a busy one cannot starve the others.
  std::rotate(from.begin(),
              from.begin() + static_cast<ptrdiff_t>(actor_.runtime().random().below(from.size())),
              from.end());
  const Read request{.stream = local(),
                     .from = std::move(from),
                     .max_bytes = std::min(throttle_->read_bytes(node), credit_.available()),
                     .other_partitions = true,
                     .by_stored_size = true};
  access_.streams_at(node, local())
      .tell(&protocol::Streams::read, request, merge_read_wait, life_,
            reply<Chunk>([this, node, asked = read_](const Result<Chunk>& chunk) {
              chunk ? on_chunk(node, asked, *chunk) : on_failure(node, chunk.error());
            }));
}

void Merge::on_chunk(const std::string& node, const std::map<Id, Position>& asked,
                     const Chunk& chunk) {
  const Id& log = chunk.from.log;
  const auto before = asked.find(log);
  // A log that is moving is on two nodes, and the other may have been quicker.
  const bool overtaken =
      read_.contains(log) && (before == asked.end() || before->second != read_.at(log));
  // A new log needs the cursor too.
  if (!chunk.entries.empty() && before == asked.end()) sources_.at(node).holding = false;
  Position end = chunk.from;
  for (const Entry& entry : overtaken || is_still() ? std::vector<Entry>() : chunk.entries) {
    const Flow flow{entry.end - end.offset, entry.batch ? entry.batch->bytes().size() : 0};
    if (!entry.batch) {
      actor_.probe().discarded(flow.events);
      actor_.probe().error(
          {Code::not_found,
           fmt::format("offsets {} to {} of stream {} on {} were {} before they were merged",
                       end.offset, entry.end - 1, merged_.text(), node,
                       entry.is_purged() ? "purged" : "damaged")});
    }
    actor_.probe().took(flow);
    end.offset = entry.end;
    read_[log] = end;
    Append request{.stream = merged_,
                   .batch = entry.batch ? entry.batch : empty_batch(merged_.tenant),
                   .checkpoints = {{log.hex(), pack(end)}},
                   .relayed = true};
    outbox_.push({std::move(request), end, credit_.take(flow.bytes + 1 * kib)}, flow.bytes);
  }
  const Duration pause = throttle_->took(node, chunk, actor_.now());
  const auto go_on = [this, node] {
    sources_.at(node).busy = false;
    if (access_.cluster.topology.get()->find(node) != nullptr) pull(node);
  };
  pause == Duration() ? go_on() : after(pause, go_on);
}

void Merge::on_failure(const std::string& node, const Error& cause) {
  Source& source = sources_.at(node);
  source.holding = false;
  if (cause.code != Code::interrupted) source.problem = cause.message;
  // Left to the next review, which knows whether the node still counts.
  after(source.backoff, [this, node] { sources_.at(node).busy = false; });
}

void Merge::store(const Item& item, const Attempt& attempt, Reply<> done) {
  const Flow flow{item.request.batch->count(), item.request.batch->bytes().size()};
  access_.stores->disk().tell(
      &protocol::Store::append, item.request, attempt,
      attempt.guard(reply([this, flow, done = std::move(done)](const Result<>& stored) mutable {
        if (stored) actor_.probe().passed(flow);
        if (stored || stored.error().code != Code::interrupted)
          store_problem_ = stored ? "" : stored.error().message;
        if (!stored && stored.error().code == Code::stale) lost_ = true;
        done(stored);
      })));
}

/// Sources keep their events until a mirror has them too. A mirror that is down is not waited for.
void Merge::check_mirrors() {
  if (checking_ || (!milestone_ && stored_ == safe_)) return;
  checking_ = true;
  std::vector<std::string> awaited;
  const auto topology = access_.cluster.topology.get();
  for (const std::string& node : home_.mirrors) {
    if (topology->is_up(node)) awaited.push_back(mirror_cursor(node));
  }
  access_.stores->disk().tell(
      &protocol::Replicas::stream_state, merged_,
      reply<StreamState>([this, awaited, merged = stored_](const Result<StreamState>& state) {
        checking_ = false;
        if (!state || state->logs.empty()) return;
        const StreamState::LogState& log = state->logs.front();
        if (!milestone_) milestone_ = {merged, log.tail};
        const auto has_it = [&](const std::string& cursor) {
          return log.cursors.contains(cursor) && log.cursors.at(cursor).offset >= milestone_->tail;
        };
        if (log.commit_mark < milestone_->tail ||
            (!awaited.empty() && std::ranges::none_of(awaited, has_it)))
          return;
        safe_ = std::exchange(milestone_, std::nullopt)->merged;
        ++safe_version_;
        for (auto& [node, source] : sources_) release(node, source);
      }));
}

void Merge::release(const std::string& node, Source& source) {
  if (!source.holding || source.releasing || source.released == safe_version_) return;
  source.releasing = true;
  access_.calls.call(node, calls::hold, {},
                     reply([this, node, version = safe_version_](const Result<>& held) {
                       sources_.at(node).releasing = false;
                       if (held) sources_.at(node).released = version;
                     }),
                     CursorName{local(), merge_cursor}, values_of(safe_));
}

bool Merge::await_heir(const std::string& heir, bool holds_still) {
  if (heir != heir_.name) heir_ = {heir};
  if (heir.empty() || !started_) return false;
  const bool was_at_rest = is_still() && outbox_.empty();
  access_.stores->disk().tell(
      &protocol::Replicas::stream_state, merged_,
      reply<StreamState>([this, heir, holds_still, was_at_rest](const Result<StreamState>& state) {
        if (!state || state->logs.empty() || heir != heir_.name) return;
        const StreamState::LogState& log = state->logs.front();
        const auto cursor = log.cursors.find(mirror_cursor(heir));
        heir_.is_near = cursor != log.cursors.end() && cursor->second.offset >= heir_.goal;
        heir_.has_all =
            was_at_rest && is_still() && heir_.is_near && cursor->second.offset == log.tail;
        if (heir_.is_near) heir_.goal = log.tail;
        if (heir_.is_near && holds_still) heir_.still_until = actor_.now() + stillness;
      }));
  return heir_.has_all && was_at_rest;
}

std::string Merge::describe() const {
  std::vector<std::string> nodes;
  for (const auto& [node, source] : sources_)
    nodes.push_back(node + (source.problem.empty() ? "" : " (out of reach)"));
  return "from " + join(nodes, ", ");
}

void Merger::hold_sources() {
  const auto homes = access_.cluster.homes.get();
  const auto plan = access_.cluster.transport.get();
  const std::string& site = access_.cluster.self.site;
  MergedNames names;
  for (const auto& [name, merge] : plan->merges) {
    if (merge.from.empty() || contains(merge.from, site)) names.insert(name);
  }
  for (const auto& [name, home] : *homes) {
    if (!home.retired && home.merges(site)) names.insert(name);
  }
  merged_.set(std::move(names));
}

void Merger::boot(Reply<> done) {
  track(*this, &Merger::hold_sources, access_.cluster.homes, access_.cluster.transport);
  track(*this, &Merger::review, access_.cluster.homes, access_.cluster.topology);
  done({});
}

void Merger::review() {
  const auto homes = access_.cluster.homes.get();
  std::erase_if(merges_, [&](const auto& entry) {
    const Home* home = find_home(*homes, entry.first.name);
    return home == nullptr || !is_same_work(*home, entry.second->home()) || entry.second->lost();
  });
  for (const auto& [name, home] : *homes) {
    if (home.retired || home.primary != access_.cluster.name() ||
        home.primary_id != access_.cluster.self.id)
      continue;
    for (const StreamName& stream :
         placement::streams_of(*access_.cluster.topology.get(), *access_.stores->inventory.get(),
                               home, Tier::merged)) {
      if (!merges_.contains(stream))
        merges_[stream] = std::make_unique<Merge>(*this, access_, throttle_, stream, home);
    }
  }
  for (const auto& [stream, merge] : merges_) merge->review();
  for (const auto& [name, home] : *homes) hand_over(home);
  std::erase_if(abdications_,
                [&](const auto& one) { return now() > one.second.deadline || !one.second.done; });
  show_problems(*this, merges_);
  if (!merges_.empty() || !abdications_.empty()) alarm_.ring_by(now() + review_interval);
}

void Merger::abdicate(const std::string& stream, std::string heir, Reply<> done) {
  abdications_[stream] = {std::move(heir), now() + stillness, std::move(done)};
  review();
}

void Merger::hand_over(const Home& home) {
  const auto topology = access_.cluster.topology.get();
  const Member* self = topology->find(access_.cluster.name());
  const auto asked = abdications_.find(home.stream);
  // Under etcd, the heir takes the stream itself.
  const std::string name = home.guarded || self == nullptr ? ""
                           : asked != abdications_.end()   ? asked->second.heir
                           : self->draining                ? placement::heir_of(*topology, home)
                                                           : "";
  // One tenant's log must not stand still while the heir catches up with another's.
  const bool is_near = std::ranges::all_of(merges_, [&](const auto& one) {
    return one.first.name != home.stream || one.second->is_heir_near();
  });
  size_t copied = 0;
  size_t behind = 0;
  for (const auto& [stream, merge] : merges_) {
    if (stream.name == home.stream) ++(merge->await_heir(name, is_near) ? copied : behind);
  }
  const Member* heir = topology->find(name);
  if (copied == 0 || behind > 0 || heir == nullptr || !contains(home.mirrors, name)) return;
  log::info("stream {} passes to {}, which has all of it", home.stream, name);
  Home next = home.moved_to(*heir, runtime().wall(),
                            asked != abdications_.end() ? command_reason : drained_reason);
  next.history.back().whole = true;
  homes_.update([&](Homes& all) { keep_later(all, next); });
  if (asked != abdications_.end()) asked->second.done({});
}

}  // namespace weir
