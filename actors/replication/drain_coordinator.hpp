#pragma once

#include "actors/runtime/call_client.hpp"
#include "actors/runtime/cluster_view.hpp"
#include "actors/store/stores.hpp"
#include "messages/model/control/bus_state.hpp"
#include "messages/protocols/node_host.hpp"

namespace weir {

/// Carries out `drain`. It stops the node's input, lets senders finish, and hands each log to
/// another node with its id, offsets and cursors, so that no reader notices. What cannot be handed
/// over keeps the node from leaving.
class DrainCoordinator final : public Actor {
 public:
  struct Settings {
    ClusterView cluster;
    std::shared_ptr<Stores> stores;
    CallClient calls;
    NodeHost* host = nullptr;
    Watched<const BusState> bus_state;
    Watched<NodeProgress> progress;
    Watched<bool> sealed;  ///< Has the stores refuse users' events.
  };

  DrainCoordinator(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)) {}

  void boot(Reply<> done) override;

 private:
  struct Move {
    StreamName stream;
    LogView log;
    std::string successor;
  };

  void review();
  void survey();
  void on_survey(const StoreView& disk, const StoreView& memory);
  /// The successor if the log can move now, nothing if it need not, and an error if it must wait.
  Result<std::optional<std::string>> successor_for(const StreamView& stream, const LogView& log);
  void send_piece(const Move& move, Handover piece);
  void send_from(const Move& move, uint64_t offset);
  void pause(const Error& cause);

  Settings settings_;
  bool busy_ = false;
  std::set<std::string> refusing_;
  /// What each log's senders last had to go, and since when.
  std::map<Id, std::pair<uint64_t, Instant>> progress_;
};

}  // namespace weir
