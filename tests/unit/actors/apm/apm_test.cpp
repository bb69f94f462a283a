// The analyzer, its processors and its store in virtual time.

#include "actors/apm/service.hpp"
#include "messages/codecs/batch.hpp"
#include "nodes/assembly/plugin_table.hpp"
#include "nodes/client/tree.hpp"
#include "sim/simulator/machine.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

class Analysis {
 public:
  explicit Analysis(uint64_t seed, const std::string& settings = "")
      : config_(config_with(settings)), world_(seed, 16 * mib) {
    machine_.apply(config_);
  }

  static std::string config_with(const std::string& settings) {
    return "apm: {" + settings +
           "}\npipes: {p: {gatherer: {type: stream, name: s}, senders: {out: {forwarders: "
           "[apm]}}}}";
  }

  sim::World& world() { return world_; }
  sim::Machine& machine() { return machine_; }
  [[nodiscard]] uint64_t published() const { return published_; }

  void restart() {
    machine_.disk().cut_power();
    machine_.apm_disk().cut_power();
    machine_.halt();
    machine_.apply(config_);
  }

  /// Each tree has its number as its id.
  void publish(uint64_t count, Duration age = {}) {
    PayloadBuilder builder;
    for (uint64_t number = published_; number < published_ + count; ++number) {
      const client::TreeMessage root{.type = "URL",
                                     .name = std::to_string(number % 7),
                                     .success = number % 2 == 0,
                                     .time = now() - age,
                                     .body = client::TreeMessage::Span{1ms}};
      builder.add({EventKind::tree,
                   now(),
                   {},
                   client::encode_tree({"shop"}, "1", {std::to_string(number)}, root)});
    }
    const PayloadPtr events = builder.finish();
    const std::array run{weir::Run{{0, 1}, published_, events->count(), events->count()}};
    published_ += count;
    const Append append{{"s"}, seal_batch(default_tenant, run, *events)};
    const auto send = [&](Reply<> done) {
      machine_.store().tell(&protocol::Store::append, append, Attempt(), std::move(done));
    };
    // The store may have been crashed.
    while (!machine_.ask(send)) world_.run_for(100ms);
  }

  uint64_t counted(apm::Report report, Duration span = 24h * 1000, apm::Minute period = 0) {
    const apm::Query query{.tenant = "default",
                           .since = now() - span,
                           .until = now() + 1h,
                           .reports = {report},
                           .period = period};
    must(machine_.ask([&](Reply<> done) { machine_.apm().settle(query, std::move(done)); }));
    const apm::QueryResult findings = must(machine_.apm().answer(query));
    return findings.groups.all().empty() ? 0 : findings.groups.all()[0].series.figures.count;
  }

  size_t copies_of(uint64_t number) {
    return must(machine_.apm().answer({.tenant = "default",
                                       .until = Timestamp::max(),
                                       .dataset = apm::Dataset::trees,
                                       .id = std::to_string(number),
                                       .limit = 10}))
        .events.size();
  }

  size_t bytes_on_disk() {
    size_t bytes = 0;
    for (Space space = 0; space <= first_own_space + apm::dataset_count; ++space) {
      must(machine_.apm_disk().scan(space, "", "\xFF", [&](auto key, auto value) {
        return bytes += key.size() + value.size(), true;
      }));
    }
    return bytes;
  }

 private:
  [[nodiscard]] Timestamp now() const { return world_.runtime().wall(); }

  std::string config_;
  sim::World world_;
  sim::Machine machine_{world_, world_.runtime(), builtin_plugins()};
  uint64_t published_ = 0;
};

void strike(Analysis& analysis) {
  sim::World& world = analysis.world();
  const auto actors = world.runtime().directory().below("/");
  switch (world.random().below(6)) {
    case 0: return analysis.restart();
    case 1: return analysis.machine().apm_disk().cut_power_in_next_write();
    case 2: return analysis.machine().apm_disk().fail_next_write(Code::unavailable);
    case 3: return world.run_for(world.random().up_to(4min));
    default: return crash(*actors[1 + world.random().below(actors.size() - 1)], {});
  }
}

TEST(Apm, CountsAndTreesAreExactWhateverFails) {
  for (uint64_t seed = 1; seed <= 40; ++seed) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Analysis analysis(seed);
    sim::SeededRandom& random = analysis.world().random();
    for (int step = 0; step < 40; ++step) {
      analysis.publish(2 + 2 * random.below(10), random.one_in(3) ? random.up_to(50h) : 0s);
      analysis.world().run_for(random.up_to(random.one_in(2) ? 150ms : 6s));
      strike(analysis);
      if (!analysis.machine().apm_disk().powered()) analysis.restart();
    }
    analysis.restart();
    analysis.world().run_for(1min);
    EXPECT_EQ(analysis.counted(apm::Report::transaction), analysis.published());
    EXPECT_EQ(analysis.counted(apm::Report::problem), analysis.published() / 2);
    for (uint64_t number = 0; number < analysis.published(); number += 5)
      ASSERT_EQ(analysis.copies_of(number), 1) << "tree " << number;
  }
}

TEST(Apm, RollUpsOutlastMinutesAndRetentionEmptiesTheDisk) {
  Analysis analysis(1,
                    "retention: {minutes: 10m, ten_minutes: 1h, hours: 2h, days: 1d, trees: 1h}");
  for (int minute = 0; minute < 30; ++minute) {
    analysis.publish(10);
    analysis.world().run_for(1min);
  }
  EXPECT_EQ(analysis.counted(apm::Report::transaction, 5min), 50);
  EXPECT_EQ(analysis.copies_of(0), 1);
  EXPECT_GT(analysis.bytes_on_disk(), 20'000);
  for (const Duration wait : {1h, 3h, 22h}) {
    analysis.world().run_for(wait);
    EXPECT_EQ(analysis.counted(apm::Report::transaction), 300);
  }
  EXPECT_EQ(analysis.copies_of(0), 0);
  analysis.world().run_for(48h);
  EXPECT_EQ(analysis.counted(apm::Report::transaction), 0);
  EXPECT_LT(analysis.bytes_on_disk(), 500);
}

TEST(Apm, ARaisedRetentionDoesNotLookForWhatWasPurged) {
  Analysis analysis(1, "retention: {minutes: 10m}");
  analysis.publish(10);
  analysis.world().run_for(1h);
  analysis.machine().apply(Analysis::config_with(""));
  EXPECT_EQ(analysis.counted(apm::Report::transaction, 2h, 1), 10);
}

TEST(Apm, AFullDiskHoldsTheInputBack) {
  Analysis analysis(1);
  analysis.machine().apm_disk().set_free_bytes(0);
  analysis.publish(10);
  analysis.world().run_for(10min);
  EXPECT_EQ(ledgers_of(must(analysis.machine().view())).at(0).held, 10);
  analysis.machine().apm_disk().set_free_bytes(UINT64_MAX);
  analysis.world().run_for(2min);
  EXPECT_EQ(analysis.counted(apm::Report::transaction), 10);
}

}  // namespace
}  // namespace weir::test
