#pragma once

#include "actors/cluster/stream_reader.hpp"
#include "sim/simulator/mesh_machine.hpp"

namespace weir::sim {

/// A program outside the mesh, which keeps moving from node to node. It follows the topology, a
/// topic of numbers and a stream, and checks what it is told.
class Observer {
 public:
  /// Null if no node is up.
  using Picker = std::function<MeshMachine*()>;

  static constexpr const char* topic = "numbers";
  static constexpr const char* stream = "events";

  /// Without `consumes` it leaves the stream alone.
  Observer(World& world, Picker pick, bool consumes = true);
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  ~Observer() { life_.abandon(); }

  /// To be called before a node that it may be connected to stops.
  void disconnect() { reader_ = nullptr; }

  [[nodiscard]] const Topology& topology() const { return topology_; }
  /// Whether a number has arrived, or was published before the last snapshot.
  [[nodiscard]] bool has_number(uint64_t number, Timestamp published) const;
  [[nodiscard]] bool has_event(const std::string& body) const { return bodies_.contains(body); }

  /// Set once a topic may have been damaged. The gap must then be told.
  bool excuses_gaps = false;

 private:
  void poll();
  void on_news(const News& news);
  void consume();
  void on_chunk(const Chunk& chunk);
  void later(Duration delay, Task task);

  World& world_;
  Picker pick_;
  Attempt life_;

  TopicPositions topics_;
  BusState bus_state_;
  Topology topology_;
  std::set<uint64_t> numbers_;
  Timestamp snapshot_at_;

  std::unique_ptr<StreamReader> reader_;
  bool opened_ = false;
  std::map<Id, Position> positions_;
  std::map<std::string, std::set<Id>> bodies_;  ///< With the logs that each came from.
};

}  // namespace weir::sim
