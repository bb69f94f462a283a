#pragma once

#include <sys/types.h>

#include <map>
#include <string_view>

#include "actors/io/arrival_budget.hpp"
#include "messages/base/file.hpp"

namespace weir {

/// The connections that the gRPC library serves. It does not say what it holds of their unfinished
/// messages, so that is what the kernel has received less what has come out as whole messages.
class GrpcConnections {
 public:
  explicit GrpcConnections(const Credit& arriving) : budget_(arriving) {}

  /// Before the library gets it.
  void add(int socket, uint16_t peer_port);
  /// Whether there are fewer than `most`.
  bool has_room(uint64_t most);

  /// Says that `peer` has made a call, that a message from it is awaited, or that the wait is over.
  void called(std::string_view peer) { activity_of(peer); }
  void await(std::string_view peer) { ++activity_of(peer).awaited; }
  void arrived(std::string_view peer, uint64_t bytes);

  /// Counts what the library holds, and while memory is short closes the connections that have
  /// stalled. Returns their number.
  size_t review(Instant now);
  [[nodiscard]] bool is_idle() const { return peers_.empty(); }

 private:
  struct Accepted {
    /// The library says nothing when it closes one, but its number then has another inode, or none.
    ino_t inode = 0;
    uint16_t peer_port = 0;
    uint64_t received_bytes = 0;
    uint64_t settled_bytes = 0;  ///< Those of them that the library no longer has.
  };

  /// Since the last review.
  struct Activity {
    size_t awaited = 0;
    uint64_t arrived_bytes = 0;
  };

  Activity& activity_of(std::string_view peer);
  void measure(int socket, Accepted& connection, const Activity& activity, Instant now);

  ArrivalBudget budget_;
  std::map<int, Accepted> accepted_;
  /// By port, which the library spells as the kernel does. Two hosts that share one are taken to
  /// hold less than they do.
  std::map<uint16_t, Activity> peers_;
};

}  // namespace weir
