#pragma once

#include "actors/io/grpc/grpc.hpp"
#include "actors/io/http/http_server.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "messages/model/request_events.hpp"

namespace weir {

class GrpcVisit;

struct HttpEndpoint {
  std::string path;
  /// Takes the events out of an inflated request, and returns what to answer once they are stored.
  /// A status other than 200 refuses it, with the reason as its body.
  std::function<http::Response(const http::Request&, RequestEvents&)> read;
  /// Puts a refusal in the protocol's form, if that is not plain text.
  std::function<void(std::string_view request_type, http::Response&)> dress;
};

struct GrpcEndpoint {
  std::string method;
  std::function<void(const std::shared_ptr<GrpcVisit>&)> serve;
  bool preferred = false;   ///< Over another pipe's for the same method.
  bool deferrable = false;  ///< A call is one message, which its sender repeats if told to.
};

/// A pipe as a server that it receives from knows it.
struct PipeBinding {
  std::vector<HttpEndpoint> http;
  std::vector<GrpcEndpoint> grpc;
  std::string fingerprint;  ///< Of what the endpoints depend on, beside the gatherer.

  // Set by `receive_from`.
  PipeConfig pipe;
  Ref<protocol::Receiver> receiver;
};

using PipeBindings = std::vector<std::shared_ptr<const PipeBinding>>;

/// The pipe's receiver, as a binding of its servers. `type` and `make` are for a `listen` of its
/// own.
ActorSpec receive_from(const std::string& type, const GathererPlan& plan, Wiring& wiring,
                       PipeBinding binding = {}, const ServerMaker& make = {});

Result<> check_listen_or_server(const Setting& gatherer);

/// A `server` that may be a list of HTTP and gRPC servers.
Option servers_option();

}  // namespace weir
