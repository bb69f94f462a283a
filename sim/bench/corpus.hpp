#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace weir::bench {

struct Source {
  std::string name;
  std::vector<std::string> lines;
};

using Sources = std::vector<Source>;

/// The `.log` files in `directory` or, if that is empty, generated lines like a web service's.
Sources read_sources(const std::string& directory);

/// With other ids, and other last three digits in each number. Under one `salt`, equal ones stay
/// equal. A repeat within zstd's window would cost nothing.
std::string freshened(std::string line, uint64_t salt);

/// `count` numbered lines: the sources' over and over, freshened each time.
std::string make_corpus(const Sources& sources, uint64_t count);

/// Each line as the message of a service's structured log.
std::string as_json_lines(std::string_view corpus);

}  // namespace weir::bench
