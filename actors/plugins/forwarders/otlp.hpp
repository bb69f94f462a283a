#pragma once

#include "actors/io/grpc/grpc_client.hpp"
#include "actors/plugins/common/plugin.hpp"

namespace weir {

Plugin otlp_forwarder();

/// Sends a delivery of one kind as an OTLP call.
void export_over_grpc(const Ref<GrpcClient>& client, const Delivery& delivery,
                      const Attempt& attempt, Reply<> done);

}  // namespace weir
