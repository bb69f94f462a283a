#pragma once

#include <map>
#include <vector>

#include "actors/io/grpc/grpc.hpp"
#include "messages/base/units.hpp"

namespace weir {

/// The gRPC calls whose message is still on its way. The library holds those bytes where the
/// memory budget cannot see them, and when it has too many it resets calls with a status that tells
/// senders to give up. So it is not asked for more than a few large messages at once.
class PendingMessages {
 public:
  /// Returns the call's ticket.
  Result<uint64_t> expect(const std::shared_ptr<GrpcServerCall>& call, Instant now);
  /// `bytes` is 0 if the call has ended without a message. Returns false if it has expired.
  bool arrived(uint64_t ticket, uint64_t bytes);
  /// Forgets the calls that have waited since before `limit`, and returns them.
  std::vector<std::weak_ptr<GrpcServerCall>> expire(Instant limit);

 private:
  struct Awaited {
    Instant since;
    std::weak_ptr<GrpcServerCall> call;
  };

  std::map<uint64_t, Awaited> awaited_;
  uint64_t next_ticket_ = 0;
  /// A guess at the next message: it rises to a large one at once, and falls slowly.
  uint64_t likely_bytes_ = 2 * mib;
};

}  // namespace weir
