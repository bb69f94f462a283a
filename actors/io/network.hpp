#pragma once

#include <optional>

#include "actors/io/reactor.hpp"
#include "actors/runtime/work_queue.hpp"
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

/// Links over TCP, on the socket loop. Close it before `reactor` or `pool` is destroyed.
std::unique_ptr<Network> make_network(Reactor& reactor, BlockingPool& pool,
                                      NetworkSettings settings);

}  // namespace weir
