#pragma once

#include <weir/client.hpp>

#include "messages/model/control/bus_event.hpp"

namespace weir::client {

/// A subscriber on the control bus, for one thread. Each call tries once, and after a retryable
/// failure the next call goes to the next node and carries on without a gap.
class BusClient {
 public:
  BusClient(const ConnectionOptions& options, std::vector<std::string> patterns);
  ~BusClient();

  Result<std::vector<News>> poll(Duration wait);
  Result<> publish(const std::string& topic, const BusEvent& event);
  /// The id and the content.
  Result<std::pair<std::string, std::string>> artifact(const std::string& member);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
  std::vector<std::string> patterns_;
  TopicPositions positions_;
};

/// The cluster port of the node that has this RPC address; if it does not say, the port after it.
/// The answer is only a hint, so it is taken from anyone: the link checks whom it leads to.
uint16_t cluster_port_of(const Address& address);

}  // namespace weir::client
