#include "actors/cluster/bus_replica.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/model/control/placement.hpp"
#include "nodes/admin/commands.hpp"

namespace weir::admin {
namespace {

constexpr Duration node_timeout = 10s;

/// For people, only the last.
Fact history_of(const Home& home) {
  std::vector<std::string> all;
  std::string last = "-";
  for (const auto& [time, from, to, reason, whole] : home.history) {
    all.push_back(Row()
                      .add("time", Fact::of(format_timestamp(time)))
                      .add("from", Fact::of(from))
                      .add("to", Fact::of(to))
                      .add("reason", Fact::of(reason))
                      .fact()
                      .json);
    last = fmt::format("{} from {}: {}", format_timestamp(time), from, reason);
  }
  return {'[' + join(all, ",") + ']', last};
}

Result<Answer> list_homes(const PromotionDeps& own, const Arguments& /*arguments*/) {
  std::vector<Row> rows;
  const auto homes = own.homes.get();
  for (const auto& [name, home] : *homes) {
    if (home.retired) continue;
    rows.emplace_back()
        .show("STREAM", "stream", Fact::of(name))
        .show("PRIMARY", "primary", Fact::of(home.primary))
        .show("MIRRORS", "mirrors", Fact::list(home.mirrors))
        .show("IN_SYNC", "in_sync",
              home.guarded ? Fact::list(map_each(home.in_sync, &Copy::node)) : Fact{"null", "-"})
        .show("FROM", "sources",
              home.sources.empty() ? Fact{"[]", "all"} : Fact::list(home.sources))
        .show("PROMOTIONS", "promotions", Fact::count(home.promotions()))
        .show("LAST", "history", history_of(home));
  }
  return table(rows, "no stream is merged");
}

template <class Value, class... Parameters, class... Values>
Result<Value> ask_node(const PromotionDeps& own, const std::string& node,
                       Call<Value(Parameters...)> method, const Values&... values) {
  return await<Value>(node, node_timeout, [&](Reply<Value> done) {
    own.streams.calls.call(node, method, {}, std::move(done), values...);
  });
}

/// Tells a node the homes, and learns any later ones that it knows.
Result<> share(const PromotionDeps& own, const std::string& node, const BusEvents& homes) {
  WEIR_LET(theirs,
           ask_node(own, node, calls::share_homes, own.mesh_identity.get()->broker.mesh, homes));
  learn_homes(own.homes, theirs);
  return {};
}

/// How many events the node has had of all tenants' streams of a home; nothing if it does not
/// answer.
std::optional<uint64_t> tail_at(const PromotionDeps& own, const std::string& node, const Home& home,
                                Tier tier) {
  uint64_t total = 0;
  for (const StreamName& stream : placement::streams_of(
           *own.streams.cluster.topology.get(), *own.streams.stores->inventory.get(), home, tier)) {
    const auto found = await<Located>(node, node_timeout, [&](Reply<Located> done) {
      own.streams.streams_at(node, stream)
          .tell(&protocol::Streams::locate, stream, Start(), "", std::move(done));
    });
    if (!found && found.error().code != Code::not_found) return std::nullopt;
    if (found) total += found->tails.front().offset;
  }
  return total;
}

/// An empty `stream` stands for the broker.
Row report(const std::string& stream, const std::string& from, const std::string& to,
           std::optional<uint64_t> events, std::optional<uint64_t> before, const char* outcome,
           Fact repeats = Fact::count(0)) {
  const auto count = [](std::optional<uint64_t> number) {
    return number ? Fact::count(*number) : Fact::no_number();
  };
  return Row()
      .show("STREAM", "stream",
            stream.empty() ? Fact{"null", "the broker's topics"} : Fact::of(stream))
      .show("FROM", "from", Fact::of(from))
      .show("TO", "to", Fact::of(to))
      .show("TAIL", "tail", count(events))
      .show("OLD_TAIL", "old_tail", count(before))
      .show("REPEATS", "repeats", std::move(repeats))
      .show("OUTCOME", "outcome", Fact::of(outcome));
}

struct Order {
  std::string to;  ///< A site, or a node.
  bool dry_run = false;
  bool forces = false;
};

/// The most that readers get twice, if the mirror takes over as it is.
Fact repeats_of(std::optional<uint64_t> events, std::optional<uint64_t> before) {
  if (events && before) return Fact::count(*before - std::min(*before, *events));
  return {"null", events ? fmt::format("whatever was read from offset {} on", *events) : "unknown"};
}

Result<Row> pass_to(const PromotionDeps& own, const Home& home, const Member& heir,
                    const Order& order) {
  const bool is_up = own.streams.cluster.topology.get()->is_up(home.primary);
  const auto before = is_up ? tail_at(own, home.primary, home, Tier::merged) : std::nullopt;
  const auto events = tail_at(own, heir.name, home, Tier::mirror);
  const auto done = [&](Fact repeats) {
    return report(home.stream, home.primary, heir.name, events, before,
                  order.dry_run ? "would_promote" : "promoted", std::move(repeats));
  };
  if (order.dry_run)
    return done(home.is_in_sync(heir.name) ? Fact::count(0) : repeats_of(events, before));
  const Result<> orderly =
      home.guarded ? ask_node(own, heir.name, calls::promote, home.stream, command_reason)
      : before ? ask_node(own, home.primary, calls::abdicate, home.stream, heir.name).and_then([&] {
          return share(own, home.primary, {});
        })
               : fail(Code::unavailable, "its primary is down");
  if (!orderly && home.guarded && !order.forces) {
    return fail(orderly.error().code,
                "{}; --force promotes it anyway, and readers then get events twice: {}",
                orderly.error().message, repeats_of(events, before).text);
  }
  const Home next = orderly ? own.homes.get()->at(home.stream)
                            : home.moved_to(heir, std::chrono::system_clock::now(), command_reason);
  WEIR_TRY(share(own, heir.name, {{EventType::stream_assigned, next}}));
  return done(orderly ? Fact::count(0) : repeats_of(events, before));
}

Result<Row> promote_stream(const PromotionDeps& own, const std::string& stream,
                           const Order& order) {
  const auto topology = own.streams.cluster.topology.get();
  const auto is_there = [&](const std::string& name) {
    return name == order.to || topology->site_of(name) == order.to;
  };
  Home home = own.homes.get()->at(stream);
  // Another copy at its site is promoted by its name, or a second command would undo the first.
  if (is_there(home.primary) && topology->is_up(home.primary) &&
      own.streams.cluster.transport.get()->merges.contains(stream) &&
      own.streams.cluster.transport.get()->merges.at(stream).copies > 1)
    return report(stream, home.primary, home.primary, {}, {}, "already_there");
  std::ranges::stable_sort(home.mirrors, {}, [&](const std::string& name) {
    const Member* node = topology->find(name);
    return std::tuple(node == nullptr || node->draining, !home.is_in_sync(name),
                      !topology->is_up(name));
  });
  const auto chosen = std::find_if(home.mirrors.begin(), home.mirrors.end(), is_there);
  if (chosen == home.mirrors.end()) {
    if (is_there(home.primary))
      return report(stream, home.primary, home.primary, {}, {}, "already_there");
    return fail(Code::invalid, "stream {} has no mirror at site {}; 'homes' lists them",
                quote(stream), quote(order.to));
  }
  if (topology->find(*chosen) == nullptr) return fail(topology->no_such_member(*chosen));
  const Member& successor = *topology->find(*chosen);
  if (const auto reached = share(own, successor.name, {}); !reached)
    return fail(reached.error().within("the mirror " + successor.name + " does not answer"));
  home = own.homes.get()->at(stream);
  if (home.primary == successor.name)
    return report(stream, successor.name, successor.name, {}, {}, "already_there");
  // The stream would start again on an empty log, or leave the mesh with the node.
  if (!contains(home.mirrors, successor.name))
    return fail(Code::invalid, "{} no longer mirrors stream {}; 'homes' lists the nodes that do",
                successor.name, quote(stream));
  if (ask_node(own, successor.name, calls::is_draining).value_or(successor.draining)) {
    return fail(Code::invalid,
                "{0} is being drained, and gives up its copy of stream {1}; promote another "
                "mirror, or call that off with 'drain {0} --cancel'",
                successor.name, quote(stream));
  }
  return pass_to(own, home, successor, order);
}

Result<Row> promote_broker(const PromotionDeps& own, const std::string& site, bool dry_run) {
  const std::string broker = own.broker.contact.get()->name;
  const auto topology = own.streams.cluster.topology.get();
  if (own.broker.is_live())
    return fail(Code::invalid, "the broker {} still answers; stop it first", broker);
  for (const Member* node : topology->nodes()) {
    if (node->site != site || node->name == broker ||
        !(node->has_role("mirror") ||
          (node->has_role("broker") && own.mesh_identity.get()->fails_over)) ||
        !share(own, node->name, {}))
      continue;
    if (!dry_run) WEIR_TRY(ask_node(own, node->name, calls::become_broker));
    return report("", broker, node->name, {}, {}, dry_run ? "would_promote" : "promoted");
  }
  return fail(Code::unavailable, "no node with the role mirror answers at site {}", quote(site));
}

Result<Answer> promote(const PromotionDeps& own, const Arguments& arguments) {
  const bool all = arguments.options.contains("all");
  const bool broker = arguments.options.contains("broker");
  const bool dry_run = arguments.options.contains("dry-run");
  const std::string site = arguments.text("to");
  if (site.empty() || (arguments.words.empty() ? !all && !broker : all))
    return fail(Code::invalid, "name a stream, --all or --broker, and --to SITE");
  const auto homes = own.homes.get();
  std::vector<std::string> streams;
  for (const auto& [name, home] : *homes) {
    if (!home.retired) streams.push_back(name);
  }
  if (!arguments.words.empty() && !contains(streams, arguments.word(0))) {
    return fail(Code::not_found, "stream {} is not merged; {}", quote(arguments.word(0)),
                suggest(arguments.word(0), streams));
  }
  std::vector<Result<Row>> outcomes;
  for (const std::string& stream : all ? streams : arguments.words)
    outcomes.push_back(
        promote_stream(own, stream, {site, dry_run, arguments.options.contains("force")}));
  if (broker) outcomes.push_back(promote_broker(own, site, dry_run));
  std::vector<Row> rows;
  std::vector<std::string> failures;
  for (const Result<Row>& outcome : outcomes) {
    if (!outcome && outcomes.size() == 1) return fail(outcome.error());
    outcome ? rows.push_back(*outcome) : failures.push_back(outcome.error().message);
  }
  Answer answer = table(rows, "nothing was promoted");
  answer.warning = join(failures, "\n");
  answer.healthy = failures.empty();
  return answer;
}

}  // namespace

std::vector<Command> promotion_commands(const PromotionDeps& node) {
  return {
      {"homes", "Where each stream is merged and mirrored", std::bind_front(list_homes, node)},
      {"promote [STREAM] [--to SITE] [--all] [--broker] [--dry-run] [--force]",
       "Make a mirror, by its site or its name, the primary of a stream, of all, or of the "
       "broker's topics",
       std::bind_front(promote, node)},
  };
}

}  // namespace weir::admin
