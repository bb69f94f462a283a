#include "actors/io/refusals.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <initializer_list>

#include "messages/base/text.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"

namespace weir {
namespace {

/// ClickHouse's codes for text that its column cannot take, or a row that breaks a constraint.
constexpr auto bad_row_codes =
    std::to_array<uint64_t>({6,   25,  26,  27,  38,  41,  69,  72,  117, 128, 130, 131,
                             321, 349, 376, 407, 441, 467, 469, 632, 675, 676, 691});
/// For limits of rows, bytes, memory and time.
constexpr auto limit_codes = std::to_array<uint64_t>({158, 159, 173, 241, 307, 396});
/// For what no row causes: the table's definition, rights, quotas, load, disks and replicas.
constexpr auto server_codes = std::to_array<uint64_t>(
    {16,  47,  60,  62,  81,  164, 192, 193, 194, 195, 201, 202, 203, 209, 210, 225, 236, 242,
     243, 252, 254, 279, 285, 286, 291, 319, 394, 439, 473, 497, 499, 516, 574, 745, 999, 1016});
constexpr uint64_t too_many_parts = 252;

bool mentions(std::string_view message, std::initializer_list<std::string_view> phrases) {
  const std::string words = to_lower(message);
  return std::ranges::any_of(
      phrases, [&](std::string_view phrase) { return words.find(phrase) != std::string::npos; });
}

Error rejection(Error error) {
  error.code = Code::invalid;
  error.advice.likely_cause = LikelyCause::none;
  return error;
}

Error retryable(Error error, LikelyCause likely_cause) {
  error.code = Code::unavailable;
  // A server that says when to try again does not blame the events.
  error.advice.likely_cause = error.advice.wait > Duration() && likely_cause != LikelyCause::size
                                  ? LikelyCause::none
                                  : likely_cause;
  return error;
}

LikelyCause likely_cause_of(const HttpClient::Answer& answer) {
  switch (answer.status) {
    // A web page is a proxy's or a firewall's, which may object to us or to an event's text.
    case 400: return answer.is_web_page() ? LikelyCause::unknown : LikelyCause::content;
    case 403: return answer.is_web_page() ? LikelyCause::unknown : LikelyCause::none;
    case 408:
    case 429:
    case 504: return LikelyCause::size;
    case 401:
    case 404:
    case 405:
    case 407:
    case 415:
    case 502:
    case 503:
    case 507: return LikelyCause::none;
    default: return answer.status < 400 ? LikelyCause::none : LikelyCause::unknown;
  }
}

}  // namespace

Error http_refusal(const HttpClient::Answer& answer, std::string_view reason) {
  const std::string shown = printable(trim(reason).substr(0, 500));
  const Error error{Code::unavailable,
                    fmt::format("HTTP {}{}{}", answer.status, shown.empty() ? "" : ": ", shown),
                    {answer.retry_after}};
  return answer.status == 413 || answer.status == 422 ? rejection(error)
                                                      : retryable(error, likely_cause_of(answer));
}

Error otlp_refusal(const HttpClient::Answer& answer) {
  const std::string status =
      answer.content_type.starts_with("application/json")
          ? proto::from_json(answer.body, otlp::schema()["Failure"]).value_or("")
      : fits("*protobuf*", answer.content_type) ? answer.body
                                                : "";
  const std::string_view reason = proto::find(status, 2).bytes;
  const Error error = http_refusal(answer, reason.empty() ? answer.body : reason);
  if (answer.status == 400 &&
      proto::find(status, 1).bits == static_cast<uint64_t>(GrpcCode::invalid_argument))
    return rejection(error);
  return contains(std::array{404, 405, 501}, answer.status) ? retryable(error, LikelyCause::kind)
                                                            : error;
}

Result<> check_partial_success(std::string_view response) {
  const std::string_view partial = proto::find(response, 1).bytes;
  const auto rejected = static_cast<int64_t>(proto::find(partial, 1).bits);
  if (rejected <= 0) return {};
  return fail({Code::invalid,
               fmt::format("it rejected {} events and took the rest: {}", rejected,
                           printable(proto::find(partial, 2).bytes.substr(0, 500))),
               {.discarded = static_cast<uint64_t>(rejected)}});
}

Error grpc_refusal(const GrpcStatus& status, uint64_t request_bytes) {
  Error error{Code::unavailable, status.text(), {status.retry_after.value_or(0s)}};
  // gRPC has no code for this. These are the words of its libraries for C, Go, Java, Rust and .NET.
  const bool too_large =
      !status.retry_after &&
      mentions(status.message, {"larger than max", "exceeds maximum size", "too large",
                                "maximum configured message size", "(max_size)"});
  switch (status.code) {
    case GrpcCode::invalid_argument: return rejection(error);
    case GrpcCode::unimplemented: return retryable(error, LikelyCause::kind);
    case GrpcCode::deadline_exceeded: return retryable(error, LikelyCause::size);
    case GrpcCode::resource_exhausted:
      if (too_large) return rejection(error);
      // Nearly always a full queue, but a large request may have met a limit in other words.
      return retryable(error, request_bytes > 1 * mib ? LikelyCause::unknown : LikelyCause::size);
    case GrpcCode::out_of_range:
      return too_large ? rejection(error) : retryable(error, LikelyCause::unknown);
    // Our own library says these too: of a reset stream, missing trailers or a proxy's answer.
    case GrpcCode::internal:
    case GrpcCode::unknown:
      if (mentions(status.message, {"http2 header with status: 413", "invalid protobuf",
                                    "unmarshalling request", "deserializing request"}))
        return rejection(error);
      return retryable(error, LikelyCause::unknown);
    case GrpcCode::cancelled:
    case GrpcCode::already_exists:
    case GrpcCode::failed_precondition:
    case GrpcCode::data_loss: return retryable(error, LikelyCause::unknown);
    default: return error;
  }
}

uint64_t clickhouse_code(const HttpClient::Answer& answer) {
  constexpr std::string_view prefix = "Code: ";
  if (!answer.body.starts_with(prefix)) return 0;
  const std::string_view rest = std::string_view(answer.body).substr(prefix.size());
  return parse_count(rest.substr(0, rest.find_first_of(".,"))).value_or(0);
}

Result<> clickhouse_outcome(const HttpClient::Answer& answer) {
  const uint64_t code = clickhouse_code(answer);
  // An exception comes with the status 200 if progress was reported before it.
  if (answer.ok() && code == 0 && !answer.is_web_page()) return {};
  const Error error = http_refusal(answer, answer.body);
  if (code == 0) return fail(error);
  // The same code says that merges are behind, which smaller inserts would make worse.
  const bool too_wide = code == too_many_parts && mentions(answer.body, {"partitions for single"});
  if (too_wide || contains(bad_row_codes, code)) return fail(rejection(error));
  // Any other may come of one value, or of every row, as when a view is wrong.
  return fail(retryable(error, contains(server_codes, code)  ? LikelyCause::none
                               : contains(limit_codes, code) ? LikelyCause::size
                                                             : LikelyCause::unknown));
}

}  // namespace weir
