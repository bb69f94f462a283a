#include "nodes/http/api.hpp"

#include "actors/io/http/http_client.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "messages/codecs/text/url.hpp"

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
  return {path.substr(0, slash), slash < path.size() ? url_decoded(path.substr(slash + 1)) : ""};
}

Result<admin::TailRequest> tail_request(StreamName stream, const Parameters& parameters) {
  constexpr uint64_t most_tailed = 1000;
  admin::TailRequest request{std::move(stream)};
  for (const auto& [name, value] : parameters) {
    if (name == "after" || name == "before") {
      const auto positions = unpack<std::vector<Position>>(from_hex(value).value_or(""));
      if (!positions)
        return fail(Code::invalid, "'{}' is not the 'next' of an earlier answer", name);
      (name == "after" ? request.after : request.before) = *positions;
    } else if (name == "text") {
      request.text = value;
    } else if (name == "limit") {
      request.limit = parse_count(value).value_or(0);
      if (request.limit == 0 || request.limit > most_tailed)
        return fail(Code::invalid, "'limit' is a number from 1 to {}", most_tailed);
    } else if (name == "tier") {
      request.tier = tier_named(value);
      if (!request.tier) return fail(Code::invalid, "a tier is local, merged or mirror");
    } else {
      return fail(Code::invalid, "unknown parameter {}; {}", quote(name),
                  suggest(name, {"after", "before", "limit", "text", "tier"}));
    }
  }
  return request;
}

Result<std::vector<std::string>> command_for(const ApiCall& call) {
  const auto [view, subject] = head_and_rest(call.path);
  if (!mesh_views.contains(view)) {
    return fail(Code::not_found, "unknown view {}; {}", quote(view),
                suggest(view, keys_of(mesh_views)));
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

std::vector<std::string> values_given(const Parameters& parameters, std::string_view name) {
  std::vector<std::string> values;
  for (const auto& [given, value] : parameters) {
    if (given == name && !value.empty()) values.push_back(value);
  }
  return values;
}

std::string value_given(const Parameters& parameters, std::string_view name) {
  std::vector<std::string> values = values_given(parameters, name);
  return values.empty() ? "" : std::move(values.front());
}

Result<std::string> ApiCall::chosen_tenant() const {
  apm::Request chosen{.parameters = parameters, .tenant = tenant};
  WEIR_TRY(chosen.choose_tenant(is_admin));
  return std::move(chosen.tenant);
}

Response json_response(std::string json, std::string_view warning) {
  // Proxies refuse long headers.
  constexpr size_t longest_warning = 2000;
  const std::string line = printable(join(split(warning, '\n'), "; "));
  return {.body = std::move(json),
          .content_type = json_type,
          .warning = std::string(shortened(line, longest_warning))};
}

Response plain_refusal(const Error& error) {
  const std::map<Code, unsigned> statuses{
      {Code::invalid, 400}, {Code::denied, 403}, {Code::not_found, 404}, {Code::full, 429}};
  return {statuses.contains(error.code) ? statuses.at(error.code) : 503, error.message + '\n'};
}

Response json_refusal(const Error& error) {
  std::string body = "{\"error\":";
  put_json_string(body, error.message);
  return {plain_refusal(error).status, body + "}\n", json_type};
}

Reply<admin::Answer> answering(Reply<Response> done) {
  return responding<admin::Answer>(std::move(done), [](const admin::Answer& answer) {
    return json_response(answer.json + '\n', answer.warning);
  });
}

void serve_report(const ApiCall& call, Reply<Response> done) {
  const auto [view, id] = head_and_rest(call.path);
  apm::Request request{view, call.parameters, call.tenant, true};
  if (!id.empty()) request.parameters.emplace_back("id", id);
  if (const auto chosen = request.choose_tenant(call.is_admin); !chosen)
    return done(json_refusal(chosen.error()));
  call.routes.queries.ask(std::move(request),
                          responding<apm::Answer>(std::move(done), [](apm::Answer answer) {
                            return json_response(std::move(answer.text), answer.warning);
                          }));
}

void serve_mesh(const ApiCall& call, Reply<Response> done) {
  auto words = command_for(call);
  if (!words) return done(json_refusal(words.error()));
  call.routes.admin.run(std::move(*words), "", answering(std::move(done)));
}

void serve_tail(const ApiCall& call, Reply<Response> done) {
  const auto stream =
      call.routes.authorizer.resolve(call.credential, Right::consume, url_decoded(call.path));
  auto request =
      stream.and_then([&](const StreamName& name) { return tail_request(name, call.parameters); });
  if (!request) return done(json_refusal(request.error()));
  call.routes.admin.tail(std::move(*request), answering(std::move(done)));
}

void serve_session(const ApiCall& call, Reply<Response> done) {
  using admin::Fact;
  const bool consumes = call.routes.authorizer.check(call.credential, Right::consume).has_value();
  const Profile& node = call.routes.cluster.self;
  done(json_response(admin::Row()
                         .add("node", Fact::of(node.name))
                         .add("site", Fact::of(node.site))
                         .add("version", Fact::of(WEIR_VERSION))
                         .add("tenant", Fact::of(call.tenant))
                         .add("admin", Fact::flag(call.is_admin))
                         .add("consume", Fact::flag(consumes))
                         .fact()
                         .json +
                     '\n'));
}

}  // namespace weir::http
