#pragma once

#include <vector>

#include "messages/model/stream.hpp"
#include "messages/protocols/reply.hpp"

/// The messages that bring events into a node.
namespace weir {

/// One request's events for one partition of one stream.
struct Submission {
  std::vector<PayloadPtr> events;
  /// With a producer, sending it again is harmless. Without, the receiver numbers the events.
  Id producer;
  uint64_t first_sequence = 0;
  uint64_t partition = 0;
  uint64_t connection = 0;  ///< Stands for where it came from.
  StreamName stream;        ///< Without a name, the pipe's queue.
  StreamName spool;  ///< With a name, the answer waits until another node has all of this spool.
  BatchPtr batch;    ///< Its one payload as the client compressed it; `events` may then hold null.
  bool alone = false;  ///< It is to share no batch, so that it makes the same one if sent again.
};

namespace protocol {

class Receiver {
 public:
  virtual ~Receiver() = default;

  /// Answers once what the filters leave of the events is stored. Submissions for one partition
  /// are stored in order, and none after a failed one of the same attempt.
  virtual void submit(Submission submission, Attempt attempt, Reply<> done) = 0;
};

/// Lends its turn to the decoding, filtering or compression of a request. It has no state.
class IngestWorker {
 public:
  virtual ~IngestWorker() = default;

  /// Answers once `task` has run.
  virtual void run(Task task, Reply<> done) = 0;
};

}  // namespace protocol
}  // namespace weir
