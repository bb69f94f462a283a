// A whole pipe of real actors in virtual time, against a destination that the test scripts.

#include "nodes/assembly/plugin_table.hpp"
#include "sim/simulator/machine.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

using Responder = std::function<Result<>(const Strings& bodies)>;

class Scripted final : public Forwarder {
 public:
  Scripted(const Responder& respond, std::vector<Strings>& accepted)
      : respond_(respond), accepted_(accepted) {}

  void send(const Delivery& delivery, const Attempt& /*attempt*/, Reply<> done) override {
    Strings bodies;
    for (const Slice& slice : delivery) {
      slice.events->for_each(slice.begin, slice.end, [&](uint32_t /*index*/, const Event& event) {
        bodies.emplace_back(event.body);
      });
    }
    const Result<> outcome = respond_(bodies);
    if (outcome) accepted_.push_back(bodies);
    done(outcome);
  }

 private:
  const Responder& respond_;
  std::vector<Strings>& accepted_;
};

class Pipe : public testing::Test {
 protected:
  PluginTable plugins() {
    PluginTable table = builtin_plugins();
    table.push_back({{PluginRole::forwarder, "scripted"},
                     ForwarderMaker([this](const Setting&, Wiring&) -> ForwarderFactory {
                       return [this] { return std::make_unique<Scripted>(respond_, accepted_); };
                     })});
    return table;
  }

  void start(const std::string& sender = "") {
    machine_.apply(
        "pipes: {p: {gatherer: {type: stream, name: s}, senders: {out: {forwarders: [scripted], " +
        sender + "}}}}");
  }

  void publish(uint64_t first, uint64_t end) {
    must(machine_.ask([&](Reply<> done) {
      machine_.store().tell(&protocol::Store::append, append_of("s", first, end), Attempt(),
                            std::move(done));
    }));
  }

  Ledger ledger() { return ledgers_of(must(machine_.view())).at(0); }

  Strings arrived() const {
    Strings all;
    for (const Strings& bodies : accepted_) all.insert(all.end(), bodies.begin(), bodies.end());
    return all;
  }

  Responder respond_ = [](const Strings&) { return Result<>(); };
  std::vector<Strings> accepted_;
  sim::World world_{1, 16 * mib};
  sim::Machine machine_{world_, world_.runtime(), plugins()};
};

TEST_F(Pipe, ASenderClaimsACopyThatHasReplacedItsCursor) {
  start();
  publish(0, 2);
  world_.run_for(1s);
  streams::Storage& storage = machine_.storage();
  StreamState state = must(storage.replicas.state({"s"}));
  ++state.logs.at(0).cursors.at("p/out").generation;
  must(storage.cursors.edit({{"s"}, "p/out"}, {CursorEdit::Action::remove}));
  must(storage.replicas.merge_state({"s"}, state, {}));
  world_.run_for(1s);
  publish(2, 4);
  world_.run_for(1s);
  const Cursor cursor = must(machine_.view()).streams.back().logs.at(0).cursors.at(0).cursor;
  EXPECT_FALSE(cursor.copied);
  EXPECT_EQ(cursor.mode, CursorMode::hold);
  EXPECT_EQ(ledger().tally.delivered, 4);
}

TEST_F(Pipe, ABatchGoesOutWhenItsFirstEventHasWaitedEnough) {
  start("batch: {max_wait: 30s}");
  publish(0, 2);
  world_.run_for(20s);
  publish(2, 5);
  world_.run_for(9s);
  EXPECT_THAT(accepted_, ElementsAre());
  world_.run_for(2s);
  EXPECT_THAT(accepted_, ElementsAre(numbers(0, 5)));
}

TEST_F(Pipe, NoDeliveryExceedsTheBatchSize) {
  start("batch: {max_wait: 1h, max_size: 30}");
  publish(10, 35);
  world_.run_for(1s);
  EXPECT_THAT(accepted_, ElementsAre(numbers(10, 20), numbers(20, 30), numbers(30, 35)));
}

TEST_F(Pipe, ABadRecordIsIsolatedKeptAndReplayed) {
  respond_ = [](const Strings& bodies) -> Result<> {
    if (std::count(bodies.begin(), bodies.end(), "37") == 0) return {};
    return fail(Code::invalid, "400: qty must be a number");
  };
  start("filters: [{type: drop, when: body == 3}]");
  publish(0, 100);
  world_.run_for(1s);
  Strings expected = numbers(0, 100);
  std::erase_if(expected, [](const std::string& body) { return body == "3" || body == "37"; });
  EXPECT_EQ(arrived(), expected);
  EXPECT_LE(accepted_.size(), 7);

  world_.run_for(1s);
  machine_.disk().cut_power();
  machine_.halt();
  start();
  EXPECT_EQ(ledger().tally, (Tally{.delivered = 98, .filtered = 1, .dead_lettered = 1}));
  respond_ = [](const Strings&) { return Result<>(); };
  const CursorName box{dead_letter_stream("p/out"), "p/out"};
  EXPECT_EQ(machine_.ask<uint64_t>([&](Reply<uint64_t> done) {
    machine_.store().tell(&protocol::Store::edit_cursor, box, {CursorEdit::Action::replay},
                          std::move(done));
  }),
            1);
  world_.run_for(1s);
  EXPECT_THAT(accepted_.back(), ElementsAre("37"));
  EXPECT_TRUE(ledger().balanced() && ledger().held == 0 && ledger().dead_letters == 0);
}

TEST_F(Pipe, ARefusingDestinationIsRetriedWithCappedBackoff) {
  int tries = 0;
  respond_ = [&, until = world_.now() + 1h](const Strings&) -> Result<> {
    ++tries;
    if (world_.now() >= until) return {};
    return fail(Code::unavailable, "403 Forbidden");
  };
  start();
  publish(0, 50);
  world_.run_for(1h + 6s);
  EXPECT_EQ(arrived(), numbers(0, 50));
  EXPECT_EQ(ledger().tally, Tally{.delivered = 50});
  EXPECT_THAT(tries, testing::AllOf(testing::Gt(3600 / 5), testing::Lt(3600 / 2)));
}

TEST_F(Pipe, TheOtherHalfOfARejectedDeliveryIsNotBlamed) {
  respond_ = [](const Strings& bodies) -> Result<> {
    if (bodies.front() != "0") return {};
    return fail({Code::invalid, "bad", {.final = bodies.size() == 1}});
  };
  start();
  publish(0, 2);
  world_.run_for(5s);
  EXPECT_EQ(ledger().tally, (Tally{.delivered = 1, .dead_lettered = 1}));
}

TEST_F(Pipe, AnAdvisedWaitHoldsAfterAFinalRefusalToo) {
  respond_ = [](const Strings& bodies) -> Result<> {
    if (bodies.front() != "0") return {};
    return fail({Code::invalid, "bad", {.wait = 1min, .final = true}});
  };
  start();
  publish(0, 1);
  world_.run_for(5s);
  publish(1, 2);
  world_.run_for(50s);
  EXPECT_THAT(arrived(), ElementsAre());
  world_.run_for(10s);
  EXPECT_THAT(arrived(), ElementsAre("1"));
}

TEST_F(Pipe, ACrashOfTheForwarderIsNoTry) {
  int crashes = 3;
  respond_ = [&](const Strings&) {
    return crashes-- > 0 ? throw std::runtime_error("bug") : Result<>();
  };
  start("fallbacker: none");
  publish(0, 5);
  world_.run_for(5s);
  EXPECT_EQ(ledger().tally, Tally{.delivered = 5});
}

TEST_F(Pipe, DeadLettersComeAfterExactlyTheGivenTries) {
  int tries = 0;
  respond_ = [&](const Strings&) {
    return fail(Code::unavailable, "down " + std::to_string(++tries));
  };
  start("fallbacker: {type: dead_letter, max_attempts: 4}");
  publish(0, 5);
  world_.run_for(1min);
  EXPECT_EQ(tries, 4);
  EXPECT_EQ(ledger().dead_letters, 5);
}

/// A destination that takes 200 ms for each request, and a node with the default `node.memory`.
class FarDestination : public testing::Test {
 protected:
  class Delayed final : public Forwarder {
   public:
    explicit Delayed(FarDestination& test) : test_(test) {}

    void send(const Delivery& delivery, const Attempt& /*attempt*/, Reply<> done) override {
      test_.world_.after(200ms, [&arrived = test_.arrived_, flow = measure(delivery),
                                 done = std::move(done)]() mutable {
        arrived += flow;
        done({});
      });
    }

   private:
    FarDestination& test_;
  };

  PluginTable plugins() {
    PluginTable table = builtin_plugins();
    std::ranges::find_if(table, [](const Plugin& plugin) {
      return plugin.info.role == PluginRole::forwarder && plugin.info.name == "otlp";
    })->make = ForwarderMaker([this](const Setting&, Wiring&) -> ForwarderFactory {
      return [this] { return std::make_unique<Delayed>(*this); };
    });
    return table;
  }

  Flow arrived_;
  sim::World world_{1, MemoryPlan(256 * mib).in_flight_bytes};
  sim::Machine machine_{world_, world_.runtime(), plugins()};
};

TEST_F(FarDestination, TheDefaultsKeepEnoughInFlightFor50MegabytesASecond) {
  machine_.apply("pipes: {}");
  // Like spans, they compress to a quarter.
  Strings bodies(32, std::string(4000, ' '));
  for (std::string& body : bodies)
    std::generate_n(body.begin(), 1000,
                    [&] { return static_cast<char>(world_.random().below(256)); });
  const PayloadPtr events = payload_of(bodies);
  constexpr uint64_t batches = 1000;
  for (uint64_t i = 0; i < batches; ++i) {
    const std::array run{weir::Run{{0, 1}, i * events->count(), events->count(), events->count()}};
    must(machine_.ask([&](Reply<> done) {
      machine_.store().tell(&protocol::Store::append,
                            {{"s"}, seal_batch(default_tenant, run, *events)}, Attempt(),
                            std::move(done));
    }));
  }
  machine_.apply(
      "pipes: {p: {gatherer: {type: stream, name: s}, senders: {out: {forwarders: "
      "[{type: otlp, url: 'http://127.0.0.1:1'}]}}}}");
  ASSERT_TRUE(world_.run_until([&] { return arrived_.bytes > 50'000'000; }, 3s));
  const uint64_t before = arrived_.bytes;
  world_.run_for(1s);
  EXPECT_GT(arrived_.bytes - before, 50'000'000);
  world_.run_for(5s);
  EXPECT_EQ(arrived_.events, batches * events->count());
  EXPECT_EQ(ledgers_of(must(machine_.view())).at(0).tally, Tally{.delivered = arrived_.events});
  EXPECT_EQ(world_.runtime().memory().used(), 0);
}

}  // namespace
}  // namespace weir::test
