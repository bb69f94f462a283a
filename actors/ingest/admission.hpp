#pragma once

#include <map>

#include "actors/cluster/mesh.hpp"
#include "actors/plugins/receivers/pipe_binding.hpp"

namespace weir {

/// Takes requests' events to pipes, within the node's memory. While one batch is on its way, small
/// requests for the same stream gather into the next, so they share its compression and its fsync.
class Admission {
 public:
  struct Load {
    const PipeBinding* binding = nullptr;
    StreamName stream;  ///< Without its tier. It need not be the pipe's queue.
    std::vector<PayloadPtr> events;
  };

  Admission(const Actor& actor, MeshPtr mesh, const PipeBindings& bindings);

  static Error busy();
  [[nodiscard]] Result<> check_room(const PipeBinding& binding) const;

  /// Answers once all loads are stored. The same `peer` keeps to the same partitions.
  void admit(std::vector<Load> loads, std::string_view peer, Reply<> done);

  [[nodiscard]] Flow in_flight() const { return in_flight_; }

 private:
  struct Key {
    const PipeBinding* binding = nullptr;
    StreamName stream;
    uint64_t partition = 0;

    auto operator<=>(const Key&) const = default;
  };

  struct Lane {
    Id producer;
    uint64_t next_sequence = 0;
    PayloadBuilder gathered;
    std::vector<Reply<>> waiting;
    size_t unanswered = 0;
    bool failing = false;
  };

  [[nodiscard]] Key key_of(const Load& load, uint64_t peer) const;
  void push(const std::vector<Load>& loads, uint64_t peer, Reply<> done);
  void flush(const Key& key, Lane& lane);
  void send(const Key& key, Lane& lane, PayloadPtr events, const Attempt& attempt,
            std::vector<Reply<>> waiting);

  const Actor& actor_;
  MeshPtr mesh_;
  std::map<const PipeBinding*, Credit>
      credits_;  ///< So that a pipe that waits keeps no other's out.
  std::map<Key, Lane> lanes_;
  Flow in_flight_;
};

}  // namespace weir
