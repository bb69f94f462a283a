#pragma once

#include "actors/runtime/call_client.hpp"
#include "actors/runtime/part.hpp"
#include "messages/base/backoff.hpp"
#include "messages/protocols/control.hpp"

namespace weir {

/// An artifact with `content` encrypted, and no scope yet.
Artifact make_artifact(const MeshIdentity& mesh, const std::string& content, Random& random);

/// One rollout: every node checks the config, then one member after another tries it, and only when
/// all run it does it become the mesh's. Until then it is merely on trial, so whatever ends the
/// rollout early, a crash of the broker included, leaves everyone on the old one. Part of the
/// manager.
class Rollout final : public Part {
 public:
  struct Settings {
    CallClient calls;
    Ref<protocol::Bus> bus;
    Watched<const Topology> topology;
  };

  Rollout(const Actor& actor, Settings settings, const MeshIdentity& mesh,
          const BrokerCommand& command, Reply<std::vector<Report>> done);

  /// Begins by having every node check the config.
  void start();
  /// To be called when the topology changes.
  void review();
  [[nodiscard]] bool finished() const { return !done_; }

  /// Ends all trials.
  static BusEvents withdraw_trials(const BusState& bus_state);

 private:
  enum class Stage : uint8_t { publishing, trying, reverting };

  Result<> choose_targets();
  void try_next();
  void commit();
  void revert(const Error& cause);
  void withdraw();

  void wait(Stage stage);
  void publish(protocol::Bus::Edit edit, std::function<void(const Result<>&)> then);
  void note(const std::string& member, std::string outcome, std::string detail);

  Settings settings_;
  std::string content_;
  Artifact artifact_;
  bool dry_run_;
  Reply<std::vector<Report>> done_;

  std::vector<std::string> targets_;
  size_t tried_ = 0;
  Stage stage_ = Stage::publishing;
  Instant deadline_;
  Error failure_;
  std::map<std::string, Report> reports_;
  Backoff backoff_ = Backoff::between_actors();
};

}  // namespace weir
