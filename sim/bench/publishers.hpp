#pragma once

#include "nodes/client/connection.hpp"
#include "sim/bench/harness.hpp"

namespace weir::bench {

/// Events that are batched and compressed as the client library does it, which is the
/// applications' work and not a node's.
struct Frames {
  void add(const Event& event);
  void close();

  std::vector<std::pair<std::string, uint32_t>> all;  ///< Each with its number of events.
  uint64_t events = 0;
  double megabytes = 0;  ///< Of their bodies.
  PayloadBuilder open;
};

/// Producers on the calling thread, each with a connection and an id of its own.
struct Publishers {
  struct Target {
    Address node;
    std::string stream;
  };

  struct One {
    /// For its next `count` events.
    capnp::Request<schema::Publisher::PublishParams, schema::Publisher::PublishResults> request(
        uint32_t count);

    std::unique_ptr<client::Connection> connection;
    schema::Publisher::Client publisher;
    uint64_t sequence = 0;
  };

  explicit Publishers(const std::vector<Target>& targets);

  /// They take turns. Returns once all is acknowledged.
  void publish(const Frames& frames);

  kj::AsyncIoContext io = kj::setupAsyncIo();
  std::vector<One> all;
};

}  // namespace weir::bench
