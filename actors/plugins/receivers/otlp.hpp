#pragma once

#include "actors/plugins/receivers/pipe_binding.hpp"
#include "messages/codecs/otlp/otlp.hpp"

namespace weir {

Plugin otlp_gatherer();

GrpcEndpoint otlp_endpoint(const otlp::Signal& signal);

}  // namespace weir
