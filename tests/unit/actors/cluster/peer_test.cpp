#include "actors/cluster/peer.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <deque>

#include "messages/base/crypto.hpp"

namespace weir {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Holds what is sent until the test passes it on.
struct HeldLink final : Link {
  void listen(Listener /*listener*/) override {}
  void send(std::string message) override {
    unsent += message.size();
    held.push_back(std::move(message));
  }
  [[nodiscard]] uint64_t unsent_bytes() const override { return unsent; }
  [[nodiscard]] uint64_t received_bytes() const override { return received; }

  std::deque<std::string> held;
  uint64_t unsent = 0;
  uint64_t received = 0;
};

class PeerTest : public testing::Test {
 protected:
  PeerTest() { exchange(); }

  static void pass(HeldLink& from, Peer& to) {
    for (const std::string& message : std::exchange(from.held, {}))
      ASSERT_TRUE(to.on_message(message));
    from.unsent = 0;
  }

  void exchange() {
    pass(*out, server);
    pass(*back, client);
  }

  void call(const std::string& request, const Attempt& attempt) {
    client.call("method", request, attempt,
                Reply<std::string>([this](const Result<std::string>& answer) {
                  answers.push_back(answer ? *answer : answer.error().message);
                }));
  }

  std::vector<std::string> answers;
  std::vector<std::pair<uint64_t, Attempt>> served;
  std::shared_ptr<HeldLink> out = std::make_shared<HeldLink>();
  std::shared_ptr<HeldLink> back = std::make_shared<HeldLink>();
  Peer client{out, {.name = "client"}, {}};
  Peer server{back,
              {.name = "server"},
              [this](const Caller& caller, uint64_t number, const std::string&, std::string_view) {
                served.emplace_back(number, caller.attempt);
              }};
};

struct ProvingSide {
  ProvingSide(const std::string& name, const std::string& challenge, bool dialled, PeerTerms terms)
      : peer(link, {.name = name, .challenge = challenge}, {}, dialled, std::move(terms)) {}

  Result<> hear(ProvingSide& other) {
    for (const std::string& message : std::exchange(other.link->held, {}))
      WEIR_TRY(peer.on_message(message));
    return {};
  }

  std::shared_ptr<HeldLink> link = std::make_shared<HeldLink>();
  Peer peer;
};

Result<> shake_hands(ProvingSide& dialler, ProvingSide& acceptor) {
  WEIR_TRY(dialler.hear(acceptor));
  WEIR_TRY(acceptor.hear(dialler));
  return dialler.hear(acceptor);
}

PeerTerms asking_for(const std::string& secret) { return {true, true, {secret}}; }

TEST(PeerProof, OneSharedSecretMakesAPeer) {
  ProvingSide dialler("a", "1", true, {.secrets = {"other", "secret"}});
  ProvingSide acceptor("b", "2", false, asking_for("secret"));
  ASSERT_TRUE(shake_hands(dialler, acceptor));
  EXPECT_NE(acceptor.peer.hello(), nullptr);
  EXPECT_TRUE(dialler.peer.has_tokens());
}

TEST(PeerProof, AStrangerWhoDialsIsSentNothingToGuessFrom) {
  ProvingSide dialler("a", "1", true, {.secrets = {"guess"}});
  ProvingSide acceptor("b", "2", false, asking_for("secret"));
  EXPECT_FALSE(shake_hands(dialler, acceptor));
  EXPECT_TRUE(acceptor.link->held.empty());
  EXPECT_TRUE(dialler.peer.awaits_verdict());
}

TEST(PeerProof, ADiallerAsksForItToo) {
  ProvingSide dialler("a", "1", true, asking_for("secret"));
  ProvingSide acceptor("b", "2", false, {});
  EXPECT_FALSE(shake_hands(dialler, acceptor));
  EXPECT_EQ(dialler.peer.hello(), nullptr);
}

TEST(PeerProof, ItIsOfNoUseOnAnotherLink) {
  ProvingSide dialler("a", "1", true, {.secrets = {"secret"}});
  ProvingSide first("b", "2", false, asking_for("secret"));
  ProvingSide second("b", "3", false, asking_for("secret"));
  ASSERT_TRUE(dialler.hear(first));
  EXPECT_FALSE(second.hear(dialler));
}

TEST(PeerProof, TheFirstTokenEndsTheLinksOfStrangersAlone) {
  for (const std::string key : {"the mesh's", "another"}) {
    ProvingSide dialler("a", "1", true, {.secrets = {key}});
    ProvingSide acceptor("b", "2", false, {});
    ASSERT_TRUE(shake_hands(dialler, acceptor));
    EXPECT_EQ(acceptor.peer.set_terms(asking_for("the mesh's")).has_value(), key != "another");
  }
}

TEST_F(PeerTest, ACallThatIsOnItsWayWhenAnEarlierOneFailsIsRefused) {
  const Attempt attempt;
  call("first", attempt);
  exchange();
  server.answer(served[0].first, fail(Code::full, "full"));
  call("second", attempt);
  call("other", Attempt());
  exchange();
  EXPECT_TRUE(served[1].second.abandoned());
  EXPECT_FALSE(served[2].second.abandoned());
  EXPECT_TRUE(attempt.abandoned());
}

TEST_F(PeerTest, AWaitIsCalledOffWithItsAttempt) {
  const Attempt life;
  call("wait", life.branch());
  exchange();
  life.abandon();
  ASSERT_TRUE(client.tick());
  exchange();
  EXPECT_TRUE(served[0].second.abandoned());
}

TEST_F(PeerTest, APeerThatReadsNothingGetsNoMoreBuffered) {
  for (int i = 0; i < 20; ++i) call(std::string(1 * mib, 'x'), Attempt());
  EXPECT_LT(out->unsent, Peer::most_unsent_bytes + 2 * mib);
  ASSERT_EQ(answers.size(), 4);
  EXPECT_THAT(answers[0], HasSubstr("backed up"));
  exchange();
  for (const auto& [number, attempt] : served) server.answer(number, std::string(4 * mib, 'y'));
  EXPECT_LT(back->unsent, Peer::most_unsent_bytes + 5 * mib);
}

TEST_F(PeerTest, AnyBytesShowLifeAndTwoSilentSecondsEndIt) {
  for (int i = 0; i < 10; ++i) {
    ++out->received;
    EXPECT_TRUE(client.tick());
  }
  EXPECT_EQ(out->held.size(), 10);
  for (int i = 0; i < 3; ++i) EXPECT_TRUE(client.tick());
  EXPECT_FALSE(client.tick());
}

struct Older {
  std::string name;
  friend auto fields(Older& it) { return std::tie(it.name); }
};

struct Newer {
  std::string name;
  uint64_t added = 7;
  friend auto fields(Newer& it) { return std::tie(it.name, it.added); }
};

TEST(Packing, NeighbouringReleasesReadEachOther) {
  EXPECT_EQ(
      unpack<std::vector<Older>>(pack(std::vector<Newer>{{"a", 1}, {"b", 2}})).value().at(1).name,
      "b");
  EXPECT_EQ(unpack<Newer>(pack(Older{"a"})).value().added, 7);
  const std::string whole = pack(std::vector<Newer>{{"a", 1}, {"b", 2}});
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_FALSE(unpack<std::vector<Newer>>(whole.substr(0, size))) << size;
}

TEST(BusEvents, EachTypeHasTheNameAndTopicThatTheSchemaGivesIt) {
  std::vector<std::string> firsts;
  std::string_view topic;
  for (const char* json :
       {R"({"serviceCreated":{}})", R"({"memberForgotten":{}})", R"({"instanceStarted":{}})",
        R"({"instanceReadyToShutdown":{}})", R"({"artifactUpdated":{}})", R"({"cleanupEnded":{}})",
        R"({"memberHealth":{}})", R"({"memberFault":{}})", R"({"completeTenant":{}})",
        R"({"domainsRemoved":{}})", R"({"topicCreated":{}})", R"({"topicRemoved":{}})",
        R"({"ping":{}})"}) {
    const BusEvent event = decode_bus_event(encode(bus_event_from_json(json).value())).value();
    if (std::exchange(topic, event.topic()) != event.topic()) firsts.push_back(type_name_of(event));
  }
  EXPECT_THAT(firsts, ElementsAre("serviceCreated", "instanceStarted", "artifactUpdated",
                                  "memberHealth", "completeTenant", "topicCreated", "ping"));
}

TEST(Crypto, OnlyTheKeyOpensWhatIsUnchanged) {
  SystemRandom random;
  const std::string key = make_key(random);
  std::string sealed = encrypt(key, "password: hunter2", random);
  EXPECT_EQ(sealed.find("hunter2"), std::string::npos);
  EXPECT_EQ(decrypt(key, sealed), "password: hunter2");
  EXPECT_EQ(decrypt(key, encrypt(key, "", random)), "");
  EXPECT_FALSE(decrypt(make_key(random), sealed));
  sealed[14] ^= 1;
  EXPECT_FALSE(decrypt(key, sealed));
}

}  // namespace
}  // namespace weir
