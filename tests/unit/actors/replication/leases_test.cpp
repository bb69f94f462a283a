#include "actors/replication/leases.hpp"

#include <gtest/gtest.h>

namespace weir {
namespace {

TEST(Leases, ARefusedCommitFreesThePartThatWasStillLeased) {
  const Id slow{0, 1};
  const Id quick{0, 2};
  Leases leases;
  leases.grant(slow, {0, 10});
  leases.release(slow);
  leases.grant(quick, {0, 10});
  leases.grant(slow, {10, 20});
  EXPECT_EQ(leases.first_free().first, 20);
  // Clients join stretches that follow each other.
  EXPECT_FALSE(leases.check(slow, {0, 20}));
  EXPECT_EQ(leases.first_free().first, 10);
  EXPECT_TRUE(leases.check(quick, {0, 10}));
}

}  // namespace
}  // namespace weir
