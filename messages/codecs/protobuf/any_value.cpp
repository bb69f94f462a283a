#include "messages/codecs/protobuf/any_value.hpp"

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/protobuf/proto_schema.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "messages/codecs/text/utf8.hpp"

namespace weir::proto {

Value read_any(std::string_view any, std::string& storage, int depth) {
  const Field last = member_of_any(any);
  if (last.number == Any::flag) return last.bits != 0;
  if (last.number == Any::integer) return static_cast<int64_t>(last.bits);
  if (last.number == Any::real) return std::bit_cast<double>(last.bits);
  if (last.number == Any::bytes) return std::string_view(storage = to_base64(last.bytes));
  if (last.number != Any::array && last.number != Any::pairs) return last.bytes;
  const bool keyed = last.number == Any::pairs;
  storage = keyed ? "{" : "[";
  for_each(depth < deepest ? last.bytes : "", [&](const Field& item) {
    if (keyed) {
      put_json_name(storage, find(item.bytes, 1).bytes);
    } else if (storage.size() > 1) {
      storage += ',';
    }
    std::string inner;
    const Value value = read_any(keyed ? find(item.bytes, 2).bytes : item.bytes, inner, depth + 1);
    if (inner.starts_with('[') || inner.starts_with('{')) {
      storage += inner;
    } else {
      put_json_value(storage, value);
    }
  });
  return std::string_view(storage += keyed ? '}' : ']');
}

[[gnu::flatten]] void put_any(std::string& out, uint32_t number, const Value& value) {
  const auto* words = std::get_if<std::string_view>(&value);
  const size_t room = words != nullptr && words->size() > 125 ? 2 : 1;
  const size_t start = begin_message(out, number, room);
  if (words != nullptr) {
    put_bytes(out, is_utf8(*words) ? Any::text : Any::bytes, *words);
  } else if (const auto* whole = std::get_if<int64_t>(&value)) {
    put_number(out, Any::integer, Wire::varint, static_cast<uint64_t>(*whole));
  } else if (const auto* real = std::get_if<double>(&value)) {
    put_number(out, Any::real, Wire::fixed64, std::bit_cast<uint64_t>(*real));
  } else {
    put_number(out, Any::flag, Wire::varint, std::get<bool>(value) ? 1 : 0);
  }
  end_message(out, start, room);
}

[[gnu::flatten]] void put_pair(std::string& out, uint32_t number, std::string_view key,
                               const Value& value) {
  const size_t start = begin_message(out, number, 1);
  is_ascii(key) ? put_bytes(out, 1, key) : put_bytes(out, 1, valid_utf8(key));
  put_any(out, 2, value);
  end_message(out, start, 1);
}

}  // namespace weir::proto
