#pragma once

#include "actors/plugins/receivers/request_server.hpp"

namespace weir {

Plugin grpc_server();

class GrpcConnections;

/// The actor of a gRPC server, as its calls know it.
class GrpcHost : public RequestServer {
 public:
  using RequestServer::RequestServer;

  /// What they hold is measured again soon after.
  virtual GrpcConnections& connections() = 0;
};

/// One call, as its endpoint serves it on the server's actor.
class GrpcVisit : public std::enable_shared_from_this<GrpcVisit> {
 public:
  GrpcVisit(GrpcHost& server, std::shared_ptr<GrpcServerCall> call,
            std::vector<const PipeBinding*> bindings)
      : server_(server),
        call_(std::move(call)),
        caller_{Credential::of(call_->token), call_->host, call_->peer},
        bindings_(std::move(bindings)) {}

  [[nodiscard]] RequestServer& server() const { return server_; }
  [[nodiscard]] GrpcServerCall& call() const { return *call_; }

  /// The caller's tenant, if it may call at all.
  [[nodiscard]] Result<std::string> tenant() const;

  /// `then` gets the next message, inflated. If that fails, it is told that there is no more.
  void read(UniqueFunction<void(GrpcMessage)> then);
  /// `then` is told whether the events were stored. If not, the call has been refused.
  void store(RequestEvents& incoming, UniqueFunction<void(bool)> then);

  /// `then` is told the size of the next message as it was sent, or 0 if there is none.
  void on_arrival(std::function<void(uint64_t)> then) { on_arrival_ = std::move(then); }

  void answer(std::string message);
  /// With the status that tells a client whether to try again.
  void refuse(const Error& cause);

 private:
  void end_with(GrpcStatus status);

  GrpcHost& server_;
  std::shared_ptr<GrpcServerCall> call_;
  RequestServer::Caller caller_;
  std::vector<const PipeBinding*> bindings_;
  std::function<void(uint64_t)> on_arrival_;
  bool refused_ = false;
};

}  // namespace weir
