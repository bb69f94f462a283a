#include "actors/plugins/receivers/pending_messages.hpp"

#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

size_t calls_taken(PendingMessages& pending, Instant now) {
  size_t taken = 0;
  while (taken < 1000 && pending.expect(nullptr, now)) ++taken;
  return taken;
}

TEST(PendingMessages, FewerCallsAreTakenAtOnceAfterALargeMessage) {
  PendingMessages usual;
  EXPECT_EQ(calls_taken(usual, Instant()), 16U);
  PendingMessages large;
  large.arrived(large.expect(nullptr, Instant()).value(), 16 * mib);
  EXPECT_EQ(calls_taken(large, Instant()), 4U);
}

TEST(PendingMessages, StalledCallsKeepNobodyOutAndExpireOnce) {
  PendingMessages pending;
  ASSERT_EQ(calls_taken(pending, Instant()), 16U);
  EXPECT_EQ(calls_taken(pending, Instant(1s)), 0U);
  EXPECT_EQ(calls_taken(pending, Instant(2s)), 16U);
  EXPECT_EQ(pending.expire(Instant(1s)).size(), 16U);
  EXPECT_TRUE(pending.expire(Instant(1s)).empty());
}

TEST(PendingMessages, AMessageIsEitherTakenOrItsCallExpires) {
  PendingMessages pending;
  const uint64_t early = pending.expect(nullptr, Instant()).value();
  const uint64_t late = pending.expect(nullptr, Instant()).value();
  EXPECT_TRUE(pending.arrived(early, 1));
  EXPECT_EQ(pending.expire(Instant::max()).size(), 1U);
  EXPECT_FALSE(pending.arrived(late, 1));
}

}  // namespace
}  // namespace weir::test
