// A small request must not make a decoder copy or keep a great deal.

#include "messages/base/text.hpp"
#include "messages/codecs/fluent/forward.hpp"
#include "messages/codecs/fluent/msgpack.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/splunk/hec.hpp"
#include "messages/codecs/statsd/reader.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

class Growth : public testing::Test {
 protected:
  static std::string many(std::string_view text, size_t times = 1000) {
    return join(Strings(times, std::string(text)), "");
  }

  const std::string large_ = std::string(100 * kib, 'x');
  RequestEvents events_{{}, 64 * kib, 1 * mib};
};

TEST_F(Growth, ALargeResourceWithScopesThatHaveNoRecords) {
  const std::string resource = proto::wrap(3, large_) + many(proto::wrap(2, proto::wrap(3, "")));
  must(otlp::split(*otlp::signal_of(EventKind::log), proto::wrap(1, resource), events_));
  EXPECT_TRUE(events_.overflowed());
}

TEST_F(Growth, ALargeResourceWithMetricsThatHaveNoPoints) {
  const std::string scope = many(proto::wrap(2, proto::wrap(5, "")));
  must(otlp::split(*otlp::signal_of(EventKind::metric),
                   proto::wrap(1, proto::wrap(3, large_) + proto::wrap(2, scope)), events_));
  EXPECT_TRUE(events_.overflowed());
}

TEST_F(Growth, ALargeTagWithGroupsThatHaveNoRecords) {
  std::string message;
  msgpack::put_list(message, 2);
  msgpack::put_text(message, large_);
  msgpack::put_text(message, many("\x92\xCE\xFF\xFF\xFF\xFE\x80"));
  must(fluent::split(message, "", 1 * mib, events_));
  EXPECT_TRUE(events_.overflowed());
}

TEST_F(Growth, ALargeLabelWithPointsThatAreAllRejected) {
  splunk::split_events(R"({"event":"metric","fields":{)" + many(R"("metric_name:a":1,)") +
                           R"("l":")" + large_ + "\"}}",
                       {}, "", events_);
  EXPECT_TRUE(events_.overflowed());
}

TEST_F(Growth, ADatagramOfSampledTimersKeepsItsLastLinesAsText) {
  const std::string line = 'a' + many(":1", 350) + "|ms|@0.5|#k:" + std::string(700, 'v') + '\n';
  RequestEvents events({}, 8 * mib);
  statsd::Reader().read(many(line, 45), "", events);
  EXPECT_LT(events.size(), 20 * mib);
  EXPECT_EQ(bodies_of(*events.take().back()).back(), trim(line));
}

TEST_F(Growth, ALongBodyIsCutBetweenCharacters) {
  RequestEvents events({}, 5);
  events.add_in_pieces({.body = "aééé"});
  events.add_in_pieces({.body = "abcdé\x80\x80\x80\x80\x80"});
  EXPECT_THAT(bodies_of(*events.take().at(0)),
              ElementsAre("aéé", "é", "abcd", "é\x80\x80\x80", "\x80\x80"));
}

}  // namespace
}  // namespace weir::test
