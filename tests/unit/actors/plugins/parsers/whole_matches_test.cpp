#include "actors/plugins/parsers/line_joiner.hpp"
#include "messages/base/text.hpp"
#include "tests/unit/actors/plugins/parser_outcome.hpp"

namespace weir::test {
namespace {

using Cases = std::vector<std::pair<std::string, std::string>>;

/// What the parser makes of each text must end as given. A `!` in front asks for a flag instead.
void expect_endings(const std::string& parser, const Cases& cases) {
  for (const auto& [text, wanted] : cases) {
    const std::string outcome = outcome_of("parser: " + parser, text).back();
    const bool flagged = outcome.find("weir.unparsed") != std::string::npos;
    EXPECT_EQ(flagged, wanted.starts_with('!')) << outcome;
    if (wanted.starts_with('!')) {
      EXPECT_THAT(outcome, HasSubstr(wanted.substr(1)));
    } else {
      EXPECT_THAT(outcome, testing::EndsWith(wanted));
    }
  }
}

TEST(OddValues, CostNoOtherField) {
  Cases cases;
  for (const auto& [json, value] :
       Cases{{"123456789012345678901234567890", "'123456789012345678901234567890'"},
             {"-9223372036854775809", "'-9223372036854775809'"},
             {"1e999", "'1e999'"},
             {"NaN", "'NaN'"},
             {"-Infinity", "'-Infinity'"},
             {"007", "'007'"},
             {"[NaN, 1.10]", "'[NaN,1.10]'"},
             {R"("cut \ud83d")", "'cut \uFFFD'"},
             {R"("\ude00\ud83d\ude00")", "'\uFFFD😀'"},
             {"\"caf\xe9\tx\"", "'caf\xe9\tx'"},
             {R"("\x22\u0000")", std::string("'\"\0'", 4)},
             {R"("C:\data\new")", R"('C:\data\new')"}})
    cases.emplace_back(R"({"a":1,"odd":)" + json + R"(,"z":2})", "| a=1 odd=" + value + " z=2");
  cases.insert(cases.end(), {{R"({"a":,"z":2})", "| z=2"},
                             {R"({"a":1} more)", "!at byte 9, more follows"},
                             {R"({"a":1 "b":2})", "!at byte 8"},
                             {R"({"a":)" + std::string(100'000, '['), "!nested too deeply"}});
  expect_endings("json", cases);
}

TEST(OddValues, ThatGetOneNameAreAllKept) {
  expect_endings("json", {{R"({"u.id":7,"u":{"id":8}})", "| u.id=8 u.id#2=7"},
                          {R"({"a":1,"a#2":2,"a":3,"a":3})", "| a=3 a#3=1 a#2=2"}});
  expect_endings("[container, logfmt]", {{"2026-01-31T12:00:00Z stdout F stream=orders",
                                          "| stream='stdout' stream#2='orders'"}});
}

TEST(WholeMatches, CommonTimes) {
  const std::string time = "@2026-01-02T03:04:05Z";
  Cases cases;
  for (const char* text :
       {"20260102T030405Z", "20260102T040405", "20260102040405", "20260102-040405",
        "2026-01-02 04:04:05 +0100 CET", "2026-01-02 08:34:05 +0530 +0530 m=+0.25",
        "2026-01-01 22:04:05 America/New_York", "2026-01-02T04:04:05+01:00[Europe/Paris]",
        "Fri Jan 02 2026 05:04:05 GMT+0200 (Eastern European Standard Time)",
        "2026-01-02 06:04:05 UTC+3", "Jan 2, 2026, 4:04:05\u202FAM", "2026/01/02 - 04:04:05",
        "Fri Jan  2 03:04:05 UTC 2026", "2026-01-02 03:04:05+00", "02-JAN-2026 04:04:05"})
    cases.emplace_back(text, time);
  cases.insert(cases.end(), {{"202601020404", "@2026-01-02T03:04:00Z"},
                             {"20260102040405250", "@2026-01-02T03:04:05.250Z"},
                             {"1767323045250.5", "@2026-01-02T03:04:05.250500Z"},
                             {"2026-01-02 03:04:05 EST", "!more than one zone"},
                             {"2026-01-02 03:04:05 Mars/Base", "!no time zone"},
                             {"2026-01-02 03:04:05 and more", "!not a time"},
                             {"2026-01-02 13:04 AM", "!not a time"},
                             {"2026-01-02 25:00", "!not a time"},
                             {"01/02/26", "!not a time"},
                             {"639054576000000000", "!.NET ticks"},
                             {"134143344000000000", "!FILETIME"},
                             {"2026-01-02-04", "!not a time"},
                             {"20260102-0404", "@2026-01-02T03:04:00Z"},
                             {"03:04:05", "!not a time"}});
  expect_endings("{type: timestamp, field: body, zone: Europe/Berlin}", cases);
}

TEST(WholeMatches, TimesByTheirFormats) {
  for (const auto& [format, text, wanted] : std::vector<std::array<std::string, 3>>{
           {"%F %T %Z", "2026-01-02 03:04:05 UTC", "@2026-01-02T03:04:05Z"},
           {"%F %T %Z", "2026-01-02 03:04:05 CET", "@2026-01-02T02:04:05Z"},
           {"%F %T %Z", "2026-01-02 03:04:05 EST", "!more than one zone"},
           {"%F %T.%f", "2026-01-02 03:04:05.250000", "@2026-01-02T02:04:05.250Z"},
           {"%F %T,%L%:z", "2026-01-02 03:04:05,250-01:00", "@2026-01-02T04:04:05.250Z"},
           {"%FT%T%.3fZ", "2026-01-02T03:04:05.250Z", "@2026-01-02T03:04:05.250Z"},
           {"%F %H:%M:%E*S", "2026-01-02 03:04:05.25", "@2026-01-02T02:04:05.250Z"},
           {"%Y%m%dT%H%M%S", "20260102T030405", "@2026-01-02T02:04:05Z"},
           {"%Y%m%d", "2026012", "!not a time"},
           {"%y%m%d %H%M%S", "081109 203615", "@2008-11-09T19:36:15Z"},
           {"%Y-%j", "2026-032", "@2026-01-31T23:00:00Z"},
           {"%s.%N", "1767323045.25", "@2026-01-02T03:04:05.250Z"},
           {"%-m/%-d/%Y %l:%M %p", "1/2/2026 12:04 am", "@2026-01-01T23:04:00Z"},
           {"%T", "12:50:00", "@2026-01-31T11:50:00Z"},
           {"%T", "23:50:00", "@2026-01-30T22:50:00Z"},
           {"%m%d %T", "1231 23:00:00", "@2025-12-31T22:00:00Z"}})
    expect_endings("{type: timestamp, field: body, zone: Europe/Berlin, formats: '" + format + "'}",
                   {{text, wanted}});
  for (const std::string format :
       {"yyyy-MM-dd", "%F %I:%M", "%Y-%M-%d", "%F %H:%m:%S", "%G-W%V", "%F %"})
    EXPECT_THROW(fuzz::chain_of("parser: {type: timestamp, formats: '" + format + "'}"),
                 std::invalid_argument)
        << format;
}

TEST(WholeMatches, AContainersTimeIsEnough) {
  expect_endings("[container, multiline, json, timestamp]",
                 {{R"(2026-01-02T03:04:05Z stdout F {"a":1})", "a=1 @2026-01-02T03:04:05Z"},
                  {R"(2026-01-02T03:04:05Z stdout F {"time":"soon"})", "!not a time"}});
}

TEST(WholeMatches, AccessLogs) {
  Cases cases{
      {"shop.example:443 192.0.2.7 - -", "| vhost='shop.example:443' client='192.0.2.7'"},
      {"shop.example ::1 - ada", "| vhost='shop.example' client='::1' user='ada'"},
      {"shop:80 gate.example - -", "| vhost='shop:80' client='gate.example'"},
      {"192.0.2.7, ::1 - -", "| client='192.0.2.7' forwarded_for='192.0.2.7, ::1'"},
      {"shop 192.0.2.7,::1 - -", "| vhost='shop' client='192.0.2.7' forwarded_for='192.0.2.7,::1'"},
      {"gate.example - Ada King", "| client='gate.example' user='Ada King'"},
      {"192.0.2.7 198.51.100.2 - -", "!"},
      {"web_1 | 192.0.2.7 - -", "!"},
      {"Jan 2 03:04:05 box nginx: 192.0.2.7 - ada", "!"},
      {"access.log:192.0.2.7 - -", "!"}};
  const std::string request = R"( [31/Jan/2026:12:00:00 +0000] "-" )";
  for (auto& [text, wanted] : cases) {
    text += request + "400 -";
    if (wanted != "!") wanted += " status=400";
  }
  cases.insert(cases.end(),
               {{"::1 - -" + request + R"(200 5 "curl/8")", R"(bytes=5 extra='"curl/8"')"},
                {"::1 - -" + request + R"(200 5 "-" "a "b" c")", "!closing quote"},
                {"::1 - -" + request + "5120 200", "!the status"}});
  expect_endings("access_log", cases);
}

TEST(WholeMatches, SyslogWithoutATagOrAHost) {
  Cases cases{{"gate1.example.net port 4 is down", "port 4 is down | host='gate1.example.net'"},
              {"192.0.2.7 port 4", "port 4 | host='192.0.2.7'"},
              {"sw-core1 Error: port 4", "Error: port 4 | host='sw-core1'"},
              {"box last message repeated 2 times", "last message repeated 2 times | host='box'"},
              {"gate.example.net: port 4", "port 4 | host='gate.example.net'"},
              {"connection refused: port 4", "connection refused: port 4 |"},
              {"12:30:45 tick", "12:30:45 tick |"},
              {"eth0 is down", "eth0 is down |"},
              {"Link down: port 4", "Link down: port 4 |"},
              {"Warning: too hot", "Warning: too hot |"},
              {"Router kernel: up", "up | host='Router' app='kernel'"},
              {"box app[7]:up", "up | host='box' app='app' pid='7'"},
              {"2026 box app: up", "up | host='box' app='app'"},
              {"mac Google Chrome[12]: up", "up | host='mac' app='Google Chrome' pid='12'"},
              {"box daemon.info dnsmasq[1]: up",
               "up | host='box' facility='daemon' severity='info' app='dnsmasq' pid='1'"},
              {"kern.warn kernel: up", "up | facility='kern' severity='warning' app='kernel'"},
              {"UTC: %LINK-3: up", "up | app='%LINK-3'"},
              {"EST box app: up", "!more than one zone"}};
  for (auto& [text, wanted] : cases) text.insert(0, "Jan 31 12:00:00 ");
  expect_endings("syslog", cases);
  EXPECT_THAT(outcome_of("parser: syslog", "Jan 31 2026 12:00:00 fw : %ASA-6-1: up"),
              ElementsAre("%ASA-6-1: up | host='fw'"));
}

TEST(WholeMatches, Logfmt) {
  expect_endings("{type: logfmt, body: m}",
                 {{R"(a='b c' d=it's e='x m="\ud83d\ude00")", "😀 | a='b c' d='it's' e=''x'"},
                  {"m=no such file", "!m=no such file | m='no'"},
                  {"03:04:05 a=1", "!| a=1 weir.unparsed='the text at column 1"},
                  {R"(a="b"c)", "!column 1"}});
}

TEST(WholeMatches, Csv) {
  expect_endings("{type: csv, body: b}",
                 {{"a,b\n1,\"press \\\"start\\\" twice\"", "press \"start\" twice | a=1"},
                  {"a,b\n1,\"say \\\"hi\\\"\"\n2,\"c:\\\\d\"", "c:\\d | a=2"},
                  {"a,b\n1,\"5\\\"\"", "5\" | a=1"},
                  {"a,b\n1,\"\\\"x\ny\\\"\"", "\"x\ny\" | a=1"},
                  {"a,b\n1,x\\,y", "x,y | a=1"},
                  {"a,b\n1,\"c:\\d\\\"", "c:\\d\\ | a=1"},
                  {"a,b\r\n1,\"x\r\n\r\ny\"\r", "x\r\n\r\ny | a=1"},
                  {"Sales, May\na,b\n1,x", "x | a=1"},
                  {"Sales,May 2026\na,b,c\n1,x,2", "x | a=1 c=2"},
                  {"Who,,What,\na,b,c,d\n1,x,2,3", "x | a=1 c=2 d=3"},
                  {",,b,c\nu,v,x,y", "x | column='u' column_2='v' c='y'"},
                  {"a,b,\n2,x,y", "x | a=2 column='y'"},
                  {"a,b,\nv,x,y", "x | a='v' column='y'"},
                  {"a,b,\n2,x,y,", "!3 fields"},
                  {"a,b\n1,\"x\"y", "!closing quote"},
                  {"1,x\n2,y", "!give 'columns'"}});
}

/// The attributes of each row of a file that follows `earlier` at its path.
Strings rows_of_next_file(std::string_view earlier, std::string_view next, bool truncated) {
  FilterChain chain = fuzz::chain_of("parser: csv")();
  Strings rows;
  for (const auto& [id, text] : {std::pair{"1 7", earlier}, {truncated ? "2 7" : "2 8", next}}) {
    AttributeList attributes;
    attributes.add("file", std::string_view("a.csv"));
    attributes.add(file_id_attribute, std::string_view(id));
    PayloadBuilder builder;
    for (const auto& line : split(text, '\n'))
      builder.add({.attributes = attributes.view(), .body = line});
    const PayloadPtr lines = builder.finish();
    rows.clear();
    chain.run(lines, 0, lines->count())
        .events->for_each([&](uint32_t /*index*/, const Event& event) {
          std::string& row = rows.emplace_back();
          event.attributes.for_each([&](const Attribute& one) {
            if (one.name != "file") row += fmt::format("{}={};", one.name, to_text(one.value));
          });
        });
  }
  return rows;
}

TEST(WholeMatches, ACsvFileWithoutAHeaderHasThatOfTheOneBefore) {
  EXPECT_THAT(rows_of_next_file("user,act\nann,in", "bob,out\ncy,in", true),
              ElementsAre("user=bob;act=out;", "user=cy;act=in;"));
  EXPECT_THAT(rows_of_next_file("user,n\nann,1", "bob,2", false), ElementsAre("user=bob;n=2;"));
}

TEST(WholeMatches, ACsvFileWithANewHeaderHasItsOwn) {
  for (const bool truncated : {false, true}) {
    EXPECT_THAT(rows_of_next_file("a,b\nx,y", "a,c\nv,w", truncated), ElementsAre("a=v;c=w;"));
    EXPECT_THAT(rows_of_next_file("a,b\nx,y", "b,a\nv,w", truncated), ElementsAre("b=v;a=w;"));
    EXPECT_THAT(rows_of_next_file("a,b\nx,y", "c,d,e\nu,v,w", truncated),
                ElementsAre("c=u;d=v;e=w;"));
  }
  EXPECT_THAT(rows_of_next_file("a,b\nx,1", "c,d\nv,2", false), ElementsAre("c=v;d=2;"));
  EXPECT_THAT(rows_of_next_file("a,b\nx,y", "c,d\nv,w", false),
              ElementsAre(HasSubstr("may be a row"), "c=v;d=w;"));
}

TEST(WholeMatches, ACsvFieldOfManyLinesIsNotReadAgainForEach) {
  std::string text = "a,b\n1,\"";
  for (int line = 0; line < 20'000; ++line) text += "\"\"\n";
  expect_endings("{type: csv, body: b}", {{text + "end\"", "\"\nend | a=1"}});
}

TEST(WholeMatches, FilesAsPeopleSaveThem) {
  EXPECT_THAT(
      outcome_of("parser: {type: json, body: m}", "{\"m\":\"a\",}\n\n \t\n{\"m\":\"b\"},\n"),
      ElementsAre("a |", "b |"));
  expect_endings("[{type: csv, body: note}, timestamp]",
                 {{"TIME,Note\n2026-01-02 03:04,x", "x | @2026-01-02T03:04:00Z"}});
}

TEST(WholeMatches, ALineOfTooManyFieldsKeepsItsFirstOnes) {
  std::string line = "m=x";
  for (int field = 0; field < 2000; ++field) line += fmt::format(" f{}=1", field);
  EXPECT_THAT(outcome_of("parser: {type: logfmt, body: m}", line),
              ElementsAre(testing::AllOf(testing::StartsWith(line + " | m='x' f0=1"),
                                         testing::EndsWith("'it has over 1000 fields'"))));
}

TEST(Filters, AShortTraceIdIsSampledLikeItsPaddedForm) {
  for (const std::string zeros : {"", "0000000000000000"}) {
    EXPECT_THAT(outcome_of("parser: logfmt, filters: [{type: sample, percent: 1}]",
                           fmt::format("trace_id={0}0affffffffffffff\ntrace_id={0}0a00000000000000",
                                       zeros)),
                ElementsAre(HasSubstr("ffff")));
  }
}

TEST(WholeMatches, DockerLinesKeepTheirOtherFields) {
  expect_endings("container",
                 {{R"({"log":"a\n","time":"2026-01-31T12:00:00Z","tag":"t"})", "a | tag='t'"}});
}

}  // namespace
}  // namespace weir::test
