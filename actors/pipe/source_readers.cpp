#include "actors/pipe/source_readers.hpp"

#include "messages/base/text.hpp"
#include "messages/model/control/apm_copies.hpp"
#include "messages/model/control/placement.hpp"

namespace weir {
namespace {

constexpr Duration sweep_interval = 10s;

placement::Nodes holders_of_dead_letters(const Topology& topology, const std::string& pipe) {
  const auto is_its = [prefix = dead_letter_stream(pipe + '/').name](const std::string& stream) {
    return stream.starts_with(prefix);
  };
  placement::Nodes nodes = topology.nodes();
  std::erase_if(nodes,
                [&](const Member* node) { return std::ranges::none_of(node->streams, is_its); });
  return nodes;
}

std::shared_ptr<const Topology> as_if_restarting(Topology topology) {
  for (auto& [name, member] : topology.members) {
    if (member.state == MemberState::suspended) member.state = MemberState::starting;
  }
  return std::make_shared<const Topology>(std::move(topology));
}

/// Whether that node runs the pipes that this one would run in its place.
bool is_set_up_alike(const Member* node, const Member* self) {
  return node != nullptr && self != nullptr && node->config == self->config &&
         node->version == self->version;
}

}  // namespace

void SourceReaders::start(Reply<> done) {
  if (!source_.pipe.empty()) {
    const auto again = [this] { review(Gather<>({})); };
    source_.access.cluster.topology.follow(actor_, again);
    source_.access.cluster.homes.follow(actor_, again);
    source_.access.cluster.transport.follow(actor_, again);
  }
  review(Gather<>(
      converting<Gather<>::Outcomes>(std::move(done), [](const auto&) { return Result<>(); })));
}

std::optional<uint32_t> SourceReaders::own_apm_copy() const {
  const ClusterView& cluster = source_.access.cluster;
  if (source_.pipe.empty() || source_.apm_copies == 0 || !cluster.clustered) return 0;
  const auto topology = cluster.topology.get();
  const Member* self = topology->find(cluster.name());
  if (apm_copies::copy_of(self) > source_.apm_copies ||
      (source_.apm_copies > 1 && !apm_copies::is_assigned(self)))
    return std::nullopt;
  return apm_copies::copy_of(self);
}

std::set<SourceReaders::Place> SourceReaders::places() const {
  if (!apm_copy_) return {};
  const ClusterView& cluster = source_.access.cluster;
  StreamName stream = source_.stream;
  if (source_.pipe.empty()) return {{cluster.name(), stream}};
  const auto topology = cluster.topology.get();
  const auto homes = cluster.homes.get();
  const Home* home = find_home(*homes, stream.name);
  stream.tier = source_.tier.value_or(
      home != nullptr || cluster.transport.get()->merges.contains(stream.name) ? Tier::merged
                                                                               : Tier::local);
  std::set<Place> found;
  placement::Nodes sources;
  if (stream.tier == Tier::local) {
    found.emplace(cluster.name(), stream);
    sources = placement::holders(*topology, stream);
  } else if (home != nullptr) {
    // The cursors are on one copy, so the pipe stays with it, up or not. A mirror that has been
    // promoted still has them.
    std::string node = home->primary;
    const auto is_here = [&](const std::string& name) {
      return topology->find(name) != nullptr && topology->find(name)->site == cluster.self.site;
    };
    const auto mirror = std::ranges::find_if(home->mirrors, is_here);
    if (stream.tier == Tier::mirror && mirror == home->mirrors.end() && !is_here(node))
      return found;
    if (stream.tier == Tier::mirror && mirror != home->mirrors.end()) node = *mirror;
    stream.tier = node == home->primary ? Tier::merged : Tier::mirror;
    if (const Member* holder = topology->find(node)) sources.push_back(holder);
  }
  // No other node reads until a new primary has started the pipe, or both would send the same.
  const bool is_left_to_primary =
      source_.follows_primary && stream.tier == Tier::merged && home != nullptr &&
      (home->primary == cluster.name() ||
       is_set_up_alike(topology->find(home->primary), topology->find(cluster.name())));
  if (is_left_to_primary && home->primary == cluster.name()) found.emplace(cluster.name(), stream);
  const auto readers = source_.waits_for_dead ? as_if_restarting(*topology) : topology;
  const auto readers_of = [&](const placement::Nodes& holders) {
    return placement::readers_of(*readers, source_.pipe, holders, apm_copy_.value());
  };
  for (const auto& [holder, reader] : readers_of(sources)) {
    if (reader == cluster.name() && !is_left_to_primary) found.emplace(holder, stream);
  }
  placement::Nodes former = holders_of_dead_letters(*topology, source_.pipe);
  std::erase_if(former, [&](const Member* node) {
    // With the tier `mirror`, each site's copies of the pipe are on their own.
    return contains(sources, node) || found.contains({node->name, stream}) ||
           (source_.tier == Tier::mirror && node->site != cluster.self.site);
  });
  for (const auto& [holder, reader] : readers_of(former)) {
    if (reader == cluster.name()) found.emplace(holder, StreamName());
  }
  return found;
}

void SourceReaders::review(const Gather<>& opened) {
  if (stopping_) return;
  const auto former_copy = std::exchange(apm_copy_, own_apm_copy());
  if (apm_copy_ > 0U) releasing_.ring_by(actor_.now() + 1s);
  const std::set<Place> wanted = places();
  const auto is_unwanted = [&](const auto& entry) {
    return former_copy != apm_copy_ || !wanted.contains(entry.first);
  };
  // A reader that is still stuck says so again.
  if (std::erase_if(readers_, is_unwanted) > 0) actor_.probe().unstuck();
  for (const Place& place : wanted) {
    if (readers_.contains(place)) continue;
    const Gather<> unawaited({});
    opener_(readers_[place], place, apm_copies::cursor_suffix(apm_copy_.value()),
            std::bind_front(&SourceReaders::open_for_other_copies, this, place.first),
            place.first == source_.access.cluster.name() ? opened : unawaited);
    if (source_.pipe.empty() || !source_.access.cluster.clustered || place.second.name.empty())
      continue;
    for (CursorReader& reader : readers_[place]) {
      if (!holds_dead_letters(reader.cursor().stream)) keep_receipts(reader, place);
    }
  }
}

CursorName SourceReaders::for_copy(CursorName own, uint32_t copy) const {
  own.name.resize(own.name.size() - apm_copies::cursor_suffix(apm_copy_.value()).size());
  own.name += apm_copies::cursor_suffix(copy);
  return own;
}

/// A copy of APM that is away when a log begins must find its events held, or a purge would leave
/// it a gap that nobody knows of. Mirrors are read by their own site's analyzers.
void SourceReaders::open_for_other_copies(const std::string& node, const CursorName& own,
                                          CursorMode mode, const Start& start) const {
  if (source_.apm_copies < 2 || source_.tier == Tier::mirror) return;
  const ClusterView& cluster = source_.access.cluster;
  for (const uint32_t copy :
       apm_copies::others_awaited(*cluster.topology.get(), cluster.name(), source_.pipe))
    source_.access.calls.call(node, calls::add_cursor, {}, {}, for_copy(own, copy), mode, start);
}

/// Their cursors would fill the stream. A copy that comes back reads what is still there.
void SourceReaders::release_abandoned_copies() {
  if (stopping_ || !apm_copy_) return;
  for (const uint32_t copy : apm_copies::abandoned(*source_.access.cluster.topology.get())) {
    if (copy == apm_copy_) continue;
    releasing_.ring_by(actor_.now() + sweep_interval);
    for (const auto& [place, readers] : readers_) {
      for (const CursorReader& reader : readers) {
        const CursorName theirs = for_copy(reader.cursor(), copy);
        if (!holds_dead_letters(theirs.stream))
          source_.access.calls.call(place.first, calls::remove_cursor, {}, {}, theirs);
      }
    }
  }
}

std::vector<SourceReaders::Place> SourceReaders::former_places(Tier tier) const {
  const auto topology = source_.access.cluster.topology.get();
  const auto homes = source_.access.cluster.homes.get();
  const auto home = homes->find(source_.stream.name);
  std::vector<Place> former;
  if (home == homes->end()) return former;
  if (tier != Tier::local) {
    for (const Member* holder : placement::holders(*topology, source_.stream)) {
      if (home->second.merges(holder->site)) former.emplace_back(holder->name, source_.stream);
    }
  } else if (home->second.retired) {
    former.emplace_back(home->second.primary,
                        StreamName{home->first, source_.stream.tenant, Tier::merged});
  }
  std::erase_if(former, [&](const Place& place) {
    return place.first != source_.access.cluster.name() && !topology->is_up(place.first);
  });
  return former;
}

SenderReceipts::Recovery SourceReaders::leaving_former_places(const CursorName& cursor) const {
  const std::vector<Place> former = former_places(cursor.stream.tier);
  // With the tier `mirror`, a cursor there may have been moved by another site's copy of the pipe.
  return {.former = source_.tier == Tier::mirror ? std::vector<Place>() : former,
          .then = [client = source_.access.calls, former, name = cursor.name](bool whole) {
            if (!whole) return;
            // The merger now holds those events.
            for (const auto& [node, stream] : former) {
              if (stream.tier == Tier::local)
                client.call(node, calls::remove_cursor, {}, {}, CursorName{stream, name});
            }
          }};
}

void SourceReaders::keep_receipts(CursorReader& reader, const Place& place) {
  const ClusterView& cluster = source_.access.cluster;
  const CursorName& cursor = reader.cursor();
  std::shared_ptr<SenderReceipts>& receipts = receipts_[cursor.name];
  if (!receipts) receipts = std::make_shared<SenderReceipts>(actor_, source_.access, cursor);
  SenderReceipts::Recovery recovery = leaving_former_places(cursor);
  // It may have come this far without receipts, and after a promotion nothing would tell.
  if (place.second.tier == Tier::merged && source_.tier != Tier::mirror)
    recovery.former.push_back(place);
  if (cluster.homes.get()->contains(source_.stream.name)) {
    const auto topology = cluster.topology.get();
    for (const Member* node : topology->nodes()) {
      // With the tier `mirror`, each site's copies of the pipe are on their own.
      const bool is_apart = source_.tier == Tier::mirror && node->site != cluster.self.site;
      if (node->name != cluster.name() && node->is_up() && !is_apart &&
          contains(node->pipes, source_.pipe))
        recovery.peers.push_back(node->name);
    }
  }
  reader.keep_receipts(receipts, std::move(recovery));
  if (cursor.stream.tier != Tier::local) sweeping_.ring_by(actor_.now() + sweep_interval);
}

/// A node may have been out of reach, or a copy of the pipe that heard of the merge late may have
/// opened its cursor again. That would hold the node's events for good.
void SourceReaders::sweep() {
  if (stopping_) return;
  for (const auto& [place, readers] : readers_) {
    for (const CursorReader& reader : readers) {
      const auto receipts = receipts_.find(reader.cursor().name);
      if (reader.cursor().stream.tier == Tier::local || receipts == receipts_.end()) continue;
      if (!receipts->second->is_recovering())
        receipts->second->recover(leaving_former_places(reader.cursor()));
      sweeping_.ring_by(actor_.now() + sweep_interval);
    }
  }
}

void SourceReaders::stop_at(const std::vector<Position>& tails) {
  stopping_ = true;
  for (auto& [place, readers] : readers_) {
    for (CursorReader& reader : readers) {
      const bool own =
          place.first == source_.access.cluster.name() && reader.cursor().stream == source_.stream;
      reader.stop_at(own ? tails : std::vector<Position>());
    }
  }
}

bool SourceReaders::finished() const {
  if (!std::ranges::all_of(receipts_, [](const auto& entry) { return entry.second->stored(); }))
    return false;
  return std::ranges::all_of(readers_, [](const auto& entry) {
    return std::ranges::all_of(entry.second, &CursorReader::finished);
  });
}

Flow SourceReaders::in_flight() const {
  Flow total;
  for (const auto& [node, readers] : readers_) {
    for (const CursorReader& reader : readers) total += reader.in_flight();
  }
  return total;
}

}  // namespace weir
