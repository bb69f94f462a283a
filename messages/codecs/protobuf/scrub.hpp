#pragma once

#include <functional>
#include <optional>
#include <string>

#include "messages/codecs/protobuf/proto_schema.hpp"

namespace weir::proto {

/// What to take out of a message, at any depth.
struct Scrubbing {
  /// Picks key-value pairs by their keys.
  std::function<bool(std::string_view key)> picks;
  /// Takes the place of their values. Without it they are removed, and values are not looked into.
  std::optional<std::string> mask;
  /// Returns what a text is to be, or nothing to keep it. It is not shown ids and keys.
  std::function<std::optional<std::string>(std::string_view text)> rewrite = [](std::string_view) {
    return std::nullopt;
  };
};

/// Returns the message as scrubbed, or nothing if it stays the same. Where there is no definition,
/// as for unknown fields, a field's bytes tell whether it is a message or a text.
std::optional<std::string> scrub(std::string_view message, const Definition* definition,
                                 const Scrubbing& scrubbing);

}  // namespace weir::proto
