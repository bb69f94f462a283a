#pragma once

#include <map>

#include "sim/bench/corpus.hpp"
#include "sim/simulator/seeded_random.hpp"

namespace weir::bench {

/// JSON logs of the last hour, and what queries of them must find. Each line of the sources gets
/// fresh digits and ids, a host, a level and a trace id, so that repeats do not flatter
/// compression.
class LogLines {
 public:
  static constexpr const char* needle = "quokka7731";

  LogLines(Sources sources, uint64_t count);

  /// The next few thousand; empty after the last.
  std::string next_body();

  uint64_t bytes = 0;
  std::string trace_id;     ///< That of `lines_a_trace` lines.
  uint64_t with_word = 0;   ///< "failed"
  uint64_t with_piece = 0;  ///< "onnect"
  std::map<std::string, uint64_t> errors_by_service;

  static constexpr uint64_t lines_a_trace = 8;

 private:
  Sources sources_;
  uint64_t count_;
  uint64_t made_ = 0;
  sim::SeededRandom random_{1};
  int64_t first_ms_;
  std::string trace_;
};

}  // namespace weir::bench
