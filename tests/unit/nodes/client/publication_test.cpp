#include "nodes/client/publication.hpp"

#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

TEST(Publication, SendsALoneEventAtOnceAndGathersWhileItWaits) {
  client::Publication publication;
  publication.add({.body = "0"});
  const auto first = publication.take_due(1 * kib);
  ASSERT_EQ(first.size(), 1);
  for (const std::string& body : numbers(1, 4)) publication.add({.body = body});
  EXPECT_TRUE(publication.take_due(1 * kib).empty());
  publication.acknowledge(first[0].ticket);
  const auto second = publication.take_due(1 * kib);
  EXPECT_EQ(bodies_of(*second.at(0).events), numbers(1, 4));
  EXPECT_EQ(second[0].first_sequence, 1);

  publication.rewind();
  EXPECT_EQ(publication.take_due(1 * kib).at(0).first_sequence, 1);
  EXPECT_EQ(publication.acknowledged(), 1);
}

TEST(Publication, LeavesOutWhatTheNodeWouldRefuseAndSaysSoOnce) {
  client::Publication publication;
  for (const char* body : {"ok", "far too large", "ok"}) publication.add({.body = body});
  const auto due = publication.take_due(4);
  EXPECT_THAT(bodies_of(*due.at(0).events), ElementsAre("ok", "ok"));
  publication.acknowledge(due[0].ticket);
  EXPECT_EQ(publication.settled(), 3);
  EXPECT_THAT(publication.take_refusal().value().message, HasSubstr("13 bytes is too large"));
  EXPECT_FALSE(publication.take_refusal());
}

}  // namespace
}  // namespace weir::test
