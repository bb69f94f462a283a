#pragma once

#include <string>
#include <vector>

#include "messages/codecs/otlp/otlp.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

/// A delivery of one kind as OTLP. Requests can be joined into one by concatenation.
///
/// There are several only for metrics, with a resource's later export in a later request. A back
/// end may take all points under one resource as a single reading, and add them up.
Result<std::vector<std::string>> otlp_requests(const otlp::Signal& signal,
                                               const Delivery& delivery);

}  // namespace weir
