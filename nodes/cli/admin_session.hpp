#pragma once

#include <optional>
#include <string>
#include <vector>

#include "messages/codecs/document.hpp"
#include "nodes/client/connection.hpp"

namespace weir::cli {

/// An operator's connection to a node. It connects when needed, and again if the node has gone.
class AdminSession {
 public:
  /// Longer than any command waits on the node.
  static constexpr Duration command_timeout = 45s;

  explicit AdminSession(client::ConnectionOptions options) : options_(std::move(options)) {}

  /// Connects anew, without the admin's right.
  Result<> dial();
  Result<> connect();

  /// Runs a command that answers once. To be called after `connect`.
  Result<weir::admin::Answer> ask(const std::vector<std::string>& words,
                                  const std::string& input = "",
                                  Duration timeout = command_timeout);
  std::vector<std::string> complete(const std::vector<std::string>& words);

  [[nodiscard]] client::Connection& connection() { return *connection_; }
  [[nodiscard]] schema::Admin::Client& admin() { return admin_.value(); }
  [[nodiscard]] const client::ConnectionOptions& options() const { return options_; }
  void set_token(const std::string& token) { options_.token = credentials_.token = token; }

 private:
  client::ConnectionOptions options_;
  client::Credentials credentials_{options_};
  kj::AsyncIoContext io_ = kj::setupAsyncIo();
  std::unique_ptr<client::Connection> connection_;
  std::optional<schema::Admin::Client> admin_;
};

/// Runs a shell command that goes on printing: `tap` or `subscribe`.
Result<> run_streaming(AdminSession& session, const std::vector<std::string>& words, bool json);

}  // namespace weir::cli
