#include "actors/transform/expression/expression.hpp"

#include "tests/unit/actors/plugins/parser_outcome.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

using Cases = std::initializer_list<std::pair<const char*, const char*>>;

/// A text is in quotes.
std::string evaluated(std::string_view text) {
  AttributeList attributes;
  attributes.add("ms", "1500").add("n", int64_t{7}).add("half", 0.5).add("word", " Café ");
  attributes.add("big", INT64_MAX).add("a.b", "flat").add("json", R"({"k":[1,{"deep":"x"}]})");
  const Event event{EventKind::log, Timestamp(1'769'860'800s), attributes.view(), "GET /a/b 200"};
  const auto term = expression::parse_value(text);
  if (!term) return term.error().message;
  expression::Scope scope{event};
  const expression::Outcome value = term->of(scope);
  if (!value) return "missing";
  return value->index() == 0 ? '"' + to_text(*value) + '"' : to_text(*value);
}

void expect_values(Cases cases) {
  for (const auto& [text, value] : cases) EXPECT_EQ(evaluated(text), value) << text;
}

TEST(Expressions, Calculate) {
  expect_values({{"number(attributes.ms) / 1000", "1.5"},
                 {"attributes.ms + attributes.n * 2", "1514"},
                 {"(1 + 2) * -attributes.n", "-21"},
                 {"10 - 3 - 2", "5"},
                 {"attributes.n % 4", "3"},
                 {"attributes.big - 1", "9223372036854775806"},
                 {"attributes.big + 1 > attributes.big", "true"},
                 {"round(2 / 3, 2)", "0.67"},
                 {"integer(-1.7)", "-1"},
                 {"floor(-1.2)", "-2"},
                 {"max(attributes.n, attributes.half)", "7"}});
}

TEST(Expressions, WhatCannotBeKnownIsMissingUntilItHasADefault) {
  expect_values({{"attributes.none + 1", "missing"},
                 {"number(attributes.word)", "missing"},
                 {"1 / (attributes.n - 7)", "missing"},
                 {"upper(attributes.none)", "missing"},
                 {"attributes.none * 2 ?? attributes.other ?? 0", "0"},
                 {"attributes.none > 1", "false"},
                 {"attributes.none != 1", "true"},
                 {R"(if(attributes.n > 5, "many", attributes.n))", R"("many")"}});
}

TEST(Expressions, WorkOnTextByCharacters) {
  expect_values({{"length(trim(attributes.word))", "4"},
                 {"substring(trim(attributes.word), -2)", R"("fé")"},
                 {"substring(body, 4, 2)", R"("/a")"},
                 {R"(split(body, " ", -1))", R"("200")"},
                 {R"(split(body, " ", 3))", "missing"},
                 {R"x(extract(body, "/(\w)/"))x", R"("a")"},
                 {R"(replace("é", "[0-9]*", "#"))", R"("#é#")"},
                 {R"(format_time(time, "%H:%M", "+05:30"))", R"("17:30")"},
                 {R"(replace(body, "\d", "#"))", R"("GET /a/b ###")"},
                 {R"(concat(lower(body), "!", attributes.n))", R"("get /a/b 200!7")"},
                 {R"(flag("Yes"))", "true"},
                 {"text(attributes.n)", R"("7")"}});
}

TEST(Expressions, WorkOnTimes) {
  expect_values({{"time - 90", R"("2026-01-31T11:58:30Z")"},
                 {R"(time - parse_time("2026-01-31 11:00:00"))", "3600"},
                 {R"(format_time(time, "%d.%m. %H", "Asia/Tokyo"))", R"("31.01. 21")"},
                 {R"(parse_time("1|2|2026", "%d|%m|%Y", "+01:00"))", R"("2026-01-31T23:00:00Z")"},
                 {"unix_time(time)", "1769860800"}});
}

TEST(Expressions, ReachNestedFields) {
  expect_values({{R"(attributes.json["k"][1]["deep"])", R"("x")"},
                 {R"(attributes.json["k"][0] + 1)", "2"},
                 {R"(attributes.a["b"])", R"("flat")"},
                 {R"(attributes.word["k"])", "missing"}});
}

TEST(Expressions, AMistakeIsNamedWithItsColumn) {
  for (const auto& [text, error] :
       Cases{{"lenght(body)", "column 1: there is no function 'lenght'; did you mean 'length'?"},
             {"1 + \"a\"", "column 3: '+' takes numbers"},
             {"attributes.n / 0", "column 14: it divides by zero"},
             {"attributes.ms/1000", "is read as one name"},
             {"round()", "round takes 1 to 2 arguments"},
             {"extract(body, \"(\")", "column 1: "},
             {"time > 5", "a time compares only with a time"},
             {"format_time(time, \"%H\", \"Mars/Base\")", "column 1: "},
             {"attributes.n = 1", "(write ==)"},
             {"attributes.json[-1]", "count from 0"},
             {"(1 + 2", "column 7: expected ')'"}})
    EXPECT_THAT(evaluated(text), HasSubstr(error)) << text;
  EXPECT_THAT(evaluated(std::string(100'000, '(')), HasSubstr("nested too deeply"));
}

TEST(Expressions, ComputeInOrderAndLeaveWhatIsMissing) {
  EXPECT_THAT(outcome_of(R"(parser: {type: logfmt, body: m}, filters: [{type: set, compute:
                  {s: 'attributes.ms / 1000', slow: 'attributes.s > 1', ms: 'attributes.none'}}])",
                         "m=x ms=2500\nm=y"),
              ElementsAre("x | ms=2500 s=2.5 slow=true", "y | slow=false"));
}

TEST(Expressions, AParserReadsAnAttribute) {
  EXPECT_THAT(outcome_of("parser: [{type: json, body: m}, {type: logfmt, from: attributes.in}]",
                         "{\"m\":\"x\",\"in\":\"a=1\"}\n{\"m\":\"b=2\"}"),
              ElementsAre("x | in='a=1' a=1", "b=2 |"));
}

}  // namespace
}  // namespace weir::test
