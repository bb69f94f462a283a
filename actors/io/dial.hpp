#pragma once

#include <vector>

#include "actors/io/reactor.hpp"
#include "actors/io/socket.hpp"
#include "actors/runtime/work_queue.hpp"

/// Ways to reach a server that never block. Their replies are answered on any thread.
namespace weir {

/// Tries each of the addresses that `name` has in turn, each for `timeout`.
void dial(Reactor& reactor, const Address& name, std::vector<SocketAddress> addresses,
          Duration timeout, Reply<Descriptor> done);
/// Looks them up first.
void dial(Reactor& reactor, BlockingPool& pool, const Address& name, Duration timeout,
          Reply<Descriptor> done);

}  // namespace weir
