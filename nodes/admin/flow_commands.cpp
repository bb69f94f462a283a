#include "actors/cluster/links.hpp"
#include "actors/replication/shipper.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "nodes/admin/commands.hpp"
#include "nodes/admin/duties.hpp"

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
  if (!mirror_in(cursor.name).empty()) return mirror_in(cursor.name);
  const auto homes = node.cluster.homes.get();
  const Home* home = find_home(*homes, cursor.stream.name);
  if (cursor.name == merge_cursor) return home == nullptr ? "" : home->primary;
  const auto readers = node.readers.get();
  return readers->contains(cursor) ? readers->at(cursor) : "";
}

/// The members among `parts` that have not answered, unless one alone was asked.
std::vector<Member> silent_in(const FlowDeps& node, const std::vector<NodeAnswer>& parts) {
  const auto topology = node.cluster.topology.get();
  std::vector<Member> silent;
  for (const NodeAnswer& part : parts) {
    const Member* member = topology->find(part.node);
    if (!part.answer && member != nullptr && parts.size() > 1) silent.push_back(*member);
  }
  return silent;
}

/// Its figures are unknown until they are replaced.
Row link_row(const std::string& from, const std::string& to, const std::set<std::string>& streams) {
  return Row()
      .show("FROM", "node", Fact::of(from))
      .show("TO", "peer", Fact::of(to))
      .show("BYTES/S", "bytes_per_second", Fact::no_number())
      .show("LAG", "lag", Fact::no_number())
      .show("OLDEST", "lag_seconds", Fact::no_number())
      .show("STREAMS", "streams", Fact::list(std::vector(streams.begin(), streams.end())));
}

Result<Answer> merge_links(const FlowDeps& node, std::vector<NodeAnswer> parts) {
  for (const Member& member : silent_in(node, parts)) {
    const Duties duties = duties_of(member, *node.cluster.topology.get(), *node.cluster.homes.get(),
                                    node.config.current()->all_pipes);
    std::vector<Row> rows;
    for (const auto& [peer, streams] : duties.links)
      rows.push_back(link_row(member.name, peer, streams));
    parts.push_back({member.name, table(rows, "")});
  }
  return merge_rows(std::move(parts));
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
    Row& row = rows.emplace_back(link_row(node.cluster.name(), peer, link.streams));
    row.replace("bytes_per_second", Fact::size(link.bytes_a_second));
    row.replace("lag", Fact::count(link.lag.events));
    row.replace("lag_seconds", age_of(node.runtime, link.lag.oldest));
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

/// All but its name is unknown until it is replaced.
Row pipe_row(const std::string& name) {
  const Fact no_text = Fact::optional("");
  return Row()
      .show("PIPE", "name", Fact::of(name))
      .add("path", Fact::of("/pipes/" + name))
      .show("STATE", "state", Fact::of("unknown"))
      .show("GATHERER", "gatherer", no_text)
      .show("QUEUE", "queue", no_text)
      .show("SENDERS", "senders", {"[]", "-"})
      .show("DELIVERED/S", "delivered_per_second", Fact::no_number())
      .show("HELD", "held", Fact::no_number())
      .show("OLDEST", "oldest_held_seconds", Fact::no_number())
      .show("DEAD LETTERS", "dead_letters", Fact::no_number())
      .show("RESTARTS", "restarts", Fact::no_number())
      .show("PROBLEM", "problem", no_text);
}

/// With the figures of those of the pipe's ledgers that pass `counts`, if there are any.
Row with_ledgers(const FlowDeps& node, const std::string& pipe, const std::vector<Ledger>& ledgers,
                 const std::function<bool(const Ledger&)>& counts) {
  Lag most;
  // A sender has one queue of dead letters, in however many streams it has a cursor.
  std::map<std::string, uint64_t> dead_letters;
  for (const Ledger& ledger : ledgers) {
    if (split_cursor(ledger.cursor).first != pipe || !counts(ledger)) continue;
    if (ledger.held > most.events) most = {ledger.held, ledger.oldest_held};
    dead_letters[ledger.cursor] = ledger.dead_letters;
  }
  Row row = pipe_row(pipe);
  if (dead_letters.empty()) return row;
  uint64_t total = 0;
  for (const auto& [sender, count] : dead_letters) total += count;
  row.replace("held", Fact::count(most.events));
  row.replace("oldest_held_seconds", age_of(node.runtime, most.oldest));
  row.replace("dead_letters", Fact::count(total));
  return row;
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
  Row row = with_ledgers(node, pipe.name, ledgers, [](const Ledger&) { return true; });
  row.replace("state", Fact::of(state));
  row.replace("gatherer", Fact::of(pipe.gatherer.type()));
  row.replace("queue", Fact::of(pipe.queue.text()));
  row.replace("senders", Fact::list(map_each(pipe.senders, &SenderConfig::name)));
  row.replace("delivered_per_second", Fact::count(rate));
  row.replace("restarts", Fact::count(restarts));
  row.replace("problem", Fact::optional(problem));
  return row;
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
  std::map<std::pair<std::string, std::string>, std::set<std::string>> read;
  for (const auto& [cursor, reader] : *readers) {
    if (reader != node.cluster.name())
      read[{reader, split_cursor(cursor.name).first}].insert(cursor.name);
  }
  for (const auto& [copy, cursors] : read) {
    const auto is_read = [&names = cursors](const Ledger& ledger) {
      return names.contains(ledger.cursor);
    };
    answer.rows.push_back(
        with_ledgers(node, copy.second, ledgers, is_read).add("reader", Fact::of(copy.first)));
  }
  return answer;
}

void add_ledgers(Row& row, const Row& more) {
  const auto figure = [](const Row& in, const char* key) { return parse_count(in[key].json); };
  if (figure(more, "held") > figure(row, "held")) {
    for (const char* key : {"held", "oldest_held_seconds"}) row.replace(key, more[key]);
  }
  if (const auto letters = figure(more, "dead_letters"))
    row.replace("dead_letters", Fact::count(figure(row, "dead_letters").value_or(0) + *letters));
}

/// No ledger means nothing held only if every node has answered. Nor is a pipe known to be without
/// dead letters while a node that has had some is silent.
void settle_unknowns(Row& row, const std::vector<Member>& silent) {
  for (const char* key : {"held", "dead_letters"}) {
    if (silent.empty() && row[key].json == "null") row.replace(key, Fact::count(0));
  }
  const std::string prefix = dead_letter_stream(row["name"].text + '/').name;
  for (const Member& member : silent) {
    for (const std::string& stream : member.streams) {
      if (stream.starts_with(prefix) && row["dead_letters"].json == "0")
        row.replace("dead_letters", Fact::no_number());
    }
  }
}

/// What a pipe is owed of another node's stream is known there, and comes as a row with a "reader".
Result<Answer> merge_pipes(const FlowDeps& node, std::vector<NodeAnswer> parts) {
  const std::vector<Member> silent = silent_in(node, parts);
  for (const Member& member : silent)
    parts.push_back({member.name, table(map_each(member.pipes, pipe_row), "")});
  std::map<std::pair<std::string, std::string>, std::vector<Row>> owed;
  for (NodeAnswer& part : parts) {
    if (!part.answer) continue;
    std::erase_if(part.answer->rows, [&](const Row& row) {
      if (row["reader"].json.empty()) return false;
      owed[{row["reader"].text, row["name"].text}].push_back(row);
      return true;
    });
  }
  for (NodeAnswer& part : parts) {
    if (!part.answer || part.answer->rows.empty()) continue;
    for (Row& row : part.answer->rows) {
      for (const Row& remote : owed[{part.node, row["name"].text}]) add_ledgers(row, remote);
      settle_unknowns(row, silent);
    }
    part.answer = table(part.answer->rows, "");
  }
  return merge_rows(std::move(parts));
}

}  // namespace

std::vector<Command> flow_commands(const FlowDeps& node) {
  return {
      {"pipes",
       "Each pipe's state, its dead letters, and the most that a sender has yet to deliver",
       std::bind_front(pipes, node), Scope::every_node, std::bind_front(merge_pipes, node)},
      {"activity", "Each node's events a second, what it owes, and its restarts",
       std::bind_front(activity, node), Scope::every_node},
      {"links [--all]", "The rate and lag of each link that carries streams",
       std::bind_front(list_links, node), Scope::every_node, std::bind_front(merge_links, node)},
  };
}

}  // namespace weir::admin
