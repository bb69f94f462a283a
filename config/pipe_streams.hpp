#pragma once

#include <set>
#include <string>

#include "config/setting.hpp"

/// The streams that a pipe's settings name.
namespace weir {

/// The one that its gatherer reads, or nothing.
std::string source_of(const Setting& pipe);
/// Whether its senders read the gatherer's stream itself, with no queue in between.
bool reads_in_place(const Setting& pipe);
/// The one that its senders read.
std::string queue_of(const Setting& pipe);
/// Those that its filters route events to.
std::set<std::string> routes_of(const Setting& pipe);

}  // namespace weir
