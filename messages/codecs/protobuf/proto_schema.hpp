#pragma once

#include <map>
#include <string>
#include <vector>

#include "messages/base/result.hpp"
#include "messages/codecs/protobuf/protobuf.hpp"
#include "messages/model/event.hpp"

namespace weir::proto {

/// An id is bytes that OTLP's JSON writes in hexadecimal.
enum class Type : uint8_t {
  text,
  bytes,
  id8,
  id16,
  message,
  choice,
  flag,
  int32,
  int64,
  uint32,
  uint64,
  sint32,
  fixed32,
  fixed64,
  sfixed64,
  real,
};

struct Definition;

struct Member {
  uint32_t number = 0;
  std::string name;  ///< As in JSON.
  Type type = Type::text;
  bool repeated = false;
  const Definition* of = nullptr;  ///< For a message or a choice.

  [[nodiscard]] Wire wire() const;
  /// For a number, a flag or a choice. One over 2^63 wraps around.
  [[nodiscard]] Value value_of(uint64_t bits) const;
  /// The reverse, also from text. Nothing if the value does not fit.
  [[nodiscard]] std::optional<uint64_t> bits_of(const Value& value) const;
};

/// A message or an enum.
struct Definition {
  std::string name;
  std::vector<Member> members;
  std::string prefix;  ///< What the names of all choices begin with.
  std::vector<std::string> choices;
  std::vector<const Definition*> nested;  ///< By field number; null unless that is a message.

  [[nodiscard]] const Member* find(uint32_t number) const;
  /// Takes "traceId" and "trace_id" alike.
  [[nodiscard]] const Member* find(std::string_view written) const;
};

/// Whether it is OTLP's message for a value of any type.
inline bool is_any(const Definition* definition) {
  return definition != nullptr && definition->name == "AnyValue";
}

/// Definitions such as "Span: 1 traceId id16, 9 attributes KeyValue[]", or for an enum, with its
/// prefix first, "Code= CODE_, UNSET, OK".
class Schema {
 public:
  explicit Schema(const std::vector<std::string_view>& definitions);
  Schema(const Schema&) = delete;
  Schema& operator=(const Schema&) = delete;

  const Definition& operator[](const std::string& name) const { return definitions_.at(name); }

 private:
  std::map<std::string, Definition> definitions_;
};

/// How deep messages may lie in one another.
inline constexpr int deepest = 64;

/// Whether the message, and each known one in it, is well-formed.
bool is_valid(std::string_view message, const Definition& definition);

/// The numbers in a repeated field, packed or not.
std::vector<uint64_t> numbers_in(const Field& field, const Member& member);

}  // namespace weir::proto
