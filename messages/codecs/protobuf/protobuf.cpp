#include "messages/codecs/protobuf/protobuf.hpp"

namespace weir::proto {

std::vector<Field> fields_of(std::string_view message) {
  std::vector<Field> fields;
  for_each(message, [&](const Field& field) { fields.push_back(field); });
  return fields;
}

Field find(std::string_view message, uint32_t number) {
  Field found;
  for_each(message, [&](const Field& field) {
    if (field.number == number) found = field;
  });
  return found;
}

std::string without(std::string_view message, uint32_t number) {
  std::string rest;
  for_each(message, [&](const Field& field) {
    if (field.number != number) rest += field.raw;
  });
  return rest;
}

[[gnu::flatten]] void put_number(std::string& out, uint32_t number, Wire wire, uint64_t bits) {
  put_tag(out, number, wire);
  if (wire == Wire::varint) return put_varint(out, bits);
  if (wire == Wire::fixed64) return put_fixed(out, bits);
  put_fixed(out, static_cast<uint32_t>(bits));
}

}  // namespace weir::proto
