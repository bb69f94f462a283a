#include <cmath>

#include "messages/codecs/capnp/bus_text.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

/// The JSON has the schema's names, so it shows a member that went into the wrong field.
void expect_fields(const BusEvent& event, std::string_view json) {
  EXPECT_EQ(body_to_json(event), json);
  EXPECT_EQ(body_to_json(must(decode_bus_event(encode(event)))), json);
}

TEST(BusCodec, AMemberHasEachValueInItsOwnField) {
  const Member member{
      {"n",   "i",   "inc",  "svc", "c",   "s", "h",  {{"rpc", 7}}, "v", {"r1", "r2"},
       {"p"}, {"q"}, {"st"}, true,  "cfg", "a", "ra", "why",        2,   {"u"}},
      MemberState::maintenance,
      Timestamp(1s),
      3,
      false,
      "old",
      1,
      from_nanoseconds(9),
      true};
  const std::string json =
      R"({"name":"n","id":"i","incarnation":"inc","service":"svc","cluster":"c","site":"s",)"
      R"("host":"h","ports":[{"name":"rpc","number":7}],"version":"v","roles":["r1","r2"],)"
      R"("pipes":["p"],"queues":["q"],"streams":["st"],"managed":true,"config":"cfg",)"
      R"("artifact":"a","refusedArtifact":"ra","refusal":"why","state":"maintenance",)"
      R"("since":"1970-01-01T00:00:01Z","number":3,"draining":false,"replaces":"old",)"
      R"("apmCopies":2,"apmCopy":1,"apmSince":9,"apmHasGap":true,"apmUnmerged":["u"]})";
  expect_fields({EventType::member_updated, member}, json);
  expect_fields({EventType::complete_topology, Topology{{{"n", member}}}},
                R"({"services":[{"name":"svc","clusters":[{"name":"c","partitions":[{"site":"s",)"
                R"("members":[)" +
                    json + R"(]}]}]}],"homes":[]})");
}

TEST(BusCodec, AHomeHasEachValueInItsOwnField) {
  const Home home{"s",
                  "p",
                  "pid",
                  {"m"},
                  {"src"},
                  4,
                  5,
                  Timestamp(2s),
                  true,
                  false,
                  {{"m", "mid"}},
                  {{from_nanoseconds(7), "a", "b", "why", true}}};
  const std::string json =
      R"({"stream":"s","primary":"p","primaryId":"pid","mirrors":["m"],"sources":["src"],)"
      R"("epoch":4,"revision":5,"since":"1970-01-01T00:00:02Z","retired":true,"guarded":false,)"
      R"("inSync":[{"node":"m","id":"mid"}],)"
      R"("history":[{"time":7,"from":"a","to":"b","reason":"why","whole":true}]})";
  expect_fields({EventType::stream_assigned, home}, json);
  expect_fields({EventType::complete_topology, Topology{.homes = {{"s", home}}}},
                R"({"services":[],"homes":[)" + json + "]}");
}

TEST(BusCodec, ATenantHasEachValueInItsOwnField) {
  const Tenant tenant{"t", {{"tok", "dig", {"read"}}}, {"s*"}, {"d"}, {1, 2, 3}, {"gone"}};
  const std::string json =
      R"({"name":"t","tokens":[{"name":"tok","digest":"dig","rights":["read"]}],"streams":["s*"],)"
      R"("domains":["d"],"bytesPerSecond":1,"diskBytes":2,"maxStreams":3,"revoked":["gone"]})";
  expect_fields({EventType::tenant_created, tenant}, json);
  expect_fields({EventType::complete_tenant, Tenants{{"t", tenant}}},
                R"({"tenants":[)" + json + "]}");
}

TEST(BusCodec, TheOtherBodiesHaveEachValueInItsOwnField) {
  expect_fields({EventType::topic_created, Named{"n"}}, R"({"name":"n"})");
  expect_fields({EventType::cleanup_member, Cleanup{"m", "i"}}, R"({"member":"m","id":"i"})");
  expect_fields({EventType::ping, Ping{"m", {1, 2, 3}}},
                R"({"member":"m","load":1,"memory":2,"inFlight":3})");
  expect_fields({EventType::custom, Custom{"t", "k", std::string("\0\xFF", 2)}},
                R"({"type":"t","key":"k","dataBase64":"AP8="})");
  expect_fields({EventType::artifact_updated, Artifact{"i", "h", "s", "c", "m", true, "x"}},
                R"({"id":"i","hash":"h","site":"s","cluster":"c","member":"m","brokersOwn":true,)"
                R"("sealed":"x"})");
  expect_fields({EventType::member_health, HealthStats{"c", "m", 9, {1, 2, 3}, {4}, {5}}},
                R"({"cluster":"c","member":"m","samples":9,)"
                R"("load":{"average":1,"gradient":2,"secondDerivative":3},)"
                R"("memory":{"average":4,"gradient":0,"secondDerivative":0},)"
                R"("inFlight":{"average":5,"gradient":0,"secondDerivative":0}})");
}

TEST(BusCodec, WildVitalsAreClamped) {
  const BusEvent wild{EventType::ping, Ping{"m", {NAN, -1, 1e300}}};
  EXPECT_EQ(body_to_json(must(decode_bus_event(encode(wild)))),
            R"({"member":"m","load":0,"memory":0,"inFlight":1e+12})");
}

TEST(BusCodec, AStateOfALaterReleaseIsReadAsSuspended) {
  const BusEvent later{EventType::member_updated, Member{{}, static_cast<MemberState>(99)}};
  EXPECT_EQ(must(decode_bus_event(encode(later))).as<Member>().state, MemberState::suspended);
}

}  // namespace
}  // namespace weir::test
