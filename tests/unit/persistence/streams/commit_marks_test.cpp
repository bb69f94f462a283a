// Readers of a guarded log stop at what every counted mirror has.

#include "persistence/kv/memory_store.hpp"
#include "tests/unit/persistence/store_fixture.hpp"

namespace weir::test {
namespace {

class CommitMark : public StoreFixture {
 protected:
  void SetUp() override {
    disk_ = std::make_shared<MemoryStore>();
    open();
    must(commit(store_->replicas.become_primary(merged_, 0, {"a", "b"}, true)));
  }

  Result<> merge(uint64_t first, uint64_t end) {
    Append request = append_of("s", first, end, 1);
    request.stream = merged_;
    request.relayed = true;
    return commit(store_->appender.append(request, now_));
  }

  StreamState::LogState state(const StreamName& stream) {
    return must(store_->replicas.state(stream)).logs.at(0);
  }

  Result<> acknowledge(const Copy& mirror, uint64_t offset) {
    const StreamState::LogState log = state(merged_);
    return store_->commit_marks.acknowledge(
        merged_, mirror, {0, log.id, epoch_before(log.epochs, offset), offset}, clock_ += 1s);
  }

  Standings count_on(const std::vector<Copy>& mirrors, uint64_t epoch = 0) {
    return must(store_->commit_marks.count_on("s", epoch, mirrors, clock_));
  }

  uint64_t readable(const StreamName& stream) {
    store_->commit_marks.advance(stream);
    const uint64_t end = must(store_->reader.read({stream, {}, 1 * mib, UINT64_MAX, true})).end();
    EXPECT_EQ(must(store_->reader.locate(stream, Start{Start::At::latest}, "")).from.at(0).offset,
              end);
    return end;
  }

  const StreamName merged_{"s", std::string(default_tenant), Tier::merged};
  const StreamName mirror_{"s", std::string(default_tenant), Tier::mirror};
  const Copy a_{"a", "1"};
  const Copy b_{"b", "2"};
  Instant clock_;
};

TEST_F(CommitMark, FollowsTheSlowestMirrorThatIsCounted) {
  must(merge(0, 5).and_then([&] { return merge(5, 9); }));
  EXPECT_EQ(readable(merged_), 0U) << "before it is told whom to count";
  count_on({a_, b_});
  must(acknowledge(a_, 9));
  EXPECT_EQ(readable(merged_), 0U);
  must(acknowledge(b_, 5));
  EXPECT_EQ(readable(merged_), 5U);
  must(acknowledge({"b", "another disk"}, 9));
  EXPECT_EQ(readable(merged_), 5U);
  EXPECT_FALSE(count_on({a_}).is_held_back);
  EXPECT_EQ(readable(merged_), 9U);
}

TEST_F(CommitMark, AMirrorThatHasSkippedPurgedEventsLearnsWhoSentThem) {
  constexpr uint64_t producers = 20'000;
  for (uint64_t producer = 1; producer <= producers; ++producer) {
    Append request = append_of("s", 0, 1, producer);
    request.stream = merged_;
    must(store_->appender.append(request, now_));
  }
  must(store_->journal.commit());
  // Another name lets one store stand for both nodes.
  const StreamName late{"late", std::string(default_tenant), Tier::mirror};
  const StreamState::LogState log = state(merged_);
  const auto skip = [&](uint64_t first, uint64_t end) {
    const Chunk gap{{0, log.id, 0, first}, {{first, end, log.epochs.back().number}}};
    must(commit(store_->replicas.replicate(late, gap, now_)));
  };
  const auto copy_page = [&] {
    const StreamState primary =
        must(store_->replicas.sync_mirror({merged_, mirror_cursor("c")}, {{state(late)}}, now_));
    must(commit(store_->replicas.become_mirror(late, primary, now_)));
  };
  skip(0, 10);
  const std::string first_page = state(late).next_producer_page;
  copy_page();
  EXPECT_EQ(state(late).next_producer_page, first_page) << "they tell of events that it lacks";
  skip(10, producers);
  copy_page();
  open();
  ASSERT_NE(state(late).next_producer_page, "");
  for (int page = 0; page < 10; ++page) copy_page();
  EXPECT_EQ(state(late).next_producer_page, "");

  const StreamName promoted{late.name, late.tenant, Tier::merged};
  must(commit(store_->replicas.become_primary(promoted, uint64_t{1} << 36U, {})));
  for (uint64_t producer = 1; producer <= producers + 1; ++producer) {
    Append request = append_of("late", 0, 1, producer);
    request.stream = promoted;
    request.relayed = true;
    must(store_->appender.append(request, now_));
  }
  must(store_->journal.commit());
  EXPECT_EQ(state(promoted).tail, producers + 1);
}

TEST_F(CommitMark, StaysThroughARestartAndMovesOnlyInItsOwnEpoch) {
  count_on({});
  must(merge(0, 5));
  EXPECT_EQ(readable(merged_), 5U);
  must(store_->journal.sync_and_sweep());
  open();
  must(merge(5, 9));
  count_on({}, uint64_t{1} << 36U);
  EXPECT_EQ(readable(merged_), 5U);
}

TEST_F(CommitMark, AMirrorIsCaughtUpAsOfTheLastTailThatItHasReached) {
  count_on({});
  must(merge(0, 5).and_then([&] { return acknowledge(a_, 0); }));
  const Instant first = clock_;
  EXPECT_EQ(count_on({}).mirrors.at(a_).caught_up, Instant::min());
  must(merge(5, 9).and_then([&] { return acknowledge(a_, 5); }));
  EXPECT_EQ(count_on({}).mirrors.at(a_).caught_up, first);
  must(acknowledge(a_, 9));
  EXPECT_EQ(count_on({}).mirrors.at(a_).caught_up, clock_);
  EXPECT_EQ(store_->commit_marks.acknowledge(merged_, a_, {0, state(merged_).id, 77, 9}, clock_)
                .error()
                .code,
            Code::stale);
}

TEST_F(CommitMark, AFormerPrimaryDropsOnlyWhatNobodyHasReadAndCanMergeItAgain) {
  count_on({a_});
  must(merge(0, 5).and_then([&] { return merge(5, 9); }).and_then([&] {
    return acknowledge(a_, 5);
  }));
  EXPECT_EQ(readable(merged_), 5U);
  must(commit(store_->replicas.become_mirror(mirror_, {}, now_)));
  EXPECT_EQ(store_->replicas.truncate_mirror(mirror_, 0, now_).error().code, Code::stale);
  const std::string before = must(disk_->read_marks()).at(1);
  must(commit(store_->replicas.truncate_mirror(mirror_, 5, now_)));
  // As after a power cut, which the record outside the database has missed.
  must(disk_->write_mark(1, before));
  open();
  EXPECT_EQ(std::pair(log().tail, log().lost), std::pair(uint64_t{5}, uint64_t{0}));
  must(commit(store_->replicas.become_primary(merged_, uint64_t{2} << 36U, {}, true)));
  must(merge(0, 9));
  EXPECT_EQ(state(merged_).tail, 9U);
}

TEST_F(CommitMark, AFormerPrimaryPurgesNothingThatOnlyItHasBeforeItMeetsTheNewOne) {
  count_on({});
  must(merge(0, 5));
  EXPECT_EQ(readable(merged_), 5U);
  const StreamState same = must(store_->replicas.state(merged_));
  must(commit(store_->replicas.become_mirror(mirror_, {}, now_)));
  open();
  store_->maintain(now_ += 1000h);
  EXPECT_EQ(state(mirror_).head, 0U);
  must(commit(store_->replicas.become_mirror(mirror_, same, now_)));
  store_->maintain(now_ += 1000h);
  EXPECT_EQ(state(mirror_).head, 5U);
}

}  // namespace
}  // namespace weir::test
