#pragma once

#include "actors/runtime/work_queue.hpp"
#include "actors/store/stream_access.hpp"
#include "messages/protocols/admin.hpp"
#include "nodes/admin/command_router.hpp"
#include "nodes/admin/taps.hpp"

namespace weir::admin {

/// Runs the requests of operators and of other nodes on the pool, since they wait for actors.
class CommandRunner final : public protocol::Admin {
 public:
  struct Settings {
    Runtime& runtime;
    StreamAccess streams;
    const NodeConfig& config;
    Watched<const Tenants> tenants;
    std::function<std::string()> metrics;
  };

  /// Other nodes run commands here through `server`.
  CommandRunner(Settings settings, std::vector<Command> commands, CommandTable::Values values,
                const CallServer& server);
  /// Waits for the requests that are running.
  ~CommandRunner() override;

  void run(std::vector<std::string> words, std::string input, Reply<Answer> done) override;
  void complete(std::vector<std::string> words, Reply<std::vector<std::string>> done) override;
  void metrics(Reply<std::string> done) override;
  void tap(std::string path, Reply<Tapping> done) override;
  void tail(TailRequest request, Reply<Answer> done) override;
  void tenant(std::string name, Reply<Answer> done) override;

 private:
  Settings settings_;
  CommandTable table_;
  CommandRouter router_{table_, settings_.runtime.directory(), settings_.streams.calls,
                        settings_.streams.cluster.topology};
  Taps taps_{settings_.runtime, settings_.config, settings_.streams.calls,
             settings_.streams.cluster.topology};
  /// Apart, since an operator's command may wait for another node that is waiting for this one.
  WorkQueue for_operators_{settings_.runtime.pool(), {.width = 8, .most_waiting = 256}};
  WorkQueue for_peers_{settings_.runtime.pool(), {.width = 4, .most_waiting = 256}};
  /// Apart, since anyone who may consume can keep these busy.
  WorkQueue for_tails_{settings_.runtime.pool(), {.width = 16, .most_waiting = 256}};
};

}  // namespace weir::admin
