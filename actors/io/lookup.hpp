#pragma once

#include <thread>
#include <vector>

#include "actors/io/socket.hpp"
#include "messages/protocols/reply.hpp"

namespace weir {

/// A name server can take seconds, which no actor may spend waiting.
inline void resolve_in_background(Address name, Reply<std::vector<SocketAddress>> done) {
  std::thread([name = std::move(name), done = std::move(done)]() mutable {
    done(resolve(name));
  }).detach();
}

}  // namespace weir
