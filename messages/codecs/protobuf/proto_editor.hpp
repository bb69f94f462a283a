#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "messages/codecs/protobuf/proto_schema.hpp"

namespace weir::proto {

/// Shows one member of a message under an attribute's name. For a list of key-value pairs, and for
/// a message with `inner` bindings, that is the start of several names. What is neither a scalar
/// nor an AnyValue is shown as JSON, and can only be removed.
struct Binding {
  std::string_view member;
  std::string_view name;
  std::vector<Binding> inner;
};

/// The name that stands for the event's body.
inline constexpr std::string_view body_name = "weir.body";

/// Is shown the values of a message, and may change them.
struct Editor {
  /// Returns what the value is to be; nothing removes it. A name that the sender chose, as a key,
  /// is not `bound`.
  std::function<std::optional<Value>(std::string name, const Value& value, bool bound)> visit;

  /// Attributes that the message lacks. Those that find a place in it are taken out.
  std::vector<Attribute> additions;
};

/// Returns the message as edited, or nothing if it stays the same. All else in it is kept as it is.
std::optional<std::string> edit(std::string_view message, const Definition& definition,
                                const std::vector<Binding>& bindings, Editor& editor);

/// The whole field. Empty if the value does not fit.
std::string write_scalar(const Value& value, const Member& member);

}  // namespace weir::proto
