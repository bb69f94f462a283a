// Who is in sync, who takes over, and where copies go.

#include "actors/control/homes.hpp"
#include "actors/replication/in_sync_set.hpp"
#include "actors/replication/succession.hpp"
#include "messages/model/control/placement.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

using testing::IsEmpty;

class Copies : public testing::Test {
 protected:
  Copies() {
    for (const auto& [name, site] :
         {std::pair{"p", "east"}, {"near", "east"}, {"far", "west"}, {"spare", "east"}}) {
      Member& node = topology_.members[name];
      static_cast<Profile&>(node) = {.name = name,
                                     .id = name,
                                     .service = std::string(node_service),
                                     .site = site,
                                     .roles = {site == std::string("east") ? "merger" : "mirror"}};
      node.state = MemberState::active;
      etcd_.keys[etcd_keys::node(name)] = {name, 1};
    }
  }

  /// `far` was last caught up so long ago.
  InSyncSet::Copies review(InSyncSet& set, Duration passed, Duration behind,
                           bool is_held_back = true) {
    now_ += passed;
    return set.review({now_, is_held_back, {{far_, {now_ - behind}}}},
                      {home_, etcd_, 5s, hears_broker_});
  }

  std::optional<Duration> wait_of(const Copy& mirror) {
    const auto found = succession_of(
        home_, mirror, {topology_, etcd_, 5s, hears_broker_, lease_age_, broker_age_});
    return found ? std::optional(found->wait) : std::nullopt;
  }

  Strings mirrors_for(uint64_t copies, Timestamp now = {}) {
    const TransportPlan plan{true, {{"s", {"east", {}, {"west"}, copies, 10min}}}};
    return (home_ = decide_homes(topology_, {{"s", home_}}, plan, now).at("s")).mirrors;
  }

  const Copy near_{"near", "near"};
  const Copy far_{"far", "far"};
  Topology topology_;
  EtcdView etcd_{.is_current = true};
  Home home_{.stream = "s",
             .primary = "p",
             .primary_id = "p",
             .mirrors = {"far", "near"},
             .guarded = true};
  bool hears_broker_ = true;
  Duration lease_age_ = 1h;
  Duration broker_age_ = 1h;
  Instant now_{1h};
};

TEST_F(Copies, EventsThatWereThereBeforeTheMergeHaveASecondOffset) {
  const TransportPlan plan{true, {{"s", {"east"}}}};
  EXPECT_FALSE(decide_homes(topology_, {}, plan, {}).at("s").may_have_repeats());
  topology_.members["far"].streams = {"acme/s"};
  EXPECT_TRUE(decide_homes(topology_, {}, plan, {}).at("s").may_have_repeats());
  EXPECT_FALSE(decide_homes(topology_, {{"s", home_}}, plan, {}).at("s").may_have_repeats());
  home_.retired = true;
  EXPECT_TRUE(decide_homes(topology_, {{"s", home_}}, plan, {}).at("s").may_have_repeats());
}

TEST_F(Copies, AnAnalyzerMayHaveCountedEventsThatTheBrokerHasNotHeardOf) {
  topology_.members["far"].apm_unmerged = {"s"};
  const Homes homes = decide_homes(topology_, {}, {true, {{"s", {"east"}}, {"new", {"east"}}}}, {});
  EXPECT_TRUE(homes.at("s").may_have_repeats());
  EXPECT_FALSE(homes.at("new").may_have_repeats());
}

TEST_F(Copies, AMirrorJoinsOnceItHasAllFromBeforeItWasCounted) {
  InSyncSet set({});
  EXPECT_THAT(review(set, 0s, 0s), IsEmpty());
  EXPECT_THAT(set.counted(), ElementsAre(far_));
  EXPECT_THAT(review(set, 1s, 0s), IsEmpty());
  EXPECT_THAT(review(set, 1s, 1500ms), IsEmpty());
  EXPECT_THAT(review(set, 1s, 1s), ElementsAre(far_));
}

TEST_F(Copies, AMirrorIsCountedUntilEtcdIsKnownNotToListIt) {
  home_.in_sync = {far_};
  InSyncSet set({far_});
  EXPECT_THAT(review(set, 0s, 0s), ElementsAre(far_));
  EXPECT_THAT(review(set, 6s, 6s, false), ElementsAre(far_)) << "nobody waits for it";
  hears_broker_ = false;
  EXPECT_THAT(review(set, 0s, 6s), ElementsAre(far_)) << "this node may be the one that is cut off";
  hears_broker_ = true;
  EXPECT_THAT(review(set, 0s, 6s), IsEmpty());
  EXPECT_THAT(set.counted(), ElementsAre(far_));
  set.confirm({});
  EXPECT_THAT(set.counted(), IsEmpty());
}

TEST_F(Copies, ThePrimarysOwnSiteComesFirstAndOnlyThoseInSyncAtAll) {
  home_.in_sync = {far_, near_};
  EXPECT_EQ(wait_of(near_), std::nullopt);
  etcd_.keys.erase(etcd_keys::node("p"));
  EXPECT_EQ(wait_of(near_), 2s) << "the broker still hears it";
  topology_.members["p"].state = MemberState::suspended;
  EXPECT_EQ(wait_of(near_), 0s);
  EXPECT_EQ(wait_of(far_), 1s);
  EXPECT_EQ(wait_of({"near", "an empty disk"}), std::nullopt);
  EXPECT_THAT(promoted(home_, *topology_.find("near"), etcd_, {}, "", true).in_sync,
              ElementsAre(far_));
  home_.in_sync = {far_};
  EXPECT_EQ(wait_of(near_), std::nullopt);
  EXPECT_EQ(wait_of(far_), 0s);
}

TEST_F(Copies, APrimaryGetsTimeForANewLeaseOnlyIfEtcdMayHaveErred) {
  home_.in_sync = {near_};
  etcd_.keys.erase(etcd_keys::node("p"));
  broker_age_ = 4s;
  EXPECT_EQ(wait_of(near_), 0s) << "a new broker's list is stale";
  lease_age_ = 1s;
  EXPECT_EQ(wait_of(near_), std::nullopt) << "all leases may have ended";
}

TEST_F(Copies, OneThatIsGoneForGoodIsMadeAnewOnASpare) {
  EXPECT_THAT(mirrors_for(2), ElementsAre("far", "near"));
  topology_.members["near"].state = MemberState::suspended;
  EXPECT_THAT(mirrors_for(2, Timestamp(9min)), ElementsAre("far", "near"));
  EXPECT_THAT(mirrors_for(2, Timestamp(10min)), ElementsAre("far", "spare"));
}

TEST_F(Copies, ADrainedPrimaryGetsAnHeirAtItsSite) {
  EXPECT_THAT(mirrors_for(1), ElementsAre("far"));
  topology_.members["p"].draining = true;
  topology_.members["p"].state = MemberState::maintenance;
  EXPECT_EQ(placement::heir_of(topology_, home_), "");
  EXPECT_THAT(mirrors_for(1), ElementsAre("far", "near"));
  EXPECT_EQ(placement::heir_of(topology_, home_), "near");
}

}  // namespace
}  // namespace weir::test
