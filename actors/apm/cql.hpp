#pragma once

#include <functional>
#include <map>
#include <optional>
#include <vector>

#include "actors/io/socket_stream.hpp"
#include "config/setting.hpp"
#include "messages/base/file.hpp"

namespace weir::apm {

/// One connection in version 4 of Cassandra's native protocol. It blocks, and after an error it is
/// of no more use.
class CqlSession {
 public:
  /// A statement's values, or a row's, in the protocol's encoding.
  using Values = std::vector<std::string>;

  /// Tries the `addresses` in turn, with `tls` if that is given, and logs in with `user` and
  /// `password` if it is asked to.
  static Result<CqlSession> open(const Setting& options);

  Result<> run(std::string_view statement);
  /// Returns its id. `Code::not_found` if its table or keyspace is missing.
  Result<std::string> prepare(std::string_view statement);
  /// For a statement that selects one column. It reads a page at a time, until `visit` fails.
  Result<> select(const std::string& prepared, const Values& values,
                  const std::function<Result<>(std::string_view)>& visit);
  /// Runs them side by side. Returns those that can never succeed, by index, with the cause.
  Result<std::map<size_t, Error>> execute_all(
      const std::vector<std::pair<std::string, Values>>& executions);

 private:
  struct Frame {
    uint8_t opcode = 0;
    uint16_t stream = 0;
    std::string body;
  };

  CqlSession(Descriptor socket, const std::optional<TlsContext>& tls, const std::string& host,
             std::string who)
      : socket_(std::move(socket)),
        stream_(SocketStream::dialled(socket_.get(), tls, host)),
        who_(std::move(who)) {}

  Result<> log_in(const Setting& options);
  Result<Frame> call(uint8_t opcode, std::string_view body);
  Result<> send(std::string_view bytes);
  Result<Frame> receive();
  /// Of an ERROR frame. `Code::invalid` if the server blames the statement's values.
  [[nodiscard]] Error error_in(const Frame& frame) const;
  /// Waits out what stood in the way of a read or write, or says why that is of no use.
  Result<> get_past(SocketStream::Obstacle obstacle);
  [[nodiscard]] Failure trouble(std::string_view what, Code code = Code::unavailable) const;

  Descriptor socket_;
  SocketStream stream_;
  std::string who_;
  std::string received_;
};

}  // namespace weir::apm
