#pragma once

#include "messages/model/control/bus_event.hpp"

/// Bus events as bytes and as JSON, for those who need not see their schema.
namespace weir {

std::string encode(const BusEvent& event);
Result<BusEvent> decode_bus_event(std::string_view bytes);

/// As the schema has it, such as "memberActivated"; for a custom event, its own type.
std::string type_name_of(const BusEvent& event);

/// The event's body as an object, with the schema's names.
std::string body_to_json(const BusEvent& event);

/// Reads an object such as `{"ping": {"load": 3}}`.
Result<BusEvent> bus_event_from_json(std::string_view json);

}  // namespace weir
