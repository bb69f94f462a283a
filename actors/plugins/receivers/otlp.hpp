#pragma once

#include "actors/plugins/receivers/pipe_binding.hpp"
#include "messages/codecs/otlp/otlp.hpp"

namespace weir {

GrpcEndpoint otlp_endpoint(const otlp::Signal& signal);

}  // namespace weir
