#include <algorithm>
#include <array>
#include <deque>

#include "actors/runtime/actor.hpp"
#include "sim/simulator/client.hpp"
#include "sim/simulator/machine.hpp"
#include "sim/simulator/plugins.hpp"
#include "sim/simulator/simulation.hpp"
#include "sim/simulator/witness.hpp"

namespace weir::sim {
namespace {

using Mood = Destination::Mood;

constexpr std::string_view config_template = R"(
streams:
  published: {{max_size: {quota}, partitions: {partitions}}}
pipes:
  pushed:
    gatherer: {{type: pushed, filters: [{{type: drop, when: 'body contains "noise"'}}]}}
    queue: {{max_size: {quota}, partitions: {partitions}}}
    senders:
      all: {{batch: {batch}, forwarders: [{{type: destination, name: pushed_all}}]}}
      concurrent: {{batch: {batch}, forwarders: [{{type: destination, name: pushed_concurrent, in_flight: 8}}]}}
      picky:
        filters: [{{type: drop, when: 'body contains "debug"'}}]
        forwarders: [{{type: destination, name: pushed_picky, in_flight: 4}}]
        fallbacker: {{type: dead_letter, max_attempts: 2}}
  polled:
    gatherer: {{type: polled}}
    queue: {{max_size: {quota}}}
    senders:
      split:
        batch: {batch}
        forwarders:
          - {{type: destination, name: polled_logs, kinds: [log], in_flight: 1}}
          - {{type: destination, name: polled_metrics, kinds: [metric]}}
  in_place:
    gatherer: {{type: stream, name: published}}
    senders:
      all: {{batch: {batch}, forwarders: [{{type: destination, name: in_place_all}}]}}
      lossy: {{when_behind: skip, fallbacker: none, forwarders: [{{type: destination, name: in_place_lossy}}]}}
  copied:
    gatherer: {{type: stream, name: published, filters: [{{type: drop, when: 'body contains "noise"'}}]}}
    queue: {{max_size: {quota}}}
    senders:
      all: {{forwarders: [{{type: destination, name: copied_all}}]}}
)";

/// What a destination is owed.
struct Debt {
  std::string destination;
  std::string sources;  ///< The start of their names.
  std::function<bool(const EventName&)> wants;
  bool ordered = true;
};

const std::vector<Debt>& debts() {
  static const std::vector<Debt> all{
      {"pushed_all", "pushed", [](const EventName& event) { return !event.noise(); }},
      {"pushed_concurrent", "pushed", [](const EventName& event) { return !event.noise(); }, false},
      {"pushed_picky", "pushed",
       [](const EventName& event) { return !event.noise() && !event.debug(); }, false},
      {"polled_logs", "polled",
       [](const EventName& event) { return event.kind() == EventKind::log; }},
      {"polled_metrics", "polled",
       [](const EventName& event) { return event.kind() == EventKind::metric; }},
      {"in_place_all", "published", [](const EventName&) { return true; }},
      {"copied_all", "published", [](const EventName& event) { return !event.noise(); }},
  };
  return all;
}

class NodeSimulation {
 public:
  NodeSimulation(uint64_t seed, const World::TraceSink& trace)
      : world_(seed, seed % 3 == 0 ? 64 * kib : 16 * mib, trace),
        quota_(random().one_in(2) ? "24KiB" : "1GiB"),
        partitions_(1 + random().below(3)) {
    witness_.watch(machine_.disk(), "the node");
    for (const Debt& debt : debts()) {
      outside_.destinations.try_emplace(debt.destination, world_, debt.destination, debt.ordered);
    }
    outside_.destinations.try_emplace("in_place_lossy", world_, "in_place_lossy", false);
    outside_.destinations.at("pushed_picky").set_picky(true);
    for (uint64_t i = 0, count = 1 + random().below(3); i < count; ++i) {
      add_client(fmt::format("pushed{}", i), [this](const Id& id) {
        return machine_.dial_receiver("/pipes/pushed/receiver", id);
      });
      add_client(fmt::format("published{}", i),
                 [this](const Id& id) { return machine_.dial_stream("published", id); });
    }
    totals_[polled_source] = random().below(2000);
  }

  Verdict run() {
    Verdict verdict;
    try {
      machine_.apply(config());
      for (const uint64_t faults = random().below(80); verdict.faults < faults; ++verdict.faults) {
        outside_.pollable =
            std::min(totals_.at(polled_source), outside_.pollable + random().below(100));
        world_.run_until([&] { return !machine_.disk().powered(); },
                         random().up_to(random().one_in(3) ? 5ms : 1s));
        machine_.disk().powered() ? strike() : restart();
        check_running();
      }
      converge();
      check_final();
      machine_.stop();
      world_.expect(world_.runtime().memory().used() == 0, "all credit comes back");
      world_.run_for(0s);
    } catch (const Violation& violation) {
      verdict.violation = violation.what();
    }
    for (const auto& [source, total] : totals_) verdict.events += total;
    verdict.trace_hash = world_.trace_hash();
    return verdict;
  }

 private:
  SeededRandom& random() { return world_.random(); }

  void add_client(const std::string& source, Client::Dialler dial) {
    totals_[source] =
        clients_.emplace_back(world_, source, random().below(2000), std::move(dial)).total();
  }

  std::string config() {
    const auto batches =
        std::to_array({"{}", "{max_size: 500, max_wait: 1ms}", "{max_size: 64KiB, max_wait: 2s}"});
    return fmt::format(config_template, fmt::arg("quota", quota_),
                       fmt::arg("partitions", partitions_),
                       fmt::arg("batch", random().pick(batches)));
  }

  void restart() {
    machine_.halt();
    world_.note("down");
    world_.run_for(random().up_to(1s));
    machine_.apply(config());
  }

  void strike() {
    const std::vector<std::pair<const char*, std::function<void()>>> faults{
        {"crash", [&] { crash_actor(); }},
        {"crash", [&] { crash_actor(); }},
        {"crash", [&] { crash_actor(); }},
        {"mood", [&] { change_mood(); }},
        {"mood", [&] { change_mood(); }},
        {"link cut", [&] { machine_.cut_a_link(); }},
        {"power cut", [&] { machine_.disk().cut_power(); }},
        {"power cut in a write", [&] { machine_.disk().cut_power_in_next_write(); }},
        {"kill", [&] { restart(); }},
        {"stop",
         [&] {
           machine_.stop();
           restart();
         }},
        {"write error",
         [&] {
           machine_.disk().fail_next_write(random().one_in(2) ? Code::full : Code::unavailable);
         }},
        {"disk room",
         [&] { machine_.disk().set_free_bytes(random().one_in(3) ? 32 * mib : UINT64_MAX); }},
        {"reload", [&] { machine_.apply(config()); }},
        {"replay", [&] { replay_dead_letters(); }},
    };
    const auto& [name, inflict] = random().pick(faults);
    world_.note(name);
    inflict();
  }

  void crash_actor() {
    const auto cells = world_.runtime().directory().below("/");
    Cell& cell = *cells[1 + random().below(cells.size() - 1)];
    world_.note(cell.path());
    crash(cell, {});
  }

  void change_mood() {
    auto& [name, destination] =
        *std::next(outside_.destinations.begin(),
                   static_cast<ptrdiff_t>(random().below(outside_.destinations.size())));
    destination.set_mood(
        random().pick(std::array{Mood::well, Mood::well, Mood::down, Mood::flaky, Mood::hung}));
  }

  void replay_dead_letters() {
    const CursorName cursor{dead_letter_stream("pushed/picky"), "pushed/picky"};
    std::ignore = machine_.ask<uint64_t>([&](Reply<uint64_t> done) {
      machine_.store().tell(&protocol::Store::edit_cursor, cursor, {CursorEdit::Action::replay},
                            std::move(done));
    });
  }

  /// The events that a stream has taken, stored or filtered.
  static uint64_t taken_by(const StoreView& view, std::string_view name) {
    uint64_t taken = 0;
    for (const StreamView& stream : view.streams) {
      for (const LogView& log : stream.logs) {
        taken += stream.name.name == name ? log.tail + log.filtered : 0;
      }
    }
    return taken;
  }

  [[nodiscard]] uint64_t acknowledged(std::string_view sources) const {
    uint64_t count = 0;
    for (const Client& client : clients_) {
      count += client.source().starts_with(sources) ? client.acknowledged() : 0;
    }
    return count;
  }

  void check_running() {
    // Each of the four gatherers and seven lanes may pass the limit by a batch.
    const MemoryBudget& memory = world_.runtime().memory();
    const uint64_t batch = witness_.heaviest_batch_bytes();
    const Credit& ahead = memory.read_ahead;
    world_.expect(memory.used() - ahead.used() <= memory.limit() - ahead.limit() + 11 * batch &&
                      ahead.used() <= ahead.limit() + batch,
                  "memory stays within its budget");
    for (const ActorStatus& actor : world_.runtime().directory().statuses()) {
      world_.expect(actor.last_error.find("broken invariant") == std::string::npos,
                    actor.path + ": " + actor.last_error);
    }
    if (!random().one_in(3)) return;
    const std::array promised{acknowledged("pushed"), acknowledged("published")};
    const auto view = machine_.view();
    if (!view || !view->refusal.empty()) return;
    world_.expect(
        taken_by(*view, "pushed") >= promised[0] && taken_by(*view, "published") >= promised[1],
        "what is acknowledged is on disk");
    for (const Ledger& ledger : ledgers_of(*view)) {
      world_.expect(ledger.balanced() && ledger.tally.damaged == 0,
                    "the ledger of " + ledger.cursor + " balances");
    }
  }

  /// The first event that a destination is owed and lacks, or nothing.
  [[nodiscard]] std::string missing(const Debt& debt) const {
    const Destination& destination = outside_.destinations.at(debt.destination);
    for (const auto& [source, total] : totals_) {
      for (EventName event{source}; source.starts_with(debt.sources) && event.number < total;
           ++event.number) {
        if (debt.wants(event) != destination.has(event)) {
          return fmt::format("{} and {} {}", debt.destination, source, event.number);
        }
      }
    }
    return "";
  }

  void await_all_but(const std::string& excused) {
    std::string wrong;
    for (int round = 0; round < 300; ++round) {
      world_.run_for(1s);
      replay_dead_letters();
      wrong.clear();
      for (const Debt& debt : debts()) {
        if (wrong.empty() && debt.destination != excused) wrong = missing(debt);
      }
      if (wrong.empty()) return;
    }
    world_.expect(false, "each destination gets exactly what it is owed: not so for " + wrong);
  }

  void converge() {
    world_.note("calm");
    machine_.disk().clear_pending_faults();
    machine_.disk().set_free_bytes(UINT64_MAX);
    if (!machine_.disk().powered()) restart();
    outside_.pollable = totals_.at(polled_source);
    for (auto& [name, destination] : outside_.destinations) {
      destination.set_mood(Mood::well);
      destination.set_picky(false);
    }
    if (quota_ == "1GiB") {
      // With room in the quota, one dead destination must hold up no other.
      const std::string dead =
          random().pick(std::array{"pushed_all", "in_place_all", "copied_all"});
      outside_.destinations.at(dead).set_mood(Mood::hung);
      await_all_but(dead);
      outside_.destinations.at(dead).set_mood(Mood::well);
    }
    await_all_but("");
    world_.run_for(RestartBudget::rest + 10s);
    replay_dead_letters();
    world_.run_for(5s);
  }

  void check_final() {
    const StoreView view = machine_.view().value_or(StoreView());
    for (const auto& [stream, sources] : {std::pair{"pushed", "pushed"},
                                          {"polled", "polled"},
                                          {"published", "published"},
                                          {"copied", "published"}}) {
      uint64_t sent = 0;
      for (const auto& [source, total] : totals_) sent += source.starts_with(sources) ? total : 0;
      world_.expect(taken_by(view, stream) == sent,
                    fmt::format("stream {} takes each of {} events once, not {}", stream, sent,
                                taken_by(view, stream)));
    }
    for (const Client& client : clients_) {
      world_.expect(client.acknowledged() == client.total(),
                    "every event is acknowledged in the end");
    }
    const auto arrived = [&](const char* name) {
      return outside_.destinations.at(name).distinct();
    };
    const std::map<std::string, uint64_t> counted_outside{
        {"pushed/all", arrived("pushed_all")},
        {"pushed/concurrent", arrived("pushed_concurrent")},
        {"pushed/picky", arrived("pushed_picky")},
        {"polled/split", arrived("polled_logs") + arrived("polled_metrics")},
        {"in_place/all", arrived("in_place_all")},
        {"copied/all", arrived("copied_all")}};
    for (const Ledger& ledger : ledgers_of(view)) {
      const auto outside = counted_outside.find(ledger.cursor);
      const bool agrees =
          outside == counted_outside.end() || outside->second == ledger.tally.delivered;
      world_.expect(ledger.balanced() && ledger.held == 0 && ledger.dead_letters == 0 && agrees,
                    "the ledger of " + ledger.cursor + " agrees with the count outside");
      if (ledger.cursor == "in_place/lossy") {
        world_.expect(ledger.tally.delivered <= arrived("in_place_lossy"),
                      "what counts as delivered has arrived");
      }
    }
  }

  World world_;
  Witness witness_{world_};
  std::string quota_;
  uint64_t partitions_;
  Outside outside_;
  std::deque<Client> clients_;
  std::map<std::string, uint64_t> totals_;
  Machine machine_{world_, world_.runtime(), simulated_plugins(outside_)};
};

}  // namespace

Verdict simulate_node(uint64_t seed, const World::TraceSink& trace) {
  return NodeSimulation(seed, trace).run();
}

}  // namespace weir::sim
