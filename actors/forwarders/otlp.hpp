#pragma once

#include "actors/forwarders/grpc_client.hpp"

namespace weir {

Plugin otlp_forwarder();

/// Sends a delivery of one kind as OTLP calls, one after the other.
void export_over_grpc(const Ref<GrpcClient>& client, const Delivery& delivery,
                      const Attempt& attempt, Reply<> done);
/// Succeeds if the server takes an empty export of any signal.
void export_nothing_over_grpc(const Ref<GrpcClient>& client, const Attempt& attempt, Reply<> done);

}  // namespace weir
