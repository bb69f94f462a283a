#include <set>

#include "persistence/kv/memory_store.hpp"
#include "persistence/streams/keys.hpp"
#include "sim/simulator/disk.hpp"
#include "tests/unit/persistence/store_fixture.hpp"

namespace weir::test {
namespace {

class Streams : public StoreFixture {
 protected:
  Streams() {
    disk_ = simulated_;
    open();
  }

  void configure(StreamPolicy policy) {
    must(commit(store_->configure(policies_ = {{"s", policy}})));
  }
  void open_cursor(CursorMode mode) { must(commit(store_->open_cursor(cursor_, mode, Start()))); }
  Cursor cursor() { return store_->cursors(cursor_).partitions.at(0).cursor; }

  Advance delivered_until(uint64_t to) {
    return {cursor_,         0,  cursor().generation,
            cursor().offset, to, {.delivered = to - cursor().offset}};
  }

  void hand_over(const Handover& piece) {
    must(store_->take_over(piece, now_));
    must(store_->commit());
  }

  void cut_power() {
    simulated_->cut_power();
    simulated_->restore_power();
    open();
  }

  std::shared_ptr<sim::Disk> simulated_ = std::make_shared<sim::Disk>(random_);
  CursorName cursor_{{"s"}, "pipe/out"};
};

TEST_F(Streams, ReadersSeeABatchOnlyOnceItIsCommitted) {
  must(append(0, 2));
  must(store_->append(append_of("s", 2, 4), now_));
  EXPECT_EQ(read(), numbers(0, 2));
  must(store_->commit());
  EXPECT_EQ(read(), numbers(0, 4));
}

TEST_F(Streams, AResendIsStoredOnceWithinACommitAndAfterAPowerCut) {
  must(store_->append(append_of("s", 0, 5), now_));
  must(append(0, 5));
  cut_power();
  must(append(3, 8));
  must(append(0, 2, 2));
  EXPECT_THAT(read(), ElementsAre("0", "1", "2", "3", "4", "5", "6", "7", "0", "1"));
  EXPECT_EQ(log().duplicates, 7);
}

TEST_F(Streams, AProducerIsForgottenOnlyAfterTheHorizonAndTheRetention) {
  configure({.retention = 10 * 24h});
  must(append(0, 1));
  store_->maintain(now_ += 9 * 24h);
  must(append(0, 1));
  EXPECT_EQ(log().tail, 1);
  store_->maintain(now_ += 11 * 24h);
  must(append(0, 1));
  EXPECT_EQ(log().tail, 2);
}

TEST_F(Streams, OnlyAnUncleanStopStartsANewEpoch) {
  must(append(0, 1));
  must(store_->close());
  open();
  EXPECT_EQ(log().epoch, 1);
  open();
  EXPECT_EQ(log().epoch, 2);
}

TEST_F(Streams, APositionInATailThatWasLostUnnoticedGoesBackToTheEndOfItsEpoch) {
  must(append(0, 5));
  Position stale = must(store_->locate({"s"}, Start(), "")).tails[0];
  stale.offset = 8;
  cut_power();
  must(append(100, 110));
  EXPECT_EQ(read(stale), numbers(100, 110));
  stale.log = {9, 9};
  EXPECT_EQ(read(stale).size(), 15);
}

TEST_F(Streams, AHoldingCursorStopsPurgesAndIsNamedInTheRefusal) {
  configure({.retention = 1h, .max_bytes = 2 * kib});
  open_cursor(CursorMode::hold);
  uint64_t end = 0;
  while (append(end, end + 10)) end += 10;
  EXPECT_THAT(error_of(append(end, end + 10)),
              HasSubstr("the cursor 'pipe/out' holds " + std::to_string(end) + " events"));
  EXPECT_TRUE(append(0, 10)) << "a resend needs no room";
  store_->maintain(now_ += 2h);
  EXPECT_EQ(read(), numbers(0, end));
  must(commit(store_->advance(delivered_until(20), now_)));
  must(append(end, end + 10));
  store_->maintain(now_ += 2h);
  EXPECT_EQ(read(), numbers(20, end + 10));
  EXPECT_EQ(store_->edit_cursor(cursor_, {CursorEdit::Action::remove}), end - 10);
  store_->maintain(now_);
  EXPECT_EQ(log().bytes, 0);
}

TEST_F(Streams, ADiskStaysFullAndIsFreedUntilWhatItRefusedFits) {
  must(append(0, 10));
  open_cursor(CursorMode::hold);
  must(commit(store_->advance(delivered_until(10), now_)));
  simulated_->set_free_bytes(settings_.reserve_bytes + 1);
  store_->maintain(now_);
  EXPECT_FALSE(store_->refusal());
  EXPECT_EQ(read(), numbers(0, 10));

  EXPECT_THAT(error_of(append(10, 20)), HasSubstr("the disk is full"));
  store_->maintain(now_);
  must(commit({}));
  EXPECT_TRUE(store_->refusal());
  EXPECT_EQ(read(), Strings());

  simulated_->set_free_bytes(settings_.reserve_bytes + mib);
  store_->maintain(now_);
  EXPECT_FALSE(store_->refusal());
  must(append(10, 20));
}

TEST_F(Streams, AFollowingCursorIsToldItsGap) {
  configure({.retention = 1h});
  open_cursor(CursorMode::follow);
  must(append(0, 3));
  now_ += 50min;
  must(append(3, 5));
  store_->maintain(now_ += 20min);
  EXPECT_THAT(read(store_->cursors(cursor_).partitions[0].position),
              ElementsAre("expired 0-3", "3", "4"));
}

TEST_F(Streams, TimesAreFoundThoughTheClockGoesBack) {
  const Timestamp began = now_;
  for (uint64_t i = 0; i < 100; ++i) {
    now_ = began + (i == 50 ? 0min : static_cast<int>(i) * 1min);
    must(append(i * 3, i * 3 + 3));
  }
  for (const int minute : {0, 1, 49, 51, 99, 100}) {
    EXPECT_EQ(must(store_->locate({"s"}, Start{Start::At::time, 0, began + minute * 1min}, ""))
                  .from[0]
                  .offset,
              minute * 3);
  }
}

TEST_F(Streams, AnAdvanceCountsOnceAndIsRefusedAfterASeek) {
  open_cursor(CursorMode::hold);
  must(append(0, 10));
  const Advance first = delivered_until(4);
  must(commit(store_->advance(first, now_)));
  must(commit(store_->advance(first, now_)));
  const Advance overtaken = delivered_until(10);
  must(store_->edit_cursor(cursor_, {CursorEdit::Action::seek, {Start::At::offset, 4}}));
  EXPECT_EQ(store_->advance(overtaken, now_).error().code, Code::stale);
  EXPECT_EQ(cursor().tally, Tally{.delivered = 4});
}

TEST_F(Streams, TheLedgerShowsAMiscount) {
  open_cursor(CursorMode::hold);
  must(append(0, 10));
  Advance short_by_one = delivered_until(4);
  EXPECT_TRUE(ledgers_of(must(store_->view())).at(0).balanced());
  --short_by_one.tally.delivered;
  must(commit(store_->advance(short_by_one, now_)));
  EXPECT_FALSE(ledgers_of(must(store_->view())).at(0).balanced());
}

TEST_F(Streams, AMissingBatchIsReportedOnceAndReadAround) {
  for (uint64_t first = 0; first < 6; first += 2) must(append(first, first + 2));
  must(disk_->write({{shared_space, keys::batch(1, 3), std::nullopt}}, true));
  EXPECT_THAT(read(), ElementsAre("0", "1", "damaged 2-4", "4", "5"));
  read();
  EXPECT_EQ(log().lost, 2);
  EXPECT_THAT(log().losses, ElementsAre(Loss{2, 4}));
}

TEST_F(Streams, ABusyLogMovesToItsOwnSpaceAndReadsAcrossBoth) {
  uint64_t end = 0;
  for (; must(store_->view()).streams.empty() || log().bytes < 3 * mib; end += 20'000) {
    must(append(end, end + 20'000));
  }
  bool on_own_space = false;
  must(
      disk_->scan(first_own_space, "", "\xFF", [&](auto, auto) { return !(on_own_space = true); }));
  EXPECT_TRUE(on_own_space);
  cut_power();
  EXPECT_TRUE(read() == numbers(0, end));
}

TEST_F(Streams, AnHeirKnowsAResendOnceItHasTheWholeLog) {
  must(append(0, 10));
  const Chunk theirs = must(store_->read({{"s"}, {}, 1 * mib, UINT64_MAX, true}));
  disk_ = std::make_shared<MemoryStore>();
  open();
  hand_over({{"s"}, theirs.from, theirs.entries});
  must(append(0, 2));
  Position end = theirs.from;
  end.offset = theirs.end();
  hand_over({{"s"}, end, {}, std::map<std::string, Cursor>()});
  must(append(2, 12));
  EXPECT_THAT(read(), ElementsAre("0", "1", "10", "11"));
}

TEST_F(Streams, AnHeirKnowsManyProducersWithoutWritingThemAgain) {
  constexpr uint64_t producers = 6000;
  for (uint64_t n = 0; n < producers; ++n) must(store_->append(append_of("s", 0, 1, n + 1), now_));
  must(store_->commit());
  const Chunk theirs = must(store_->read({{"s"}, {}, 100 * mib, UINT64_MAX, true}));
  ASSERT_EQ(theirs.end(), producers);
  disk_ = simulated_ = std::make_shared<sim::Disk>(random_);
  open();
  hand_over({{"s"}, theirs.from, theirs.entries});
  Position end = theirs.from;
  end.offset = producers;
  hand_over({{"s"}, end, {}, std::map<std::string, Cursor>()});
  uint64_t records = 0;
  must(disk_->scan(records_space, keys::first(keys::Record::producer),
                   keys::end(keys::Record::producer), [&](auto, auto) { return ++records > 0; }));
  EXPECT_EQ(records, producers);

  cut_power();
  for (uint64_t n = 0; n < producers; ++n) must(store_->append(append_of("s", 0, 1, n + 1), now_));
  must(append(0, 2, producers));
  EXPECT_THAT(read(), ElementsAre("1"));
}

TEST_F(Streams, ASpoolThatHasLostItsCursorGetsAnother) {
  const CursorName shipper{{"s", std::string(default_tenant), Tier::spool}, spool_cursor};
  Append request = append_of("s", 0, 3);
  request.stream = shipper.stream;
  must(commit(store_->append(request, now_)));
  for (const keys::Record type : {keys::Record::cursor, keys::Record::spare_cursor})
    must(disk_->write({{records_space, keys::record(type, 1, spool_cursor), {}}}, true));
  open();
  ASSERT_EQ(store_->cursors(shipper).partitions.size(), 1);
  EXPECT_EQ(store_->cursors(shipper).partitions[0].cursor.offset, 0);
}

TEST_F(Streams, ASenderThatBeganAtLatestSkipsNothingWhenItsCursorIsLost) {
  const CursorName sender{{"s"}, "p/out"};
  must(append(0, 3));
  must(commit(store_->open_cursor(sender, CursorMode::hold, {Start::At::latest})));
  must(append(3, 6));
  must(disk_->write({{records_space, keys::record(keys::Record::cursor, 1, "p/out"), {}}}, true));
  open();
  must(commit(store_->open_cursor(sender, CursorMode::hold, {Start::At::latest})));
  EXPECT_EQ(store_->cursors(sender).partitions.at(0).cursor.offset, 3);
  must(commit(store_->edit_cursor(sender, {CursorEdit::Action::remove}).map([](uint64_t) {})));
  open();
  EXPECT_TRUE(store_->cursors(sender).partitions.empty());
}

TEST_F(Streams, AGapCarriesTheEpochOfItsEnd) {
  must(append(0, 3));
  cut_power();
  must(append(3, 6));
  const uint64_t epoch = log().epoch;
  now_ += 1000h;
  store_->maintain(now_);
  const Chunk gap = must(store_->read({{"s"}, {}, 1 * mib, UINT64_MAX, true}));
  ASSERT_EQ(gap.entries.size(), 1);
  EXPECT_EQ(gap.entries[0].end, 6);
  EXPECT_EQ(gap.entries[0].epoch, epoch);
}

TEST_F(Streams, AReaderFromAPrimaryThatACopyNeverFollowedPassesOverNothing) {
  must(append(0, 10));
  const StreamName mirror{"s", std::string(default_tenant), Tier::mirror};
  const StreamName merged{"s", std::string(default_tenant), Tier::merged};
  must(commit(
      store_->replicate(mirror, must(store_->read({{"s"}, {}, 1 * mib, UINT64_MAX, true})), now_)));
  Position read = must(store_->locate(mirror, Start(), "")).from[0];
  read.offset = 7;
  Position elsewhere = read;
  elsewhere.epoch = uint64_t{1} << 36U | 3U << 20U;
  EXPECT_EQ(store_->read({mirror, {elsewhere}, 1 * mib}).error().code, Code::stale);

  must(commit(store_->assume(merged, uint64_t{2} << 36U | 1U << 20U, {})));
  EXPECT_EQ(must(store_->read({merged, {elsewhere}, 1 * mib})).from.offset, 0);
  EXPECT_EQ(must(store_->read({merged, {read}, 1 * mib})).from.offset, 7);
}

TEST_F(Streams, LateNewsOfAResetDoesNotUndoALaterCommitAtAMirror) {
  must(append(0, 10));
  const Chunk chunk = must(store_->read({{"s"}, {}, 1 * mib, UINT64_MAX, true}));
  const CursorName group{{"s", std::string(default_tenant), Tier::mirror}, "g"};
  must(commit(store_->replicate(group.stream, chunk, now_)));
  const Cursor reset{.mode = CursorMode::follow, .offset = 2, .generation = 1};
  Cursor committed = reset;
  Position end = chunk.from;
  committed.offset = end.offset = 6;
  must(commit(store_->settle(group, {{end, 2}}, now_)));
  must(commit(store_->follow_reset(group, committed)));
  const StreamState late{{{.id = end.log, .tail = 10, .cursors = {{"g", reset}}}}};
  must(commit(store_->merge_state(group.stream, late, now_)));
  EXPECT_EQ(store_->cursors(group).partitions.at(0).cursor.offset, 6);
}

TEST_F(Streams, TheirNumberIsBounded) {
  settings_.max_streams = 1;
  open();
  must(append(0, 1));
  EXPECT_THAT(error_of(store_->append(append_of("other", 0, 1), now_)),
              HasSubstr("node.max_streams"));
  must(append(1, 2));
}

TEST(SequenceSet, AgreesWithAPlainSet) {
  sim::SeededRandom random(3);
  for (int round = 0; round < 200; ++round) {
    SequenceSet ranges;
    std::set<uint64_t> plain;
    for (int i = 0; i < 30; ++i) {
      const uint64_t first = random.below(100);
      const uint64_t end = first + random.below(8);
      std::vector<uint64_t> expected;
      std::vector<uint64_t> fresh;
      for (uint64_t n = first; n < end; ++n) {
        if (plain.insert(n).second) expected.push_back(n);
      }
      for (const auto range : ranges.insert({first, end})) {
        for (uint64_t n = range.first; n < range.end; ++n) fresh.push_back(n);
      }
      ASSERT_EQ(fresh, expected);
    }
  }
}

}  // namespace
}  // namespace weir::test
