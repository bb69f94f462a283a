#include "actors/pipe/source_readers.hpp"

#include "actors/cluster/placement.hpp"
#include "messages/common/text.hpp"

namespace weir {
namespace {

placement::Nodes holders_of_dead_letters(const Topology& topology, const std::string& pipe) {
  const auto is_its = [prefix = dead_letter_stream(pipe + '/').name](const std::string& stream) {
    return stream.starts_with(prefix);
  };
  placement::Nodes nodes = topology.nodes();
  std::erase_if(nodes,
                [&](const Member* node) { return std::ranges::none_of(node->streams, is_its); });
  return nodes;
}

}  // namespace

void SourceReaders::start(Reply<> done) {
  if (!source_.pipe.empty()) {
    const auto again = [this] { review(Gather<>({})); };
    source_.mesh->topology.follow(actor_, again);
    source_.mesh->homes.follow(actor_, again);
    source_.mesh->transport.follow(actor_, again);
  }
  review(Gather<>(
      converting<Gather<>::Outcomes>(std::move(done), [](const auto&) { return Result<>(); })));
}

std::set<SourceReaders::Place> SourceReaders::places() const {
  const Mesh& mesh = *source_.mesh;
  StreamName stream = source_.stream;
  if (source_.pipe.empty()) return {{mesh.name(), stream}};
  const auto topology = mesh.topology.get();
  const auto homes = mesh.homes.get();
  const Home* home = find_home(*homes, stream.name);
  stream.tier = source_.tier.value_or(
      home != nullptr || mesh.transport.get()->merges.contains(stream.name) ? Tier::merged
                                                                            : Tier::local);
  std::set<Place> found;
  placement::Nodes sources;
  if (stream.tier == Tier::local) {
    found.emplace(mesh.name(), stream);
    sources = placement::holders(*topology, stream);
  } else if (home != nullptr) {
    // The cursors are on one copy, so the pipe stays with it, up or not. A mirror that has been
    // promoted still has them.
    std::string node = home->primary;
    const auto is_here = [&](const std::string& name) {
      return topology->find(name) != nullptr &&
             topology->find(name)->site == mesh.setup().self.site;
    };
    const auto mirror = std::find_if(home->mirrors.begin(), home->mirrors.end(), is_here);
    if (stream.tier == Tier::mirror && mirror == home->mirrors.end() && !is_here(node))
      return found;
    if (stream.tier == Tier::mirror && mirror != home->mirrors.end()) node = *mirror;
    stream.tier = node == home->primary ? Tier::merged : Tier::mirror;
    if (const Member* holder = topology->find(node)) sources.push_back(holder);
  }
  for (const auto& [holder, reader] : placement::readers_of(*topology, source_.pipe, sources)) {
    if (reader == mesh.name()) found.emplace(holder, stream);
  }
  placement::Nodes former = holders_of_dead_letters(*topology, source_.pipe);
  std::erase_if(former, [&](const Member* node) {
    // With the tier `mirror`, each site's copies of the pipe are on their own.
    return contains(sources, node) || found.contains({node->name, stream}) ||
           (source_.tier == Tier::mirror && node->site != mesh.setup().self.site);
  });
  for (const auto& [holder, reader] : placement::readers_of(*topology, source_.pipe, former)) {
    if (reader == mesh.name()) found.emplace(holder, StreamName());
  }
  return found;
}

void SourceReaders::review(const Gather<>& opened) {
  if (stopping_) return;
  const std::set<Place> wanted = places();
  if (std::erase_if(readers_, [&](const auto& entry) { return !wanted.contains(entry.first); }) >
      0) {
    // A reader that is still stuck says so again.
    actor_.probe().unstuck();
  }
  for (const Place& place : wanted) {
    if (readers_.contains(place)) continue;
    const Gather<> unawaited({});
    opener_(readers_[place], place, place.first == source_.mesh->name() ? opened : unawaited);
    if (place.second.tier == Tier::merged || place.second.tier == Tier::mirror)
      leave_local_tier(readers_[place]);
  }
}

/// The pipe may have read the stream before it was merged. The merger now holds those events.
void SourceReaders::leave_local_tier(const Readers& readers) const {
  const Mesh& mesh = *source_.mesh;
  const auto topology = mesh.topology.get();
  const Home* home = find_home(topology->homes, source_.stream.name);
  for (const Member* holder : placement::holders(*topology, source_.stream)) {
    for (const CursorReader& reader : readers) {
      if ((home == nullptr || home->merges(holder->site)) &&
          !holds_dead_letters(reader.cursor().stream))
        mesh.call(holder->name, calls::remove_cursor, {}, {},
                  CursorName{source_.stream, reader.cursor().name});
    }
  }
}

void SourceReaders::stop_at(const std::vector<Position>& tails) {
  stopping_ = true;
  for (auto& [place, readers] : readers_) {
    for (CursorReader& reader : readers) {
      const bool own =
          place.first == source_.mesh->name() && reader.cursor().stream == source_.stream;
      reader.stop_at(own ? tails : std::vector<Position>());
    }
  }
}

bool SourceReaders::finished() const {
  return std::all_of(readers_.begin(), readers_.end(), [](const auto& entry) {
    return std::all_of(entry.second.begin(), entry.second.end(),
                       std::mem_fn(&CursorReader::finished));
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
