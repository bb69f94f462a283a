#include "actors/io/arrival_budget.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace weir {
namespace {

class ArrivalBudgetTest : public testing::Test {
 protected:
  Credit node{100 * kib};
  ArrivalBudget budget{node};
  Instant start;
};

TEST_F(ArrivalBudgetTest, ASmallRequestCostsNothingAndNeverStalls) {
  budget.hold(1, ArrivalBudget::own_bytes, start);
  budget.hold(2, 100 * kib, start);
  EXPECT_EQ(node.used(), 100 * kib);
  EXPECT_THAT(budget.stalled(start + 1h), testing::ElementsAre(2));
}

TEST_F(ArrivalBudgetTest, AStalledRequestKeepsItsMemoryWhileThereIsRoom) {
  budget.hold(1, 50 * kib, start);
  EXPECT_THAT(budget.stalled(start + 1h), testing::IsEmpty());
}

TEST_F(ArrivalBudgetTest, ATrickleIsNoProgress) {
  budget.hold(1, 50 * kib, start);
  budget.hold(2, 50 * kib, start);
  budget.moved(1, 1, start + 900ms);
  budget.moved(2, ArrivalBudget::progress_bytes, start + 900ms);
  EXPECT_THAT(budget.stalled(start + 1s), testing::ElementsAre(1));
}

TEST_F(ArrivalBudgetTest, OneThatWaitsForMemoryIsShedOnlyIfTheSilentOnesHoldTooLittle) {
  budget.hold(1, 60 * kib, start);
  budget.hold(2, 40 * kib, start);
  budget.wait(2);
  EXPECT_THAT(budget.stalled(start + 1s), testing::ElementsAre(1));
  budget.hold(1, 10 * kib, start);
  budget.hold(2, 90 * kib, start);
  EXPECT_THAT(budget.stalled(start + 1s), testing::ElementsAre(1, 2));
}

TEST_F(ArrivalBudgetTest, OneThatWaitsIsNotShedAMomentBeforeTheSilentOnes) {
  budget.hold(1, 10 * kib, start);
  budget.wait(1);
  budget.hold(2, 90 * kib, start + 10ms);
  EXPECT_THAT(budget.stalled(start + 1s), testing::IsEmpty());
  EXPECT_THAT(budget.stalled(start + 1010ms), testing::ElementsAre(2));
}

TEST_F(ArrivalBudgetTest, WithoutRoomTheLargestFinishesAloneAndThenTheOthersGoOnInOrder) {
  budget.hold(1, 30 * kib, start);
  budget.hold(2, 70 * kib, start);
  for (const uint64_t id : {1U, 2U, 3U}) budget.wait(id);
  EXPECT_EQ(budget.next_reader(start), 2U);
  EXPECT_EQ(budget.next_reader(start), std::nullopt);
  EXPECT_TRUE(budget.has_room_for(2));
  EXPECT_FALSE(budget.has_room_for(1));
  budget.release(2);
  EXPECT_EQ(budget.next_reader(start), 1U);
  EXPECT_EQ(budget.next_reader(start), 3U);
}

TEST_F(ArrivalBudgetTest, ANewcomerGetsTheTurnOfOneThatHasStalled) {
  budget.hold(1, 100 * kib, start);
  for (const uint64_t id : {2U, 3U}) budget.wait(id);
  EXPECT_EQ(budget.next_reader(start), 3U);
  budget.wait(4);
  std::ignore = budget.stalled(start + 1s);
  EXPECT_EQ(budget.next_reader(start + 1s), 4U);
}

}  // namespace
}  // namespace weir
