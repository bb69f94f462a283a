#pragma once

#include "actors/plugins/forwarders/grpc_client.hpp"

namespace weir {

Plugin skywalking_forwarder();

/// The client of a `skywalking` forwarder with these options.
Result<Ref<GrpcClient>> oap_client(const Setting& options, Wiring& wiring);

/// The option `service`, for logs that name no service themselves.
Option service_option();

}  // namespace weir
