#include <fmt/core.h>

#include "sim/fuzz/parser_trial.hpp"
#include "sim/simulator/seeded_random.hpp"
#include "tests/unit/actors/plugins/parser_outcome.hpp"

namespace weir::test {
namespace {

TEST(Parsers, Json) {
  EXPECT_THAT(
      outcome_of(
          "parser: {type: json, body: m}",
          R"({"m":"a\nb","n":9007199254740993,"o":{"p":1.5,"q":{"r":true}},"l":[1, "x"],"z":null,"n2":1,"n2":2})"
          "\n[1]\n{\"a\":\n{\"weir\":{\"local\":true}}"),
      ElementsAre("a\nb | n=9007199254740993 o.p=1.5 o.q.r=true l='[1,\"x\"]' n2=2 n2#2=1",
                  "[1] | weir.unparsed='it is not a JSON object'",
                  HasSubstr("{\"a\": | weir.unparsed='it is not JSON"),
                  HasSubstr("| _weir.local=true")));
}

TEST(Parsers, LogfmtAndRegex) {
  EXPECT_THAT(
      outcome_of(
          "parser: {type: logfmt, body: msg}",
          "msg=\"say \\\"\\u00e9\\\"\" n=7 id=007 v=1.10 ok url=/a?b=c\nplain words\na=\"open"),
      ElementsAre("say \"é\" | n=7 id='007' v='1.10' ok=true url='/a?b=c'",
                  "plain words | weir.unparsed='it has no key=value'",
                  "a=\"open | weir.unparsed='a quote is never closed'"));
  EXPECT_THAT(
      outcome_of(R"(parser: {type: regex, patterns: ['^(?P<n>\d+)(?P<unit>ms)?$', '^(?P<w>.+)!']})",
                 "12\n\xff!\nno"),
      ElementsAre("12 | n=12", "\xff! | w='\xff'", "no | weir.unparsed='no pattern matches it'"));
}

TEST(Parsers, CsvAsSpreadsheetsSaveIt) {
  const auto clean = ElementsAre("a, \"b\"\nc | id=1", "x | id=2 n=1.5");
  for (const char* text : {"id,text,n\n1,\"a, \"\"b\"\"\nc\",\n2,x,1.5",
                           "id;text;n;\n\n1;\"a, \"\"b\"\"\nc\";;\n;;;\n2; x ;1.5;",
                           "sep=|\nid|text|n\n1|\"a, \"\"b\"\"\nc\"|\nid|text|n\n\"2\"|x|1.5",
                           "id\ttext\tn\n1\t\"a, \"\"b\"\"\nc\"\t\n2\tx\t1.5"}) {
    EXPECT_THAT(outcome_of("parser: {type: csv, body: text}", text), clean) << text;
  }
  EXPECT_THAT(
      outcome_of("parser: csv",
                 "Orders;;\nMade in May, by sales\na;b;c\n1;2;3\n1;2\n1;2;3;4\n\"1;2"),
      ElementsAre("Orders;; | weir.unparsed='it stands above the header'",
                  "Made in May, by sales | weir.unparsed='it stands above the header'",
                  "1;2;3 | a=1 b=2 c=3", HasSubstr("it has 2 fields, and there are 3 columns"),
                  HasSubstr("it has 4 fields"),
                  "\"1;2 | weir.unparsed='a quote is never closed' weir.columns='a,b,c'"));
  EXPECT_THAT(outcome_of("parser: {type: csv, columns: [a, b]}", "a,b\n5\" disk,2"),
              ElementsAre("5\" disk,2 | a='5\" disk' b=2"));
}

TEST(Parsers, LinesThatEndInCrAloneAreNotReadAsOne) {
  EXPECT_THAT(outcome_of("parser: logfmt", "a=1,b\ra=2,c"), ElementsAre(HasSubstr("CR alone")));
}

TEST(Parsers, Syslog) {
  EXPECT_THAT(outcome_of("parser: {type: syslog, zone: '+01:00'}",
                         "<165>1 2025-10-11T22:14:15.003-07:00 box app - ID47 [e@1 a=\"x\\]\\\"\" "
                         "a=\"\\n\"][f] \xEF\xBB\xBFtext\n"
                         "<13>1 - - - - - -\n<34>Dec  1 22:14:15 box su[12]: it: failed\nJan 31 "
                         "13:00:01 cron: ran"),
              ElementsAre("text | facility='local4' severity='notice' host='box' app='app' "
                          "message_id='ID47' data.e@1.a='x]\"' "
                          "data.e@1.a.1='\\n' data.f=true @2025-10-12T05:14:15.003Z",
                          " | facility='user' severity='notice'",
                          "it: failed | facility='auth' severity='crit' host='box' app='su' "
                          "pid='12' @2025-12-01T21:14:15Z",
                          "ran | app='cron' @2026-01-31T12:00:01Z"));
}

TEST(Parsers, SyslogWithoutAColonAfterThePidAsRsyslogRelaysIt) {
  EXPECT_THAT(outcome_of("parser: syslog", "Jan 31 12:00:01 box app[7] ran"),
              ElementsAre("ran | host='box' app='app' pid='7' @2026-01-31T12:00:01Z"));
}

TEST(Parsers, SyslogDialectsLoseNoWord) {
  const std::string flag = " weir.unparsed='its header follows neither RFC 3164 nor RFC 5424'";
  EXPECT_THAT(
      outcome_of(
          "parser: syslog",
          "<30>Fan two stopped\n<189>42: *Mar  1 00:00:09.120: %FAN-3-STOP: tray 2\nno priority\n"
          "<30>Jan 31 12:00:00 Fan two stopped"),
      ElementsAre("<30>Fan two stopped | facility='daemon' severity='info'" + flag,
                  "<189>42: *Mar  1 00:00:09.120: %FAN-3-STOP: tray 2 | facility='local7' "
                  "severity='notice'" +
                      flag,
                  "no priority |" + flag, "Fan two stopped | facility='daemon' severity='info'"));
}

TEST(Parsers, AccessLogs) {
  EXPECT_THAT(
      outcome_of(
          "parser: access_log",
          R"(::1 - a b [10/Oct/2000:13:55:36 -0700] "GET /a b HTTP/1.0" 200 - "-" "x \"y\"" 0.5)"
          "\n"
          R"(1.2.3.4 - - [31/Jan/2026:12:00:00 +0000] "\x16\x03" 400 0)"
          "\nother"),
      ElementsAre(
          testing::EndsWith(
              "| client='::1' user='a b' method='GET' path='/a b' protocol='HTTP/1.0' status=200 "
              "agent='x \"y\"' extra='0.5' @2000-10-10T20:55:36Z"),
          testing::EndsWith("| client='1.2.3.4' request='\x16\x03' status=400 bytes=0"),
          HasSubstr("other | weir.unparsed='it is not an access log")));
}

TEST(Parsers, ContainerLinesAreJoinedByStreamAndThenParsed) {
  EXPECT_THAT(
      outcome_of(
          "parser: [container, {type: json, body: m}]",
          "2026-01-01T00:00:00Z stdout P {\"m\":\n2026-01-01T00:00:01Z stderr F {\"m\":\"e\"}\n"
          "2026-01-01T00:00:02Z stdout F \"o\"}\n"
          R"({"log":"{\"m\"","stream":"stdout","time":"2026-01-01T00:00:03Z"})"
          "\n"
          R"({"log":":\"d\"}\r\n","stream":"stdout","time":"2026-01-01T00:00:04Z"})"),
      ElementsAre("e | stream='stderr' @2026-01-01T00:00:01Z",
                  "o | stream='stdout' @2026-01-01T00:00:00Z",
                  "d | stream='stdout' @2026-01-01T00:00:03Z"));
  EXPECT_THAT(outcome_of("parser: container", "2026-01-31T12:00:00Z stdout P half"),
              ElementsAre("half | stream='stdout' weir.cut=true"));
}

TEST(Parsers, StackTracesJoinTheLineBefore) {
  const std::vector<std::string> records{
      "ERROR failed\njava.io.IOException: x\n\tat a.B.c(B.java:1)\nCaused by: a.Oops\n\t... 3 more",
      "ERROR python\nTraceback (most recent call last):\n  File \"a.py\", line 1\nValueError: bad",
      "panic: boom\n\ngoroutine 1 [running]:\nmain.main()\n\t/a.go:5 +0x1d", "INFO fine"};
  std::vector<std::string> expected;
  std::string text;
  for (const std::string& record : records) {
    expected.push_back(record + " |");
    text += (text.empty() ? "" : "\n") + record;
  }
  EXPECT_EQ(outcome_of("parser: multiline", text), expected);
  EXPECT_THAT(
      outcome_of(R"(parser: {type: multiline, starts: '^\d', max_size: 5})", "1\na\nb\nc\n2"),
      ElementsAre("1\na\nb | weir.cut=true", "c |", "2 |"));
}

TEST(Parsers, TimesInManySpellings) {
  const std::string berlin = "parser: {type: timestamp, field: body, zone: Europe/Berlin}";
  for (const char* text :
       {"2026-07-25T12:30:00Z", "2026-07-25 14:30:00", "2026-07-25 14:30:00,000",
        "2026-07-25T08:30:00-0400", "2026-07-25 12:30:00 UTC", "2026/07/25 14:30",
        "25.07.2026 14:30:00", "25/07/2026 14:30", "7/25/2026 2:30 PM",
        "25/Jul/2026:12:30:00 +0000", "Sat, 25 Jul 2026 12:30:00 GMT",
        "Sat Jul 25 14:30:00 CEST 2026", "July 25, 2026 14:30", "1784982600", "1784982600000",
        "1784982600000000000", "1784982600.0"}) {
    EXPECT_THAT(outcome_of(berlin, text),
                ElementsAre(std::string(text) + " | @2026-07-25T12:30:00Z"));
  }
  EXPECT_THAT(
      outcome_of(
          berlin,
          "2026-10-25 02:30:00 CET\n01/02/2026\n2026-07-25 12:30:00 IST\n2026-02-30\n9999-01-01"),
      ElementsAre(HasSubstr("@2026-10-25T01:30:00Z"), HasSubstr("either way round"),
                  HasSubstr("'IST' names more than one"), HasSubstr("is not a time"),
                  HasSubstr("is not a time")));
  EXPECT_THAT(
      outcome_of("parser: [logfmt, {type: timestamp, formats: '%d/%m/%Y'}]", "ts=01/02/2026\na=b"),
      ElementsAre("ts=01/02/2026 | @2026-02-01T00:00:00Z",
                  HasSubstr("it has no attributes.time or")));
}

TEST(Parsers, KeepTheirPropertiesOnMutatedSamples) {
  for (const fuzz::Subject& subject : fuzz::subjects()) {
    sim::SeededRandom random(checksum(subject.name));
    for (int round = 0; round < 2000; ++round) {
      std::string text = random.pick(subject.samples);
      if (subject.trial == nullptr) text += '\n' + random.pick(subject.samples);
      for (uint64_t edits = random.below(6); edits > 0 && !text.empty(); --edits) {
        const std::string piece = random.one_in(3)
                                      ? std::string(1, static_cast<char>(random.next()))
                                      : text.substr(random.below(text.size()), random.below(8));
        text.replace(random.below(text.size()), random.below(4), piece);
      }
      ASSERT_EQ(fuzz::try_parser(subject, text), "") << subject.name << ": " << text;
    }
  }
}

TEST(Filters, KeepRenameRemoveAndRedact) {
  EXPECT_THAT(
      outcome_of(
          R"(parser: logfmt, filters: [{type: keep, when: 'attributes.a exists'}, {type: rename, attributes: {a: b}},
                            {type: remove, attributes: ['tmp.*']}, {type: redact, attributes: 'pass*', patterns: ['\d{4}-\d{4}', 'key=(\w+)']}])",
          "a=1 b=2 tmp.x=3 password=hunter2 card=1234-5678 note=\"key=abc\"\nb=1"),
      ElementsAre("a=1 b=2 tmp.x=3 password=*** card=*** note=\"key=***\" | b=1 password='***' "
                  "card='***' note='key=***'"));
}

TEST(Filters, PatternsSpareIds) {
  EXPECT_THAT(
      outcome_of(R"(parser: {type: logfmt, body: m}, filters: [{type: redact, patterns: '\d{4}'}])",
                 "m=x span_id=a1234 pin=1234"),
      ElementsAre("x | span_id='a1234' pin='***'"));
}

TEST(Filters, SamplingKeepsWholeTracesAndSmallerSharesAreSubsets) {
  sim::SeededRandom random(1);
  std::string text;
  for (int trace = 0; trace < 2000; ++trace) {
    const std::string id = trace % 2 == 0 ? random.id().hex() : std::to_string(trace);
    text += fmt::format("trace_id={0} n=1\ntrace_id={0} n=2\n", id);
  }
  text.pop_back();
  const auto kept = [&](int percent) {
    return outcome_of(
        fmt::format(
            "parser: {{type: logfmt, body: trace_id}}, filters: [{{type: sample, percent: {}}}, "
            "{{type: remove, attributes: n}}]",
            percent),
        text);
  };
  const auto few = kept(10);
  EXPECT_NEAR(few.size(), 400, 80);
  EXPECT_EQ(2 * std::set(few.begin(), few.end()).size(), few.size());
  const auto more = kept(50);
  for (const std::string& line : few) EXPECT_THAT(more, testing::Contains(line));
  EXPECT_EQ(kept(100).size(), 4000U);
  EXPECT_EQ(kept(0).size(), 0U);
}

TEST(Filters, ThrottleAndDedupeForgetAfterTheirWindow) {
  FilterChain throttle = fuzz::chain_of("filters: [{type: throttle, limit: 2, window: 10s}]")();
  FilterChain dedupe = fuzz::chain_of("filters: [{type: dedupe, window: 10s}]")();
  const PayloadPtr events = payload_of({"a", "b", "a", "c"});
  for (const auto& [seconds, throttled, deduped] :
       {std::tuple{0, 2U, 3U}, {9, 0U, 0U}, {10, 2U, 3U}}) {
    EXPECT_EQ(throttle.run(events, 0, 4, Timestamp(seconds * 1s)).events->count(), throttled);
    EXPECT_EQ(dedupe.run(events, 0, 4, Timestamp(seconds * 1s)).events->count(), deduped);
  }
}

TEST(Filters, DerivedEventsOutliveTheirSourceAndLocalOnesAreNeverQueued) {
  EXPECT_THAT(
      outcome_of(
          R"(parser: logfmt, filters: [{type: metric, name: took, value: attributes.ms, labels: [path]},
                            {type: metric, name: secret, local: true}, {type: drop, when: 'kind == "log"'}])",
          "path=\"/a\\\"\" ms=1.5\nms=slow"),
      ElementsAre(
          R"(took{path="/a\""} 1.5 | path='/a"' metric.name='took' metric.type='gauge' metric.value=1.5 weir.observed=true)"));
}

TEST(Parsers, CsvCutsANameThatEachRowWouldRepeat) {
  EXPECT_THAT(outcome_of("parser: csv", std::string(50'000, 'a') + ",b\n1,2"),
              ElementsAre("1,2 | " + std::string(256, 'a') + "=1 b=2"));
}

}  // namespace
}  // namespace weir::test
