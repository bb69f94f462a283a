// How many deliveries are in flight, and which.

#include "actors/pipe/fallback.hpp"
#include "sim/simulator/seeded_random.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

class Limit : public testing::Test {
 protected:
  /// Sends as many requests as it may, up to `demand`, and answers them all after `latency`.
  uint64_t round(Duration latency, uint64_t demand = UINT64_MAX) {
    const Instant sent = std::exchange(now_, now_ + latency);
    for (uint64_t left = std::min(demand, limit_.value()); left > 0; --left)
      limit_.on_success(sent, now_, left);
    return limit_.value();
  }

  uint64_t rounds(int count, Duration latency, uint64_t demand = UINT64_MAX) {
    for (int i = 0; i < count; ++i) round(latency, demand);
    return limit_.value();
  }

  Instant now_;
  ConcurrencyLimit limit_{48};
};

TEST_F(Limit, ItDoublesUpToItsCeilingWhileTheDestinationKeepsPace) {
  EXPECT_EQ(limit_.value(), 1);
  for (const uint64_t expected : {2, 4, 8, 16, 32, 48, 48}) EXPECT_EQ(round(200ms), expected);
}

TEST_F(Limit, ItGrowsOnlyIfItIsReached) { EXPECT_EQ(rounds(100, 200ms, 3), 4); }

TEST_F(Limit, ARefusalHalvesItAndAfterAPauseItGrowsByOne) {
  rounds(4, 200ms);
  limit_.on_refusal(now_);
  EXPECT_EQ(rounds(4, 200ms), 8);
  EXPECT_EQ(rounds(3, 200ms), 11);
}

TEST_F(Limit, AfterAnOutageItDoublesAgain) {
  rounds(4, 200ms);
  for (int i = 0; i < 10; ++i) limit_.on_refusal(now_ += 5s);
  EXPECT_EQ(limit_.value(), 1);
  now_ += 5s;
  EXPECT_EQ(rounds(4, 200ms), 16);
}

TEST_F(Limit, ItStaysNearWhatADestinationWithAQueueCanWorkOn) {
  constexpr int64_t workers = 4;
  for (int i = 0; i < 100; ++i) {
    const uint64_t limit =
        round(200ms * std::max(workers, static_cast<int64_t>(limit_.value())) / workers);
    if (i < 10) continue;
    EXPECT_GE(limit, workers);
    EXPECT_LE(limit, 2 * workers + 1);
  }
}

TEST_F(Limit, ItLearnsThatADestinationHasBecomeSlowerForGood) {
  rounds(10, 20ms);
  EXPECT_EQ(round(500ms), 36);
  EXPECT_EQ(rounds(20, 500ms), 48);
}

TEST_F(Limit, AFewMillisecondsMoreAreNoSignOfAQueue) {
  round(1ms);
  EXPECT_EQ(rounds(10, 8ms), 48);
}

class Overlap : public testing::Test {
 protected:
  /// Opens the limit to 4. A batch has room for two bodies of one letter.
  void SetUp() override {
    for (int i = 0; i < 3; ++i) add("filler");
    while (!send().empty()) {
      while (!tickets_.empty()) answer(tickets_.begin()->first);
    }
    settled_.clear();
    ASSERT_EQ(fallback_.limit(), 4);
  }

  void add(const std::string& body, EventKind kind = EventKind::log) {
    PayloadBuilder builder;
    builder.add({kind, {}, {}, body});
    fallback_.add({{builder.finish(), 0, 1}},
                  Reply<std::vector<Undelivered>>([this, body](const auto& given_up) {
                    if (given_up) settled_.push_back(given_up->empty() ? body : "not " + body);
                  }));
  }

  /// The requests that go out now, each as its bodies.
  Strings send() {
    Strings sent;
    for (const Fallback::Send& one : fallback_.take_due(now_)) {
      std::string& bodies = sent.emplace_back();
      for_each_event(one.delivery, [&](const Event& event) { bodies += event.body; });
      tickets_.emplace(bodies, one.ticket);
    }
    return sent;
  }

  void answer(const std::string& bodies, const Result<>& outcome = {}) {
    const uint64_t ticket = tickets_.extract(tickets_.find(bodies)).mapped();
    fallback_.on_outcome(ticket, outcome, now_ += 1ms, random_);
  }

  Instant now_;
  sim::SeededRandom random_{1};
  std::multimap<std::string, uint64_t> tickets_;
  Strings settled_;
  Fallback fallback_{{}, {4, Concurrency::adaptive({EventKind::metric}).serial_kinds, 4, true}};
};

TEST_F(Overlap, NoMoreThanTheLimitAreInFlight) {
  for (const char* body : {"one", "two", "three", "four", "five"}) add(body);
  EXPECT_THAT(send(), ElementsAre("one", "two", "three", "four"));
  answer("three");
  EXPECT_THAT(send(), ElementsAre("five"));
}

TEST_F(Overlap, AFailureRepeatsOnlyWhatFailedAndHalvesTheLimitOnce) {
  for (const char* body : {"one", "two", "three", "four"}) add(body);
  send();
  answer("one", fail(Code::unavailable, "busy"));
  answer("three", fail(Code::unavailable, "busy"));
  answer("four");
  now_ += 1s;
  EXPECT_THAT(send(), ElementsAre());
  answer("two");
  now_ += 1s;
  EXPECT_THAT(send(), ElementsAre("one"));
  answer("one");
  EXPECT_EQ(fallback_.limit(), 2);
  EXPECT_THAT(send(), ElementsAre("three"));
  answer("three");
  EXPECT_THAT(settled_, ElementsAre("four", "two", "one", "three"));
}

TEST_F(Overlap, ASerialKindGoesOneAtATimeAndHoldsUpNoOther) {
  add("first", EventKind::metric);
  add("second", EventKind::metric);
  add("log");
  add("third", EventKind::metric);
  EXPECT_THAT(send(), ElementsAre("first", "log"));
  answer("log");
  EXPECT_THAT(send(), ElementsAre());
  answer("first", fail(Code::unavailable, "busy"));
  now_ += 1s;
  for (const char* body : {"first", "second", "third"}) {
    EXPECT_THAT(send(), ElementsAre(body));
    answer(body);
  }
}

TEST_F(Overlap, WaitingDeliveriesOfAKindAreJoinedUpToTheBatchSize) {
  add("a", EventKind::metric);
  send();
  add("b", EventKind::metric);
  add("x");
  add("c", EventKind::metric);
  add("d", EventKind::metric);
  answer("a");
  EXPECT_THAT(send(), ElementsAre("bc", "x"));
}

TEST_F(Overlap, EachOfTwoJoinedDeliveriesHearsOfItsOwnEvents) {
  add("a");
  add("b");
  EXPECT_THAT(send(), ElementsAre("ab"));
  answer("ab", fail(Code::invalid, "bad"));
  EXPECT_THAT(send(), ElementsAre("a"));
  answer("a");
  EXPECT_THAT(send(), ElementsAre("b"));
  answer("b", fail(Code::invalid, "bad"));
  EXPECT_THAT(settled_, ElementsAre("a", "not b"));
}

TEST_F(Overlap, APartialSuccessSlowsNothingDown) {
  add("one");
  send();
  answer("one", fail({Code::invalid, "rejected", {.discarded = 1}}));
  add("two");
  add("three");
  EXPECT_THAT(send(), ElementsAre("two", "three"));
  EXPECT_THAT(settled_, ElementsAre("not one"));
}

}  // namespace
}  // namespace weir::test
