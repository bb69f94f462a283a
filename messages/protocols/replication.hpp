#pragma once

#include "messages/protocols/reply.hpp"
#include "messages/protocols/store_requests.hpp"

namespace weir::protocol {

/// The actor that reads from nodes at other sites.
class SiteGateway {
 public:
  virtual ~SiteGateway() = default;
  virtual void read(std::string node, Read request, Duration wait, Attempt attempt,
                    Reply<Chunk> done) = 0;
  /// The same, on the node that the site's reads of that stream go through.
  virtual void read_for_site(std::string node, Read request, Duration wait, Attempt attempt,
                             Reply<Chunk> done) = 0;
};

class Shipper {
 public:
  virtual ~Shipper() = default;
  /// Answers once another machine has all that the spool has now.
  virtual void confirm(StreamName spool, Reply<> done) = 0;
};

class Groups {
 public:
  virtual ~Groups() = default;
  /// Events that no other member has; none if `wait` passes first.
  virtual void lease(LeaseRequest request, Attempt attempt, Reply<Chunk> done) = 0;
  /// Answers once this node has stored it, and the stream's other copies too if they can.
  virtual void commit(CursorName group, Id member, std::vector<OffsetRange> stretches,
                      Reply<> done) = 0;
  virtual void leave(CursorName group, Id member, Reply<> done) = 0;
};

}  // namespace weir::protocol
