#include "actors/cluster/links.hpp"
#include "actors/replication/shipper.hpp"
#include "messages/base/text.hpp"
#include "nodes/admin/command.hpp"

namespace weir::admin {
namespace {

/// What a number of cursors have yet to pass.
struct Lag {
  uint64_t events = 0;
  std::optional<Timestamp> oldest;

  void add(const CursorView& cursor) {
    events += cursor.held;
    if (cursor.oldest_held)
      oldest = std::min(oldest.value_or(Timestamp::max()), *cursor.oldest_held);
  }
};

struct Way {
  uint64_t bytes_a_second = 0;
  std::set<std::string> streams;
  Lag lag;
};

/// Empty if the node lacks that actor.
template <class Kind, class Found>
Result<Found> asked_of(const NodeAccess& node, const char* path, Found (Kind::*question)() const) {
  const auto cell = node.runtime.directory().find(path);
  return cell ? ask_actor<Kind>(*cell, question) : Found();
}

/// The node that is to get what a cursor holds, if that is known.
std::string taker_of(const Mesh& mesh, const CursorName& cursor,
                     const std::map<StreamName, std::string>& spools) {
  if (cursor.name == spool_cursor)
    return spools.contains(cursor.stream) ? spools.at(cursor.stream) : "";
  if (cursor.name.starts_with(mirror_cursor("")))
    return cursor.name.substr(mirror_cursor("").size());
  const auto homes = mesh.homes.get();
  const Home* home = find_home(*homes, cursor.stream.name);
  if (cursor.name == merge_cursor) return home == nullptr ? "" : home->primary;
  const auto readers = mesh.readers.get();
  return readers->contains(cursor) ? readers->at(cursor) : "";
}

Result<Answer> list_links(const NodeAccess& node, const Arguments& arguments) {
  WEIR_LET(view, node.streams());
  std::map<std::string, Way> ways;
  WEIR_LET(traffic, asked_of(node, "/cluster/links", &LinksActor::traffic));
  for (const auto& [peer, rate] : traffic) ways[peer].bytes_a_second = rate;
  WEIR_LET(spools, asked_of(node, "/cluster/shipper", &Shipper::destinations));
  for (const StreamView& stream : view.streams) {
    for (const LogView& log : stream.logs) {
      for (const CursorView& cursor : log.cursors) {
        if (cursor.cursor.copied || log.tail == 0 || is_internal(stream.name.name)) continue;
        Way& way = ways[taker_of(node.mesh, {stream.name, cursor.name}, spools)];
        way.streams.insert(stream.name.text());
        way.lag.add(cursor);
      }
    }
  }
  std::vector<Row> rows;
  for (const auto& [peer, way] : ways) {
    if (peer.empty() || peer == node.identity.name) continue;
    if (way.streams.empty() && !arguments.options.contains("all")) continue;
    rows.emplace_back()
        .show("FROM", "node", Fact::of(node.identity.name))
        .show("TO", "peer", Fact::of(peer))
        .show("BYTES/S", "bytes_per_second", Fact::size(way.bytes_a_second))
        .show("LAG", "lag", Fact::count(way.lag.events))
        .show("OLDEST", "lag_seconds", age_of(node, way.lag.oldest))
        .show("STREAMS", "streams",
              Fact::list(std::vector(way.streams.begin(), way.streams.end())));
  }
  return table(rows, "no stream goes from one node to another; --all shows the other links");
}

Result<Answer> activity(const NodeAccess& node, const Arguments& /*arguments*/) {
  WEIR_LET(view, node.streams());
  Lag lag;
  uint64_t stored_bytes = 0;
  for (const StreamView& stream : view.streams) {
    for (const LogView& log : stream.logs) {
      stored_bytes += log.bytes;
      for (const CursorView& cursor : log.cursors) {
        const bool is_owed = !is_group(cursor.name) && cursor.name != second_copy_cursor;
        if (is_owed && !cursor.cursor.copied && !is_control(stream.name)) lag.add(cursor);
      }
    }
  }
  Flow stored;
  Flow delivered;
  uint64_t restarts = 0;
  for (const ActorStatus& actor : node.runtime.directory().statuses()) {
    restarts += actor.restarts;
    if (actor.kind == "store" || actor.path == "/cluster/mirror") stored += actor.rate;
    if (actor.kind == "forwarder") delivered += actor.rate;
  }
  Row row;
  row.show("NODE", "node", Fact::of(node.identity.name))
      .show("SITE", "site", Fact::of(node.identity.site))
      .show("STORED/S", "stored_per_second", Fact::count(stored.events))
      .show("DELIVERED/S", "delivered_per_second", Fact::count(delivered.events))
      .show("LAG", "lag", Fact::count(lag.events))
      .show("OLDEST", "lag_seconds", age_of(node, lag.oldest))
      .show("SIZE", "bytes", Fact::size(stored_bytes))
      .show("RESTARTS", "restarts", Fact::count(restarts));
  return table({row}, "");
}

}  // namespace

std::vector<Command> flow_commands() {
  return {
      {"activity",
       {},
       {},
       "Each node's events a second, what it owes, and its restarts",
       activity,
       Reach::everywhere,
       merge_rows},
      {"links",
       {},
       {"--all"},
       "The rate and lag of each link that carries streams",
       list_links,
       Reach::everywhere,
       merge_rows},
  };
}

}  // namespace weir::admin
