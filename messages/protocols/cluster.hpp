#pragma once

#include "messages/protocols/calls.hpp"
#include "messages/protocols/reply.hpp"

namespace weir {

/// Who is calling, and for how long the answer is wanted.
struct Caller {
  std::string node;
  Attempt attempt;
};

/// How far a node has come with what the broker asks of it.
struct NodeProgress {
  bool informed = false;    ///< It has had the bus's snapshots since it started.
  bool configured = false;  ///< It runs the config that it should, or has refused it.
  bool leaving = false;
  bool handed_over = false;

  bool operator==(const NodeProgress&) const = default;
};

namespace protocol {

/// The actor that owns a node's links.
class Links {
 public:
  virtual ~Links() = default;
  virtual void call(std::string node, std::string method, std::string request, Attempt attempt,
                    Reply<std::string> done) = 0;
  /// Makes a link to a `--join` address, and answers with the name of the node there.
  virtual void meet(Address seed, Reply<std::string> done) = 0;
};

class BrokerLocator {
 public:
  virtual ~BrokerLocator() = default;
  /// Takes what another node knows of the broker, and answers with what this one does.
  virtual void gossip(BrokerGossip theirs, Reply<BrokerGossip> done) = 0;
  /// Makes a mirror the broker, in place of one that does not answer.
  virtual void promote(Reply<> done) = 0;
};

}  // namespace protocol
}  // namespace weir
