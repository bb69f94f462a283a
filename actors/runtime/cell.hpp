#pragma once

#include <atomic>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "actors/runtime/probe.hpp"
#include "actors/runtime/work_queue.hpp"
#include "messages/protocols/ref.hpp"

namespace weir {

/// One life of an actor, from its start to its crash or stop. Thread-safe.
class Process : public Mailbox {
 public:
  /// As `post`, but also delivered while the actor is paused.
  virtual void post_control(Letter letter) = 0;

  /// Ends the actor once it has dealt with the letters before this.
  virtual void stop() = 0;
};

/// A path in the supervision tree: what stays the same while processes come and go. Thread-safe.
class Cell final : public Mailbox, public std::enable_shared_from_this<Cell> {
 public:
  Cell(const std::string& path, const Clock& clock) : path_(path), probe_(path, clock) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] Probe& probe() { return probe_; }
  [[nodiscard]] ActorStatus status() const;

  void post(Letter letter) override;
  void post_control(Letter letter);

  /// A paused actor keeps its letters for later, so credit runs out and its senders wait.
  void set_paused(bool paused);
  [[nodiscard]] bool paused() const { return paused_; }

  /// Runs `job` after those that the actor has handed to the pool before, in this life or another.
  void offload(BlockingPool& pool, Task job);

  /// Null while the actor is down.
  [[nodiscard]] std::shared_ptr<Process> process() const;
  void occupy(std::shared_ptr<Process> process);
  void vacate(const Process& process);

 private:
  std::string path_;
  Probe probe_;
  std::atomic<bool> paused_ = false;
  mutable std::mutex mutex_;
  std::shared_ptr<Process> process_;
  std::optional<WorkQueue> work_;
};

/// All cells of a node, by path. Thread-safe.
class Directory {
 public:
  explicit Directory(const Clock& clock) : clock_(clock) {}

  /// The cell at `path`, whether or not an actor will ever run there.
  std::shared_ptr<Cell> at(const std::string& path);

  template <class Protocol>
  Ref<Protocol> ref(const std::string& path) {
    return Ref<Protocol>(at(path));
  }

  /// Makes a cell part of the tree that `find` and `below` see.
  std::shared_ptr<Cell> enlist(const std::string& path);

  /// Takes a cell and its descendants out of the tree.
  void delist(const std::string& path);

  [[nodiscard]] std::shared_ptr<Cell> find(const std::string& path) const;

  /// The cell at `path` and its descendants.
  [[nodiscard]] std::vector<std::shared_ptr<Cell>> below(std::string_view path) const;

  /// Every actor's status, parents before their children and stages in the order of the data.
  [[nodiscard]] std::vector<ActorStatus> statuses() const;

 private:
  const Clock& clock_;
  mutable std::mutex mutex_;
  std::map<std::string, std::weak_ptr<Cell>> known_;
  std::map<std::string, std::shared_ptr<Cell>> listed_;
};

/// Whether `path` is `ancestor` or lies below it.
bool is_within(std::string_view path, std::string_view ancestor);

}  // namespace weir
