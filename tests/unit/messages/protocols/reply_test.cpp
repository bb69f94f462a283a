#include "messages/protocols/reply.hpp"

#include <gtest/gtest.h>

#include <optional>
#include <stdexcept>

namespace weir {
namespace {

/// Two parts, both of which succeed if they are asked for.
Result<> gather_two(bool throws_between) {
  std::optional<Result<>> outcome;
  try {
    const Gather<> all(converting<Gather<>::Outcomes>(
        Reply<>([&](const Result<>& whole) { outcome = whole; }), first_failure));
    all.reply()({});
    if (throws_between) throw std::runtime_error("the actor fails");
    all.reply()({});
  } catch (const std::runtime_error&) {
    EXPECT_TRUE(throws_between);
  }
  return outcome.value();
}

TEST(Gather, DoesNotAcknowledgeWhatAnExceptionHasCutShort) {
  EXPECT_TRUE(gather_two(false));
  const Result<> cut = gather_two(true);
  ASSERT_FALSE(cut);
  EXPECT_EQ(cut.error().code, Code::interrupted);
}

}  // namespace
}  // namespace weir
