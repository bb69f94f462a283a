#pragma once

#include "messages/codecs/protobuf/protobuf.hpp"
#include "messages/model/event.hpp"

/// OTLP's AnyValue.
namespace weir::proto {

/// The numbers of its members.
struct Any {
  enum : uint8_t { text = 1, flag, integer, real, array, pairs, bytes };
};

/// The member that is set.
inline Field member_of_any(std::string_view any) {
  Field last;
  for_each(any, [&](const Field& field) {
    if (field.number <= Any::bytes) last = field;
  });
  return last;
}

/// Lists and pairs become JSON, and bytes base64. `storage` holds such a text.
Value read_any(std::string_view any, std::string& storage, int depth = 0);
/// Appends a field that holds one.
void put_any(std::string& out, uint32_t number, const Value& value);

/// The same for a KeyValue.
void put_pair(std::string& out, uint32_t number, std::string_view key, const Value& value);

}  // namespace weir::proto
