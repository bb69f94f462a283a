#include "actors/cluster/source_selector.hpp"

#include "messages/base/lookup.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

/// A reader at the site "west", whose collector has a mirror of what "east" merges.
class SourceSelection : public testing::Test {
 protected:
  SourceSelection() {
    topology_.update([](Topology& all) {
      for (const std::string site : {"east", "west"}) {
        all.members[site] = {
            {.name = site, .service = "weir", .site = site, .roles = {"collector"}},
            MemberState::active};
      }
    });
    homes_.set({{"merged", Home{.stream = "merged", .primary = "east", .mirrors = {"west"}}}});
  }

  Strings choice_of(SourceSelector& selector, Duration at = {}) const {
    const auto sources = selector.review(cluster_, Timestamp(at));
    return sources ? keys_of(*sources) : Strings{"unchanged"};
  }

  Watched<Topology> topology_;
  Watched<Homes> homes_;
  ClusterView cluster_{
      {.name = "west", .site = "west"}, true, topology_, homes_, Watched<TransportPlan>()};
};

TEST_F(SourceSelection, AStreamThatIsNotMergedIsReadFromEveryCollector) {
  SourceSelector selector({"plain"}, std::nullopt, false);
  EXPECT_THAT(choice_of(selector), ElementsAre("east", "west"));
  EXPECT_THAT(choice_of(selector), ElementsAre("unchanged"));
  topology_.update([](Topology& all) { all.members.erase("east"); });
  EXPECT_THAT(choice_of(selector), ElementsAre("west"));
}

TEST_F(SourceSelection, TheNearestCopyIsPassedOverForAWhileAfterItFails) {
  SourceSelector selector({"merged"}, std::nullopt, false);
  EXPECT_THAT(choice_of(selector), ElementsAre("west"));
  selector.avoid("west", Timestamp(10s));
  EXPECT_THAT(choice_of(selector, 9s), ElementsAre("east"));
  EXPECT_THAT(choice_of(selector, 10s), ElementsAre("west"));
}

TEST_F(SourceSelection, AGroupLeasesAtThePrimaryAndFetchesFromItsOwnSite) {
  SourceSelector selector({"merged"}, std::nullopt, true);
  EXPECT_THAT(choice_of(selector), ElementsAre("east"));
  EXPECT_EQ(selector.near_copy(), "west");
}

}  // namespace
}  // namespace weir::test
