#include "actors/cluster/bus_replica.hpp"
#include "messages/base/text.hpp"
#include "messages/model/control/placement.hpp"
#include "nodes/admin/commands.hpp"

namespace weir::admin {
namespace {

constexpr Duration node_timeout = 10s;

Result<Answer> list_homes(const PromotionDeps& own, const Arguments& /*arguments*/) {
  std::vector<Row> rows;
  const auto homes = own.homes.get();
  for (const auto& [name, home] : *homes) {
    if (home.retired) continue;
    rows.emplace_back()
        .show("STREAM", "stream", Fact::of(name))
        .show("PRIMARY", "primary", Fact::of(home.primary))
        .show("MIRRORS", "mirrors", Fact::list(home.mirrors))
        .show("FROM", "sources",
              home.sources.empty() ? Fact{"[]", "all"} : Fact::list(home.sources))
        .show("PROMOTIONS", "promotions", Fact::count(home.promotions()));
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
           std::optional<uint64_t> events, std::optional<uint64_t> before, const char* outcome) {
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
      .show("OUTCOME", "outcome", Fact::of(outcome));
}

Result<Row> promote_stream(const PromotionDeps& own, const std::string& stream,
                           const std::string& site, bool dry_run) {
  const auto topology = own.streams.cluster.topology.get();
  const auto is_there = [&](const std::string& name) { return topology->site_of(name) == site; };
  Home home = own.homes.get()->at(stream);
  std::stable_partition(home.mirrors.begin(), home.mirrors.end(), [&](const std::string& name) {
    return is_there(name) && !topology->find(name)->draining;
  });
  const auto chosen = std::find_if(home.mirrors.begin(), home.mirrors.end(), is_there);
  if (chosen == home.mirrors.end()) {
    if (is_there(home.primary))
      return report(stream, home.primary, home.primary, {}, {}, "already_there");
    return fail(Code::invalid, "stream {} has no mirror at site {}; 'homes' lists them",
                quote(stream), quote(site));
  }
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
  const auto before =
      topology->is_up(home.primary) ? tail_at(own, home.primary, home, Tier::merged) : std::nullopt;
  const auto events = tail_at(own, successor.name, home, Tier::mirror);
  if (!dry_run)
    WEIR_TRY(share(own, successor.name,
                   {{EventType::stream_assigned,
                     home.moved_to(successor, std::chrono::system_clock::now())}}));
  return report(stream, home.primary, successor.name, events, before,
                dry_run ? "would_promote" : "promoted");
}

Result<Row> promote_broker(const PromotionDeps& own, const std::string& site, bool dry_run) {
  const std::string broker = own.broker.contact.get()->name;
  const auto topology = own.streams.cluster.topology.get();
  if (own.broker.is_live())
    return fail(Code::invalid, "the broker {} still answers; stop it first", broker);
  for (const Member* node : topology->nodes()) {
    if (node->site != site || !node->has_role("mirror") || node->name == broker ||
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
    outcomes.push_back(promote_stream(own, stream, site, dry_run));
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
      {"promote [STREAM] [--to SITE] [--all] [--broker] [--dry-run]",
       "Make a site's mirror the primary of a stream, of all, or of the broker's topics",
       std::bind_front(promote, node)},
  };
}

}  // namespace weir::admin
