#include "actors/apm/cql.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <algorithm>
#include <cerrno>

#include "actors/io/socket.hpp"
#include "messages/base/bytes.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir::apm {
namespace {

enum Opcode : uint8_t {
  error_frame = 0x00,
  startup_frame = 0x01,
  ready_frame = 0x02,
  authenticate_frame = 0x03,
  query_frame = 0x07,
  prepare_frame = 0x09,
  execute_frame = 0x0A,
  auth_response_frame = 0x0F,
  auth_success_frame = 0x10,
};

constexpr uint8_t request_version = 0x04;
constexpr uint8_t response_version = 0x84;
constexpr size_t header_bytes = 9;
constexpr uint8_t warning_flag = 0x08;
constexpr uint16_t local_quorum = 0x0006;
constexpr uint8_t with_values_and_no_metadata = 0x03;
constexpr uint8_t with_page_size = 0x04;
constexpr uint8_t with_paging_state = 0x08;
constexpr uint32_t page_rows = 500;
constexpr uint32_t protocol_error = 0x000A;
constexpr uint32_t invalid_request = 0x2200;
constexpr uint32_t one_table_flag = 0x01;
constexpr uint32_t more_pages_flag = 0x02;
constexpr uint32_t no_metadata_flag = 0x04;
constexpr size_t most_in_flight = 128;
constexpr int patience_ms = 20'000;

/// One code stands for these, and for all that an operator can mend.
constexpr auto words_for_bad_values = std::to_array<std::string_view>(
    {"*oversized mutation*", "*too large*", "*too big*", "*longer than maximum*",
     "*Key may not be empty*", "*Value of column*exceeds*"});
constexpr auto words_for_no_table =
    std::to_array<std::string_view>({"*does not exist*", "*unconfigured table*"});

std::string short_text(std::string_view text) {
  return big_endian(static_cast<uint16_t>(text.size())).append(text);
}
std::string long_text(std::string_view text) {
  return big_endian(static_cast<uint32_t>(text.size())).append(text);
}

template <class Number>
Number read_number(ByteReader& in) {
  return read_big_endian<Number>(in.take(sizeof(Number)));
}

std::string frame_of(uint8_t opcode, size_t stream, std::string_view body) {
  return big_endian(request_version) + '\0' + big_endian(static_cast<uint16_t>(stream)) +
         big_endian(opcode) + long_text(body);
}

std::string execution_of(const std::string& prepared, const CqlSession::Values& values,
                         uint8_t more_flags = 0) {
  std::string body = short_text(prepared) + big_endian(local_quorum) +
                     big_endian(static_cast<uint8_t>(with_values_and_no_metadata | more_flags)) +
                     big_endian(static_cast<uint16_t>(values.size()));
  for (const std::string& value : values) body += long_text(value);
  return body;
}

}  // namespace

Failure CqlSession::trouble(std::string_view what, Code code) const {
  return fail(code, fmt::format("{}: {}", who_, what));
}

Result<CqlSession> CqlSession::open(const Setting& options) {
  std::optional<TlsContext> context;
  if (const Setting& tls = options["tls"]) {
    auto made = client_tls_context({tls["cert"].text, tls["key"].text, tls["ca"].text});
    if (!made) return fail(Code::unavailable, "Cassandra: " + made.error().message);
    context = *made;
  }
  Error last;
  for (const Setting& address : options["addresses"].items) {
    auto socket = connect_to(address.address(), 5s);
    if (!socket) {
      last = socket.error().within("Cassandra");
      continue;
    }
    CqlSession session(std::move(*socket), context, address.address().host,
                       "Cassandra at " + address.text);
    const Result<> admitted = session.log_in(options);
    if (admitted) return session;
    last = admitted.error();
  }
  return fail(Code::unavailable, last.message);
}

Result<> CqlSession::log_in(const Setting& options) {
  WEIR_LET(greeting, call(startup_frame, big_endian(uint16_t{1}) + short_text("CQL_VERSION") +
                                             short_text("3.0.0")));
  if (greeting.opcode == ready_frame) return {};
  if (greeting.opcode != authenticate_frame) return trouble("it does not answer as Cassandra does");
  if (!options["user"]) return trouble("it asks for a login; give 'user' and 'password'");
  WEIR_LET(verdict, call(auth_response_frame,
                         long_text('\0' + options["user"].text + '\0' + options["password"].text)));
  return verdict.opcode == auth_success_frame ? Result<>()
                                              : trouble("it wants more than a password");
}

Result<> CqlSession::run(std::string_view statement) {
  return call(query_frame, long_text(statement) + big_endian(local_quorum) + '\0')
      .map([](const Frame&) {});
}

Result<std::string> CqlSession::prepare(std::string_view statement) {
  WEIR_LET(result, call(prepare_frame, long_text(statement)));
  ByteReader in(result.body);
  read_number<uint32_t>(in);
  return std::string(in.take(read_number<uint16_t>(in)));
}

Result<> CqlSession::select(const std::string& prepared, const Values& values,
                            const std::function<Result<>(std::string_view)>& visit) {
  std::string request = execution_of(prepared, values, with_page_size) + big_endian(page_rows);
  while (true) {
    WEIR_LET(result, call(execute_frame, request));
    ByteReader in(result.body);
    const auto next_value = [&] { return in.take(std::max(0, read_number<int32_t>(in))); };
    read_number<uint32_t>(in);
    const auto flags = read_number<uint32_t>(in);
    const bool is_bare = (flags & ~(one_table_flag | more_pages_flag)) == no_metadata_flag &&
                         read_number<uint32_t>(in) == 1;
    const bool has_more = (flags & more_pages_flag) != 0;
    const std::string_view state = has_more ? next_value() : "";
    for (auto left = read_number<uint32_t>(in); is_bare && left > 0 && in.ok(); --left) {
      if (const std::string_view value = next_value(); in.ok()) WEIR_TRY(visit(value));
    }
    if (!is_bare || !in.ok()) return trouble("its rows are malformed");
    if (!has_more) return {};
    request = execution_of(prepared, values, with_page_size | with_paging_state) +
              big_endian(page_rows) + long_text(state);
  }
}

Result<std::map<size_t, Error>> CqlSession::execute_all(
    const std::vector<std::pair<std::string, Values>>& executions) {
  std::map<size_t, Error> refusals;
  for (size_t first = 0; first < executions.size(); first += most_in_flight) {
    const size_t count = std::min(most_in_flight, executions.size() - first);
    std::string frames;
    for (size_t i = 0; i < count; ++i)
      frames += frame_of(execute_frame, i,
                         execution_of(executions[first + i].first, executions[first + i].second));
    WEIR_TRY(send(frames));
    for (size_t i = 0; i < count; ++i) {
      WEIR_LET(answer, receive());
      if (answer.opcode != error_frame) continue;
      const Error error = error_in(answer);
      if (error.code != Code::invalid || answer.stream >= count)
        return fail(Code::unavailable, error.message);
      refusals.emplace(first + answer.stream, error);
    }
  }
  return refusals;
}

Result<CqlSession::Frame> CqlSession::call(uint8_t opcode, std::string_view body) {
  WEIR_TRY(send(frame_of(opcode, 0, body)));
  WEIR_LET(answer, receive());
  if (answer.opcode == error_frame) return fail(error_in(answer));
  return std::move(answer);
}

Result<> CqlSession::get_past(SocketStream::Obstacle obstacle) {
  using Obstacle = SocketStream::Obstacle;
  if (obstacle == Obstacle::none) return {};
  if (obstacle == Obstacle::ended) return trouble("it has closed the connection");
  if (obstacle == Obstacle::failed) {
    errno = stream_.system_error();
    return trouble(stream_.tls_failure().empty() ? os_error("lost the connection").message
                                                 : stream_.describe_tls_failure());
  }
  pollfd wanted{socket_.get(), POLLOUT, 0};
  if (obstacle == Obstacle::until_readable) wanted.events = POLLIN;
  return ::poll(&wanted, 1, patience_ms) == 0 ? trouble("it has stopped answering") : Result<>();
}

Result<> CqlSession::send(std::string_view bytes) {
  while (!bytes.empty()) {
    const SocketStream::Moved put = stream_.write(bytes);
    WEIR_TRY(get_past(put.obstacle));
    bytes.remove_prefix(put.bytes);
  }
  return {};
}

Result<CqlSession::Frame> CqlSession::receive() {
  size_t wanted = header_bytes;
  while (true) {
    if (received_.size() >= header_bytes)
      wanted = header_bytes + read_big_endian<uint32_t>(std::string_view(received_).substr(5));
    if ((!received_.empty() && static_cast<uint8_t>(received_[0]) != response_version) ||
        wanted > 256 * mib)
      return trouble("it does not speak version 4 of the native protocol");
    if (received_.size() >= wanted) break;
    const std::span<char> room = read_buffer();
    const SocketStream::Moved got = stream_.read(room);
    received_.append(room.data(), got.bytes);
    WEIR_TRY(get_past(got.obstacle));
  }
  ByteReader in(std::string_view(received_).substr(header_bytes, wanted - header_bytes));
  if ((static_cast<uint8_t>(received_[1]) & warning_flag) != 0) {
    for (auto left = read_number<uint16_t>(in); left > 0; --left)
      in.take(read_number<uint16_t>(in));
  }
  Frame frame{static_cast<uint8_t>(received_[4]),
              read_big_endian<uint16_t>(std::string_view(received_).substr(2)),
              std::string(in.rest())};
  received_.erase(0, wanted);
  return frame;
}

Error CqlSession::error_in(const Frame& frame) const {
  ByteReader in(frame.body);
  const auto number = read_number<uint32_t>(in);
  const std::string_view text = in.take(read_number<uint16_t>(in)).substr(0, 500);
  const auto says = [&](const auto& patterns) {
    return (number == invalid_request || number == protocol_error) &&
           std::ranges::any_of(patterns, [&](std::string_view words) { return fits(words, text); });
  };
  return trouble(printable(text), says(words_for_bad_values) ? Code::invalid
                                  : says(words_for_no_table) ? Code::not_found
                                                             : Code::unavailable)
      .value();
}

}  // namespace weir::apm
