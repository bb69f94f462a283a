#include "messages/codecs/fluent/msgpack.hpp"

#include "messages/codecs/json/json.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir::msgpack {

using Type = Item::Type;

uint64_t Reader::natural(unsigned size) {
  uint64_t number = 0;
  for (const char byte : in_.take(size)) number = number << 8U | static_cast<uint8_t>(byte);
  return number;
}

Item Reader::next() {
  const unsigned head = in_.fixed<uint8_t>();
  // The formats of a family follow each other, each twice as wide as the last.
  const auto width = [&](unsigned first, unsigned least = 1) { return least << (head - first); };
  const auto extension = [&](uint64_t size) {
    return Item{Type::extension, natural(1), in_.take(size)};
  };
  if (!in_.ok()) return {};
  if (head < 0x80) return {Type::integer, head};
  if (head < 0x90) return {Type::map, head - 0x80};
  if (head < 0xA0) return {Type::list, head - 0x90};
  if (head < 0xC0) return {Type::bytes, 0, in_.take(head - 0xA0)};
  if (head < 0xC2) return {};
  if (head < 0xC4) return {Type::flag, head - 0xC2};
  if (head < 0xC7) return {Type::bytes, 0, in_.take(natural(width(0xC4)))};
  if (head < 0xCA) return extension(natural(width(0xC7)));
  if (head == 0xCA) {
    const double real = std::bit_cast<float>(static_cast<uint32_t>(natural(4)));
    return {Type::real, std::bit_cast<uint64_t>(real)};
  }
  if (head == 0xCB) return {Type::real, natural(8)};
  if (head < 0xD0) {
    const uint64_t number = natural(width(0xCC));
    return {number > INT64_MAX ? Type::natural : Type::integer, number};
  }
  if (head < 0xD4) {
    const unsigned unused = 64 - 8 * width(0xD0);
    return {Type::integer,
            static_cast<uint64_t>(static_cast<int64_t>(natural(width(0xD0)) << unused) >> unused)};
  }
  if (head < 0xD9) return extension(width(0xD4));
  if (head < 0xDC) return {Type::bytes, 0, in_.take(natural(width(0xD9)))};
  if (head < 0xDE) return {Type::list, natural(width(0xDC, 2))};
  if (head < 0xE0) return {Type::map, natural(width(0xDE, 2))};
  return {Type::integer, uint64_t{head} - 0x100};
}

std::string_view Reader::skip(const Item& item) {
  const std::string_view before = rest();
  for (uint64_t left = item.children(); left > 0 && ok(); --left) left += next().children();
  return before.substr(0, before.size() - rest().size());
}

std::optional<Value> Reader::value(const Item& item, std::string& storage) {
  switch (item.type) {
    case Type::nil: return std::nullopt;
    case Type::flag: return item.number != 0;
    case Type::integer: return static_cast<int64_t>(item.number);
    case Type::real: return std::bit_cast<double>(item.number);
    case Type::bytes: return item.bytes;
    case Type::natural: storage = std::to_string(item.number); break;
    case Type::extension: storage = to_base64(item.bytes); break;
    case Type::list:
    case Type::map: put_json(storage.erase(), item, 0);
  }
  return std::string_view(storage);
}

void Reader::put_json(std::string& out, const Item& item, int depth) {
  constexpr int deepest = 64;
  std::string storage;
  if (item.type != Type::list && item.type != Type::map) {
    const auto scalar = value(item, storage);
    return scalar ? put_json_value(out, *scalar) : void(out += "null");
  }
  if (depth == deepest) return put_json_string(out, to_base64(skip(item)));
  const bool is_map = item.type == Type::map;
  out += is_map ? '{' : '[';
  for (uint64_t i = 0; i < item.number && ok(); ++i) {
    if (is_map) {
      const Item key = next();
      put_json_name(out, key.children() > 0 ? to_base64(skip(key))
                                            : to_text(value(key, storage).value_or("null")));
    } else if (i > 0) {
      out += ',';
    }
    put_json(out, next(), depth + 1);
  }
  out += is_map ? '}' : ']';
}

void put_list(std::string& out, uint8_t length) { out += static_cast<char>(0x90 + length); }
void put_map(std::string& out, uint8_t pairs) { out += static_cast<char>(0x80 + pairs); }
void put_flag(std::string& out, bool flag) { out += flag ? '\xC3' : '\xC2'; }

void put_text(std::string& out, std::string_view text) {
  // Some clients take only the shortest form of a short text.
  constexpr size_t most_in_head = 31;
  out += text.size() <= most_in_head ? std::string(1, static_cast<char>(0xA0 + text.size()))
                                     : '\xDB' + big_endian(static_cast<uint32_t>(text.size()));
  out += text;
}

}  // namespace weir::msgpack
