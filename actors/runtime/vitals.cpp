#include "actors/runtime/vitals.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <sstream>

#include "messages/base/file.hpp"
#include "messages/base/processors.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// A process's group and usage, its children that have ended included. See proc(5).
std::pair<pid_t, ResourceUsage> read_stat(const std::string& directory) {
  const std::string stat = read_file(directory + "/stat", 4 * kib).value_or("");
  const std::vector<std::string> after_name = split(stat.substr(stat.rfind(')') + 1), ' ');
  // Numbered as there: 5 is the group, 14 to 17 are processor times, and 24 is resident pages.
  const auto field = [&](size_t number) {
    return number - 2 < after_name.size() ? parse_count(after_name[number - 2]).value_or(0) : 0;
  };
  const auto ticks = static_cast<int64_t>(field(14) + field(15) + field(16) + field(17));
  return {static_cast<pid_t>(field(5)),
          {ticks * (Duration(1s) / ::sysconf(_SC_CLK_TCK)), field(24) * ::sysconf(_SC_PAGESIZE)}};
}

}  // namespace

ResourceUsage own_usage() {
  timespec time{};
  ::clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  const std::vector<std::string> pages =
      split(read_file("/proc/self/statm", 1 * kib).value_or("0 0"), ' ');
  return {time.tv_sec * 1s + Duration(time.tv_nsec),
          parse_count(pages.at(1)).value_or(0) * ::sysconf(_SC_PAGESIZE)};
}

ResourceUsage usage_of_group(pid_t group) {
  ResourceUsage total;
  std::error_code error;
  for (std::filesystem::directory_iterator at("/proc", error); !error && at != end(at);
       at.increment(error)) {
    if (!parse_count(at->path().filename().string())) continue;
    const auto [its_group, usage] = read_stat(at->path());
    if (its_group != group) continue;
    total = {total.processor_time + usage.processor_time,
             total.resident_bytes + usage.resident_bytes};
  }
  return total;
}

uint64_t connections_to(const std::vector<Port>& ports) {
  constexpr std::string_view established = "01";
  uint64_t count = 0;
  for (const char* path : {"/proc/net/tcp", "/proc/net/tcp6"}) {
    std::ifstream table(path);
    for (std::string line; !ports.empty() && std::getline(table, line);) {
      std::string slot;
      std::string local;
      std::string remote;
      std::string state;
      std::istringstream(line) >> slot >> local >> remote >> state;
      for (const Port& port : ports) {
        if (state == established && local.ends_with(fmt::format(":{:04X}", port.number))) ++count;
      }
    }
  }
  return count;
}

uint64_t machine_memory_bytes() {
  return static_cast<uint64_t>(::sysconf(_SC_PHYS_PAGES)) * ::sysconf(_SC_PAGESIZE);
}

Vitals VitalsMeter::read(const ResourceUsage& usage, uint64_t memory_bytes) {
  const Instant now = std::chrono::steady_clock::now();
  // Over a moment, one clock tick would pass for a full load.
  if (!processor_time_ || now - read_at_ >= 500ms) {
    const Duration used = usage.processor_time - processor_time_.value_or(usage.processor_time);
    load_ =
        std::clamp(100 * to_seconds(used) / to_seconds(now - read_at_) / processors(), 0.0, 100.0);
    processor_time_ = usage.processor_time;
    read_at_ = now;
  }
  return {load_,
          100 * static_cast<double>(usage.resident_bytes) / static_cast<double>(memory_bytes)};
}

}  // namespace weir
