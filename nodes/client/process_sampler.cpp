#include "nodes/client/process_sampler.hpp"

#include <malloc.h>

#include <ctime>
#include <fstream>
#include <mutex>
#include <utility>

namespace weir::client {
namespace {

double cpu_seconds() { return static_cast<double>(std::clock()) / CLOCKS_PER_SEC; }

std::vector<Figure> figures_of(double cpu_share) {
  const struct mallinfo2 heap = ::mallinfo2();
  std::vector<Figure> figures{
      {"cpu", "percent", 100 * cpu_share / std::max(1U, std::thread::hardware_concurrency())},
      {"heap", "used_bytes", static_cast<double>(heap.uordblks + heap.hblkhd)}};
  std::ifstream status("/proc/self/status");
  double number = 0;
  for (std::string word; status >> word;) {
    if (word == "VmRSS:" && status >> number)
      figures.push_back({"memory", "resident_bytes", 1024 * number});
    if (word == "Threads:" && status >> number) figures.push_back({"threads", "count", number});
  }
  return figures;
}

}  // namespace

ProcessSampler::ProcessSampler(std::chrono::milliseconds interval,
                               std::function<void(std::vector<Figure>)> report)
    : thread_([interval, report = std::move(report)](const std::stop_token& stop) {
        std::mutex mutex;
        std::unique_lock lock(mutex);
        std::condition_variable_any stopped;
        for (double before = cpu_seconds();
             !stopped.wait_for(lock, stop, interval, [&] { return stop.stop_requested(); });) {
          const double now = cpu_seconds();
          report(figures_of((now - std::exchange(before, now)) /
                            std::chrono::duration<double>(interval).count()));
        }
      }) {}

}  // namespace weir::client
