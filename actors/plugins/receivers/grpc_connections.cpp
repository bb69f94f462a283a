#include "actors/plugins/receivers/grpc_connections.hpp"

#include <fcntl.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>

namespace weir {
namespace {

/// More than HTTP/2 and TLS add to a message, beside a part of its size.
constexpr uint64_t framing_bytes = 1 * kib;
constexpr uint64_t framing_share = 128;
/// The library reads on whatever it is told, so a flood cannot be given the usual time.
constexpr Duration flood_patience = 100ms;

ino_t inode_of(int socket) {
  struct stat facts {};
  return ::fstat(socket, &facts) == 0 ? facts.st_ino : 0;
}

}  // namespace

void GrpcConnections::add(int socket, uint16_t peer_port) {
  budget_.release(static_cast<uint64_t>(socket));
  accepted_[socket] = {inode_of(socket), peer_port};
}

bool GrpcConnections::has_room(uint64_t most) {
  if (accepted_.size() < most) return true;
  std::erase_if(accepted_, [this](const auto& entry) {
    if (inode_of(entry.first) == entry.second.inode) return false;
    budget_.release(static_cast<uint64_t>(entry.first));
    return true;
  });
  return accepted_.size() < most;
}

GrpcConnections::Activity& GrpcConnections::activity_of(std::string_view peer) {
  // A connection that is closed already has no port, and nothing to count.
  return peers_[static_cast<uint16_t>(parse_count(peer.substr(peer.rfind(':') + 1)).value_or(0))];
}

void GrpcConnections::arrived(std::string_view peer, uint64_t bytes) {
  Activity& activity = activity_of(peer);
  --activity.awaited;
  activity.arrived_bytes += bytes + bytes / framing_share + framing_bytes;
}

void GrpcConnections::measure(int socket, Accepted& connection, const Activity& activity,
                              Instant now) {
  const auto id = static_cast<uint64_t>(socket);
  tcp_info facts{};
  socklen_t size = sizeof facts;
  if (::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &facts, &size) != 0) return budget_.release(id);
  const uint64_t received = facts.tcpi_bytes_received;
  if (received != connection.received_bytes && inode_of(socket) != connection.inode)
    return budget_.release(id);
  connection.settled_bytes =
      activity.awaited == 0 ? received
                            : std::min(received, connection.settled_bytes + activity.arrived_bytes);
  if (activity.arrived_bytes > 0) budget_.release(id);
  budget_.moved(id, received - std::exchange(connection.received_bytes, received), now);
  budget_.hold(id, received - connection.settled_bytes, now);
}

size_t GrpcConnections::review(Instant now) {
  for (auto& [socket, connection] : accepted_) {
    if (const auto peer = peers_.find(connection.peer_port); peer != peers_.end())
      measure(socket, connection, peer->second, now);
  }
  std::erase_if(peers_, [](const auto& peer) { return peer.second.awaited == 0; });
  for (auto& [port, activity] : peers_) activity.arrived_bytes = 0;
  const std::vector<uint64_t> stalled =
      budget_.stalled(now, budget_.is_over(2) ? flood_patience : ArrivalBudget::patience);
  for (const uint64_t id : stalled) {
    const auto socket = static_cast<int>(id);
    // A descriptor of our own, which the library cannot close meanwhile.
    const Descriptor own(::fcntl(socket, F_DUPFD_CLOEXEC, 0));
    if (own && inode_of(own.get()) == accepted_.at(socket).inode) ::shutdown(own.get(), SHUT_RDWR);
    budget_.release(id);
  }
  return stalled.size();
}

}  // namespace weir
