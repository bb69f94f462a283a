#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "messages/base/backoff.hpp"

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

/// Decides when an actor that crashed is started again, and when to give up on it.
class RestartBudget {
 public:
  static constexpr size_t most_crashes = 10;
  static constexpr Duration period = 10s;

  /// How long one that was given up on rests before it is tried again.
  static constexpr Duration rest = 30s;

  /// The wait before the restart; nothing if this is one crash too many for the period.
  std::optional<Duration> on_crash(Instant now, Random& random) {
    if (crashes_.empty() || now - crashes_.back() > 2s) backoff_.reset();
    while (!crashes_.empty() && now - crashes_.front() > period) crashes_.pop_front();
    crashes_.push_back(now);
    if (crashes_.size() <= most_crashes) return backoff_.next(random);
    crashes_.clear();
    return std::nullopt;
  }

 private:
  std::deque<Instant> crashes_;
  Backoff backoff_{10ms, 500ms};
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
