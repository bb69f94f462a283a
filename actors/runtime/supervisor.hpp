#pragma once

#include <memory>
#include <string>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "actors/runtime/restart_budget.hpp"

namespace weir {

/// An actor that is meant to run. One without a factory is a supervisor.
struct ActorSpec {
  std::string name;
  std::string kind;
  std::string plugin;

  /// A reload restarts the actor if this differs.
  std::string fingerprint;
  ActorFactory factory;

  /// In the order of the data. They start last to first, and drain first to last.
  std::vector<ActorSpec> children;

  /// Whether the children are unrelated. If so they start and drain side by side.
  bool independent = false;

  /// Whether it fails when a child has used up its restarts, rather than let that child rest.
  bool escalates = false;

  /// Whether a reload lets it finish before it is restarted, which spares destinations repeats.
  bool drains_on_change = true;
};

std::string child_path(const std::string& parent, const std::string& name);

/// A node's whole tree, as seen from outside the actors.
class SupervisionTree {
 public:
  /// Answers `booted` once every actor has started.
  SupervisionTree(Runtime& runtime, const ActorSpec& root, Reply<> booted);
  SupervisionTree(const SupervisionTree&) = delete;
  SupervisionTree& operator=(const SupervisionTree&) = delete;

  /// Stops every actor, without waiting for them.
  ~SupervisionTree();

  void reconcile(ActorSpec root, Reply<> done) const;
  void drain(Instant deadline, Reply<> done) const;

 private:
  std::shared_ptr<Process> root_;
};

}  // namespace weir
