// What the fallbacker makes of failures that may be an event's fault or the destination's.

#include "actors/pipe/fallback.hpp"

#include "actors/pipe/dispatch.hpp"
#include "messages/base/text.hpp"
#include "sim/simulator/seeded_random.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

Result<> doubted(LikelyCause likely_cause) {
  return fail({Code::unavailable, "failed", {.likely_cause = likely_cause}});
}

class LikelyCauses : public testing::Test {
 protected:
  void add(const Strings& bodies, EventKind kind = EventKind::log) {
    PayloadBuilder builder;
    for (const std::string& body : bodies) builder.add({kind, {}, {}, body});
    const PayloadPtr events = builder.finish();
    fallback_.add({{events, 0, events->count()}},
                  Reply<std::vector<Undelivered>>([this](const auto& given_up) {
                    for (const Undelivered& one : given_up.value_or(std::vector<Undelivered>()))
                      for_each_event({one.slice},
                                     [&](const Event& event) { dead_.emplace_back(event.body); });
                  }));
  }

  void run_for(Duration span) {
    for (const Instant end = now_ + span; now_ < end;) {
      const std::vector<Fallback::Send> due = fallback_.take_due(now_);
      bool failed = false;
      for (const Fallback::Send& send : due) {
        Strings bodies;
        for_each_event(send.delivery, [&](const Event& event) { bodies.emplace_back(event.body); });
        const Result<> outcome = failed ? fail(Code::interrupted, "") : respond_(bodies);
        failed = !outcome;
        if (outcome) arrived_.insert(arrived_.end(), bodies.begin(), bodies.end());
        fallback_.on_outcome(send.ticket, outcome, now_ += 1ms, random_);
      }
      if (due.empty()) now_ = std::min(end, fallback_.resumes_at().value_or(end));
    }
  }

  void fail_on(const Strings& bad, LikelyCause likely_cause) {
    respond_ = [bad = std::set(bad.begin(), bad.end()), likely_cause](const Strings& bodies) {
      const auto is_bad = [&](const std::string& body) { return bad.contains(body); };
      return std::ranges::any_of(bodies, is_bad) ? doubted(likely_cause) : Result<>();
    };
  }

  std::function<Result<>(const Strings&)> respond_;
  Strings arrived_;
  Strings dead_;
  Instant now_;
  sim::SeededRandom random_{1};
  Fallback fallback_{{}};
};

class EachLikelyCause : public LikelyCauses, public testing::WithParamInterface<LikelyCause> {};
class LikelyCauseOfAnEvent : public EachLikelyCause {};

INSTANTIATE_TEST_SUITE_P(All, EachLikelyCause,
                         testing::Values(LikelyCause::size, LikelyCause::content,
                                         LikelyCause::unknown, LikelyCause::kind));
INSTANTIATE_TEST_SUITE_P(Both, LikelyCauseOfAnEvent,
                         testing::Values(LikelyCause::content, LikelyCause::unknown));

TEST_P(EachLikelyCause, ADaysOutageCostsNothingAndKeepsTheOrder) {
  respond_ = [](const Strings&) { return doubted(GetParam()); };
  add(numbers(0, 100));
  add(numbers(100, 200), EventKind::span);
  fallback_.expect_no_more();
  run_for(24h);
  fail_on({}, GetParam());
  run_for(1min);
  EXPECT_EQ(arrived_, numbers(0, 200));
  EXPECT_THAT(dead_, ElementsAre());
}

TEST_P(LikelyCauseOfAnEvent, AnEventThatFailsWhileOthersPassIsGivenUpWhereverItIs) {
  for (uint64_t bad = 0; bad < 10; ++bad) {
    arrived_ = dead_ = {};
    fail_on({std::to_string(bad)}, GetParam());
    add(numbers(0, 10));
    run_for(1min);
    Strings others = numbers(0, 10);
    std::erase(others, std::to_string(bad));
    EXPECT_EQ(arrived_, others);
    EXPECT_THAT(dead_, ElementsAre(std::to_string(bad)));
  }
}

TEST_P(LikelyCauseOfAnEvent, ALoneEventWaitsUntilAnotherPasses) {
  respond_ = [](const Strings& bodies) {
    return bodies == Strings{"1"} ? Result<>() : doubted(GetParam());
  };
  add({"0"});
  run_for(1h);
  EXPECT_THAT(dead_, ElementsAre());
  add({"1"});
  run_for(1min);
  EXPECT_THAT(arrived_, ElementsAre("1"));
  EXPECT_THAT(dead_, ElementsAre("0"));
}

TEST_P(LikelyCauseOfAnEvent, ALongRunOfBadEventsIsPassed) {
  fail_on(numbers(0, 1000), GetParam());
  for (uint64_t first = 0; first < 4000; first += 500) add(numbers(first, first + 500));
  run_for(1min);
  EXPECT_EQ(dead_.size(), 1000);
  EXPECT_EQ(arrived_.size(), 3000);
}

TEST_P(LikelyCauseOfAnEvent, ScatteredBadEventsCostLittleTime) {
  Strings bad;
  for (uint64_t number = 7; number < 5000; number += 50) bad.push_back(std::to_string(number));
  fail_on(bad, GetParam());
  add(numbers(0, 5000));
  run_for(5s);
  EXPECT_EQ(dead_, bad);
}

TEST_F(LikelyCauses, RefusedEventsAtTheEndAreBadIfOthersAndAnEmptyRequestPass) {
  fail_on(numbers(10, 1000), LikelyCause::content);
  add(numbers(0, 1000));
  run_for(1h);
  EXPECT_EQ(arrived_, numbers(0, 10));
  EXPECT_EQ(dead_.size(), 990);
}

TEST_P(LikelyCauseOfAnEvent, AnEmptyRequestAloneIsNoCanary) {
  fail_on(numbers(0, 10), GetParam());
  add(numbers(0, 10));
  fallback_.expect_no_more();
  run_for(1h);
  EXPECT_THAT(dead_, ElementsAre());
}

TEST_P(LikelyCauseOfAnEvent, AServerThatTakesAPartAndThenNothingCostsNothing) {
  respond_ = [&](const Strings& bodies) {
    const bool fits = arrived_.size() + std::max<size_t>(bodies.size(), 1) <= 120;
    return fits ? Result<>() : doubted(GetParam());
  };
  add(numbers(0, 200));
  run_for(24h);
  EXPECT_EQ(arrived_.size(), 120);
  fail_on({}, LikelyCause::none);
  run_for(1min);
  EXPECT_EQ(arrived_.size(), 200);
}

TEST_P(LikelyCauseOfAnEvent, AServerThatFailsHalfOfAllRequestsCostsNothing) {
  respond_ = [&](const Strings&) {
    return random_.below(2) == 0 ? Result<>() : doubted(GetParam());
  };
  for (uint64_t first = 0; first < 2000; first += 2) add(numbers(first, first + 2));
  run_for(1h);
  EXPECT_EQ(arrived_.size(), 2000);
}

TEST_F(LikelyCauses, WhatTimesOutIsSentInSmallerPartsAndBlamedOnlyAfterLong) {
  respond_ = [](const Strings& bodies) {
    return bodies.size() > 10 || contains(bodies, "99") ? doubted(LikelyCause::size) : Result<>();
  };
  add(numbers(0, 99));
  add({"99"});
  add(numbers(100, 110));
  run_for(1min);
  EXPECT_THAT(dead_, ElementsAre());
  run_for(1h);
  EXPECT_EQ(arrived_.size(), 109);
  EXPECT_THAT(dead_, ElementsAre("99"));
}

TEST_F(LikelyCauses, ARateLimitCostsNothing) {
  Instant free_at;
  respond_ = [&](const Strings&) {
    if (now_ < free_at) return doubted(LikelyCause::size);
    free_at = now_ + 3min;
    return Result<>();
  };
  add(numbers(0, 100));
  run_for(24h);
  EXPECT_EQ(arrived_.size(), 100);
}

TEST_F(LikelyCauses, LargeEventsAreGivenUpIfAnEmptyRequestPasses) {
  const Strings large{std::string(5 * mib, 'a'), std::string(5 * mib, 'b')};
  respond_ = [](const Strings& bodies) {
    return bodies.empty() ? Result<>() : doubted(LikelyCause::unknown);
  };
  for (const std::string& body : large) add({body});
  run_for(1min);
  EXPECT_EQ(dead_.size(), 2);
}

TEST_F(LikelyCauses, AKindWithoutAServiceWaitsUntilItHoldsUpAnother) {
  fail_on(numbers(0, 20), LikelyCause::kind);
  add(numbers(0, 10));
  run_for(1h);
  EXPECT_THAT(dead_, ElementsAre());
  add(numbers(10, 20));
  add(numbers(20, 30), EventKind::span);
  run_for(10s);
  EXPECT_EQ(arrived_, numbers(20, 30));
  EXPECT_EQ(dead_, numbers(0, 20));
}

TEST_P(EachLikelyCause, WhatWentThroughBesideAFailureCountsAgainstItInEitherOrder) {
  for (const size_t answered_first : {0, 1}) {
    dead_.clear();
    fail_on({"bad"}, GetParam());
    // One delivery that goes through lets them overlap again.
    add({"good"}, EventKind::span);
    run_for(1s);
    add({"bad"}, answered_first == 0 ? EventKind::log : EventKind::metric);
    add({"good"}, EventKind::span);
    const std::vector<Fallback::Send> due = fallback_.take_due(now_);
    ASSERT_EQ(due.size(), 2);
    for (const size_t index : {answered_first, 1 - answered_first})
      fallback_.on_outcome(due[index].ticket, index == 0 ? doubted(GetParam()) : Result<>(), now_,
                           random_);
    run_for(1h);
    EXPECT_THAT(dead_, ElementsAre("bad"));
  }
}

TEST_F(LikelyCauses, AnOutageThatBeginsBetweenTwoRequestsCostsNoKind) {
  respond_ = [](const Strings&) { return doubted(LikelyCause::kind); };
  add(numbers(0, 10));
  add(numbers(10, 20), EventKind::span);
  const std::vector<Fallback::Send> due = fallback_.take_due(now_);
  fallback_.on_outcome(due.at(1).ticket, {}, now_, random_);
  fallback_.on_outcome(due.at(0).ticket, doubted(LikelyCause::kind), now_, random_);
  run_for(24h);
  EXPECT_THAT(dead_, ElementsAre());
}

TEST_F(LikelyCauses, AKindWithoutAServiceCannotFillTheLaneForGood) {
  fail_on(numbers(0, 10), LikelyCause::kind);
  add(numbers(0, 10));
  fallback_.expect_no_more();
  run_for(10s);
  EXPECT_EQ(dead_, numbers(0, 10));
}

TEST_F(LikelyCauses, OnlyInvalidBlamesAnEvent) {
  for (const Code code : {Code::not_found, Code::damaged}) {
    respond_ = [code](const Strings&) { return fail(code, "not the events' fault"); };
    add(numbers(0, 2));
    run_for(1h);
  }
  EXPECT_THAT(dead_, ElementsAre());
}

TEST_F(LikelyCauses, AnAdvisedWaitOfAnHourIsKept) {
  respond_ = [](const Strings&) { return fail({Code::unavailable, "busy", {.wait = 1h}}); };
  add({"0"});
  run_for(1s);
  fail_on({}, LikelyCause::none);
  run_for(59min);
  EXPECT_THAT(arrived_, ElementsAre());
  run_for(2min);
  EXPECT_THAT(arrived_, ElementsAre("0"));
}

}  // namespace
}  // namespace weir::test
