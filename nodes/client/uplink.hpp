#pragma once

#include <weir/client.hpp>

#include "messages/protocols/pipe.hpp"

namespace weir::client {

class RetryPlan;

/// Publishes a pipe's deliveries to another mesh, pipelined and in order. It tries each once:
/// retrying is the fallbacker's job. Thread-safe, and only its destructor can block.
class Uplink {
 public:
  struct Job {
    std::string stream;
    Delivery delivery;
    Attempt attempt;
    Reply<> done;
  };

  explicit Uplink(const ConnectionOptions& options);
  Uplink(const Uplink&) = delete;
  Uplink& operator=(const Uplink&) = delete;
  ~Uplink();

  void publish(Job job);

 private:
  class Loop;

  std::shared_ptr<RetryPlan> plan_;
  std::shared_ptr<Loop> loop_;
};

}  // namespace weir::client
