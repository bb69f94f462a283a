#include "nodes/assembly/plugin_table.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

Result<Config> parse(const std::string& yaml, NodeIdentity node = {"n1", "east", {"producer"}}) {
  const auto variables = [](const std::string& name) -> std::optional<std::string> {
    if (name == "SET") return "x: {y}";
    return name == "EMPTY" ? std::optional("") : std::nullopt;
  };
  return parse_config(yaml, "f", {catalog_of(builtin_plugins()), std::move(node), variables});
}

std::string with_sender(const std::string& sender) {
  return "pipes:\n  p:\n    gatherer: {type: stream, name: s}\n    senders:\n      out:\n        " +
         sender + "\n";
}

Result<std::string> path_from(const std::string& value) {
  WEIR_LET(config, parse(with_sender("forwarders: [{type: file, path: '" + value + "'}]")));
  return config.pipes[0].senders[0].forwarders[0]["path"].text;
}

TEST(Config, FillsInTheDefaults) {
  const Config config = must(parse("streams:\n  other:\n" + with_sender("forwarders: [stdout]")));
  EXPECT_EQ(config.limits.max_event_bytes, 8 * mib);
  EXPECT_EQ(config.streams.at("other"), StreamPolicy{.listed = true});
  EXPECT_TRUE(config.pipes[0].in_place);
  EXPECT_EQ(config.pipes[0].senders[0].fallbacker.type(), "retry");
  EXPECT_THAT(config.effective.to_yaml(),
              testing::AllOf(HasSubstr("retention: 48h"), HasSubstr("max_size: 10GiB"),
                             HasSubstr("format: raw")));
}

TEST(Config, APipeCanReadATenantsStreamInPlace) {
  const Config config = must(parse("pipes: {p: {gatherer: {type: stream, name: acme/s}}}"));
  EXPECT_EQ(config.pipes.at(0).queue.text(), "acme/s");
}

TEST(Config, NamesFileLineAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"pipe:\n", "f:1: unknown key 'pipe'; did you mean 'pipes'?"},
      {with_sender("forwarder: [stdout]"),
       "f:6: pipes.p.senders.out: unknown key 'forwarder'; did you mean 'forwarders'?"},
      {with_sender("forwarders: [{type: file}]"),
       "f:6: pipes.p.senders.out.forwarders[0]: the key 'path' is missing"},
      {with_sender("forwarders: []"),
       "f:6: pipes.p.senders.out.forwarders: needs at least one entry"},
      {"streams:\n  s: {retention: 48}\n", "f:2: streams.s.retention: '48' is not a duration"},
      {"streams:\n  s: {partitions: 0}\n",
       "f:2: streams.s.partitions: '0' is out of range: the least is 1"},
      {"streams:\n  s: {}\n  s: {}\n", "f:3: streams: the key 's' is already given on line 2"},
      {"streams:\n  _s: {}\n", "f:2: streams: '_s' cannot name a stream"},
      {"streams:\n\ts: {}\n", "f:2: the line is indented with a tab"},
      {"streams:\n  s:\u00A0{}\n", "f:2: a no-break space follows the colon"},
      {"pipes:\n  p: {gatherer: {type: syslog, listen: '127.0.0.1:1', transport: udp}}\n"
       "  q: {gatherer: {type: syslog, listen: '127.0.0.1:1', transport: tcp}}\n",
       "f:3: pipes.q: line 2 gives the port 127.0.0.1:1 another 'transport'"},
      {"pipes:\n  p: {place: {role: collector}, gatherer: {type: file, paths: x}, queue: {acks: "
       "replicated}}\n",
       "f:2: pipes.p.queue.acks: a queue that is replicated leaves its node"},
      {"failover: {etcd: []}\n", "f:1: failover.etcd: needs at least one entry"},
      {"failover: {etcd: ['a:1', 'a:1']}\n", "f:1: failover.etcd: 'a:1' is listed twice"},
      {"failover: {etcd: ['http://a:1']}\n", "f:1: failover.etcd[0]: "},
      {"failover: {etcd: ['a:1'], user: u}\n", "f:1: failover: 'user' and 'password' go together"},
      {"failover: {etcd: ['a:1'], tls: {cert: c}}\n", "'tls.cert' and 'tls.key' go together"},
      {"streams: [a\n", "invalid YAML"},
      {"{streams: {}},\n", "f:1: invalid YAML: a stray character"},
      {"streams: {}\n---\n,", "f:3: invalid YAML: a stray character"},
      {"streams: {s: {max_size: ${X}}}\n", "needs quotes"},
      {"streams: {}\n---\npipes: {}\n", "f:3: a second YAML document"},
      {"pipes:\n  p: {gatherer: {type: tcp}}\n",
       "f:2: pipes.p.gatherer: a tcp gatherer needs either 'listen' or 'server'"},
      {"pipes:\n  p: {gatherer: {type: tcp, server: web}}\n",
       "f:2: pipes.p.gatherer.server: there is no server 'web'"},
      {"pipes:\n  s: {gatherer: {type: stream, name: s}, queue: disk}\n",
       "f:2: pipes.s: its events would return to the stream 's'"},
      {"streams: {p: {max_size: 1GiB}}\npipes:\n  p: {gatherer: {type: file, paths: x}, queue: "
       "{max_size: 2GiB}}\n",
       "f:3: pipes.p.queue.max_size: line 1 gives"},
      {"pipes:\n  p: {gatherer: {type: file, paths: x}, queue: {type: memory, max_size: 1GiB}}\n",
       "memory queues may take half"},
      {with_sender("forwarders: [{type: file, path: ~/x}]"), "'~' is not expanded"},
      {"pipes: {p: {gatherer: {type: tcp, listen: 'h:1'}, senders: {s: {forwarders: [{type: tcp, "
       "address: 'h:1'}]}}}}",
       "where the pipe itself listens"},
      {"```yaml\npipes: {}\n```\n", "f:1: this is a Markdown fence"},
      {"a: &a {<<: *a}\nstreams: *a\n", "f:1:"},
  };
  for (const auto& [yaml, message] : cases) {
    EXPECT_THAT(error_of(parse(yaml)), HasSubstr(message)) << yaml;
  }
}

TEST(Config, ReportsAllProblemsAtOnceAndEachOnce) {
  EXPECT_EQ(error_of(parse("pipes:\n  p:\n    gaherer: x\nnode: {memory: lots}\n")),
            "f:3: pipes.p: unknown key 'gaherer'; did you mean 'gatherer'?\n"
            "f:4: node.memory: 'lots' is not a size; write it like 512KiB, 8MiB or 10GB");
}

TEST(Config, SubstitutesValuesAndNeverStructure) {
  EXPECT_EQ(path_from("${SET}/${env:SET}"), "x: {y}/x: {y}");
  EXPECT_EQ(path_from("${UNSET:-a}${EMPTY:-b}${EMPTY}"), "ab");
  EXPECT_EQ(path_from("${UNSET:-${EMPTY:-deep}}"), "deep");
  EXPECT_EQ(path_from("$${SET} costs $5"), "${SET} costs $5");
  EXPECT_THAT(error_of(path_from("${UNSET}")),
              HasSubstr("f:6: pipes.p.senders.out.forwarders[0].path: the environment variable "
                        "'UNSET' is not set"));
  EXPECT_THAT(error_of(path_from("${SET")), HasSubstr("no closing brace"));
}

TEST(Config, KeepsTheContentOfAFileOutOfWhatItPrints) {
  const Scratch scratch;
  const std::string reference = "${file:" + scratch.path() + "/secret}";
  must(replace_file(scratch.path() + "/secret", "hunter2\r\n"));
  EXPECT_EQ(path_from(reference), "hunter2");
  const std::string shown =
      must(parse(with_sender("forwarders: [{type: file, path: '" + reference + "'}]")))
          .effective.to_yaml();
  EXPECT_THAT(shown + error_of(parse("node: {memory: '" + reference + "'}")),
              testing::Not(HasSubstr("hunter2")));
}

TEST(Config, MeansTheSameHoweverItIsSaved) {
  const std::string clean = with_sender("forwarders: [stdout]");
  std::string crlf;
  std::string utf16 = "\xFF\xFE";
  for (const char c : clean) {
    crlf += c == '\n' ? "\r\n" : std::string(1, c);
    utf16 += {c, '\0'};
  }
  const std::string merged = with_sender("<<: {forwarders: [stdout]}");
  for (const std::string& saved :
       {"\xEF\xBB\xBF" + crlf, utf16, "---\n" + clean + "...\n", merged}) {
    EXPECT_EQ(must(parse(saved)).effective.fingerprint(),
              must(parse(clean)).effective.fingerprint());
  }
}

TEST(Config, PlacesPipesByRoleSiteAndName) {
  const std::string yaml = R"(pipes:
  anywhere: {gatherer: {type: stream, name: s}}
  edge: {place: {role: producer, site: [east, west]}, gatherer: {type: stream, name: s}}
  one: {place: {name: n2}, gatherer: {type: stream, name: s}}
)";
  const auto placed = [&](NodeIdentity node) {
    Strings names;
    for (const PipeConfig& pipe : must(parse(yaml, std::move(node))).pipes) {
      names.push_back(pipe.name);
    }
    return names;
  };
  EXPECT_THAT(placed({"n1", "west", {"broker", "producer"}}), ElementsAre("anywhere", "edge"));
  EXPECT_THAT(placed({"n2", "north", {"producer"}}), ElementsAre("anywhere", "one"));
}

TEST(Config, CurlyQuotesAndTabsAreTextInQuotesCommentsAndBlocks) {
  for (const char* body : {"\"Error: “disk full”\"", "x  # it says: “full”",
                           "|\n            a: “b”\n            \tc"}) {
    must(parse(with_sender(
        std::string(
            "forwarders: [stdout]\n        filters:\n        - type: set\n          body: ") +
        body)));
  }
}

TEST(Config, AnErrorShowsNoPartOfASecret) {
  for (const std::string secret : {"ab${tulip", "ab${tulip}", "ab${tulip x}"}) {
    EXPECT_THAT(
        parse("failover: {etcd: ['a:1'], user: u, password: '" + secret + "'}").error().message,
        testing::AllOf(HasSubstr("write $${"), testing::Not(HasSubstr("tulip"))));
  }
}

TEST(Config, OnlyTheMemoryQueuesOfThisNodeMustFitItsMemory) {
  const auto placed = [](const std::string& role) {
    return "  " + role + ": {place: {role: " + role + "}, gatherer: {type: file, paths: x}, " +
           "queue: {type: memory, max_size: 70MiB}}\n";
  };
  const std::string yaml = "pipes:\n" + placed("producer") + placed("collector");
  must(parse(yaml));
  EXPECT_THAT(parse(yaml, {"n1", "east", {"producer", "collector"}}).error().message,
              HasSubstr("adds up to 140MiB"));
}

TEST(Config, AChangeOfMendingIsAChange) {
  EXPECT_EQ(describe_changes(must(parse("")), must(parse("mending: {timeout: 7m}"))),
            "changed mending");
}

}  // namespace
}  // namespace weir::test
