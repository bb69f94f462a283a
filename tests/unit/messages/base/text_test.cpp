#include "messages/base/text.hpp"

#include "messages/codecs/json/json.hpp"
#include "messages/codecs/text/lines.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

using Overlong = LineSplitter::Overlong;
using Rest = LineSplitter::Rest;
using std::string_literals::operator""s;

/// Feeds `text` in pieces of `step` bytes. Cut events get a trailing '|', refused lines are "!".
Strings split_in_steps(const std::string& text, size_t step, size_t limit = 100,
                       Overlong overlong = Overlong::cut) {
  LineSplitter splitter(limit, overlong);
  PayloadBuilder builder;
  std::string buffer;
  for (size_t at = 0; at < text.size(); at += step) {
    buffer += text.substr(at, step);
    buffer.erase(0, splitter.split(buffer, Rest::wait, {}, builder));
    EXPECT_LE(buffer.size(), 2 * limit + step + 6);
  }
  EXPECT_EQ(splitter.split(buffer, Rest::finish, {}, builder), buffer.size());
  Strings lines;
  builder.finish()->for_each([&](uint32_t /*index*/, const Event& event) {
    lines.push_back(std::string(event.body) + (event.attributes.find(cut_attribute) ? "|" : ""));
  });
  long inserted = 0;
  for (const uint32_t before : splitter.take_refused()) {
    lines.insert(lines.begin() + before + inserted++, "!");
  }
  return lines;
}

TEST(Lines, ComeOutTheSameWhereverTheInputIsCut) {
  const std::vector<std::pair<std::string, Strings>> cases{
      {"one\r\n\ntwo\rstill\nlast", {"one", "", "two\rstill", "last"}},
      {"\xEF\xBB\xBF"
       "bom\n\xFF\n",
       {"bom", "\xFF"}},
      {"\xFF\xFE"
       "a\0\r\0\n\0\x3D\xD8\x00\xDE\n\0\x00\xD8z\0"s,
       {"a", "\U0001F600", "\uFFFDz"}},
      {"\xFE\xFF\x01\x0A\0\n\x0A\0\0\n"s, {"\u010A", "\u0A00"}},
      {"\xFF\xFE\n\0a\0\n\0"s, {"", "a"}},
      {"a\0\n\0b\0\n\0"s, {"a", "b"}},
      {"\nx\n", {"", "x"}},
  };
  for (const auto& [text, expected] : cases) {
    for (size_t step = 1; step <= text.size(); ++step) {
      EXPECT_EQ(split_in_steps(text, step), expected) << printable(text) << " by " << step;
    }
  }
}

TEST(Lines, OverTheLimitAreCutBetweenCharactersOrRefusedWhole) {
  const std::string text = "12345678\r\n1234567\u00E4bcdefghij\nend\n";
  for (size_t step = 1; step <= text.size(); ++step) {
    EXPECT_THAT(split_in_steps(text, step, 8),
                ElementsAre("12345678", "1234567|", "\u00E4bcdefg|", "hij|", "end"))
        << step;
    EXPECT_THAT(split_in_steps(text, step, 8, Overlong::refuse),
                ElementsAre("12345678", "!", "end"))
        << step;
  }
}

TEST(Units, AreReadAsPeopleWriteThem) {
  EXPECT_EQ(parse_size("1.5 GiB"), 3 * gib / 2);
  EXPECT_EQ(parse_size("10mb"), 10'000'000);
  EXPECT_EQ(parse_duration("1h30m"), 90min);
  EXPECT_EQ(parse_duration("1y2w"), 379 * 24h);
  EXPECT_EQ(parse_duration("0.25s"), 250ms);
  for (const char* bad : {"", "-1", "1,5MiB", "10M", "1e3", "MiB", "9999999999TB"}) {
    EXPECT_FALSE(parse_size(bad)) << bad;
  }
  for (const char* bad : {"", "10", "1h30", "-1s", "5 parsecs"}) {
    EXPECT_FALSE(parse_duration(bad)) << bad;
  }
  EXPECT_EQ(format_size(1536), "1.5KiB");
  EXPECT_EQ(format_duration(48h), "48h");
}

TEST(Units, TimesNeedAZoneAndKeepNanoseconds) {
  EXPECT_EQ(format_timestamp(must(parse_timestamp("2026-03-01 01:30:00.000000001+02:00"))),
            "2026-02-28T23:30:00.000000001Z");
  EXPECT_EQ(format_timestamp(from_nanoseconds(-1'000'000)), "1969-12-31T23:59:59.999Z");
  for (const char* bad : {"2026-03-01T00:00:00", "2026-02-30T00:00:00Z", "2026-03-01T24:00:00Z",
                          "9999-01-01T00:00:00Z", "01/02/2026"}) {
    EXPECT_FALSE(parse_timestamp(bad)) << bad;
  }
}

TEST(Json, AQuoteIsEscapedWhereverItLies) {
  for (size_t before = 0; before < 40; ++before) {
    for (size_t after = 0; after < 40; ++after) {
      const std::string left(before, 'a');
      const std::string right(after, 'b');
      std::string json;
      put_json_string(json, fmt::format(R"({}"{})", left, right));
      ASSERT_EQ(json, fmt::format(R"("{}\"{}")", left, right));
    }
  }
}

TEST(Text, StaysTextInATerminalAndInJson) {
  const std::string hostile = "\x1B[2J\xC2\x9B\"\\\n\xFF\u00E4";
  EXPECT_EQ(printable(hostile), "\\x1b[2J\\xc2\\x9b\"\\\\n\\xff\u00E4");
  std::string json;
  put_json_string(json, hostile);
  EXPECT_EQ(json, "\"\\u001b[2J\\u009b\\\"\\\\\\n\\ufffd\u00E4\"");
  for (const char* bad : {"\xC0\x80", "\xED\xA0\x80", "\xF4\x90\x80\x80", "\xE2\x82"}) {
    EXPECT_FALSE(is_utf8(bad));
  }
}

TEST(Address, TakesHostsAndBracketedIpv6) {
  EXPECT_EQ(must(Address::parse("[::1]:80")).text(), "[::1]:80");
  for (const char* bad : {"80", ":80", "host:0", "host:65536", "::1:80", "tcp://host:80"}) {
    EXPECT_FALSE(Address::parse(bad)) << bad;
  }
}

}  // namespace
}  // namespace weir::test
