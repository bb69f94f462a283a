#include <gtest/gtest.h>

#include "messages/base/units.hpp"

namespace weir {
namespace {

TEST(Moment, IsATimeAgoOrTheStartOfWhatIsNamed) {
  const Timestamp noon = parse_timestamp("2026-01-31T12:00:00Z").value();
  for (const char* text : {"now", "2026-01-31T12:00", "2026-01-31 13:00:00+01:00"})
    EXPECT_EQ(parse_moment(text, noon).value(), noon) << text;
  for (const char* text : {"12h", "-12h", "2026-01-31"})
    EXPECT_EQ(parse_moment(text, noon).value(), noon - 12h) << text;
}

TEST(Moment, RefusesWhatOnlyLooksLikeOne) {
  for (const char* text : {"2026-01-01T00:00:01e1Z", "2026-01-01T00:00:001Z", "yesterday", "never"})
    EXPECT_FALSE(parse_moment(text, Timestamp())) << text;
}

}  // namespace
}  // namespace weir
