#pragma once

#include <string>
#include <vector>

#include "actors/io/grpc/grpc_client.hpp"
#include "actors/io/http/http_client.hpp"
#include "actors/plugins/common/wiring.hpp"

/// Makes gRPC and HTTP clients from a plugin's options.
namespace weir {

/// `addresses`, `refresh`, `timeout` and `tls`.
std::vector<Option> grpc_client_options(IfAbsent addresses);
Result<Ref<GrpcClient>> grpc_client(const Setting& options, GrpcDialler::Settings dialler,
                                    Wiring& wiring);
/// The client of a `skywalking` forwarder with these options.
Result<Ref<GrpcClient>> oap_client(const Setting& options, Wiring& wiring);
/// The option `service`, for logs to OAP that name no service themselves.
Option service_option();

/// The option that replaces a forwarder's `Plugin::concurrency`.
Option in_flight_option(const std::string& summary, IfAbsent fallback = {});

/// From `timeout` and `tls`.
HttpClient::Settings http_settings(const Setting& options);
/// The option `headers`, as lines.
std::vector<std::string> http_headers(const Setting& options);

}  // namespace weir
