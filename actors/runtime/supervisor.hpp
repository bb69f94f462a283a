#pragma once

#include <cstdint>
#include <map>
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

/// Keeps its children running. A child that crashes is restarted alone: requests to it fail as
/// `Code::interrupted`, and those who sent them send them again.
class Supervisor final : public Actor {
 public:
  Supervisor(Context& context, ActorSpec spec) : Actor(context), spec_(std::move(spec)) {}
  ~Supervisor() override;

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  /// Makes the tree match `spec`, touching only what differs.
  void reconcile(ActorSpec spec, Reply<> done);

 private:
  struct Child {
    ActorSpec spec;
    std::shared_ptr<Cell> cell;
    std::shared_ptr<Process> process;
    RestartBudget budget;

    /// Changes with every start, so that timers and watches of an earlier one do nothing.
    uint64_t life = 0;
  };

  using Step = UniqueFunction<void(Reply<>)>;

  Step adopt(const ActorSpec& spec, uint32_t index);
  Step halt(const std::string& name, bool drain_first);
  void forget_strangers();
  void start(const std::string& name, Reply<> done);
  void on_down(const std::string& name, const Error& reason);
  void run(std::vector<Step> steps, Reply<> done);
  [[nodiscard]] Child* find(const std::string& name, uint64_t life);

  ActorSpec spec_;
  std::map<std::string, Child> children_;
  uint64_t lives_ = 0;
};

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
