#pragma once

#include <string>
#include <string_view>

#include "messages/model/event.hpp"

namespace weir {

/// Appends `text` as a JSON string. Invalid UTF-8 becomes U+FFFD.
void put_json_string(std::string& out, std::string_view text);

/// Begins a member of the object that is open at the end of `out`, which it returns for the value.
std::string& put_json_name(std::string& out, std::string_view name);

/// A number that JSON lacks becomes a string.
void put_json_value(std::string& out, const Value& value);

/// Appends an event's members, without braces, so that callers can add their own. A body that is
/// not UTF-8 is also given exactly, as `body_base64`.
void put_json_members(std::string& out, const Event& event);

/// Appends an event as an object that loses nothing: attributes that JSON would change are also
/// given in Weir's own encoding, as `attributes_base64`.
void put_exact_json(std::string& out, const Event& event);

}  // namespace weir
