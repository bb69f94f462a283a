#pragma once

#include <sys/types.h>

#include "messages/model/control/bus_event.hpp"

namespace weir {

struct ResourceUsage {
  Duration processor_time{};
  uint64_t resident_bytes = 0;
};

ResourceUsage own_usage();
/// Of all processes in a group.
ResourceUsage usage_of_group(pid_t group);
/// The open TCP connections to these ports of this machine.
uint64_t connections_to(const std::vector<Port>& ports);
uint64_t machine_memory_bytes();

/// Turns readings of usage into percentages.
class VitalsMeter {
 public:
  Vitals read(const ResourceUsage& usage, uint64_t memory_bytes);

 private:
  std::optional<Duration> processor_time_;
  Instant read_at_;
  double load_ = 0;
};

}  // namespace weir
