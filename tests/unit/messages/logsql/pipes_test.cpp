#include "messages/base/lookup.hpp"
#include "messages/logsql/rows_block.hpp"
#include "messages/logsql/tally.hpp"
#include "tests/unit/messages/logsql/asking.hpp"

namespace weir::test {
namespace {

using Form = logsql::Request::Form;

logsql::Rows orders() {
  return stored(
      {{{"_msg", "paid a=1"}, {"user", "ann"}, {"ms", "30"}, {"_level", "info"}},
       {{"_msg", R"({"a":{"b":"é\n"},"user":"","c":null})"}, {"user", "bob"}, {"ms", "1.5"}},
       {{"_msg", R"(failed a="x y" user=eve)"},
        {"user", "ann"},
        {"ms", "200"},
        {"_level", "error"}},
       {{"_msg", "idle"}}});
}

TEST(LogsqlPipes, UnpackAndRenameEachRow) {
  EXPECT_THAT(answer("a | unpack_logfmt keep_original_fields | a:* | fields user, a", orders()),
              ElementsAre("user=ann a=1", "user=ann a=x y"));
  EXPECT_THAT(answer("ms:<2 | unpack_json | rename a.* as x_* | delete _*", orders()),
              ElementsAre("ms=1.5 x_b=é\n"));
  EXPECT_THAT(
      answer("failed | extract 'a=<a> user=<user>' | math ms / 8 + 2 * 3 ^ 2 | keep a, user, m*",
             orders()),
      ElementsAre("user=eve ms=200 ms / 8 + 2 * 3 ^ 2=43 a=x y"));
}

TEST(LogsqlPipes, HiddenFieldsShowOnlyWhenNamed) {
  EXPECT_THAT(
      answer("_level:error | sort by (_time) | _level:* | delete _time, _s*, _msg", orders()),
      ElementsAre("user=ann ms=200"));
  EXPECT_THAT(answer("failed | fields u*, _seq | sort by (ms) limit 1", orders()),
              ElementsAre("user=ann _seq=2"));
  EXPECT_THAT(answer("failed | limit 1 | fields u*, _level", orders()),
              ElementsAre("user=ann _level=error"));
  EXPECT_THAT(answer("*:error", orders()), ElementsAre());
}

TEST(LogsqlPipes, ASelectorPassesNoRowWithoutAStream) {
  EXPECT_THAT(answer("* | fields ms | filter {a!=b}", orders()), ElementsAre());
  EXPECT_THAT(answer("* | count() if ({a not_in (b.c, d)})", orders()),
              ElementsAre(R"(count(*) if ({a!~"b\\.c|d"})=4)"));
}

TEST(LogsqlPipes, ValuesHaveOneOrder) {
  const Strings order{"",
                      "-5",
                      "2",
                      "10",
                      "1KiB",
                      "9007199254740992",
                      "9007199254740993",
                      "2026-01-31T12:00:00Z",
                      "2026-01-31T12:00:00.5Z",
                      "a2",
                      "a10",
                      "a010",
                      "b"};
  Strings wanted;
  for (const std::string& value : order) wanted.push_back(value.empty() ? "" : "v=" + value);
  EXPECT_EQ(answer("* | sort by (v) | fields v", rows_with("v", {order.rbegin(), order.rend()})),
            wanted);
}

TEST(LogsqlPipes, RowsOfOneTimeGoByTheirArrival) {
  const auto rows = rows_with("_time", Strings(20, "2026-01-31T11:00:00Z"));
  EXPECT_THAT(answer("* | sort by (_time desc) limit 2 | fields _seq", rows),
              ElementsAre("_seq=19", "_seq=18"));
  EXPECT_THAT(answer("* | sort by (_time) offset 9 limit 2 | fields _seq", rows),
              ElementsAre("_seq=9", "_seq=10"));
}

TEST(LogsqlPipes, PartitionsGoByTheirValuesHoweverRowsAreSplit) {
  const auto rows = rows_with("host", {"h10", "h3", "h2", "h3", "h1"});
  const std::string query = "* | sort by (_time) partition by (host) limit 1 | head 3 | keep host";
  for (const size_t block_size : {1, 2, 5})
    EXPECT_THAT(answer(query, rows, block_size), ElementsAre("host=h1", "host=h2", "host=h3"));
}

TEST(LogsqlPipes, FiguresAreNamedAfterTheirText) {
  EXPECT_THAT(answer("* | stats by (user) count(), avg(ms) if (ms:>1 or -a), quantile(0.5, ms) q",
                     orders()),
              ElementsAre("count(*)=1 avg(ms) if (ms:>1 or !a)=NaN",
                          "user=ann count(*)=2 avg(ms) if (ms:>1 or !a)=115 q=200",
                          "user=bob count(*)=1 avg(ms) if (ms:>1 or !a)=1.5 q=1.5"));
  EXPECT_THAT(answer("nothing | count() n, sum(ms) s, min(ms) m", orders()),
              ElementsAre("n=0 s=NaN"));
}

TEST(LogsqlPipes, FiguresDoNotDependOnHowRowsAreSplit) {
  const std::string query = "* | quantile(0.9, v) q, quantile(1, v) top, count_uniq(v) n";
  const auto few = rows_with("v", numbers(100'001, 100'001 + logsql::most_exact_values));
  EXPECT_THAT(answer(query, few, 4000), ElementsAre("q=109001 top=110000 n=10000"));
  // Neither scan, one of them, or the only one has too many values to stay exact.
  const auto many = rows_with("v", numbers(100'001, 112'001));
  for (const size_t block_size : {1000, 11'000, 12'000})
    EXPECT_THAT(answer(query, many, block_size), ElementsAre("q=111000 top=112000 n=12000"));
}

TEST(LogsqlValues, AreWrittenAsVictoriaLogsWritesThem) {
  EXPECT_EQ(plain_number(1e23), "100000000000000000000000");
  EXPECT_EQ(plain_number(-1.5e-7), "-0.00000015");
  EXPECT_EQ(logsql::time_text(noon + 120ms), "2026-01-31T12:00:00.12Z");
  EXPECT_EQ(logsql::bucket_of("0.29", {0.01}), "0.29");
  EXPECT_EQ(logsql::bucket_of("-3", {10}), "-10");
  EXPECT_EQ(logsql::bucket_of("10.1.2.3", {256}), "10.1.2.0");
  EXPECT_EQ(logsql::bucket_of("100s", {45e9}), "1m30s");
}

TEST(LogsqlValues, WholeNumbersShareTheBucketsOfFractions) {
  const auto rows = rows_with("v", {"5", "6.5", "7", "7.5", "8"});
  EXPECT_THAT(answer("* | stats by (v:2.5) count() n", rows), ElementsAre("v=5 n=3", "v=7.5 n=2"));
  EXPECT_EQ(logsql::bucket_of("7", {1, 0.5}), "6.5");
  EXPECT_EQ(logsql::bucket_of("0", {0.5}), "0");
}

TEST(LogsqlScan, ReadsAColumnOnlyIfARowNeedsIt) {
  const auto columns_read = [](const std::string& query) {
    Budget budget(gib, forever);
    const auto plan = must(logsql::Plan::compile({query}));
    const logsql::Rows rows = orders();
    fuzz::ColumnBlock block(rows);
    block.feed(*plan.scan(budget));
    return keys_of(block.read);
  };
  EXPECT_THAT(columns_read("* | count()"), ElementsAre());
  EXPECT_THAT(columns_read("paid user:=nobody"), ElementsAre("user"));
  EXPECT_THAT(columns_read("* | sort by (_time desc) limit 1 | fields ms"), ElementsAre("ms"));
  EXPECT_THAT(columns_read("ms:* | rename user as u | stats by (u) count()"),
              ElementsAre("ms", "user"));
}

TEST(LogsqlScan, WantsNoOlderRowsOnceItHasTheNewest) {
  const auto wants = [](const std::string& query, Timestamp latest) {
    Budget budget(gib, forever);
    const auto plan = must(logsql::Plan::compile({.text = query, .limit = 2}));
    const auto scan = plan.scan(budget);
    const logsql::Rows rows = orders();
    fuzz::ColumnBlock(rows).feed(*scan);
    return scan->wants(noon - 2h, latest);
  };
  EXPECT_FALSE(wants("*", noon - 1h + 1s));
  EXPECT_TRUE(wants("*", noon - 1h + 2s));
  EXPECT_TRUE(wants("idle", noon - 2h));
  EXPECT_TRUE(wants("* | unpack_json", noon - 2h)) << "a row's text may hold another _time";
  EXPECT_FALSE(wants("* | limit 4", noon));
}

TEST(LogsqlScan, KeepsToItsBudget) {
  const auto rows = rows_with("v", numbers(0, 4000));
  const auto outcome = [&](const std::string& query, uint64_t bytes, Duration time) {
    Budget budget(bytes, time);
    return error_of(fuzz::search({query}, rows, 100, budget));
  };
  for (const char* query :
       {"*", "* | sort by (v)", "* | uniq (v)", "* | count_uniq(v)", "* | quantile(0.5, v)"})
    EXPECT_THAT(outcome(query, 200 * kib, forever), HasSubstr("of memory")) << query;
  for (const char* query :
       {"* | sort by (v desc) limit 9", "* | uniq (v) limit 9", "* | math v + 1 x | max(x)"})
    EXPECT_EQ(outcome(query, 200 * kib, forever), "no error") << query;
  EXPECT_THAT(outcome("* | count()", gib, 0s), HasSubstr("takes over"));
}

TEST(LogsqlScan, CanBeCancelledWithinOneLongValue) {
  const auto outcome = [](const std::string& query, const std::string& message) {
    int checks = 0;
    Budget budget(gib, forever, [&] { return ++checks > 50; });
    return error_of(fuzz::search(logsql::Request{query}, rows_with("_msg", {message}), 1, budget));
  };
  EXPECT_EQ(outcome("aa", "aaa"), "no error");
  EXPECT_THAT(outcome("aa", std::string(50'000, 'a') + " aa"), HasSubstr("cancelled"));
  EXPECT_THAT(outcome("* | unpack_logfmt fields (b)", join(Strings(50'000, "a=1"), " ")),
              HasSubstr("cancelled"));
}

TEST(LogsqlScan, AHundredThousandNamesNeedNoColumnEach) {
  logsql::Rows rows(1000);
  for (size_t name = 0; name < 100'000; ++name)
    rows[name / 100].push_back({"f" + std::to_string(name), "x"});
  rows = stored(std::move(rows));
  Budget budget(128 * mib, forever);
  const auto plan = must(logsql::Plan::compile(
      {.text = "f*:x | sort by (_time) | delete _*", .form = Form::field_names, .limit = 0}));
  const auto scan = plan.scan(budget);
  logsql::RowsBlock block(rows);
  scan->take(block, noon - 1h, noon);
  EXPECT_EQ(must(plan.merge(scan->finish(), budget, {})).size(), 100'000);
}

TEST(LogsqlForms, AddTheirOwnPipes) {
  EXPECT_THAT(answer(logsql::Request{.text = "* | fields ms", .limit = 2, .skip = 1}, orders()),
              ElementsAre("ms=200", "ms=1.5"));
  EXPECT_THAT(
      answer(logsql::Request{.text = "* | fields ms", .form = Form::tail, .limit = 3}, orders()),
      ElementsAre("ms=1.5", "ms=200", ""));
  EXPECT_THAT(answer(logsql::Request{.text = "* | limit 1",
                                     .start = noon - 1h + 3s,
                                     .form = Form::hits,
                                     .step = 2s,
                                     .by = {"user"}},
                     orders()),
              ElementsAre("_time=2026-01-31T11:00:02Z user= hits=1",
                          "_time=2026-01-31T11:00:02Z user=ann hits=1"));
  EXPECT_THAT(
      answer(logsql::Request{.text = "*", .form = Form::field_values, .limit = 2, .by = {"user"}},
             orders()),
      ElementsAre("value=ann hits=2", "value= hits=1"));
  EXPECT_THAT(
      answer(logsql::Request{.text = "*", .form = Form::field_names, .containing = "ms"}, orders()),
      ElementsAre("value=_msg hits=4", "value=ms hits=3"));
  const auto plan = logsql::Plan::compile(
      {.text = "* | by (a) count() n, sum(b) s | math n / s r | rename n m | rm s",
       .form = Form::stats});
  EXPECT_THAT(must(plan).figures(), ElementsAre("m", "r"));
}

TEST(LogsqlForms, RefusePipesThatDoNotFitThem) {
  EXPECT_THAT(
      answer(logsql::Request{.text = "* | math 1 | top 3 (a)", .form = Form::tail}, {}),
      ElementsAre("line 1, column 14: 'top' needs all rows first, so it cannot follow new ones"));
  EXPECT_THAT(answer(logsql::Request{.text = "* | uniq (a)", .form = Form::stats}, {}),
              ElementsAre(HasSubstr("need a 'stats' pipe")));
  EXPECT_THAT(
      answer(logsql::Request{.text = "* | head | count()", .form = Form::stats, .step = 1s}, {}),
      ElementsAre(HasSubstr("column 5: 'head'")));
  EXPECT_THAT(answer(logsql::Request{.text = "*", .extra_filters = {"a | count()"}}, {}),
              ElementsAre(HasSubstr("no pipes")));
}

TEST(LogsqlContext, FindsNeighboursAmongAThousandRowsOfOneTime) {
  const auto rows = rows_with("_time", Strings(1000, "2026-01-31T11:00:00Z"));
  EXPECT_THAT(answer("_time:[2026-01-31T11:00:00Z,2026-01-31T11:00:00Z] _stream_id:" +
                         logsql::stream_id_of(R"({service="shop"})") +
                         " _seq:=500 | stream_context before 2 after 1 | fields _seq",
                     rows, 64),
              ElementsAre("_seq=498", "_seq=499", "_seq=500", "_seq=501"));
}

TEST(LogsqlContext, FindsNeighboursDaysAwayInTheSameStreamOnly) {
  const auto rows =
      stored({{{"_time", "2026-01-20T00:00:00Z"}, {"_msg", "a"}},
              {{"_time", "2026-01-25T00:00:00Z"}, {"_msg", "b"}},
              {{"_time", "2026-01-30T00:00:00Z"}, {"_msg", "other"}, {"_stream", "{}"}},
              {{"_time", "2026-01-30T00:00:01Z"}, {"_msg", "hit"}},
              {{"_time", "2026-01-30T05:00:00Z"}, {"_msg", "c"}}});
  EXPECT_THAT(answer("hit | stream_context before 1 after 9 | fields _msg", rows),
              ElementsAre("_msg=b", "_msg=hit", "_msg=c"));
  EXPECT_THAT(answer("hit | stream_context before 1 after 9 time_window 5h | fields _msg", rows),
              ElementsAre("_msg=hit", "_msg=c"));
  EXPECT_THAT(answer("a or c | stream_context after 1 | fields _msg", rows),
              ElementsAre("_msg=a", "_msg=b", "_msg=---", "_msg=c", "_msg=---"));
}

TEST(LogsqlContext, EachMatchBeginsARunOfItsOwn) {
  EXPECT_THAT(
      answer("1 or 2 | stream_context before 1 after 2 | fields _msg",
             rows_with("_msg", numbers(0, 9))),
      ElementsAre("_msg=0", "_msg=1", "_msg=---", "_msg=2", "_msg=3", "_msg=4", "_msg=---"));
}

TEST(LogsqlContext, AsksAFewTimesForManyMatches) {
  Budget budget(gib, forever);
  int requests = 0;
  const logsql::Request request{"v:~'0$' | stream_context before 3 after 3 | -_msg:* | count() n"};
  const auto found =
      fuzz::search(request, rows_with("v", numbers(0, 1000)), 128, budget, &requests);
  EXPECT_EQ(value_of(must(found).at(0), "n"), "697");
  EXPECT_LE(requests, 5);
  EXPECT_THAT(answer("* | stream_context after 1", rows_with("v", numbers(0, 5001)), 1000),
              ElementsAre(HasSubstr("at most 5000 rows")));
}

}  // namespace
}  // namespace weir::test
