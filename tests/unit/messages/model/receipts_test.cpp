#include "messages/model/receipts.hpp"

#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

constexpr Timestamp receipts_start{1000h};

Receipts::Events events_in(const BatchHeader& batch, Range indices, Duration later = {}) {
  return {batch, indices, receipts_start + later, 24h};
}

TEST(Receipts, KnowEventsInAnotherBatch) {
  Receipts receipts;
  receipts.add(events_in({.runs = {{{0, 1}, 100, 10, 10}, {{0, 2}, 0, 10, 10}}}, {5, 13}));
  const BatchHeader other{.runs = {{{0, 2}, 1, 9, 9}, {{0, 3}, 0, 5, 5}, {{0, 1}, 90, 30, 30}}};
  EXPECT_THAT(receipts.repeats_among(events_in(other, {0, 44})),
              ElementsAre(Range{0, 2}, Range{29, 34}));
  EXPECT_THAT(receipts.repeats_among(events_in(other, {1, 30})),
              ElementsAre(Range{1, 2}, Range{29, 30}));
  Receipts::Events another_readers = events_in(other, {0, 44});
  another_readers.reader = {7, 7};
  EXPECT_THAT(receipts.repeats_among(another_readers), ElementsAre());
}

TEST(Receipts, NumbersThatAFilterUsedUpLeaveNoGap) {
  Receipts receipts;
  receipts.add(events_in({.runs = {{{0, 1}, 0, 2, 10}, {{0, 1}, 10, 1, 10}}}, {0, 3}));
  EXPECT_THAT(receipts.numbers_of({0, 1}), ElementsAre(Range{0, 20}));
}

TEST(Receipts, AProducerThatItsStreamMayHaveForgottenStartsAnew) {
  Receipts receipts;
  const BatchHeader batch{.runs = {{{0, 1}, 0, 10, 10}}};
  receipts.add(events_in(batch, {0, 10}));
  EXPECT_THAT(receipts.repeats_among(events_in(batch, {0, 10}, 23h)), ElementsAre(Range{0, 10}));
  EXPECT_THAT(receipts.repeats_among(events_in(batch, {0, 10}, 24h)), ElementsAre());
  receipts.add(events_in(batch, {0, 2}, 24h));
  EXPECT_THAT(receipts.repeats_among(events_in(batch, {0, 10}, 24h)), ElementsAre(Range{0, 2}));
}

TEST(Receipts, StayInBoundsInMemoryAndOnDiskByForgettingTheOldest) {
  constexpr uint64_t producers = 70'000;
  Receipts receipts;
  std::set<Id> stored;
  const auto store = [&](Duration later) {
    for (const Receipt& change : receipts.take_changes(receipts_start + later)) {
      stored.erase(change.source);
      if (!change.numbers.empty()) stored.insert(change.source);
    }
  };
  for (uint64_t n = 1; n <= producers; ++n) {
    receipts.add(Receipt{{0, n}, {{0, 1}}, receipts_start + n * 1s});
    if (n % 1000 == 0) store(0s);
  }
  EXPECT_LT(stored.size(), 60'000);
  EXPECT_EQ(stored.size(), receipts.all().size());
  EXPECT_EQ(stored.begin()->low, producers + 1 - stored.size());
  for (uint64_t n = 1; n < 1000; ++n) receipts.add(Receipt{{0, producers}, {{2 * n, 2 * n + 1}}});
  EXPECT_EQ(receipts.numbers_of({0, producers}).size(), Receipts::most_ranges);
  store(48h);
  EXPECT_THAT(stored, ElementsAre());
}

}  // namespace
}  // namespace weir::test
