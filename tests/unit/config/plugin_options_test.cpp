#include "nodes/assembly/plugin_table.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

std::string complaint_about(const std::string& yaml) {
  return error_of(parse_config(yaml, "f", {catalog_of(builtin_plugins())}));
}

std::string pipe_of(const std::string& gatherer, const std::string& sender) {
  return "pipes: {p: {gatherer: {" + gatherer + "}, senders: {out: {" + sender + "}}}}";
}

TEST(PluginOptions, AGatherersStepThatCannotWorkIsExplained) {
  for (const auto& [step, cause] : std::map<std::string, std::string>{
           {"filters: [{type: route, stream: p}]", "the pipe's own queue"},
           {"filters: [{type: route, stream: s}]", "would return to the stream 's'"},
           {"parser: {type: regex, patterns: '(?<a>x)'}", "(?P<name>...)"},
           {"parser: {type: timestamp, zone: Berlin}", "no time zone 'Berlin'"},
           {"parser: jsn", "did you mean 'json'?"}}) {
    EXPECT_THAT(complaint_about(pipe_of("type: stream, name: s, " + step, "forwarders: [stdout]")),
                HasSubstr(cause));
  }
}

TEST(PluginOptions, AFilterWithAMemoryBelongsToTheGatherer) {
  EXPECT_THAT(
      complaint_about(pipe_of("type: stream, name: s", "filters: [dedupe], forwarders: [stdout]")),
      HasSubstr("move it to the gatherer's filters"));
}

TEST(PluginOptions, AnUnknownEncodingIsRefused) {
  EXPECT_THAT(complaint_about(
                  pipe_of("type: file, paths: [/x], encoding: klingon", "forwarders: [stdout]")),
              HasSubstr("'klingon' is no character set"));
}

TEST(PluginOptions, AWrongLocationOfAnArchiveIsExplained) {
  for (const auto& [options, cause] : std::map<std::string, std::string>{
           {"root: 'hdfs://host:8020/a'", "write webhdfs://"},
           {"root: 'gs://bucket'", "expected a directory, s3://"},
           {"stream: s, root: 's3://b', access_key: a", "go together"},
           {"stream: s, root: /a, endpoint: 'http://127.0.0.1:1'",
            "is for a root that starts with s3://"},
           {"root: /a, stream: ../up", "'../up'"}}) {
    EXPECT_THAT(complaint_about(pipe_of("type: stream, name: s",
                                        "forwarders: [{type: archive, " + options + "}]")),
                HasSubstr(cause));
  }
}

TEST(PluginOptions, AWrongSettingOfApmIsNamed) {
  for (const auto& [setting, cause] : std::map<std::string, std::string>{
           {"slow: {SQL: fast}", "'fast'"},
           {"clickhouse: {url: 'http://h', database: 'a`b'}", "must be a small letter"},
           {"cassandra: {addresses: ['h:1'], keyspace: 'a\"b'}", "must be a small letter"},
           {"retention: {minutes: 1s}", "10m"}}) {
    EXPECT_THAT(complaint_about("apm: {" + setting + "}"), HasSubstr(cause));
  }
}

}  // namespace
}  // namespace weir::test
