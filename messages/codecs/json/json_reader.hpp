#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "messages/model/payload.hpp"

namespace weir {

/// Adds the event that `put_exact_json` has written.
Result<> read_json_event(std::string_view json, PayloadBuilder& events);

using JsonVisitor = std::function<void(std::string_view name, const Value& value)>;

/// Visits an object's members, and those of objects in it under names like "a.b". A list is given
/// as JSON, and null not at all. Those before a fault have been visited.
Result<> flatten_json(std::string_view json, const JsonVisitor& visit);

Result<> check_json(std::string_view json);

using JsonItemVisitor = std::function<Result<>(std::string_view item)>;

/// Visits a list's items, or else the one value, each on one line, until the visitor fails. If the
/// text is not JSON, none is visited.
Result<> for_each_json_item(std::string_view json, const JsonItemVisitor& visit);
/// The same items, for a text that is known to be small.
Result<std::vector<std::string>> json_items(std::string_view json);

/// The texts at a path of keys such as "a/b". A list on the way stands for each of its items.
Result<std::vector<std::string>> json_texts(std::string_view json, std::string_view path);

}  // namespace weir
