#pragma once

#include <protozero/pbf_reader.hpp>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/bytes.hpp"

/// Protobuf's wire format, field by field, so that what is not understood can be kept as it is.
namespace weir::proto {

using Wire = protozero::pbf_wire_type;

struct Field {
  uint32_t number = 0;
  Wire wire = Wire::varint;
  uint64_t bits = 0;       ///< Of a number.
  std::string_view bytes;  ///< Of a text or a message.
  std::string_view raw;    ///< All of it, with its tag.

  [[nodiscard]] bool is_sized() const { return wire == Wire::length_delimited; }
};

/// Returns false if the message is malformed; the fields before the fault have been visited.
template <class Visitor>
bool for_each(std::string_view message, Visitor visit) {
  for (protozero::pbf_reader reader(message.data(), message.size()); reader;) {
    Field field;
    const char* start = reader.data().data();
    try {
      reader.next();
      field.number = reader.tag();
      switch (field.wire = reader.wire_type()) {
        case Wire::varint: field.bits = reader.get_uint64(); break;
        case Wire::fixed64: field.bits = reader.get_fixed64(); break;
        case Wire::fixed32: field.bits = reader.get_fixed32(); break;
        default: {
          const protozero::data_view view = reader.get_view();
          field.bytes = {view.data(), view.size()};
        }
      }
    } catch (const protozero::exception&) {
      return false;
    }
    field.raw = {start, static_cast<size_t>(reader.data().data() - start)};
    visit(field);
  }
  return true;
}

/// Calls `visit(bytes)` for each text or message in the repeated field with this number.
template <class Visitor>
void for_each_item(std::string_view message, uint32_t number, Visitor visit) {
  for_each(message, [&](const Field& field) {
    if (field.number == number && field.is_sized()) visit(field.bytes);
  });
}

std::vector<Field> fields_of(std::string_view message);

/// The last field with this number; an empty one if there is none.
Field find(std::string_view message, uint32_t number);

/// The message less the fields with this number.
std::string without(std::string_view message, uint32_t number);

inline void put_tag(std::string& out, uint32_t number, Wire wire) {
  put_varint(out, uint64_t{number} << 3U | static_cast<uint32_t>(wire));
}

inline void put_bytes(std::string& out, uint32_t number, std::string_view bytes) {
  put_tag(out, number, Wire::length_delimited);
  put_sized(out, bytes);
}

void put_number(std::string& out, uint32_t number, Wire wire, uint64_t bits);

/// Begins a nested message, with `room` bytes for its length. Returns where its fields start.
inline size_t begin_message(std::string& out, uint32_t number, size_t room) {
  put_tag(out, number, Wire::length_delimited);
  for (; room > 0; --room) out.push_back('\0');
  return out.size();
}

/// The fields are moved if their length takes other than `room` bytes.
inline void end_message(std::string& out, size_t start, size_t room) {
  if (room == 1 && out.size() - start < 0x80) {
    out[start - 1] = static_cast<char>(out.size() - start);
    return;
  }
  std::string length;
  put_varint(length, out.size() - start);
  out.replace(start - room, room, length);
}

/// A message of one field.
inline std::string wrap(uint32_t number, std::string_view bytes) {
  std::string message;
  put_bytes(message, number, bytes);
  return message;
}

}  // namespace weir::proto
