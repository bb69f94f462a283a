#include <fmt/core.h>

#include <algorithm>
#include <span>

#include "nodes/admin/command.hpp"
#include "nodes/admin/health.hpp"
#include "nodes/client/version.hpp"

namespace weir::admin {
namespace {

Row row_of(const std::string& node, const Finding& finding, bool stuck) {
  Row row;
  row.add("node", Fact::of(node))
      .add("subject", Fact::of(finding.subject))
      .add("message", Fact::of(finding.message))
      .add("stuck", Fact::flag(stuck));
  return row;
}

/// Its first row is about the node, and the others are findings.
Result<Answer> status(const NodeAccess& node, const Arguments& /*arguments*/) {
  const auto streams = node.streams();
  const Health health = assess(node, node.runtime.directory().statuses(), streams);
  Answer answer;
  answer.rows.emplace_back()
      .add("node", Fact::of(node.identity.name))
      .add("site", Fact::of(node.identity.site))
      .add("version", Fact::of(version))
      .add("uptime_seconds", Fact::seconds(node.runtime.now() - node.started_at))
      .add("pipes", Fact::count(node.config.current()->pipes.size()))
      .add("streams", Fact::count(streams ? streams->streams.size() : 0));
  for (const Finding& problem : health.problems)
    answer.rows.push_back(row_of(node.identity.name, problem, true));
  for (const Finding& note : health.notes)
    answer.rows.push_back(row_of(node.identity.name, note, false));
  return answer;
}

std::vector<Row> findings_in(const Topology& topology, const std::vector<Part>& parts) {
  std::vector<Row> findings;
  for (const Part& part : parts) {
    const Member* member = topology.find(part.node);
    const bool resting = member != nullptr && member->state == MemberState::maintenance;
    if (resting)
      findings.push_back(
          row_of(part.node, {"node", member->draining ? "draining" : "in maintenance"}, false));
    if (part.answer) {
      findings.insert(findings.end(), part.answer->rows.begin() + 1, part.answer->rows.end());
    } else if (!resting || member->draining) {
      findings.push_back(row_of(part.node, {"node", part.answer.error().message}, true));
    }
  }
  return findings;
}

Result<Answer> merge_statuses(const NodeAccess& node, std::vector<Part> parts) {
  if (!parts.front().answer) return parts.front().answer;
  std::vector<Fact> problems;
  std::vector<Fact> notes;
  std::string stuck_lines;
  std::string note_lines;
  for (const Row& finding : findings_in(*node.mesh.topology.get(), parts)) {
    const bool stuck = finding["stuck"].json == "true";
    (stuck ? problems : notes)
        .push_back(Row()
                       .add("node", finding["node"])
                       .add("subject", finding["subject"])
                       .add("message", finding["message"])
                       .fact());
    (stuck ? stuck_lines : note_lines) +=
        fmt::format("  {}  {}{}: {}\n", stuck ? "stuck" : "note ",
                    parts.size() > 1 ? finding["node"].text + ": " : "", finding["subject"].text,
                    finding["message"].text);
  }
  const char* verdict = problems.empty() ? "healthy" : "degraded";
  Row row = parts.front().answer->rows.front();
  row.add("status", Fact::of(verdict))
      .add("nodes", Fact::count(parts.size()))
      .add("problems", Fact::list(problems))
      .add("notes", Fact::list(notes));
  Answer answer = row.answer(
      parts.size() > 1
          ? fmt::format("the mesh of {} nodes is {}, as seen from {}", parts.size(), verdict,
                        row["node"].text)
          : fmt::format("{} is {}: up {}, pipes: {}, streams: {}", row["node"].text, verdict,
                        row["uptime_seconds"].text, row["pipes"].text, row["streams"].text));
  answer.text += stuck_lines + note_lines;
  answer.healthy = problems.empty();
  return answer;
}

Row row_of(const NodeAccess& node, const PipeConfig& pipe, const std::vector<ActorStatus>& actors,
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
  uint64_t held = 0;
  std::optional<Timestamp> oldest;
  for (const Ledger& ledger : ledgers) {
    if (split_cursor(ledger.cursor).first != pipe.name || ledger.held <= held) continue;
    held = ledger.held;
    oldest = ledger.oldest_held;
  }
  std::vector<Fact> senders;
  for (const SenderConfig& sender : pipe.senders) senders.push_back(Fact::of(sender.name));
  Row row;
  row.show("PIPE", "name", Fact::of(pipe.name))
      .add("path", Fact::of(path))
      .show("STATE", "state", Fact::of(state))
      .show("GATHERER", "gatherer", Fact::of(pipe.gatherer.type()))
      .show("QUEUE", "queue", Fact::of(pipe.queue.text()))
      .show("SENDERS", "senders", Fact::list(senders))
      .show("DELIVERED/S", "delivered_per_second", Fact::count(rate))
      .show("HELD", "held", Fact::count(held))
      .show("OLDEST", "oldest_held_seconds", age_of(node, oldest))
      .show("RESTARTS", "restarts", Fact::count(restarts))
      .show("PROBLEM", "problem", Fact::optional(problem));
  return row;
}

Result<Answer> pipes(const NodeAccess& node, const Arguments& /*arguments*/) {
  WEIR_LET(view, node.streams());
  const std::vector<Ledger> ledgers = sender_ledgers(view);
  const std::vector<ActorStatus> actors = node.runtime.directory().statuses();
  const auto config = node.config.current();
  std::vector<Row> rows;
  for (const PipeConfig& pipe : config->pipes) rows.push_back(row_of(node, pipe, actors, ledgers));
  Answer answer = table(rows, "no pipes");
  const auto readers = node.mesh.readers.get();
  for (const auto& [cursor, reader] : *readers) {
    const auto ledger = std::ranges::find(ledgers, cursor.name, &Ledger::cursor);
    if (ledger == ledgers.end() || ledger->held == 0 || reader == node.identity.name) continue;
    answer.rows.emplace_back()
        .add("reader", Fact::of(reader))
        .add("name", Fact::of(split_cursor(cursor.name).first))
        .add("held", Fact::count(ledger->held))
        .add("oldest_held_seconds", age_of(node, ledger->oldest_held));
  }
  return answer;
}

/// What a pipe is owed of another node's stream is known there, and comes as a row with a "reader".
Result<Answer> merge_pipes(const NodeAccess& node, std::vector<Part> parts) {
  std::map<std::pair<std::string, std::string>, Row> owed;
  const auto held_in = [](const Row& row) { return parse_count(row["held"].json).value_or(0); };
  for (Part& part : parts) {
    if (!part.answer) continue;
    std::erase_if(part.answer->rows, [&](const Row& row) {
      if (row["reader"].json.empty()) return false;
      Row& most = owed[{row["reader"].text, row["name"].text}];
      if (held_in(row) > held_in(most)) most = row;
      return true;
    });
  }
  for (Part& part : parts) {
    for (Row& row : part.answer ? std::span(part.answer->rows) : std::span<Row>()) {
      const Row& afar = owed[{part.node, row["name"].text}];
      if (held_in(afar) <= held_in(row)) continue;
      for (const char* key : {"held", "oldest_held_seconds"}) row.replace(key, afar[key]);
    }
  }
  return merge_rows(node, std::move(parts));
}

Result<Answer> reload(const NodeAccess& node, const Arguments& /*arguments*/) {
  WEIR_LET(changes, node.config.reload());
  return Row()
      .add("reloaded", Fact::flag(true))
      .add("changes", Fact::of(changes))
      .answer("reloaded: " + changes);
}

}  // namespace

std::vector<Command> node_commands() {
  return {
      {"status",
       {},
       {},
       "Whatever is stuck, and its last error",
       status,
       Reach::everywhere,
       merge_statuses},
      {"pipes",
       {},
       {},
       "Each pipe's state, and the most that any of its senders has yet to deliver",
       pipes,
       Reach::everywhere,
       merge_pipes},
      {"reload",
       {},
       {},
       "Read a node's config and certificates again, and restart what has changed",
       reload,
       Reach::here},
  };
}

}  // namespace weir::admin
