#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace weir::fuzz {

/// What clients send on one connection: to publish `frame` and a list, and to consume.
std::vector<std::string> rpc_samples(std::string_view frame);

/// Sends bytes to a node's real RPC server, in this process and on loopback. Returns the property
/// that they break, or nothing.
std::string try_rpc(std::string_view input);

}  // namespace weir::fuzz
