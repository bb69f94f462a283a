#include "nodes/http/api.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "nodes/client/version.hpp"
#include "nodes/http/json_response.hpp"

namespace weir::http {
namespace {

/// The commands that only look, by the name of their route.
const std::map<std::string, std::string> mesh_views{
    {"activity", "activity"},
    {"actors", "actors"},
    {"audit", "audit"},
    {"autoscaler", "autoscaler"},
    {"cursors", "cursors list"},
    {"deadletter-events", "deadletters show"},
    {"deadletters", "deadletters list"},
    {"groups", "groups list"},
    {"homes", "homes"},
    {"inspect", "inspect"},
    {"ledger", "ledger"},
    {"links", "links"},
    {"nodes", "nodes list"},
    {"pipes", "pipes"},
    {"status", "status"},
    {"streams", "streams"},
    {"tenants", "tenants list"},
    {"tokens", "tokens list"},
};

/// The first part of a path, and the rest without its escapes.
std::pair<std::string, std::string> head_and_rest(const std::string& path) {
  const size_t slash = path.find('/');
  return {path.substr(0, slash), slash < path.size() ? unescaped(path.substr(slash + 1)) : ""};
}

Response response_of(const admin::Answer& answer) {
  return json_response(answer.json + '\n', answer.warning);
}

Result<std::vector<std::string>> command_for(const ApiCall& call) {
  const auto [view, subject] = head_and_rest(call.path);
  if (!mesh_views.contains(view)) {
    std::vector<std::string> known;
    for (const auto& [name, command] : mesh_views) known.push_back(name);
    return fail(Code::not_found,
                fmt::format("unknown view {}; {}", quote(view), suggest(view, known)));
  }
  std::vector<std::string> words = split(mesh_views.at(view), ' ');
  if (!subject.empty()) words.push_back(subject);
  for (const auto& [name, value] : call.parameters) {
    words.push_back("--" + name);
    if (!value.empty()) words.push_back(value);
  }
  return words;
}

}  // namespace

void serve_report(const ApiCall& call, Reply<Response> done) {
  const auto [view, id] = head_and_rest(call.path);
  apm::Request request{view, call.parameters, call.tenant, true};
  if (!id.empty()) request.parameters.emplace_back("id", id);
  if (const auto chosen = request.choose_tenant(call.is_admin); !chosen)
    return done(json_refusal(chosen.error()));
  call.command_runner.apm().ask(std::move(request),
                                responding<apm::Answer>(std::move(done), [](apm::Answer answer) {
                                  return json_response(std::move(answer.text), answer.warning);
                                }));
}

void serve_mesh(const ApiCall& call, Reply<Response> done) {
  auto words = command_for(call);
  if (!words) return done(json_refusal(words.error()));
  call.command_runner.run(std::move(*words), "",
                          responding<admin::Answer>(std::move(done), response_of));
}

void serve_tail(const ApiCall& call, Reply<Response> done) {
  const auto stream =
      call.authorizer.resolve(call.credential, Right::consume, unescaped(call.path));
  auto order = stream.and_then(
      [&](const StreamName& name) { return admin::TailOrder::parse(name, call.parameters); });
  if (!order) return done(json_refusal(order.error()));
  call.command_runner.tail(std::move(*order),
                           responding<admin::Answer>(std::move(done), response_of));
}

void serve_session(const ApiCall& call, Reply<Response> done) {
  using admin::Fact;
  const bool consumes = call.authorizer.check(call.credential, Right::consume).has_value();
  const NodeIdentity& node = call.command_runner.node().identity;
  done(json_response(admin::Row()
                         .add("node", Fact::of(node.name))
                         .add("site", Fact::of(node.site))
                         .add("version", Fact::of(version))
                         .add("tenant", Fact::of(call.tenant))
                         .add("admin", Fact::flag(call.is_admin))
                         .add("consume", Fact::flag(consumes))
                         .fact()
                         .json +
                     '\n'));
}

}  // namespace weir::http
