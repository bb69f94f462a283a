// The part of StreamReader that finds the nodes to read from, and where to start on each.

#include <fmt/core.h>

#include "actors/cluster/stream_reader.hpp"
#include "messages/base/text.hpp"
#include "messages/model/control/placement.hpp"

namespace weir {

std::map<std::string, StreamReader::Holder> StreamReader::wanted_holders() {
  const auto topology = basis_.topology;
  const auto homes = basis_.homes;
  const Profile& self = access_.cluster.self;
  const Home* home = find_home(*homes, plan_.stream.name);
  if (!merged_)
    merged_ = plan_.tier ? plan_.tier != Tier::local
                         : home != nullptr ||
                               access_.cluster.transport.get()->merges.contains(plan_.stream.name);
  std::map<std::string, Holder> wanted;
  if (!*merged_) {
    const Member* listed = topology->find(self.name);
    wanted[self.name] = {plan_.stream, listed == nullptr ? 0 : listed->number, true};
    for (const Member* node : placement::holders(*topology, plan_.stream)) {
      wanted.try_emplace(node->name, Holder{plan_.stream, node->number,
                                            placement::is_known_holder(*node, plan_.stream)});
    }
    return wanted;
  }
  if (home == nullptr) return wanted;
  const auto first_sound = [&](std::optional<Tier> tier) {
    const auto copies = placement::copies_of(*topology, self, *home, tier);
    const auto sound = std::find_if(copies.begin(), copies.end(), [&](const auto& copy) {
      return !failed_.contains(copy.first);
    });
    return sound != copies.end() ? *sound
           : copies.empty()      ? std::pair(std::string(), Tier::mirror)
                                 : copies.front();
  };
  // All members of a group must ask the same node for leases, wherever they are.
  const auto [node, tier] =
      first_sound(!plan_.group.empty() && !plan_.tier ? Tier::merged : plan_.tier);
  const auto nearest = first_sound(plan_.tier);
  near_copy_ = nearest.first != node && nearest.second == Tier::mirror ? nearest.first
               : access_.cluster.is_far(node)                          ? node
                                                                       : "";
  if (!node.empty()) wanted[node] = {{plan_.stream.name, plan_.stream.tenant, tier}, 0, true};
  return wanted;
}

void StreamReader::drop(const std::string& node, Holder& holder) {
  holder.stay.abandon();
  if (shares() && holder.located)
    access_.calls.call(node, calls::leave, {}, {}, CursorName{holder.stream, plan_.group},
                       plan_.member);
}

void StreamReader::review_holders() {
  const bool forgiven =
      std::erase_if(failed_, [&](const auto& entry) { return entry.second <= wish_.now; }) > 0;
  const Basis basis{access_.cluster.topology.get(), access_.cluster.homes.get()};
  if (std::exchange(basis_, basis) == basis && !forgiven) return;
  std::map<std::string, Holder> wanted = wanted_holders();
  for (auto at = holders_.begin(); at != holders_.end();) {
    const auto same = wanted.find(at->first);
    if (same != wanted.end() && same->second.stream == at->second.stream) {
      at->second.known = same->second.known;
      at->second.number = same->second.number;
      ++at;
    } else {
      drop(at->first, at->second);
      at = holders_.erase(at);
    }
  }
  holders_.merge(wanted);
}

void StreamReader::open(Reply<std::vector<Position>> done) {
  review_holders();
  const Gather<> all(
      reply<Gather<>::Outcomes>(life_, [this, done = std::move(done)](const auto&) mutable {
        if (const auto sound = check_start(); !sound) return done(fail(sound.error()));
        // A node that answers later starts from the same moment, where an offset means nothing.
        if (plan_.start && plan_.start->at == Start::At::latest) {
          plan_.start = Start{.at = Start::At::time, .time = plan_.now};
        } else if (plan_.start && plan_.start->at == Start::At::offset && !merged_.value()) {
          plan_.start = Start();
        }
        std::vector<Position> starts;
        for (const auto& [log, node] : sources_) {
          starts.push_back(positions_.at(log));
          if (holders_.contains(node))
            starts.back().partition += holders_.at(node).number * partitions_per_node;
        }
        done(std::move(starts));
      }));
  for (auto& [node, holder] : holders_) {
    const Member* listed = basis_.topology->find(node);
    locate(node, listed == nullptr || listed->is_up() ? all.reply() : Reply<>());
  }
}

Result<> StreamReader::check_start() const {
  const std::string name = quote(plan_.stream.text());
  const auto plan = access_.cluster.transport.get();
  const auto merge = plan->merges.find(plan_.stream.name);
  if (merged_.value() && holders_.empty()) {
    if (merge == plan->merges.end() ||
        (plan_.tier == Tier::mirror && merge->second.mirrors.empty())) {
      return fail(Code::not_found, fmt::format("stream {} has no {} tier", name,
                                               name_of(plan_.tier.value_or(Tier::merged))));
    }
    return fail(Code::unavailable, fmt::format("stream {} waits for a node with the role {}", name,
                                               plan_.tier == Tier::mirror ? "mirror" : "merger"));
  }
  bool doubtful = false;
  for (const auto& [node, holder] : holders_) {
    if (holder.too_short && sources_.empty()) return fail(holder.error.value());
    doubtful = doubtful || (holder.known && !holder.located);
  }
  // Everything in a stream that is yet to be created comes after any start but a later offset.
  const auto inventory = access_.stores->inventory.get();
  const bool expected = plan_.follow || merged_.value() ||
                        access_.stores->is_configured(plan_.stream) ||
                        inventory->contains({plan_.stream.name, plan_.stream.tenant, Tier::spool});
  if (!sources_.empty() || doubtful || (expected && plan_.start.value_or(Start()).offset == 0))
    return {};
  return fail(absence_.value_or(Error{Code::not_found, "there is no stream " + name}));
}

void StreamReader::locate(const std::string& node, Reply<> done) {
  Holder& holder = holders_.at(node);
  holder.busy = true;
  const Ref<protocol::Streams> store = access_.streams_at(node, holder.stream);
  const Gather<Located> both(reply<Gather<Located>::Outcomes>(
      holder.stay, [this, node, done = std::move(done)](const auto& answers) mutable {
        Result<Located> found = answers.value().front();
        if (found && answers->size() > 1)
          found = answers->back().map([&](const Located& stops) {
            return Located{found->from, stops.from};
          });
        const Holder& asked = holders_.at(node);
        start_group(node, found,
                    reply<void>(asked.stay, [this, node, found, done = std::move(done)](
                                                const Result<>& started) mutable {
                      on_located(node, started.and_then([&] { return found; }));
                      done({});
                      proceed();
                    }));
      }));
  store.tell(&protocol::Streams::locate, holder.stream,
             holder.too_short ? Start{.at = Start::At::latest} : plan_.start, plan_.group,
             both.reply());
  if (plan_.stop && !plan_.follow)
    store.tell(&protocol::Streams::locate, holder.stream,
               Start{.at = Start::At::time, .time = *plan_.stop}, "", both.reply());
}

/// Stored before anything is read, so that the group neither skips what comes after its start, nor
/// is credited with what came before.
void StreamReader::start_group(const std::string& node, const Result<Located>& found,
                               Reply<> done) {
  std::vector<Position> starts;
  if (found && !plan_.group.empty() && plan_.start && plan_.start->at != Start::At::earliest)
    std::ranges::copy_if(found->from, std::back_inserter(starts),
                         [&](const Position& start) { return !positions_.contains(start.log); });
  if (starts.empty()) return done({});
  access_.calls.call(node, calls::commit_group, {}, std::move(done),
                     CursorName{holders_.at(node).stream, plan_.group}, starts, true);
}

void StreamReader::on_located(const std::string& node, const Result<Located>& found) {
  Holder& holder = holders_.at(node);
  holder.busy = false;
  if (!found && found.error().code != Code::not_found) {
    holder.too_short = found.error().code == Code::invalid;
    return on_failure(node, found.error());
  }
  holder.located = true;
  if (!found) {
    // The error names only that node's streams, so in a mesh it is of use only as "did you mean?".
    if (holders_.size() == 1 || has_suggestion(found.error().message)) absence_ = found.error();
    // A primary that has lost its disk has nothing, and its mirror has it all.
    if (holder.stream.tier == Tier::merged && !failed_.contains(node)) {
      failed_[node] = wish_.now + 1s;
      basis_.homes = nullptr;
    }
    return;
  }
  for (const Position& start : found->from) {
    const auto [known, fresh] = positions_.emplace(start.log, start);
    known->second.partition = start.partition;
    sources_[start.log] = node;
    if (!fresh) continue;
    turns_.push_back(start.log);
    if (!plan_.start) committed_[start.log] = start.offset;
  }
  holder.ends = found->tails;
}

void StreamReader::on_failure(const std::string& node, const Error& error) {
  holders_.at(node).error = error;
  if (!merged_.value() || error.code == Code::invalid || error.code == Code::interrupted ||
      failed_.contains(node))
    return;
  failed_[node] = wish_.now + avoidance;
  basis_.homes = nullptr;
}

}  // namespace weir
