#pragma once

#include <memory>
#include <thread>

#include "actors/cluster/mesh.hpp"
#include "actors/ingest/gate.hpp"
#include "actors/runtime/runtime.hpp"
#include "actors/store/stores.hpp"
#include "config/config.hpp"
#include "messages/base/file.hpp"
#include "nodes/admin/command_runner.hpp"

namespace weir {
class Wakeup;
}

namespace weir::rpc {

/// The Cap'n Proto edge, on a thread of its own. It trusts nothing that it is sent.
class Server {
 public:
  struct Settings {
    NodeIdentity identity;
    uint64_t max_event_bytes = 0;
    Runtime& runtime;
    MeshPtr mesh;
    admin::CommandRunner& command_runner;
    Probe& probe;
    const Gate& gate;
  };

  Server(Descriptor listener, Settings settings);
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Closes every connection. Clients send again what was not acknowledged.
  ~Server();

 private:
  void run(Descriptor listener);

  Settings settings_;
  std::unique_ptr<Wakeup> stop_;
  std::thread thread_;
};

}  // namespace weir::rpc
