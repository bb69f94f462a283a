#pragma once

#include "actors/io/http/http_server.hpp"
#include "messages/codecs/document.hpp"

namespace weir::http {

inline constexpr const char* json_type = "application/json";

Response json_response(std::string json, std::string_view warning = "");
Response json_refusal(const Error& error);

/// Answers `done` with what `convert` makes of a value, or with the error in JSON.
template <class T, class Converter>
Reply<T> responding(Reply<Response> done, Converter convert) {
  return Reply<T>([done = std::move(done), convert](Result<T> outcome) mutable {
    done(outcome ? convert(std::move(*outcome)) : json_refusal(outcome.error()));
  });
}

inline Reply<admin::Answer> answering(Reply<Response> done) {
  return responding<admin::Answer>(std::move(done), [](const admin::Answer& answer) {
    return json_response(answer.json + '\n', answer.warning);
  });
}

}  // namespace weir::http
