#pragma once

#include "nodes/http/routes.hpp"

/// The routes below /api/. They answer in JSON, and change nothing.
namespace weir::http {

inline constexpr const char* json_type = "application/json";

using apm::Parameters;

/// Those that are not empty.
std::vector<std::string> values_given(const Parameters& parameters, std::string_view name);
/// The first of those, or nothing.
std::string value_given(const Parameters& parameters, std::string_view name);
/// Begins the next item of the list or object that `out` ends in.
inline std::string& next_item(std::string& out) {
  return out.back() == '[' || out.back() == '{' ? out : out += ',';
}
Response json_response(std::string json, std::string_view warning = "");
Response json_refusal(const Error& error);
Response plain_refusal(const Error& error);
Response jaeger_refusal(const Error& error);
Response jaeger_v3_refusal(const Error& error);

/// Answers `done` with what `convert` makes of a value, or with what `refusal` makes of the error.
template <class T, class Converter>
Reply<T> responding(Reply<Response> done, Converter convert,
                    Response (*refusal)(const Error&) = json_refusal) {
  return Reply<T>([done = std::move(done), convert, refusal](Result<T> outcome) mutable {
    done(outcome ? convert(std::move(*outcome)) : refusal(outcome.error()));
  });
}

/// Answers `done` with a command's JSON, or with its error in JSON.
Reply<admin::Answer> answering(Reply<Response> done);

/// A request of a known caller's, with its path after the route's prefix.
struct ApiCall {
  /// The caller's own, or the one that an admin names with the parameter "tenant".
  [[nodiscard]] Result<std::string> chosen_tenant() const;

  const Routes& routes;
  const Request& request;
  Credential credential;
  std::string tenant;
  bool is_admin = false;
  std::string path;
  Parameters parameters;
};

/// REPORT or trace/ID
void serve_report(const ApiCall& call, Reply<Response> done);
void serve_traces(const ApiCall& call, Reply<Response> done);
void serve_jaeger(const ApiCall& call, Reply<Response> done);
void serve_jaeger_v3(const ApiCall& call, Reply<Response> done);
/// VIEW or VIEW/SUBJECT, each one of the shell's commands.
void serve_mesh(const ApiCall& call, Reply<Response> done);
/// STREAM
void serve_tail(const ApiCall& call, Reply<Response> done);
void serve_session(const ApiCall& call, Reply<Response> done);

}  // namespace weir::http
