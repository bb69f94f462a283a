#pragma once

#include "actors/runtime/runtime.hpp"
#include "messages/base/file.hpp"
#include "messages/base/tls.hpp"
#include "messages/protocols/link.hpp"

namespace weir {

struct NetworkSettings {
  Descriptor listener;
  /// Asked for each new link, so that certificates can change. Without one, links stay on loopback.
  std::function<std::optional<TlsContext>()> tls;
  /// The cluster port of the node with this RPC address. It may block, and outlive the network.
  std::function<uint16_t(const Address& seed)> cluster_port_of;
};

/// Links over TCP, run by CAF's middleman. Close it before `runtime` is destroyed.
std::unique_ptr<Network> make_network(Runtime& runtime, NetworkSettings settings);

}  // namespace weir
