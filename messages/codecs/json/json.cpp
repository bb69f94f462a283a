#include "messages/codecs/json/json.hpp"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "messages/base/lanes.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir {
namespace {

/// How many at its start are printable ASCII, and no quote or backslash.
size_t plain_bytes_in(std::string_view text) {
  const auto is_special = [](auto bytes) {
    return (bytes < ' ') | (bytes >= 0x7F) | (bytes == '"') | (bytes == '\\');
  };
  size_t count = 0;
  while (text.size() >= sizeof(Lanes) && count < text.size()) {
    // The last sixteen overlap those before.
    count = std::min(count, text.size() - sizeof(Lanes));
    if (const uint32_t special = bits_of(is_special(lanes_at(text.data() + count))); special != 0)
      return count + std::countr_zero(special);
    count += sizeof(Lanes);
  }
  while (count < text.size() && is_special(static_cast<uint8_t>(text[count])) == 0) ++count;
  return count;
}

/// Returns whether `text` was valid UTF-8.
[[gnu::flatten, gnu::noinline]] bool put_escaped(std::string& out, std::string_view text) {
  bool valid = true;
  out.push_back('"');
  while (!text.empty()) {
    const size_t plain = plain_bytes_in(text);
    out.append(text.substr(0, plain));
    text.remove_prefix(plain);
    if (text.empty()) break;
    const size_t size = utf8_character_size(text);
    const auto byte = static_cast<uint8_t>(text[0]);
    if (size == 0) {
      out += "\\ufffd";
      valid = false;
    } else if (byte == '"' || byte == '\\') {
      out.append({'\\', text[0]});
    } else if (byte == '\n') {
      out += "\\n";
    } else if (size == 1 || (byte == 0xC2 && static_cast<uint8_t>(text[1]) < 0xA0)) {
      // DEL and the C1 controls are legal in JSON, but would drive the terminal that shows it.
      out += fmt::format("\\u{:04x}", static_cast<uint8_t>(text[size - 1]));
    } else {
      out.append(text.substr(0, size));
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  out.push_back('"');
  return valid;
}

void put_base64_member(std::string& out, std::string_view name, std::string_view bytes) {
  out.append(",\"").append(name).append("\":\"").append(to_base64(bytes)).push_back('"');
}

bool survives_json(const Attribute& attribute) {
  const auto* text = std::get_if<std::string_view>(&attribute.value);
  const auto* number = std::get_if<double>(&attribute.value);
  // A whole number would be read back as an integer.
  return is_utf8(attribute.name) && (text == nullptr || is_utf8(*text)) &&
         (number == nullptr || (std::isfinite(*number) && *number != std::trunc(*number)));
}

}  // namespace

void put_json_string(std::string& out, std::string_view text) { put_escaped(out, text); }

std::string& put_json_name(std::string& out, std::string_view name) {
  if (!out.empty() && out.back() != '{') out += ',';
  put_json_string(out, name);
  return out += ':';
}

void put_json_value(std::string& out, const Value& value) {
  const auto* number = std::get_if<double>(&value);
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    put_escaped(out, *text);
  } else if (number != nullptr && !std::isfinite(*number)) {
    put_escaped(out, to_text(value));
  } else if (const auto* whole = std::get_if<int64_t>(&value)) {
    const fmt::format_int digits(*whole);
    out.append(digits.data(), digits.size());
  } else {
    out += to_text(value);
  }
}

[[gnu::flatten]] void put_json_members(std::string& out, const Event& event) {
  out.append(R"("time":")").append(format_timestamp(event.time));
  out.append(R"(","kind":")").append(name_of(event.kind)).append(R"(","attributes":{)");
  event.attributes.for_each([&](const Attribute& attribute) {
    put_json_value(put_json_name(out, attribute.name), attribute.value);
  });
  out += R"(},"body":)";
  if (!put_escaped(out, event.body)) put_base64_member(out, "body_base64", event.body);
}

void put_exact_json(std::string& out, const Event& event) {
  out.push_back('{');
  put_json_members(out, event);
  bool exact = true;
  event.attributes.for_each(
      [&](const Attribute& attribute) { exact = exact && survives_json(attribute); });
  if (!exact) put_base64_member(out, "attributes_base64", event.attributes.encoded());
  out.push_back('}');
}

}  // namespace weir
