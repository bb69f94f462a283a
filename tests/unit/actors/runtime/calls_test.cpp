#include "actors/runtime/call_client.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

constexpr Call<std::string(std::string)> echo_call{"broker.echo"};

class OwnCalls : public testing::Test {
 protected:
  OwnCalls() {
    server_.serve(echo_call, [](const Caller& caller, Reply<std::string> done,
                                const std::string& text) { done(caller.node + ": " + text); });
  }

  template <class Method>
  std::string ask(const std::string& node, Method method, const Attempt& attempt = {}) {
    std::string answer = "no answer";
    client_.call(node, method, attempt, Reply<std::string>([&](const Result<std::string>& outcome) {
                   answer = outcome.value_or(error_of(outcome));
                 }),
                 "hello");
    return answer;
  }

  Watched<BrokerContact> broker_;
  CallServer server_{"a", broker_};
  CallClient client_{"a", true, server_, {}};
};

TEST_F(OwnCalls, TheBrokersCallsAreServedOnlyWhileTheNodeIsTheBroker) {
  EXPECT_EQ(ask("a", echo_call), "a is not the broker");
  broker_.set({.name = "a"});
  EXPECT_EQ(ask("a", echo_call), "a: hello");
}

TEST_F(OwnCalls, AnUnknownCallFailsAndAbandonsItsAttempt) {
  const Attempt attempt;
  EXPECT_EQ(ask("a", Call<std::string(std::string)>{"node.later"}, attempt),
            "a does not serve 'node.later'");
  EXPECT_TRUE(attempt.abandoned());
}

TEST_F(OwnCalls, WithoutABrokerTheErrorSaysWhetherOneIsToCome) {
  EXPECT_EQ(ask("", echo_call), "no broker has been found yet");
  client_ = CallClient("a", false, server_, {});
  EXPECT_THAT(ask("", echo_call), HasSubstr("--join"));
}

}  // namespace
}  // namespace weir::test
