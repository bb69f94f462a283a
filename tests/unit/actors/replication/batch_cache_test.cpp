#include "actors/replication/batch_cache.hpp"

#include "messages/model/epoch_number.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

constexpr uint64_t promotion(uint64_t count) { return count << epoch_number::promotions_shift; }

/// It has offsets 10 to 20, from epoch 2, of a log that has since had two promotions.
class CachedBatch : public testing::Test {
 protected:
  CachedBatch() {
    const Entry entry{.first = 10, .end = 20, .epoch = 2, .batch = append_of("s", 10, 20).batch};
    cache_.keep("far", {"s"}, {{0, log_, promotion(2), 10}, {entry}});
  }

  [[nodiscard]] bool is_served_in(uint64_t epoch) const {
    return cache_.find("far", {{"s"}, {{0, log_, epoch, 15}}, mib}).has_value();
  }

  Id log_{1, 2};
  BatchCache cache_{mib};
};

TEST_F(CachedBatch, ServesAReaderWhoseEpochIsOfThatLog) {
  EXPECT_TRUE(is_served_in(2));
  EXPECT_TRUE(is_served_in(3));
  EXPECT_TRUE(is_served_in(promotion(2)));
}

TEST_F(CachedBatch, LeavesEarlierAndLaterEpochsToTheLog) {
  EXPECT_FALSE(is_served_in(1));
  EXPECT_FALSE(is_served_in(promotion(3)));
}

TEST_F(CachedBatch, DoesNotServeAReaderOfAPrimaryThatTheLogMayHaveNothingOf) {
  EXPECT_FALSE(is_served_in(promotion(1)));
}

}  // namespace
}  // namespace weir::test
