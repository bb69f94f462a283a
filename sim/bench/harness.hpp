#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "messages/common/address.hpp"
#include "messages/common/file.hpp"
#include "messages/common/units.hpp"

/// What every benchmark needs: scratch space, a real node on loopback, and arithmetic.
namespace weir::bench {

template <class T>
T must(Result<T> outcome) {
  if (!outcome) throw std::runtime_error(outcome.error().message);
  if constexpr (!std::is_void_v<T>) return std::move(*outcome);
}

inline Instant now() { return std::chrono::steady_clock::now(); }

/// Polls, and throws after a minute.
void wait_until(const std::function<bool()>& condition, const std::string& what);

/// The value below which `fraction` of the samples lie.
double quantile(std::vector<double> samples, double fraction);

/// A number from a file in /proc, such as "VmHWM:" in "self/status".
uint64_t proc_value(const std::string& file, std::string_view key);

Address free_address();

/// A directory under $TMPDIR that is removed with this object.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// The size of all files in and below `directory`, less those with the extension `except`.
uint64_t bytes_in(const std::string& directory, std::string_view except = "none");

/// A `weir node` with default settings. It is ready on construction, and killed on destruction.
class NodeProcess {
 public:
  NodeProcess(const Scratch& scratch, const std::string& config,
              const std::vector<std::string>& flags = {});
  NodeProcess(const NodeProcess&) = delete;
  NodeProcess& operator=(const NodeProcess&) = delete;
  ~NodeProcess();

  [[nodiscard]] const Address& address() const { return address_; }
  [[nodiscard]] const Address& http_address() const { return http_address_; }
  [[nodiscard]] double cpu_seconds() const;
  [[nodiscard]] uint64_t peak_memory_bytes() const;

 private:
  Address address_ = free_address();
  Address http_address_ = free_address();
  pid_t pid_ = 0;
};

std::string get(const NodeProcess& node, const std::string& path);

/// The sum of the numbers that follow `mark`.
uint64_t sum_after(const std::string& text, std::string_view mark);

}  // namespace weir::bench
