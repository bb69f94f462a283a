#include "messages/codecs/text/lines.hpp"

#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

/// The lines of `text`, which must be the same in whatever pieces it comes.
Strings lines_in(const std::string& text, const LineSplitter::Style& style = {},
                 size_t least_step = 1) {
  std::set<Strings> outcomes;
  for (size_t step = std::min(least_step, text.size()); step <= text.size(); ++step) {
    LineSplitter splitter(100, LineSplitter::Overlong::cut, {}, style);
    PayloadBuilder builder;
    std::string buffer;
    for (size_t at = 0; at < text.size(); at += step) {
      buffer += text.substr(at, step);
      buffer.erase(0, splitter.split(buffer, LineSplitter::Rest::wait, {}, builder));
    }
    EXPECT_EQ(splitter.split(buffer, LineSplitter::Rest::finish, {}, builder), buffer.size());
    outcomes.insert(bodies_of(*builder.finish()));
  }
  EXPECT_EQ(outcomes.size(), 1) << testing::PrintToString(outcomes);
  return *outcomes.begin();
}

LineSplitter::Style in_charset(std::string_view name) { return {must(Charset::named(name))}; }

TEST(LineEnds, CrAloneEndsLinesInATextThatBeginsSo) {
  using std::string_literals::operator""s;
  EXPECT_THAT(lines_in("one\rtwo\r\rlast"), ElementsAre("one", "two", "", "last"));
  EXPECT_THAT(lines_in("one\rlast"), ElementsAre("one", "last"));
  EXPECT_THAT(lines_in("a\0\r\0b\0\r\0"s), ElementsAre("a", "b"));
  EXPECT_THAT(lines_in("a,b\r1,\"x\ny\"\r", {}, 100), ElementsAre("a,b", "1,\"x", "y\""));
}

TEST(LineEnds, CrIsDataInATextWhoseLinesEndInLf) {
  EXPECT_THAT(lines_in("one\n10%\r20%\r30%\n"), ElementsAre("one", "10%\r20%\r30%"));
  EXPECT_THAT(lines_in("stray\rone\ntwo\n"), ElementsAre("stray\rone", "two"));
  EXPECT_THAT(lines_in("one\r\ntwo\r\n", {.keeps_cr = true}), ElementsAre("one\r", "two\r"));
}

TEST(Charsets, AreConvertedWhereverTheInputIsCut) {
  using std::string_literals::operator""s;
  EXPECT_THAT(lines_in("\x95\x5C C:\\x\r\n\x83\n", in_charset("Shift_JIS")),
              ElementsAre("表 C:\\x", "\uFFFD"));
  EXPECT_THAT(lines_in("\x80 caf\xE9\r\xDF\r", in_charset("windows-1252")),
              ElementsAre("€ café", "ß"));
  EXPECT_THAT(lines_in("\x0A\x4E\n\0"s, in_charset("utf-16le")), ElementsAre("上"));
  EXPECT_THAT(lines_in("\0\0\x4E\x0A\0\0\0\n"s, in_charset("UTF-32BE")), ElementsAre("上"));
  EXPECT_THAT(lines_in("\xC1\x25\xC2\x25", in_charset("IBM037")), ElementsAre("A", "B"));
  EXPECT_THAT(lines_in("a\0b\0\n"s, in_charset("UTF-8")), ElementsAre("a\0b\0"s));
}

TEST(Charsets, YieldToAByteOrderMark) {
  using std::string_literals::operator""s;
  EXPECT_THAT(lines_in("\xEF\xBB\xBFé\n", in_charset("latin1")), ElementsAre("é"));
  EXPECT_THAT(lines_in("\xFE\xFF\0\xE9\0\n"s, in_charset("UTF-16")), ElementsAre("é"));
  EXPECT_THAT(error_of(Charset::named("klingon")), HasSubstr("'klingon' is no character set"));
}

}  // namespace
}  // namespace weir::test
