#pragma once

#include "actors/plugins/forwarders/grpc_client.hpp"

namespace weir {

Plugin otlp_forwarder();

/// Sends a delivery of one kind as an OTLP call.
void export_over_grpc(const Ref<GrpcClient>& client, const Delivery& delivery,
                      const Attempt& attempt, Reply<> done);

}  // namespace weir
