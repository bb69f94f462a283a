#include "actors/ingest/group_commit.hpp"

#include "sim/simulator/seeded_random.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

class Grouping : public testing::Test {
 protected:
  /// Its answer is noted as "BODY: ERROR".
  void add(const std::string& body, const Attempt& attempt = {}, Submission submission = {}) {
    submission.events = {payload_of({body})};
    commit_->add(std::move(submission), attempt,
                 attempt.guard(Reply<>([this, name = body.substr(0, 8)](const Result<>& outcome) {
                   answers_.push_back(name + ": " + error_of(outcome));
                 })));
  }

  /// Seals and sends all that is due.
  std::vector<CommitGroupPtr> send() {
    while (const auto group = commit_->next_to_seal()) group->state = CommitGroup::State::sealed;
    std::vector<CommitGroupPtr> sent;
    while (auto group = commit_->next_to_send()) sent.push_back(std::move(group));
    return sent;
  }

  void store(const CommitGroupPtr& group) {
    group->answer({});
    EXPECT_FALSE(commit_->finish(group, {}));
  }

  bool refuse(const CommitGroupPtr& group, Code code, const std::string& message) {
    if (!group->refusal) commit_->attempt().abandon();
    return commit_->finish(group, fail(code, message));
  }

  static Strings bodies(const CommitGroupPtr& group) {
    return bodies_of(*group->drafts().at(0).request.events);
  }

  const Submission alone_{.alone = true};
  Strings answers_;
  sim::SeededRandom random_{1};
  std::optional<GroupCommit> commit_{std::in_place, random_};
};

TEST_F(Grouping, SmallSubmissionsGatherWhileOneIsOnItsWay) {
  add("a");
  const auto first = send().at(0);
  add("b");
  add("c");
  EXPECT_TRUE(send().empty());
  store(first);
  const auto second = send().at(0);
  EXPECT_THAT(bodies(second), ElementsAre("b", "c"));
  const auto runs = second->drafts().at(0).runs;
  ASSERT_EQ(runs.size(), 2U);
  EXPECT_EQ(runs[0].producer, first->drafts().at(0).runs.at(0).producer);
  EXPECT_EQ(std::pair(runs[0].first_sequence, runs[0].span), std::pair(uint64_t{1}, 1U));
  EXPECT_EQ(std::pair(runs[1].first_sequence, runs[1].span), std::pair(uint64_t{2}, 1U));
  store(second);
  EXPECT_THAT(answers_, ElementsAre("a: no error", "b: no error", "c: no error"));
  EXPECT_TRUE(commit_->is_idle());
}

TEST_F(Grouping, EachProducerKeepsItsNumbersInASharedBatch) {
  add("a");
  add("b", {}, {.producer = {0, 1}, .first_sequence = 7});
  add("c", {}, {.producer = {0, 2}, .first_sequence = 8});
  add("d", {}, {.producer = {0, 2}, .first_sequence = 3});
  commit_->flush();
  std::vector<std::pair<uint64_t, uint64_t>> starts;
  const auto drafts = send().at(1)->drafts();
  for (const weir::Run& run : drafts.at(0).runs)
    starts.emplace_back(run.producer.low, run.first_sequence);
  EXPECT_THAT(starts,
              ElementsAre(testing::Pair(1U, 7U), testing::Pair(2U, 8U), testing::Pair(2U, 3U)));
}

TEST_F(Grouping, ALargeSubmissionGoesAloneBehindThoseThatWait) {
  add("a");
  add("b");
  add(std::string(32 * kib, 'c'));
  const auto sent = send();
  ASSERT_EQ(sent.size(), 3U);
  EXPECT_THAT(bodies(sent[1]), ElementsAre("b"));
}

TEST_F(Grouping, AFullGroupDoesNotWait) {
  add("a");
  for (int i = 0; i < 17; ++i) add(std::string(16 * kib, 'x'));
  EXPECT_EQ(send().at(1)->replies.size(), 16U);
}

TEST_F(Grouping, GroupsAreSentInOrderWhicheverIsSealedFirst) {
  add("a", {}, alone_);
  add("b", {}, alone_);
  const auto first = commit_->next_to_seal();
  const auto second = commit_->next_to_seal();
  second->state = CommitGroup::State::sealed;
  EXPECT_TRUE(send().empty());
  first->state = CommitGroup::State::sealed;
  EXPECT_THAT(send(), ElementsAre(first, second));
}

TEST_F(Grouping, NothingOfAnAttemptFollowsARefusal) {
  const Attempt attempt;
  add("a", attempt, alone_);
  add("b", attempt, alone_);
  const auto sent = send();
  add("c", attempt);
  add("other");
  refuse(sent[0], Code::full, "full");
  const auto next = send().at(0);
  EXPECT_THAT(bodies(next), ElementsAre("other"));
  EXPECT_FALSE(commit_->attempt().abandoned());
  EXPECT_NE(next->submissions[0].producer, sent[0]->submissions[0].producer);
  refuse(sent[1], Code::interrupted, "dropped");
  EXPECT_THAT(answers_, ElementsAre("a: full", "c: interrupted by a restart", "b: full"));
}

TEST_F(Grouping, ABadBatchLeavesThoseBehindItFreeToTryAgain) {
  add("a", {}, alone_);
  add("b", {}, alone_);
  const auto sent = send();
  refuse(sent[0], Code::invalid, "bad");
  refuse(sent[1], Code::interrupted, "dropped");
  EXPECT_THAT(answers_, ElementsAre("a: bad", "b: dropped"));
}

TEST_F(Grouping, InterruptedGroupsGoAgainInOrderOnceAllAreBack) {
  add("a", {}, alone_);
  add("b", {}, alone_);
  const auto sent = send();
  EXPECT_FALSE(refuse(sent[0], Code::interrupted, ""));
  add("c", {}, alone_);
  EXPECT_TRUE(send().empty());
  EXPECT_TRUE(refuse(sent[1], Code::interrupted, ""));
  commit_->retry();
  EXPECT_THAT(send(), ElementsAre(sent[0], sent[1], testing::_));
  EXPECT_TRUE(answers_.empty());
}

TEST_F(Grouping, WhatWasSentOutlivesACrashAndNothingCanOvertakeIt) {
  const Attempt attempt;
  add("a", attempt);
  const auto sent = send().at(0);
  add("b");
  commit_.reset();
  EXPECT_TRUE(attempt.abandoned());
  sent->answer({});
  EXPECT_THAT(answers_, ElementsAre("b: interrupted by a restart", "a: no error"));
}

}  // namespace
}  // namespace weir::test
