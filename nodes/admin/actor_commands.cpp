#include <fmt/core.h>

#include "actors/runtime/actor.hpp"
#include "nodes/admin/commands.hpp"

namespace weir::admin {
namespace {

constexpr Duration actor_timeout = 2s;

Row row_of(const ActorDeps& node, const ActorStatus& actor) {
  return Row()
      .show("PATH", "path", Fact::of(actor.path))
      .show("KIND", "kind", Fact::of(actor.kind))
      .add("plugin", Fact::optional(actor.plugin))
      .show("NODE", "node", Fact::of(node.name))
      .show("STATE", "state",
            Fact::of(actor.problem.empty() || actor.state != ActorState::running
                         ? name_of(actor.state)
                         : "stuck"))
      .show("RESTARTS", "restarts", Fact::count(actor.restarts))
      .show("BACKLOG", "backlog", Fact::count(actor.backlog.events))
      .add("backlog_bytes", Fact::size(actor.backlog.bytes))
      .show("EVENTS/S", "events_per_second", Fact::count(actor.rate.events))
      .show("BYTES/S", "bytes_per_second", Fact::size(actor.rate.bytes))
      .add("events_in", Fact::count(actor.in.events))
      .add("events_out", Fact::count(actor.out.events))
      .add("bytes_in", Fact::size(actor.in.bytes))
      .add("bytes_out", Fact::size(actor.out.bytes))
      .add("discarded", Fact::count(actor.discarded))
      .add("errors", Fact::count(actor.errors))
      .add("problem", Fact::optional(actor.problem))
      .add("last_error", Fact::optional(actor.last_error));
}

Result<Answer> list_actors(const ActorDeps& node, const Arguments& arguments) {
  WEIR_LET(root, find_actor(node.runtime.directory(), arguments.word(0)));
  std::vector<Row> rows;
  for (const ActorStatus& actor : node.runtime.directory().statuses()) {
    if (is_within(actor.path, root->path())) rows.push_back(row_of(node, actor));
  }
  return table(rows, "");
}

Result<Answer> inspect(const ActorDeps& node, const Arguments& arguments) {
  WEIR_LET(cell, find_actor(node.runtime.directory(), arguments.word(0)));
  const auto details = await<Details>("the actor", actor_timeout, [&](Reply<Details> done) {
    cell->post_control([done = std::move(done)](Recipient& actor) mutable {
      dynamic_cast<const Actor&>(actor).describe(std::move(done));
    });
  });
  Row own;
  for (const auto& [name, value] :
       details ? *details : Details{{"unknown", details.error().message}}) {
    own.add(name, Fact::of(value));
  }
  Row row = row_of(node, cell->status());
  const std::string text =
      row.answer().text + (details && details->empty() ? "" : '\n' + own.answer().text);
  return Answer{row.add("details", own.fact()).fact().json, text};
}

Result<Answer> make_crash(const ActorDeps& node, const Arguments& arguments) {
  WEIR_LET(cell, find_actor(node.runtime.directory(), arguments.word(0)));
  if (cell->path() == "/") {
    return fail(Code::invalid,
                "the root has no supervisor to bring it back; crash one of its children");
  }
  const auto settled = [&](uint64_t restarts) {
    const Instant deadline = node.runtime.now() + actor_timeout;
    ActorStatus status = cell->status();
    const auto at_rest = [&] {
      return status.state != ActorState::starting && status.state != ActorState::restarting &&
             status.state != ActorState::stopped;
    };
    for (; (status.restarts < restarts || !at_rest()) && node.runtime.now() < deadline;
         status = cell->status()) {
      std::this_thread::sleep_for(2ms);
    }
    return status;
  };
  const ActorStatus before = settled(0);
  if (!await("the actor", actor_timeout, [&](Reply<> done) { crash(*cell, std::move(done)); })) {
    return fail(Code::unavailable, "{} did not take the message; it is {}", cell->path(),
                before.state == ActorState::running ? "blocked" : name_of(before.state));
  }
  const ActorStatus after = settled(before.restarts + 1);
  return row_of(node, after)
      .answer(fmt::format("{} crashed and is {}; restarts: {}", after.path, name_of(after.state),
                          after.restarts));
}

Result<Answer> set_paused(const ActorDeps& node, bool paused, const Arguments& arguments) {
  WEIR_LET(root, find_actor(node.runtime.directory(), arguments.word(0)));
  if (root->status().kind == "store") {
    return fail(Code::invalid,
                "a store cannot be paused, since commands need it; pause a pipe instead");
  }
  std::vector<Fact> paths;
  for (const auto& cell : node.runtime.directory().below(root->path())) {
    const std::string kind = cell->status().kind;
    if (kind == "store" || kind == "supervisor") continue;
    // Pausing the whole node does not take it out of the mesh.
    if (!is_within(root->path(), "/cluster") && !is_within(root->path(), "/broker") &&
        (is_within(cell->path(), "/cluster") || is_within(cell->path(), "/broker"))) {
      continue;
    }
    cell->set_paused(paused);
    paths.push_back(Fact::of(cell->path()));
  }
  const char* verb = paused ? "paused" : "resumed";
  return Row()
      .add(verb, Fact::list(paths))
      .answer(fmt::format("{} {} ({} {})", verb, root->path(), paths.size(),
                          paths.size() == 1 ? "actor" : "actors"));
}

}  // namespace

std::vector<Command> actor_commands(const ActorDeps& node) {
  return {
      {"actors [PATH]", "The supervision tree, or the part below PATH",
       std::bind_front(list_actors, node), Scope::every_node},
      {"inspect PATH", "One actor's counters and inner state", std::bind_front(inspect, node),
       Scope::actor},
      {"crash PATH", "Make an actor fail, and watch it come back",
       std::bind_front(make_crash, node), Scope::actor},
      {"pause PATH", "Stop an actor, or all below a supervisor, from taking messages",
       std::bind_front(set_paused, node, true), Scope::actor},
      {"resume PATH", "Let paused actors go on", std::bind_front(set_paused, node, false),
       Scope::actor},
      {"tap PATH [--limit N] [--seconds N]",
       "Show events as they pass an actor, without slowing it",
       [](const Arguments&) {
         return fail(Code::invalid, "a tap is a stream of answers: use Admin.tap");
       }},
  };
}

}  // namespace weir::admin
