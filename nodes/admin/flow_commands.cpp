#include <span>

#include "actors/cluster/links.hpp"
#include "actors/replication/shipper.hpp"
#include "messages/base/lookup.hpp"
#include "nodes/admin/commands.hpp"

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

struct LinkLoad {
  uint64_t bytes_a_second = 0;
  std::set<std::string> streams;
  Lag lag;
};

/// What `question` finds in an actor, between two of its messages. Empty if the node lacks it.
template <class Kind, class Found>
Result<Found> ask_actor(const FlowDeps& node, const char* path, Found (Kind::*question)() const) {
  const auto cell = node.runtime.directory().find(path);
  if (!cell) return Found();
  return await<Found>("the actor", 2s, [&](Reply<Found> done) {
    cell->post_control([question, done = std::move(done)](Recipient& actor) mutable {
      done(std::invoke(question, dynamic_cast<const Kind&>(actor)));
    });
  });
}

/// The node that is to get what a cursor holds, if that is known.
std::string recipient_of(const FlowDeps& node, const CursorName& cursor,
                         const std::map<StreamName, std::string>& spools) {
  if (cursor.name == spool_cursor)
    return spools.contains(cursor.stream) ? spools.at(cursor.stream) : "";
  if (cursor.name.starts_with(mirror_cursor("")))
    return cursor.name.substr(mirror_cursor("").size());
  const auto homes = node.cluster.homes.get();
  const Home* home = find_home(*homes, cursor.stream.name);
  if (cursor.name == merge_cursor) return home == nullptr ? "" : home->primary;
  const auto readers = node.readers.get();
  return readers->contains(cursor) ? readers->at(cursor) : "";
}

Result<Answer> list_links(const FlowDeps& node, const Arguments& arguments) {
  WEIR_LET(view, view_streams(node.stores));
  std::map<std::string, LinkLoad> links;
  WEIR_LET(traffic, ask_actor(node, "/cluster/links", &LinksActor::traffic));
  for (const auto& [peer, rate] : traffic) links[peer].bytes_a_second = rate;
  WEIR_LET(spools, ask_actor(node, "/cluster/shipper", &Shipper::destinations));
  for (const StreamView& stream : view.streams) {
    for (const LogView& log : stream.logs) {
      for (const CursorView& cursor : log.cursors) {
        if (cursor.cursor.copied || log.tail == 0 || is_internal(stream.name.name)) continue;
        LinkLoad& link = links[recipient_of(node, {stream.name, cursor.name}, spools)];
        link.streams.insert(stream.name.text());
        link.lag.add(cursor);
      }
    }
  }
  std::vector<Row> rows;
  for (const auto& [peer, link] : links) {
    if (peer.empty() || peer == node.cluster.name()) continue;
    if (link.streams.empty() && !arguments.options.contains("all")) continue;
    rows.emplace_back()
        .show("FROM", "node", Fact::of(node.cluster.name()))
        .show("TO", "peer", Fact::of(peer))
        .show("BYTES/S", "bytes_per_second", Fact::size(link.bytes_a_second))
        .show("LAG", "lag", Fact::count(link.lag.events))
        .show("OLDEST", "lag_seconds", age_of(node.runtime, link.lag.oldest))
        .show("STREAMS", "streams",
              Fact::list(std::vector(link.streams.begin(), link.streams.end())));
  }
  return table(rows, "no stream goes from one node to another; --all shows the other links");
}

Result<Answer> activity(const FlowDeps& node, const Arguments& /*arguments*/) {
  WEIR_LET(view, view_streams(node.stores));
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
  row.show("NODE", "node", Fact::of(node.cluster.name()))
      .show("SITE", "site", Fact::of(node.cluster.self.site))
      .show("STORED/S", "stored_per_second", Fact::count(stored.events))
      .show("DELIVERED/S", "delivered_per_second", Fact::count(delivered.events))
      .show("LAG", "lag", Fact::count(lag.events))
      .show("OLDEST", "lag_seconds", age_of(node.runtime, lag.oldest))
      .show("SIZE", "bytes", Fact::size(stored_bytes))
      .show("RESTARTS", "restarts", Fact::count(restarts));
  return table({row}, "");
}

Row row_of(const FlowDeps& node, const PipeConfig& pipe, const std::vector<ActorStatus>& actors,
           const std::vector<Ledger>& ledgers) {
  const std::string path = "/pipes/" + pipe.name;
  std::string_view state = "running";
  uint64_t restarts = 0;
  uint64_t rate = 0;
  std::string problem;
  for (const ActorStatus& actor : actors) {
    if (!is_within(actor.path, path)) continue;
    restarts += actor.restarts;
    if (actor.kind == "forwarder") rate += actor.rate.events;
    if (state != "running") continue;
    if (actor.state == ActorState::running && actor.problem.empty()) continue;
    state =
        actor.path == path || actor.state == ActorState::paused ? name_of(actor.state) : "degraded";
    if (actor.state != ActorState::paused) {
      problem = actor.problem.empty() ? actor.last_error : actor.problem;
    }
  }
  Lag most;
  for (const Ledger& ledger : ledgers) {
    if (split_cursor(ledger.cursor).first == pipe.name && ledger.held > most.events)
      most = {ledger.held, ledger.oldest_held};
  }
  return Row()
      .show("PIPE", "name", Fact::of(pipe.name))
      .add("path", Fact::of(path))
      .show("STATE", "state", Fact::of(state))
      .show("GATHERER", "gatherer", Fact::of(pipe.gatherer.type()))
      .show("QUEUE", "queue", Fact::of(pipe.queue.text()))
      .show("SENDERS", "senders", Fact::list(map_each(pipe.senders, &SenderConfig::name)))
      .show("DELIVERED/S", "delivered_per_second", Fact::count(rate))
      .show("HELD", "held", Fact::count(most.events))
      .show("OLDEST", "oldest_held_seconds", age_of(node.runtime, most.oldest))
      .show("RESTARTS", "restarts", Fact::count(restarts))
      .show("PROBLEM", "problem", Fact::optional(problem));
}

Result<Answer> pipes(const FlowDeps& node, const Arguments& /*arguments*/) {
  WEIR_LET(view, view_streams(node.stores));
  const std::vector<Ledger> ledgers = sender_ledgers(view);
  const std::vector<ActorStatus> actors = node.runtime.directory().statuses();
  const auto config = node.config.current();
  std::vector<Row> rows;
  for (const PipeConfig& pipe : config->pipes) rows.push_back(row_of(node, pipe, actors, ledgers));
  Answer answer = table(rows, "no pipes");
  const auto readers = node.readers.get();
  for (const auto& [cursor, reader] : *readers) {
    const auto ledger = std::ranges::find(ledgers, cursor.name, &Ledger::cursor);
    if (ledger == ledgers.end() || ledger->held == 0 || reader == node.cluster.name()) continue;
    answer.rows.emplace_back()
        .add("reader", Fact::of(reader))
        .add("name", Fact::of(split_cursor(cursor.name).first))
        .add("held", Fact::count(ledger->held))
        .add("oldest_held_seconds", age_of(node.runtime, ledger->oldest_held));
  }
  return answer;
}

/// What a pipe is owed of another node's stream is known there, and comes as a row with a "reader".
Result<Answer> merge_pipes(std::vector<NodeAnswer> parts) {
  std::map<std::pair<std::string, std::string>, Row> owed;
  const auto held_in = [](const Row& row) { return parse_count(row["held"].json).value_or(0); };
  for (NodeAnswer& part : parts) {
    if (!part.answer) continue;
    std::erase_if(part.answer->rows, [&](const Row& row) {
      if (row["reader"].json.empty()) return false;
      Row& most = owed[{row["reader"].text, row["name"].text}];
      if (held_in(row) > held_in(most)) most = row;
      return true;
    });
  }
  for (NodeAnswer& part : parts) {
    for (Row& row : part.answer ? std::span(part.answer->rows) : std::span<Row>()) {
      const Row& remote = owed[{part.node, row["name"].text}];
      if (held_in(remote) <= held_in(row)) continue;
      for (const char* key : {"held", "oldest_held_seconds"}) row.replace(key, remote[key]);
    }
  }
  return merge_rows(std::move(parts));
}

}  // namespace

std::vector<Command> flow_commands(const FlowDeps& node) {
  return {
      {"pipes", "Each pipe's state, and the most that any of its senders has yet to deliver",
       std::bind_front(pipes, node), Scope::every_node, merge_pipes},
      {"activity", "Each node's events a second, what it owes, and its restarts",
       std::bind_front(activity, node), Scope::every_node},
      {"links [--all]", "The rate and lag of each link that carries streams",
       std::bind_front(list_links, node), Scope::every_node},
  };
}

}  // namespace weir::admin
