#pragma once

#include <cstdint>
#include <string_view>

#include "actors/io/grpc/grpc.hpp"
#include "actors/io/http/http_client.hpp"

/// What destinations' refusals mean for the events, as errors for `Forwarder::send`.
namespace weir {

/// For an answer that is no success. `reason` is the text to show of it.
Error http_refusal(const HttpClient::Answer& answer, std::string_view reason);
Error otlp_refusal(const HttpClient::Answer& answer);
/// An error if the answer to an OTLP request says that it rejected some of the events.
Result<> check_partial_success(std::string_view response);
/// For a status that is not OK.
Error grpc_refusal(const GrpcStatus& status, uint64_t request_bytes);

/// The code of the exception in one of ClickHouse's answers, or 0.
uint64_t clickhouse_code(const HttpClient::Answer& answer);
/// Of an answer to an insert.
Result<> clickhouse_outcome(const HttpClient::Answer& answer);

}  // namespace weir
