#include "nodes/admin/health.hpp"

#include "actors/control/homes.hpp"
#include "actors/runtime/cell.hpp"
#include "messages/base/text.hpp"
#include "nodes/admin/names.hpp"

namespace weir::admin {
namespace {

void assess_actors(const std::vector<ActorStatus>& actors, Health& health) {
  std::string down;
  for (const ActorStatus& actor : actors) {
    if (!down.empty() && is_within(actor.path, down)) continue;
    if (actor.state == ActorState::failed || actor.state == ActorState::restarting) {
      down = actor.path;
      health.problem(actor.path, "{}: {}", name_of(actor.state), actor.last_error);
    } else if (actor.state == ActorState::paused) {
      health.problem(actor.path, "paused");
    } else if (!actor.problem.empty()) {
      health.problem(actor.path, "{}", actor.problem);
    }
    if (!actor.note.empty()) health.note(actor.path, "{}", actor.note);
  }
}

void assess_merge(const Topology& topology, const std::string& subject, const MergePlan& plan,
                  const Home* home, Health& health) {
  for (const std::string& site : plan.from) {
    if (std::ranges::none_of(topology.nodes(),
                             [&](const Member* node) { return node->site == site; }))
      health.problem(subject, "it is merged from site {}, which has no node", quote(site));
  }
  const std::string at = home == nullptr ? "" : topology.site_of(home->primary);
  if (at.empty()) {
    if (home != nullptr && !home->mirrors.empty())
      return health.problem(subject, "its primary {} is gone; promote a mirror", home->primary);
    return health.problem(subject, "site {} has no active node with the role merger", plan.at);
  }
  if (at != plan.at)
    health.note(subject, "is merged at site {}, not {}, until a 'promote' moves it", at, plan.at);
  if (home->guarded && home->in_sync.empty())
    health.note(subject, "has no mirror in sync, so nothing would replace its primary {}",
                home->primary);
  std::multiset<std::string> sites = mirror_sites(plan, at);
  for (const std::string& mirror : home->mirrors) sites.extract(topology.site_of(mirror));
  for (const std::string& site : sites)
    health.problem(
        subject, "site {} has no {} to copy it to", quote(site),
        site == plan.at && plan.copies > 1 ? "further merger" : "node with the role mirror");
}

void assess_transport(const HealthDeps& node, Health& health) {
  if (const uint64_t commits = node.unmirrored_commits.load(); commits > 0) {
    health.note("groups", "{} commits were answered without a copy that was down or behind",
                commits);
  }
  const auto plan = node.cluster.transport.get();
  const auto homes = node.cluster.homes.get();
  const auto topology = node.cluster.topology.get();
  const Member* broker = topology->find(node.broker.contact.get()->name);
  for (const auto& [stream, merge] : plan->merges) {
    const Home* home = find_home(*homes, stream);
    if (node.broker.is_self()) {
      assess_merge(*topology, "stream " + stream, merge, home, health);
    } else if (home == nullptr && broker != nullptr &&
               broker->config != node.profile.get()->config) {
      health.problem("stream " + stream,
                     "is not merged; the broker decides that, and {} runs another config",
                     broker->name);
    }
  }
}

/// Of the nodes that run one config, the first speaks for all.
void assess_placement(const HealthDeps& node, Health& health) {
  const auto own = node.profile.get();
  const auto topology = node.cluster.topology.get();
  std::set<std::string> running(own->pipes.begin(), own->pipes.end());
  for (const Member* other : topology->nodes()) {
    if (!other->is_up() || other->name == own->name) continue;
    if (other->config == own->config && other->name < own->name) return;
    running.insert(other->pipes.begin(), other->pipes.end());
  }
  const auto config = node.config.current();
  for (const Setting& pipe : config->all_pipes.items) {
    if (!running.contains(pipe.key))
      health.problem("pipe " + pipe.key, "runs on no node, since none that is up fits its 'place'");
  }
}

void assess_settings(const HealthDeps& node, Health& health) {
  constexpr Duration notice = 14 * 24h;
  for (const std::string& note : node.config.notes()) health.note("config", "{}", note);
  for (const auto& [listener, expiry] : node.config.certificate_expiries()) {
    if (expiry <= node.runtime.wall()) {
      health.problem(listener, "its certificate expired at {}", format_timestamp(expiry));
    } else if (expiry <= node.runtime.wall() + notice) {
      health.note(listener, "its certificate expires at {}", format_timestamp(expiry));
    }
  }
}

/// Whether a cursor holds events that nothing here reads. Of Weir's own cursors, only that of a
/// handover counts, and a mirror's once its stream has no home.
bool holds_for_nobody(const Ledger& ledger, const Homes& homes) {
  if (ledger.in_use || !ledger.holds || ledger.held == 0) return false;
  if (!is_internal(ledger.cursor) || ledger.cursor.starts_with(handover_cursor_prefix)) return true;
  if (mirror_in(ledger.cursor).empty()) return false;
  const StreamName stream = StreamName::parse(ledger.stream).value_or(StreamName());
  return find_home(homes, stream.name) == nullptr;
}

/// A tenant's stream that has the name of a pipe's, and that none of the pipe's senders reads.
void assess_tenant_stream(const StreamView& stream, const Config& config, Health& health) {
  if (stream.name.tenant == default_tenant ||
      (stream.name.tier != Tier::local && stream.name.tier != Tier::merged))
    return;
  uint64_t events = 0;
  std::set<std::string> reading;
  for (const LogView& log : stream.logs) {
    events += log.tail - log.head;
    for (const CursorView& cursor : log.cursors) {
      if (cursor.name == merge_cursor) return;
      if (is_group(cursor.name) || is_internal(cursor.name)) continue;
      const std::string pipe = split_cursor(cursor.name).first;
      // The operator has given it a pipe of its own.
      if (source_of(config.all_pipes[pipe]) == stream.name.text()) return;
      reading.insert(pipe);
    }
  }
  for (const Setting& pipe : config.all_pipes.items) {
    const bool is_its = queue_of(pipe) == stream.name.name || source_of(pipe) == stream.name.name;
    if (events == 0 || !is_its || pipe["senders"].items.empty() || reading.contains(pipe.key))
      continue;
    health.note("stream " + stream.name.text(), "has {} events that no sender of pipe {} takes; {}",
                events, pipe.key,
                queue_of(pipe) == stream.name.name ? "one with 'tenants: all' would"
                                                   : "give it a pipe of its own");
  }
}

void assess_streams(const StoreView& view, const Homes& homes, const Config& config,
                    Health& health) {
  for (const StreamView& stream : view.streams) {
    const std::string subject = "stream " + stream.name.text();
    assess_tenant_stream(stream, config, health);
    if (!stream.refusal.empty()) health.problem(subject, "{}", stream.refusal);
    for (const LogView& log : stream.logs) {
      for (const Loss& loss : log.losses) {
        if (loss.end <= log.head) continue;
        health.note(subject, "{} events of partition {} are lost to damage, offsets {} to {}",
                    loss.end - loss.first, log.partition, loss.first, loss.end - 1);
      }
      if (!log.holes.empty()) {
        health.note(subject, "{} events of partition {} are damaged, and are being mended",
                    total_of(log.holes), log.partition);
      }
      if (log.mended_end > log.head) {
        health.note(subject, "{} events of partition {} were damaged, and have been mended",
                    log.mended, log.partition);
      }
    }
  }
  for (const Ledger& ledger : sender_ledgers(view)) {
    const std::string subject = "sender " + ledger.cursor;
    if (!ledger.balanced()) health.problem(subject, "its ledger does not balance");
    if (ledger.dead_letters > 0) {
      health.note(subject, "has {} dead letters", ledger.dead_letters);
    }
    const uint64_t missed = ledger.tally.dropped + ledger.tally.expired;
    if (missed > 0) {
      health.note(subject, "has dropped or skipped {} events in all", missed);
    }
    if (!holds_for_nobody(ledger, homes)) continue;
    const auto [pipe, sender] = split_cursor(ledger.cursor);
    if (config.all_pipes[pipe]["senders"][sender.substr(0, sender.find('+'))]) {
      health.problem(subject, "waits for a node that runs it, and holds {} events", ledger.held);
      continue;
    }
    health.problem(subject,
                   "is not running, and holds {} events; configure it, or release them with "
                   "'cursors delete {} {}'",
                   ledger.held, ledger.stream, ledger.cursor);
  }
}

}  // namespace

Health assess(const HealthDeps& node, const std::vector<ActorStatus>& actors,
              const Result<StoreView>& streams) {
  Health health;
  assess_settings(node, health);
  assess_placement(node, health);
  assess_transport(node, health);
  assess_actors(actors, health);
  if (streams) {
    assess_streams(*streams, *node.cluster.homes.get(), *node.config.current(), health);
  } else {
    health.problem("/store", "{}", streams.error().message);
  }
  return health;
}

}  // namespace weir::admin
