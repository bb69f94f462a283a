#pragma once

#include <weir/apm.hpp>

#include <condition_variable>
#include <thread>

namespace weir::client {

/// Measures the process at intervals, on a thread of its own.
class ProcessSampler {
 public:
  ProcessSampler(std::chrono::milliseconds interval,
                 std::function<void(std::vector<Figure>)> report);

 private:
  std::jthread thread_;
};

}  // namespace weir::client
