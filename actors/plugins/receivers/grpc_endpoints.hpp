#pragma once

#include "actors/io/grpc/grpc_client.hpp"
#include "actors/plugins/receivers/inbound_call.hpp"
#include "actors/plugins/receivers/pipe_binding.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/skywalking/skywalking.hpp"

namespace weir {

GrpcEndpoint otlp_endpoint(const otlp::Signal& signal);

/// Stores the call's messages as they come and answers once the last is stored, or passes the call
/// on. An agent stops reporting when a call of the second kind fails, so it gets an empty answer if
/// there is no upstream, or none that takes calls now. So does a tenant's agent.
void serve_skywalking_call(const skywalking::Method& method,
                           const std::optional<Ref<GrpcClient>>& upstream,
                           const std::shared_ptr<InboundCall>& call);

}  // namespace weir
