#include <fmt/core.h>

#include <array>

#include "actors/io/grpc/grpc.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/protobuf/protobuf.hpp"

namespace weir {
namespace {

constexpr std::string_view retry_info = "type.googleapis.com/google.rpc.RetryInfo";

}  // namespace

std::string GrpcStatus::text() const {
  constexpr auto names = std::to_array<std::string_view>(
      {"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND",
       "ALREADY_EXISTS", "PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION",
       "ABORTED", "OUT_OF_RANGE", "UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS",
       "UNAUTHENTICATED"});
  return fmt::format("{}{}{}", names.at(static_cast<size_t>(code)), message.empty() ? "" : ": ",
                     printable(message.substr(0, 500)));
}

std::string GrpcStatus::encoded() const {
  std::string status;
  proto::put_number(status, 1, proto::Wire::varint, static_cast<uint64_t>(code));
  proto::put_bytes(status, 2, message);
  if (!retry_after) return status;
  std::string delay;
  proto::put_number(delay, 1, proto::Wire::varint, *retry_after / 1s);
  proto::put_number(delay, 2, proto::Wire::varint, (*retry_after % 1s).count());
  return status +
         proto::wrap(3, proto::wrap(1, retry_info) + proto::wrap(2, proto::wrap(1, delay)));
}

std::optional<Duration> GrpcStatus::retry_after_in(std::string_view encoded) {
  for (const proto::Field& detail : proto::fields_of(encoded)) {
    if (detail.number != 3 || proto::find(detail.bytes, 1).bytes != retry_info) continue;
    const std::string_view delay = proto::find(proto::find(detail.bytes, 2).bytes, 1).bytes;
    return std::chrono::seconds(std::min<uint64_t>(proto::find(delay, 1).bits, 24h / 1s)) +
           Duration(proto::find(delay, 2).bits % 1'000'000'000);
  }
  return std::nullopt;
}

}  // namespace weir
