#include "actors/control/actuator.hpp"

#include <fmt/core.h>

#include "actors/io/http/http_client.hpp"
#include "actors/io/program.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"

namespace weir {
namespace {

constexpr Duration timeout = 60s;

Result<> run_command(const ScalingAction& action) {
  WEIR_LET(program, Program::start(action.command,
                                   {{"WEIR_ACTION", action.verb},
                                    {"WEIR_CLUSTER", action.cluster},
                                    {"WEIR_MEMBER", action.member},
                                    {"WEIR_REASON", action.reason},
                                    {"WEIR_JOIN", action.join}},
                                   Program::Ties::none));
  const auto code = program.wait(timeout);
  if (code == 0) return {};
  if (code) return fail(Code::unavailable, "{} exited with {}", quote(action.command[0]), *code);
  program.stop(0s);
  return fail(Code::unavailable, "{} did not end in {}; it must start members in the background",
              quote(action.command[0]), format_duration(timeout));
}

std::string json_of(const ScalingAction& action) {
  std::string json;
  for (const auto& [key, value] : {std::pair{"action", action.verb},
                                   {"cluster", action.cluster},
                                   {"member", action.member},
                                   {"reason", action.reason},
                                   {"join", action.join}}) {
    json += fmt::format(R"({}"{}":)", json.empty() ? '{' : ',', key);
    put_json_string(json, value);
  }
  return json + '}';
}

Result<> post(const ScalingAction& action, Reactor& reactor) {
  const auto answer =
      HttpClient(reactor, {.idle_timeout = timeout, .max_answer_bytes = 1 * mib})
          .send_and_wait(
              {"POST", action.webhook, {"Content-Type: application/json"}, json_of(action)});
  if (!answer) return fail(answer.error().within("the webhook failed"));
  if (answer->ok()) return {};
  return fail(Code::unavailable, "the webhook answered {}", answer->status);
}

}  // namespace

Result<> perform(const ScalingAction& action, Reactor& reactor) {
  return action.command.empty() ? post(action, reactor) : run_command(action);
}

}  // namespace weir
