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
    must(commit(store_->catalog.configure({policies_ = {{"s", policy}}})));
  }
  void open_cursor(CursorMode mode) { must(commit(store_->cursors.open(cursor_, mode, Start()))); }
  Cursor cursor() { return store_->cursors.find(cursor_).partitions.at(0).cursor; }

  Advance delivered_until(uint64_t to) {
    return {cursor_,         0,  cursor().generation,
            cursor().offset, to, {.delivered = to - cursor().offset}};
  }

  void hand_over(const Handover& piece) {
    must(store_->handovers.take_over(piece, now_));
    must(store_->journal.commit());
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
  must(store_->appender.append(append_of("s", 2, 4), now_));
  EXPECT_EQ(read(), numbers(0, 2));
  must(store_->journal.commit());
  EXPECT_EQ(read(), numbers(0, 4));
}

TEST_F(Streams, WhatIsStagedWhileACommitIsWrittenWaitsForTheNext) {
  must(store_->appender.append(append_of("s", 0, 2), now_));
  const auto first = store_->journal.begin_commit();
  must(store_->appender.append(append_of("s", 2, 4), now_));
  must(first->write());
  EXPECT_EQ(read(), Strings());
  must(store_->journal.end_commit());
  EXPECT_EQ(read(), numbers(0, 2));
  cut_power();
  EXPECT_EQ(read(), numbers(0, 2));
  EXPECT_EQ(log().lost, 0);
}

TEST_F(Streams, AFailedCommitTakesTheOneStagedBehindItAlong) {
  must(store_->appender.append(append_of("s", 0, 2), now_));
  store_->journal.begin_commit();
  must(store_->appender.append(append_of("s", 2, 4), now_));
  simulated_->fail_next_write(Code::unavailable);
  EXPECT_FALSE(store_->journal.end_commit());
  EXPECT_FALSE(store_->journal.commit());
  store_->maintain(now_);
  must(append(0, 2));
  must(append(2, 4));
  EXPECT_EQ(read(), numbers(0, 4));
}

TEST_F(Streams, MoreProducersThanMemoryKeepsAreKnownWhileTheirCommitIsWritten) {
  constexpr uint64_t producers = 5000;
  const auto append_all = [&] {
    for (uint64_t n = 1; n <= producers; ++n)
      must(store_->appender.append(append_of("s", 0, 1, n), now_));
  };
  append_all();
  store_->journal.begin_commit();
  append_all();
  must(store_->journal.end_commit());
  must(store_->journal.commit());
  EXPECT_EQ(log().tail, producers);
  EXPECT_EQ(log().duplicates, producers);
}

TEST_F(Streams, AReadOnAnotherThreadTakesNeitherAPurgeNorAReopeningForDamage) {
  configure({.retention = 1h});
  must(append(0, 3));
  const auto plan = [&] {
    return std::get<streams::DiskRead>(
        must(store_->reader.plan({{"s"}, {}, 1 * mib, UINT64_MAX, true})));
  };
  const streams::DiskRead before_reopening = plan();
  EXPECT_EQ(before_reopening.run().value().end(), 3);
  must(store_->journal.open(now_));
  EXPECT_FALSE(before_reopening.run());

  const streams::DiskRead before_purge = plan();
  store_->maintain(now_ += 2h);
  EXPECT_FALSE(before_purge.run());
  EXPECT_EQ(log().lost, 0);
}

TEST_F(Streams, AResendIsStoredOnceWithinACommitAndAfterAPowerCut) {
  must(store_->appender.append(append_of("s", 0, 5), now_));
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
  must(store_->journal.close());
  open();
  EXPECT_EQ(log().epoch, 1);
  open();
  EXPECT_EQ(log().epoch, 2);
}

TEST_F(Streams, APositionInATailThatWasLostUnnoticedGoesBackToTheEndOfItsEpoch) {
  must(append(0, 5));
  Position stale = must(store_->reader.locate({"s"}, Start(), "")).tails[0];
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
  must(commit(store_->cursors.advance(delivered_until(20), now_)));
  must(append(end, end + 10));
  store_->maintain(now_ += 2h);
  EXPECT_EQ(read(), numbers(20, end + 10));
  EXPECT_EQ(store_->cursors.edit(cursor_, {CursorEdit::Action::remove}), end - 10);
  store_->maintain(now_);
  EXPECT_EQ(log().bytes, 0);
}

TEST_F(Streams, ADiskStaysFullAndIsFreedUntilWhatItRefusedFits) {
  must(append(0, 10));
  open_cursor(CursorMode::hold);
  must(commit(store_->cursors.advance(delivered_until(10), now_)));
  simulated_->set_free_bytes(settings_.reserve_bytes + 1);
  store_->maintain(now_);
  EXPECT_FALSE(store_->retention.refusal());
  EXPECT_EQ(read(), numbers(0, 10));

  EXPECT_THAT(error_of(append(10, 20)), HasSubstr("the disk is full"));
  store_->maintain(now_);
  must(commit({}));
  EXPECT_TRUE(store_->retention.refusal());
  EXPECT_EQ(read(), Strings());

  simulated_->set_free_bytes(settings_.reserve_bytes + mib);
  store_->maintain(now_);
  EXPECT_FALSE(store_->retention.refusal());
  must(append(10, 20));
}

TEST_F(Streams, AFullDiskKeepsWhatOnlyAMirrorHasHad) {
  must(append(0, 10));
  cursor_.name = mirror_cursor("west");
  open_cursor(CursorMode::hold);
  must(commit(store_->cursors.advance(delivered_until(10), now_)));
  simulated_->set_free_bytes(0);
  store_->maintain(now_);
  must(commit({}));
  EXPECT_TRUE(store_->retention.refusal());
  EXPECT_EQ(read(), numbers(0, 10));
}

TEST_F(Streams, AFollowingCursorIsToldItsGap) {
  configure({.retention = 1h});
  open_cursor(CursorMode::follow);
  must(append(0, 3));
  now_ += 50min;
  must(append(3, 5));
  store_->maintain(now_ += 20min);
  EXPECT_THAT(read(store_->cursors.find(cursor_).partitions[0].position),
              ElementsAre("expired 0-3", "3", "4"));
}

TEST_F(Streams, TimesAreFoundThoughTheClockGoesBack) {
  const Timestamp began = now_;
  for (uint64_t i = 0; i < 100; ++i) {
    now_ = began + (i == 50 ? 0min : static_cast<int>(i) * 1min);
    must(append(i * 3, i * 3 + 3));
  }
  for (const int minute : {0, 1, 49, 51, 99, 100}) {
    EXPECT_EQ(
        must(store_->reader.locate({"s"}, Start{Start::At::time, 0, began + minute * 1min}, ""))
            .from[0]
            .offset,
        minute * 3);
  }
}

TEST_F(Streams, AnAdvanceCountsOnceAndIsRefusedAfterASeek) {
  open_cursor(CursorMode::hold);
  must(append(0, 10));
  const Advance first = delivered_until(4);
  must(commit(store_->cursors.advance(first, now_)));
  must(commit(store_->cursors.advance(first, now_)));
  const Advance overtaken = delivered_until(10);
  must(store_->cursors.edit(cursor_, {CursorEdit::Action::seek, {Start::At::offset, 4}}));
  EXPECT_EQ(store_->cursors.advance(overtaken, now_).error().code, Code::stale);
  EXPECT_EQ(cursor().tally, Tally{.delivered = 4});
}

TEST_F(Streams, TheLedgerShowsAMiscount) {
  open_cursor(CursorMode::hold);
  must(append(0, 10));
  Advance short_by_one = delivered_until(4);
  EXPECT_TRUE(ledgers_of(must(store_->view())).at(0).balanced());
  --short_by_one.tally.delivered;
  must(commit(store_->cursors.advance(short_by_one, now_)));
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

TEST_F(Streams, OneReadTellsOfEveryHoleInItsRange) {
  for (uint64_t first = 0; first < 8; first += 2) must(append(first, first + 2));
  for (const uint64_t last : {3U, 7U})
    must(disk_->write({{shared_space, keys::batch(1, last), std::nullopt}}, true));
  EXPECT_EQ(must(store_->reader.read({{"s"}, {}, 1 * mib, UINT64_MAX, true})).entries.size(), 4);
  EXPECT_THAT(log().losses, ElementsAre(Loss{2, 4}, Loss{6, 8}));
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

TEST_F(Streams, ASuccessorKnowsAResendOnceItHasTheWholeLog) {
  must(append(0, 10));
  const Chunk theirs = must(store_->reader.read({{"s"}, {}, 1 * mib, UINT64_MAX, true}));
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

TEST_F(Streams, ASuccessorKnowsManyProducersWithoutWritingThemAgain) {
  constexpr uint64_t producers = 6000;
  for (uint64_t n = 0; n < producers; ++n)
    must(store_->appender.append(append_of("s", 0, 1, n + 1), now_));
  must(store_->journal.commit());
  const Chunk theirs = must(store_->reader.read({{"s"}, {}, 100 * mib, UINT64_MAX, true}));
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
  for (uint64_t n = 0; n < producers; ++n)
    must(store_->appender.append(append_of("s", 0, 1, n + 1), now_));
  must(append(0, 2, producers));
  EXPECT_THAT(read(), ElementsAre("1"));
}

TEST_F(Streams, AHandoverFreezesALogUntilItEndsAndNotAgainWhenDamageRestoresItsCursor) {
  must(append(0, 3));
  must(commit(store_->handovers.freeze({"s"}, log().id, "other")));
  cut_power();
  EXPECT_THAT(error_of(append(3, 5)), HasSubstr("is being handed over to other"));
  const std::string key = keys::record(keys::Record::cursor, 1, "_heir/other");
  const Change restored{records_space, key, must(disk_->get(records_space, key)).value()};
  must(commit(store_->handovers.give_up({"s"}, log().id)));
  must(append(3, 5));
  must(disk_->write({restored}, true));
  open();
  must(append(5, 6));
  EXPECT_EQ(read(), numbers(3, 6));
}

TEST_F(Streams, ASpoolThatHasLostItsCursorGetsAnother) {
  const CursorName shipper{{"s", std::string(default_tenant), Tier::spool}, spool_cursor};
  Append request = append_of("s", 0, 3);
  request.stream = shipper.stream;
  must(commit(store_->appender.append(request, now_)));
  for (const keys::Record type : {keys::Record::cursor, keys::Record::spare_cursor})
    must(disk_->write({{records_space, keys::record(type, 1, spool_cursor), {}}}, true));
  open();
  ASSERT_EQ(store_->cursors.find(shipper).partitions.size(), 1);
  EXPECT_EQ(store_->cursors.find(shipper).partitions[0].cursor.offset, 0);
}

TEST_F(Streams, ASenderThatBeganAtLatestSkipsNothingWhenItsCursorIsLost) {
  const CursorName sender{{"s"}, "p/out"};
  must(append(0, 3));
  must(commit(store_->cursors.open(sender, CursorMode::hold, {Start::At::latest})));
  must(append(3, 6));
  must(disk_->write({{records_space, keys::record(keys::Record::cursor, 1, "p/out"), {}}}, true));
  open();
  must(commit(store_->cursors.open(sender, CursorMode::hold, {Start::At::latest})));
  EXPECT_EQ(store_->cursors.find(sender).partitions.at(0).cursor.offset, 3);
  must(commit(store_->cursors.edit(sender, {CursorEdit::Action::remove})));
  open();
  EXPECT_TRUE(store_->cursors.find(sender).partitions.empty());
}

TEST_F(Streams, AGapCarriesTheEpochOfItsEnd) {
  must(append(0, 3));
  cut_power();
  must(append(3, 6));
  const uint64_t epoch = log().epoch;
  now_ += 1000h;
  store_->maintain(now_);
  const Chunk gap = must(store_->reader.read({{"s"}, {}, 1 * mib, UINT64_MAX, true}));
  ASSERT_EQ(gap.entries.size(), 1);
  EXPECT_EQ(gap.entries[0].end, 6);
  EXPECT_EQ(gap.entries[0].epoch, epoch);
}

TEST_F(Streams, AMirrorThatSkipsPurgedEventsLearnsWhereEachEpochBegan) {
  must(append(0, 3));
  const Position reader = must(store_->reader.locate({"s"}, Start(), "")).tails[0];
  cut_power();
  must(append(3, 6));
  now_ += 1000h;
  store_->maintain(now_);
  const StreamName mirror{"s", std::string(default_tenant), Tier::mirror};
  Read request{
      .stream = {"s"}, .max_bytes = 1 * mib, .other_partitions = true, .uncommitted = true};
  for (const uint64_t end : {3U, 6U}) {
    const Chunk gap = must(store_->reader.read(request));
    ASSERT_EQ(gap.end(), end);
    must(commit(store_->replicas.replicate(mirror, gap, now_)));
    request.from = {gap.from};
    request.from[0].offset = end;
  }
  EXPECT_EQ(must(store_->reader.read({mirror, {reader}, 1 * mib})).from.offset, 3);
}

TEST_F(Streams, AnAdvanceOverATailThatWasLostPassesNoNewEvent) {
  open_cursor(CursorMode::hold);
  must(append(0, 5));
  Advance late = delivered_until(8);
  late.epoch = log().epoch;
  cut_power();
  must(append(100, 110));
  EXPECT_EQ(store_->cursors.advance(late, now_).error().code, Code::stale);
  late.to = late.tally.delivered = 5;
  must(commit(store_->cursors.advance(late, now_)));
  EXPECT_EQ(cursor().offset, 5);
}

TEST_F(Streams, AReaderFromAPrimaryThatACopyNeverFollowedPassesOverNothing) {
  must(append(0, 10));
  const StreamName mirror{"s", std::string(default_tenant), Tier::mirror};
  const StreamName merged{"s", std::string(default_tenant), Tier::merged};
  must(commit(store_->replicas.replicate(
      mirror, must(store_->reader.read({{"s"}, {}, 1 * mib, UINT64_MAX, true})), now_)));
  Position read = must(store_->reader.locate(mirror, Start(), "")).from[0];
  read.offset = 7;
  Position elsewhere = read;
  elsewhere.epoch = uint64_t{1} << 36U | 3U << 20U;
  EXPECT_EQ(store_->reader.read({mirror, {elsewhere}, 1 * mib}).error().code, Code::stale);

  must(commit(store_->replicas.become_primary(merged, uint64_t{2} << 36U | 1U << 20U, {})));
  EXPECT_EQ(must(store_->reader.read({merged, {elsewhere}, 1 * mib})).from.offset, 0);
  EXPECT_EQ(must(store_->reader.read({merged, {read}, 1 * mib})).from.offset, 7);
}

TEST_F(Streams, LateNewsOfAResetDoesNotUndoALaterCommitAtAMirror) {
  must(append(0, 10));
  const Chunk chunk = must(store_->reader.read({{"s"}, {}, 1 * mib, UINT64_MAX, true}));
  const CursorName group{{"s", std::string(default_tenant), Tier::mirror}, "g"};
  must(commit(store_->replicas.replicate(group.stream, chunk, now_)));
  const Cursor reset{.mode = CursorMode::follow, .offset = 2, .generation = 1};
  Cursor committed = reset;
  Position end = chunk.from;
  committed.offset = end.offset = 6;
  must(commit(store_->cursors.settle(group, {{end, 2}}, committed, now_)));
  const StreamState late{{{.id = end.log, .tail = 10, .cursors = {{"g", reset}}}}};
  must(commit(store_->replicas.merge_state(group.stream, late, now_)));
  EXPECT_EQ(store_->cursors.find(group).partitions.at(0).cursor.offset, 6);
}

TEST_F(Streams, TheirNumberIsBounded) {
  settings_.max_streams = 1;
  open();
  must(append(0, 1));
  EXPECT_THAT(error_of(store_->appender.append(append_of("other", 0, 1), now_)),
              HasSubstr("node.max_streams"));
  must(append(1, 2));
}

TEST(SequenceSet, AgreesWithAPlainSet) {
  sim::SeededRandom random(3);
  for (int round = 0; round < 200; ++round) {
    streams::SequenceSet ranges;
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
