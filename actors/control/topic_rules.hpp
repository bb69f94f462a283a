#pragma once

#include "messages/model/control/bus_state.hpp"

/// Who may publish what, and who wants what.
namespace weir {

Result<> check_author(const std::string& topic, Author author);

/// Checks what a node or a client publishes. `publisher` is the node's name, and empty for a
/// client.
Result<> check_events(const BusState& bus_state, const std::string& topic,
                      const std::string& publisher, const BusEvents& events);

/// A pattern is TOPIC or TOPIC/TYPE, with `*` for any characters.
bool wants_topic(const std::vector<std::string>& patterns, std::string_view topic);

/// Leaves out the changes whose type no pattern asks for. Built-in snapshots stay whole.
void keep_wanted(const std::vector<std::string>& patterns, News& news);

}  // namespace weir
