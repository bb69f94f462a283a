#include <numeric>
#include <random>

#include "persistence/reports/periods.hpp"
#include "persistence/reports/table.hpp"
#include "tests/unit/support.hpp"

namespace weir::apm {
namespace {

TEST(Sketch, MergedPercentilesAreWithinOnePercentAtEveryScale) {
  for (uint64_t seed = 0; seed < 60; ++seed) {
    std::mt19937_64 random(seed);
    std::vector<uint64_t> values(1 + random() % 3000);
    std::array<Sketch, 3> parts;
    for (uint64_t& value : values) {
      value = random() >> (1 + seed + random() % 3);
      parts.at(random() % parts.size()).add(value);
    }
    std::string written;
    parts[2].write(written);
    parts[0].merge(written);
    parts[0].merge(parts[1]);
    std::ranges::sort(values);
    const std::vector<uint64_t> per_milles{1, 500, 900, 950, 990, 999, 1000};
    const std::vector<double> at_once = parts[0].at_each(per_milles);
    std::vector<double> one_by_one;
    for (const uint64_t per_mille : per_milles) {
      const auto exact = static_cast<double>(values[(values.size() * per_mille + 999) / 1000 - 1]);
      one_by_one.push_back(parts[0].at(per_mille));
      EXPECT_NEAR(one_by_one.back(), exact, exact * 0.008) << "seed " << seed;
    }
    EXPECT_EQ(at_once, one_by_one) << "seed " << seed;
  }
}

TEST(Sketch, StepsAndCountsOfEveryWidthAreReadAsWritten) {
  using Entries = std::vector<std::pair<uint64_t, uint64_t>>;
  Entries entries;
  Sketch sketch;
  uint64_t bucket = 0;
  for (const uint64_t step : {1, 63, 64, 200}) {
    for (const uint64_t count : {1, 2, 1, 127, 128, 1, 1 << 20, 1}) {
      entries.emplace_back(bucket += step, count);
      sketch.add_to_bucket(bucket, count);
    }
  }
  std::string written;
  sketch.write(written);
  Sketch read;
  read.merge(written);
  Entries found;
  read.for_each([&](uint64_t place, uint64_t count) { found.emplace_back(place, count); });
  EXPECT_EQ(found, entries);
  EXPECT_EQ(Sketch().at_each(std::array<uint64_t, 2>{500, 999}), std::vector<double>(2));
}

Series series_of(const std::vector<int>& numbers, size_t numbers_a_journal) {
  Table table;
  Table replayed;
  for (size_t i = 0; i < numbers.size(); ++i) {
    const int number = numbers[i];
    const std::string id = std::to_string(number);
    table.add("tenant", {.candidate = {Timestamp(1s) + Duration(number / 2), Duration(number % 17),
                                       number % 3 == 0, id, id},
                         .timed = true,
                         .detail = id});
    if (i % numbers_a_journal == 0) replayed.replay(table.take_journal());
  }
  replayed.replay(table.take_journal());
  return replayed.rows().at(0).series;
}

TEST(Series, OrderAndJournalsMakeNoDifference) {
  std::vector<int> numbers(200);
  std::iota(numbers.begin(), numbers.end(), 0);
  const Series expected = series_of(numbers, numbers.size());
  EXPECT_EQ(expected.figures.failures, 67);
  EXPECT_EQ(expected.samples.detail, "0");
  EXPECT_EQ(expected.samples.lists[Samples::failed].back().trace_id, "12");
  EXPECT_EQ(expected.samples.lists[Samples::slowest].back().trace_id, "84");
  for (uint64_t seed = 1; seed < 20; ++seed) {
    std::shuffle(numbers.begin(), numbers.end(), std::mt19937_64(seed));
    Series merged = series_of({numbers.begin(), numbers.begin() + 70}, seed);
    merged.merge(series_of({numbers.begin() + 70, numbers.end()}, seed));
    EXPECT_EQ(merged.figures.encoded(), expected.figures.encoded());
    EXPECT_EQ(merged.samples.encoded(), expected.samples.encoded());
  }
}

constexpr Minute midnight = 20'000 * 1440;

TEST(Calendar, ALongTimeIsReadFromTheFewestPeriods) {
  const Calendar calendar({}, midnight + 130, start_of(midnight + 135));
  EXPECT_THAT(
      calendar.cover({.since = start_of(midnight - 2880 - 73), .until = start_of(midnight + 135)}),
      testing::ElementsAre(
          Periods{0, midnight - 2953, midnight - 2950},
          Periods{1, midnight - 2950, midnight - 2940},
          Periods{2, midnight - 2940, midnight - 2880}, Periods{3, midnight - 2880, midnight},
          Periods{2, midnight, midnight + 120}, Periods{1, midnight + 120, midnight + 130},
          Periods{0, midnight + 130, midnight + 135}));
}

TEST(Calendar, EachMinuteIsCoveredOnceByPeriodsThatAreKept) {
  for (uint64_t seed = 0; seed < 2000; ++seed) {
    std::mt19937_64 random(seed);
    const auto up_to = [&](uint64_t most) { return static_cast<Minute>(random() % most); };
    const Minute now = midnight + up_to(1440);
    const Minute rolled_until = (now - up_to(3000)) / 10 * 10;
    const Minute since = now - up_to(uint64_t{1440} << seed % 9);
    const Minute until = since + 1 + up_to(now + 1 - since);
    const Calendar calendar({}, rolled_until, start_of(now));
    const auto runs = calendar.cover({.since = start_of(since), .until = start_of(until)});
    ASSERT_FALSE(runs.empty());
    EXPECT_TRUE(runs.front().first <= since && runs.back().end >= until) << "seed " << seed;
    Minute next = runs.front().first;
    for (const Periods& run : runs) {
      EXPECT_EQ(std::exchange(next, run.end), run.first);
      EXPECT_GE(run.first, calendar.oldest(run.grain));
      EXPECT_TRUE(run.grain == 0 || run.end <= rolled_until) << "seed " << seed;
    }
  }
}

}  // namespace
}  // namespace weir::apm
