#include "messages/model/control/apm_copies.hpp"

#include "actors/control/lifecycle.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

class ApmCopies : public testing::Test {
 protected:
  void change(const std::function<void(Lifecycle&)>& decide) {
    Lifecycle lifecycle(topology, now += 1s);
    decide(lifecycle);
    for (const BusEvent& event : lifecycle.take()) {
      const auto* member = std::get_if<Member>(&event.body);
      if (member == nullptr) continue;
      topology.members[member->name] = *member;
      if (event.type == EventType::member_terminated || event.type == EventType::member_forgotten)
        topology.members.erase(member->name);
    }
  }

  void start(const std::string& name, const std::string& disk = "", uint32_t copies = 2) {
    const Profile profile{.name = name,
                          .id = name + disk,
                          .incarnation = format_timestamp(now),
                          .service = "weir",
                          .pipes = {"p"},
                          .apm_copies = copies};
    change([&](Lifecycle& it) { it.on_status(EventType::instance_started, profile); });
  }

  void stop(const std::string& name) {
    change([&](Lifecycle& it) { it.on_fault(topology.members.at(name)); });
  }

  /// Each copy's number, with "!" if it lacks some of that time.
  [[nodiscard]] std::string choices(Timestamp since = {}) const {
    std::string text;
    for (const auto& [copy, lacks_until] : apm_copies::choices(topology, since))
      text += std::to_string(copy) + (lacks_until ? "!" : "");
    return text;
  }

  [[nodiscard]] uint32_t copy_of(const std::string& name) const {
    return topology.members.at(name).apm_copy;
  }

  Topology topology;
  Timestamp now = Timestamp(1000h);
};

TEST_F(ApmCopies, AnalyzersFillTheCopiesEvenlyAndKeepTheirs) {
  for (const char* name : {"a", "b", "c"}) start(name);
  stop("a");
  start("d");
  start("a");
  EXPECT_THAT((std::array{copy_of("a"), copy_of("b"), copy_of("c"), copy_of("d")}),
              ElementsAre(1, 2, 1, 2));
}

TEST_F(ApmCopies, ACopyThatBeginsAgainHasAGapHoweverYoungTheMeshIs) {
  for (const char* name : {"a", "b"}) start(name);
  EXPECT_EQ(choices(), "12");
  change([&](Lifecycle& it) {
    it.on_status(EventType::instance_ready_to_shutdown, topology.members.at("a"));
  });
  start("a");
  EXPECT_EQ(choices(), "21!");
}

TEST_F(ApmCopies, UpgradedAnalyzersStayWithTheirHistory) {
  for (const uint32_t copies : {0U, 2U}) {
    for (const char* name : {"a", "b"}) start(name, "", copies);
  }
  start("c");
  EXPECT_THAT((std::array{copy_of("a"), copy_of("b"), copy_of("c")}), ElementsAre(1, 1, 2));
  EXPECT_EQ(choices(), "12!");
}

TEST_F(ApmCopies, AQueryTakesTheCopyThatIsWholeAndHasBeenUpLongest) {
  start("a");
  start("b");
  EXPECT_EQ(choices(), "12");
  stop("a");
  EXPECT_EQ(choices(), "21");
  start("a");
  EXPECT_EQ(choices(), "21");
}

TEST_F(ApmCopies, ACopyThatLosesADiskIsWholeOnlyFromThen) {
  start("a");
  start("b");
  stop("a");
  start("a", "empty");
  const Timestamp since = now;
  start("b");
  EXPECT_EQ(choices(), "21!");
  EXPECT_EQ(choices(since), "12");
  stop("b");
  EXPECT_EQ(choices(), "1!2");
}

TEST_F(ApmCopies, WhenEachCopyHasHadAGapEachSaysSo) {
  for (const char* disk : {"", "empty"}) {
    for (const char* name : {"a", "b"}) {
      if (topology.find(name) != nullptr) stop(name);
      start(name, disk);
    }
  }
  EXPECT_EQ(choices(), "1!2!");
}

TEST_F(ApmCopies, ACopyThatWasTurnedOffForAWhileHasAGap) {
  for (const uint32_t copies : {2U, 1U, 2U}) {
    for (const char* name : {"a", "b"}) start(name, "", copies);
  }
  EXPECT_EQ(choices(), "12!");
}

TEST_F(ApmCopies, ACopyThatLosesAMemberIsWholeOnlyFromThen) {
  for (const char* name : {"a", "b", "c"}) start(name);
  stop("c");
  change([](Lifecycle& it) { must(it.forget("c")); });
  EXPECT_EQ(choices(), "21!");
}

TEST_F(ApmCopies, NoEventsAreHeldForACopyThatIsLongDown) {
  start("a");
  EXPECT_THAT(apm_copies::abandoned(topology), ElementsAre(2));
  start("b");
  stop("b");
  now += 9min;
  change(&Lifecycle::lapse_apm_copies);
  EXPECT_THAT(apm_copies::abandoned(topology), IsEmpty());
  now += 1min;
  change(&Lifecycle::lapse_apm_copies);
  EXPECT_THAT(apm_copies::abandoned(topology), ElementsAre(2));
  start("b");
  EXPECT_THAT(apm_copies::abandoned(topology), IsEmpty());
  EXPECT_EQ(choices(), "12!");
}

TEST_F(ApmCopies, ANewLogIsHeldForACopyThatIsDownUntilItLapses) {
  for (const char* name : {"a", "b"}) start(name);
  stop("b");
  EXPECT_THAT(apm_copies::others_awaited(topology, "a", "p"), ElementsAre(2));
  EXPECT_THAT(apm_copies::others_awaited(topology, "a", "another pipe"), IsEmpty());
  now += 10min;
  change(&Lifecycle::lapse_apm_copies);
  EXPECT_THAT(apm_copies::others_awaited(topology, "a", "p"), IsEmpty());
}

TEST_F(ApmCopies, AnOutageOfAllCostsNoCopyItsEvents) {
  for (const char* name : {"a", "b"}) start(name);
  for (const char* name : {"a", "b"}) stop(name);
  now += 1h;
  start("a");
  change(&Lifecycle::lapse_apm_copies);
  EXPECT_THAT(apm_copies::abandoned(topology), IsEmpty());
}

}  // namespace
}  // namespace weir::test
