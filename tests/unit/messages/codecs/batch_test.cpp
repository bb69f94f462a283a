#include "messages/codecs/batch.hpp"

#include "sim/simulator/seeded_random.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

PayloadPtr mixed_payload() {
  AttributeList attributes;
  attributes.add("text", "x")
      .add("integer", int64_t{INT64_MIN})
      .add("number", 0.25)
      .add("flag", true);
  PayloadBuilder builder;
  builder.add({EventKind::log, from_nanoseconds(INT64_MAX), attributes.view(), "plain"});
  builder.add({EventKind::log, from_nanoseconds(INT64_MIN), {}, "two\nlines"});
  builder.add({EventKind::log, from_nanoseconds(INT64_MIN), {}, "\n"});
  builder.add_lines({EventKind::metric, Timestamp(61s), {}, "a\n\nb\n"}, 3);
  return builder.finish();
}

TEST(Payload, KeepsEveryPartOfAnEventThroughItsBytes) {
  const PayloadPtr parsed = must(Payload::parse(std::string(mixed_payload()->bytes())));
  EXPECT_THAT(bodies_of(*parsed), ElementsAre("plain", "two\nlines", "\n", "a", "", "b"));
  std::vector<Event> events;
  parsed->for_each([&](uint32_t /*index*/, const Event& event) { events.push_back(event); });
  EXPECT_EQ(to_nanoseconds(events[0].time), INT64_MAX);
  EXPECT_EQ(to_nanoseconds(events[1].time), INT64_MIN);
  EXPECT_EQ(events[0].attributes.find("integer"), Value(int64_t{INT64_MIN}));
  EXPECT_EQ(events[0].attributes.find("number"), Value(0.25));
  EXPECT_EQ(events[0].attributes.find("missing"), std::nullopt);
  EXPECT_EQ(events[5].kind, EventKind::metric);
  EXPECT_EQ(parsed->lines(2, 5), "\n\na\n\n");
}

TEST(Attributes, AMarkIsFoundWhereverItLies) {
  for (size_t before = 0; before < 600; ++before) {
    for (const size_t after : {0, 1, 15, 16, 17}) {
      AttributeList list;
      list.add("a", std::string(before, 'w')).add("weir.x", true);
      if (after > 0) list.add("b", std::string(after, '.'));
      ASSERT_EQ(list.view().find("weir.x"), Value(true)) << before << " " << after;
      ASSERT_EQ(list.remove("weir.x").view().find("weir.x"), std::nullopt);
    }
  }
}

TEST(Payload, AnyMutationIsRefusedOrReadsWithinItsBytes) {
  sim::SeededRandom random(1);
  int refused = 0;
  for (int round = 0; round < 20'000; ++round) {
    std::string bytes(mixed_payload()->bytes());
    for (uint64_t i = random.below(3); i < 3; ++i) {
      bytes[random.below(bytes.size())] = static_cast<char>(random.next());
    }
    const auto parsed = Payload::parse(bytes, 1 * mib);
    if (parsed) {
      ASSERT_EQ(bodies_of(**parsed).size(), (*parsed)->count());
    } else {
      ++refused;
    }
  }
  EXPECT_GT(refused, 5000);
}

TEST(Batch, ItsHeaderTellsProducersKindsAndMinutesWithoutInflating) {
  const std::array runs{weir::Run{{1, 1}, 10, 1, 1}, weir::Run{{2, 2}, 50, 5, 9}};
  const BatchPtr batch =
      must(parse_batch(std::string(seal_batch("acme", runs, *mixed_payload())->bytes())));
  const BatchHeader& header = batch->header();
  EXPECT_EQ(header.tenant, "acme");
  ASSERT_EQ(header.runs.size(), 3);
  const auto facts = [](const weir::Run& run) {
    return std::tuple(run.producer.low, run.first_sequence, run.count, run.span, run.kind);
  };
  EXPECT_EQ(facts(header.runs[1]), std::tuple(2, 50, 2, 2, EventKind::log));
  EXPECT_EQ(facts(header.runs[2]), std::tuple(2, 52, 3, 7, EventKind::metric));
  ASSERT_EQ(header.minutes.size(), 3);
  EXPECT_EQ(std::pair(header.minutes[1].minute, header.minutes[1].count), std::pair(1L, 3U));
  EXPECT_EQ(must(batch->inflate())->bytes(), mixed_payload()->bytes());
}

TEST(Batch, NoCutOrFlippedBitYieldsOtherEvents) {
  const std::string bytes(append_of("s", 0, 50).batch->bytes());
  for (size_t at = 0; at < bytes.size(); ++at) {
    EXPECT_FALSE(parse_batch(bytes.substr(0, at)));
    for (unsigned bit = 0; bit < 8; ++bit) {
      std::string flipped = bytes;
      flipped[at] = static_cast<char>(flipped[at] ^ (1U << bit));
      const auto events =
          parse_batch(flipped).and_then([](const BatchPtr& batch) { return batch->inflate(); });
      if (events) ASSERT_EQ(bodies_of(**events), numbers(0, 50));
    }
  }
}

TEST(Batch, AnEventOverTheLimitIsRefusedInsideAFrame) {
  const std::string frame = compress(*payload_of({"small", std::string(2000, 'x')}));
  EXPECT_TRUE(decompress(frame, 2000));
  EXPECT_THAT(error_of(decompress(frame, 1999)), HasSubstr("2000 bytes is too large"));
  EXPECT_THAT(error_of(decompress(frame + frame, 2000)), HasSubstr("one zstd frame"));
}

TEST(Batch, AFrameThatWouldUnpackToTooMuchIsRefusedAndNeverBuilt) {
  AttributeList attributes;
  const std::string large(500 * kib, 'x');
  attributes.add("large", large);
  PayloadBuilder builder;
  for (int i = 0; i < 1000; ++i) {
    ASSERT_TRUE(builder.full() || i < 3);
    builder.add({.attributes = attributes.view()});
  }
  EXPECT_THAT(error_of(decompress(compress(*builder.finish()), 1 * mib)), HasSubstr("unpacks to"));
}

}  // namespace
}  // namespace weir::test
