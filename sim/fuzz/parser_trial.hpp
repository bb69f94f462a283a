#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "actors/transform/filter.hpp"

/// What must hold of every parser on any input. Seeded tests and libFuzzer both check it.
namespace weir::fuzz {

struct Subject {
  std::string name;
  std::string parser;  ///< As in a config.
  std::vector<std::string> samples;
  std::string (*trial)(std::string_view input) = nullptr;  ///< For a decoder, in place of `parser`.
};

const std::vector<Subject>& subjects();

/// `gatherer` is the rest of a gatherer's options in YAML, such as "parser: json". Throws if it is
/// wrong.
FilterChainFactory chain_of(const std::string& gatherer);

/// All that a chain makes of a text's lines. After line `restart_at` it is made anew from its
/// checkpoints.
std::vector<OwnedEvent> run_lines(const FilterChainFactory& make, std::string_view text,
                                  size_t restart_at = SIZE_MAX);

/// The property that the text breaks, or nothing.
std::string try_parser(const Subject& subject, std::string_view text);

}  // namespace weir::fuzz
