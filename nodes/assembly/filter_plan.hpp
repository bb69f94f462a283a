#pragma once

#include "actors/plugins/common/plugin.hpp"

namespace weir {

/// A gatherer's or a sender's parsers and filters, ready to be made.
struct FilterPlan {
  /// What is marked as local is removed at its end, since a stream can be read from anywhere.
  static FilterPlan of_gatherer(const PluginTable& plugins, const Setting& gatherer);
  static FilterPlan of_sender(const PluginTable& plugins, const Setting& filters);

  FilterChainFactory make;
  bool needs_assembler = false;
  uint32_t fan_out = 1;  ///< The most events that it can make of one.
};

}  // namespace weir
