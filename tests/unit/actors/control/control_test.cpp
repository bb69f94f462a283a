#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "actors/control/lifecycle.hpp"
#include "actors/control/scaler.hpp"
#include "actors/control/trend.hpp"
#include "messages/model/control/placement.hpp"
#include "sim/simulator/seeded_random.hpp"

namespace weir {
namespace {

using Step = Scaler::Decision::Step;
using testing::HasSubstr;

const Timestamp noon = from_nanoseconds(0) + 12h;

Member collector(const std::string& name, MemberState state = MemberState::active,
                 const std::string& site = "east") {
  return {{.name = name,
           .id = name,
           .incarnation = name,
           .service = "weir",
           .cluster = "c",
           .site = site,
           .roles = {"collector"}},
          state};
}

Topology topology_of(const std::vector<Member>& members) {
  Topology topology;
  for (const Member& member : members) topology.members[member.name] = member;
  return topology;
}

TEST(Trend, SlopesArePerSecondAndThePredictionIsAMinuteAhead) {
  VitalsWindow window;
  for (int second = 0; second <= 100; ++second) {
    window.add(Instant() + second * 1s, {10 + 0.5 * second, 0.01 * second * second}, 60s);
  }
  const HealthStats stats = window.stats();
  EXPECT_EQ(stats.samples, 61);
  EXPECT_NEAR(stats.load.average, 45, 1e-9);
  EXPECT_NEAR(stats.load.gradient, 0.5, 1e-9);
  EXPECT_NEAR(stats.load.second_derivative, 0, 1e-9);
  EXPECT_NEAR(stats.memory.second_derivative, 0.02, 1e-9);
  EXPECT_NEAR(predict(stats.load, 1min), 75, 1e-6);
  EXPECT_NEAR(predict({10, 0, 0.02}, 1min), 46, 1e-9);
}

class ScalerTest : public testing::Test {
 protected:
  Scaler::Decision decide(const std::vector<Member>& members, Trend load) {
    scaler.on_stats({.cluster = "c", .samples = 60, .load = load}, noon);
    scaler.observe(topology_of(members));
    return scaler.decide(topology_of(members), noon);
  }

  Scaler scaler{{.cluster = "c",
                 .service = "weir",
                 .min = 1,
                 .max = 3,
                 .load = 70,
                 .cool_down = 5min,
                 .start_timeout = 24h},
                60s};
};

TEST_F(ScalerTest, GrowsAheadOfTheLoadAndShrinksOnlyBehindIt) {
  const std::vector two{collector("a"), collector("c-1")};
  EXPECT_EQ(decide(two, {60}).step, Step::keep);
  const auto rising = decide(two, {60, 0.25});
  EXPECT_EQ(rising.step, Step::start);
  EXPECT_THAT(rising.reason, HasSubstr("75.0 in a minute"));
  EXPECT_EQ(decide(two, {60, -0.5}).step, Step::keep);
  EXPECT_EQ(decide(two, {30}).step, Step::drain);
  EXPECT_EQ(decide(two, {30}).member, "c-1");
}

TEST_F(ScalerTest, DoesNotDrainAPromotedBroker) {
  scaler = Scaler(scaler.policy(), 60s, "c-1");
  EXPECT_EQ(decide({collector("a"), collector("c-1")}, {30}).member, "a");
}

TEST_F(ScalerTest, KeepsItsBoundsAndItsCoolDown) {
  EXPECT_THAT(decide({collector("a")}, {0}).reason, HasSubstr("at its min"));
  EXPECT_THAT(decide({collector("a"), collector("b"), collector("c")}, {99}).reason,
              HasSubstr("at its max"));
  EXPECT_EQ(decide({collector("a"), collector("b", MemberState::created)}, {99}).step, Step::keep);
  scaler.acted(noon - 4min);
  EXPECT_THAT(decide({collector("a")}, {99}).reason, HasSubstr("cooling down"));
  EXPECT_EQ(decide({}, {}).step, Step::start);
}

TEST_F(ScalerTest, ReplacesAFaultyMemberOnceAndNeverOneInMaintenance) {
  EXPECT_EQ(decide({collector("a"), collector("b", MemberState::maintenance)}, {70}).step,
            Step::drain);
  EXPECT_EQ(decide({collector("b", MemberState::maintenance)}, {70}).step, Step::keep);
  const Member faulty = collector("b", MemberState::suspended);
  EXPECT_EQ(decide({collector("a"), faulty}, {60}).member, "b");
  Member heir = collector("c-1");
  heir.replaces = "b";
  EXPECT_EQ(decide({collector("a"), faulty, heir}, {60}).step, Step::keep);
  EXPECT_EQ(decide({collector("a"), faulty}, {60}).step, Step::keep);
}

TEST(Lifecycle, ALaterCopyOfAnEarlierBrokerDoesNotBringBackWhoHasLeftSince) {
  const Topology first = topology_of({collector("stays"), collector("left")});
  const Topology later = topology_of({collector("stays"), collector("left"), collector("new")});
  Lifecycle lifecycle(topology_of({collector("stays")}), noon);
  lifecycle.inherit(later, first);
  const BusEvents events = lifecycle.take();
  ASSERT_EQ(events.size(), 1);
  EXPECT_EQ(events.front().as<Member>().name, "new");
}

TEST(Lifecycle, NoOrderOfOccurrencesMakesAnIllegalTransition) {
  sim::SeededRandom random(1);
  BusState bus_state;
  std::set<std::pair<MemberState, MemberState>> seen;
  for (int i = 0; i < 20'000; ++i) {
    const Topology before = bus_state.topology();
    Lifecycle lifecycle(before, noon);
    Member member = collector("m");
    member.id = std::to_string(before.forgotten.size());
    member.incarnation = std::to_string(random.below(2));
    switch (const auto choice = static_cast<int>(random.below(9))) {
      case 4: lifecycle.on_fault(member); break;
      case 5: std::ignore = lifecycle.set_maintenance("m", random.one_in(2)); break;
      case 6: lifecycle.expect(member); break;
      case 7: std::ignore = random.one_in(50) ? lifecycle.forget("m") : Result<>(); break;
      default:
        lifecycle.on_status(
            static_cast<EventType>(static_cast<int>(EventType::instance_started) + choice % 4),
            member);
    }
    for (const BusEvent& event : lifecycle.take()) {
      const Topology known = bus_state.topology();
      if (event.key() == "member/m" && known.find("m") != nullptr)
        seen.emplace(known.find("m")->state, event.as<Member>().state);
      bus_state.apply(topics::topology, event);
    }
  }
  EXPECT_GT(seen.size(), 12);
  for (const auto& [from, to] : seen)
    EXPECT_TRUE(is_legal(from, to)) << name_of(from) << " to " << name_of(to);
  EXPECT_FALSE(is_legal(MemberState::suspended, MemberState::active));
}

TEST(Placement, SpoolsSpreadEvenlyAndStayPut) {
  Member producer = collector("p");
  producer.roles = {"producer"};
  Topology topology = topology_of({producer, collector("a"), collector("b"), collector("c"),
                                   collector("down", MemberState::suspended),
                                   collector("far", MemberState::active, "west")});
  std::map<std::string, int> counts;
  for (int i = 0; i < 900; ++i)
    ++counts[placement::destination_of(topology, producer, {std::to_string(i)}, "", {})];
  EXPECT_EQ(counts.size(), 3);
  for (const auto& [name, count] : counts) EXPECT_NEAR(count, 300, 60) << name;

  for (const char* current : {"a", "b", "c"})
    EXPECT_EQ(placement::destination_of(topology, producer, {"s"}, current, {}), current);
  EXPECT_EQ(placement::destination_of(topology, producer, {"s"}, "a", {"a", "b"}), "c");
  topology.members["a"].state = MemberState::maintenance;
  EXPECT_EQ(placement::destination_of(topology, producer, {"s"}, "a", {"a"}), "a");
  topology.members["a"].draining = true;
  EXPECT_NE(placement::destination_of(topology, producer, {"s"}, "a", {}), "a");
}

}  // namespace
}  // namespace weir
