#pragma once

#include <span>

#include "actors/apm/accumulator.hpp"

namespace weir::apm {

/// What one processor does with a flat batch.
struct ProcessorKind {
  const char* name;
  void (*work)(const FlatBatch& input, Accumulator& accumulator);
};

std::span<const ProcessorKind> processor_kinds();

}  // namespace weir::apm
