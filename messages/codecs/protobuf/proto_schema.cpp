#include "messages/codecs/protobuf/proto_schema.hpp"

#include <array>
#include <cctype>
#include <cmath>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir::proto {
namespace {

/// In the order of `Type`.
constexpr auto type_names = std::to_array<std::string_view>(
    {"text", "bytes", "id8", "id16", "", "", "flag", "int32", "int64", "uint32", "uint64", "sint32",
     "fixed32", "fixed64", "sfixed64", "real"});

/// A whole number as its sign and its bits.
std::optional<std::pair<bool, uint64_t>> whole_number(const Value& value) {
  if (const auto* integer = std::get_if<int64_t>(&value))
    return std::pair(*integer < 0, static_cast<uint64_t>(*integer));
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    if (const auto count = parse_count(*text)) return std::pair(false, *count);
    if (const auto integer = parse_integer(*text)) return whole_number(*integer);
    const auto number = parse_number(*text);
    return number ? whole_number(*number) : std::nullopt;
  }
  const auto* number = std::get_if<double>(&value);
  if (number == nullptr || *number != std::trunc(*number) || std::abs(*number) >= 0x1p63)
    return std::nullopt;
  return whole_number(static_cast<int64_t>(*number));
}

std::optional<double> real_number(const Value& value) {
  if (const auto* number = std::get_if<double>(&value)) return *number;
  const std::string text = to_text(value);
  // Unlike parse_number, this takes NaN and Infinity in all their spellings.
  return parse_whole<double>(std::string_view(text).substr(text.starts_with('+') ? 1 : 0));
}

/// Every byte that a receiver takes passes through here, so it keeps nothing of what it skips.
[[gnu::flatten]] bool walk(const char* at, const char* end, const Definition& definition,
                           int depth) {
  if (depth >= deepest) return false;
  for (protozero::pbf_reader reader(at, static_cast<size_t>(end - at)); reader.next();) {
    const Definition* nested =
        reader.tag() < definition.nested.size() ? definition.nested[reader.tag()] : nullptr;
    if (nested == nullptr || reader.wire_type() != Wire::length_delimited) {
      reader.skip();
    } else if (const protozero::data_view inner = reader.get_view();
               !walk(inner.data(), inner.data() + inner.size(), *nested, depth + 1)) {
      return false;
    }
  }
  return true;
}

}  // namespace

Wire Member::wire() const {
  if (type <= Type::message) return Wire::length_delimited;
  return type < Type::fixed32    ? Wire::varint
         : type == Type::fixed32 ? Wire::fixed32
                                 : Wire::fixed64;
}

Value Member::value_of(uint64_t bits) const {
  const auto low = static_cast<uint32_t>(bits);
  switch (type) {
    case Type::flag: return bits != 0;
    case Type::real: return std::bit_cast<double>(bits);
    case Type::choice:
    case Type::int32: return int64_t{static_cast<int32_t>(low)};
    case Type::sint32: return int64_t{protozero::decode_zigzag32(low)};
    case Type::uint32: return int64_t{low};
    default: return static_cast<int64_t>(bits);
  }
}

std::optional<uint64_t> Member::bits_of(const Value& value) const {
  if (type == Type::real) {
    const auto real = real_number(value);
    return real ? std::optional(std::bit_cast<uint64_t>(*real)) : std::nullopt;
  }
  const auto* text = std::get_if<std::string_view>(&value);
  if (type == Type::flag) {
    const std::string word = to_text(value);
    return word == "true" || word == "false" ? std::optional<uint64_t>(word == "true")
                                             : std::nullopt;
  }
  for (size_t i = 0; type == Type::choice && text != nullptr && i < of->choices.size(); ++i) {
    if (*text == of->prefix + of->choices[i] || to_lower(*text) == to_lower(of->choices[i]))
      return i;
  }
  const auto whole = whole_number(value);
  if (!whole) return std::nullopt;
  const auto [negative, bits] = *whole;
  const auto as_signed = static_cast<int64_t>(bits);
  const bool is_signed = negative == (as_signed < 0);
  const bool is_narrow = is_signed && as_signed >= INT32_MIN && as_signed <= INT32_MAX;
  bool fitting = !negative;
  if (type == Type::int64 || type == Type::sfixed64) fitting = is_signed;
  if (type == Type::int32 || type == Type::sint32 || type == Type::choice) fitting = is_narrow;
  if (type == Type::uint32 || type == Type::fixed32) fitting = bits <= UINT32_MAX;
  if (!fitting) return std::nullopt;
  return type == Type::sint32 ? protozero::encode_zigzag32(static_cast<int32_t>(bits)) : bits;
}

const Member* Definition::find(uint32_t number) const {
  if (number <= members.size() && members[number - 1].number == number) return &members[number - 1];
  const auto found = std::ranges::find(members, number, &Member::number);
  return found == members.end() ? nullptr : &*found;
}

const Member* Definition::find(std::string_view written) const {
  for (const Member& member : members) {
    if (member.name == written) return &member;
  }
  std::string camel;
  for (size_t i = 0; i < written.size(); ++i) {
    const bool joins = written[i] == '_' && i + 1 < written.size();
    camel +=
        joins ? static_cast<char>(std::toupper(static_cast<uint8_t>(written[++i]))) : written[i];
  }
  const auto found = std::ranges::find(members, camel, &Member::name);
  return found == members.end() ? nullptr : &*found;
}

Schema::Schema(const std::vector<std::string_view>& definitions) {
  for (const bool enums : {true, false}) {
    for (const std::string_view text : definitions) {
      const size_t mark = text.find_first_of(":=");
      Definition& definition = definitions_[std::string(text.substr(0, mark))];
      definition.name = text.substr(0, mark);
      if (enums != (text[mark] == '=')) continue;
      std::vector<std::string> parts = split(text.substr(mark + 1), ',');
      for (std::string& part : parts) part = std::string(trim(part));
      if (enums) {
        definition.prefix = parts.front();
        definition.choices.assign(parts.begin() + 1, parts.end());
        continue;
      }
      for (const std::string& part : parts) {
        const std::vector<std::string> words = split(part, ' ');
        const std::string type = words.at(2).substr(0, words[2].find('['));
        Member member{static_cast<uint32_t>(parse_count(words[0]).value()), words[1],
                      static_cast<Type>(std::ranges::find(type_names, type) - type_names.begin()),
                      type != words[2]};
        if (!contains(type_names, type)) {
          member.of = &definitions_.at(type);
          member.type = member.of->choices.empty() ? Type::message : Type::choice;
        }
        if (member.type == Type::message) {
          definition.nested.resize(std::max<size_t>(definition.nested.size(), member.number + 1));
          definition.nested[member.number] = member.of;
        }
        definition.members.push_back(std::move(member));
      }
    }
  }
}

bool is_valid(std::string_view message, const Definition& definition) {
  try {
    return walk(message.data(), message.data() + message.size(), definition, 0);
  } catch (const protozero::exception&) {
    return false;
  }
}

std::vector<uint64_t> numbers_in(const Field& field, const Member& member) {
  if (field.wire == member.wire()) return {field.bits};
  std::vector<uint64_t> numbers;
  for (ByteReader reader(field.bytes); !reader.empty();) {
    const uint64_t bits = member.wire() == Wire::varint    ? reader.varint()
                          : member.wire() == Wire::fixed32 ? reader.fixed<uint32_t>()
                                                           : reader.fixed<uint64_t>();
    if (reader.ok()) numbers.push_back(bits);
  }
  return numbers;
}

}  // namespace weir::proto
