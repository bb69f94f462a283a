#include "messages/model/event.hpp"

#include <fmt/format.h>

#include <array>

namespace weir {
namespace {

constexpr std::array<std::string_view, event_kind_count> kind_names{"log", "metric", "span", "tree",
                                                                    "record"};

/// The byte in front of a stored value, which is its index in `Value`.
enum ValueTag : uint8_t { text_tag, integer_tag, number_tag, flag_tag };

}  // namespace

std::string_view name_of(EventKind kind) { return kind_names.at(static_cast<size_t>(kind)); }

std::optional<EventKind> event_kind_named(std::string_view name) {
  for (size_t i = 0; i < kind_names.size(); ++i) {
    if (kind_names.at(i) == name) return static_cast<EventKind>(i);
  }
  return std::nullopt;
}

std::string to_text(const Value& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return std::string(*text);
  if (const auto* integer = std::get_if<int64_t>(&value)) return fmt::format_int(*integer).str();
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

std::optional<Attribute> Attributes::next(ByteReader& reader) {
  Attribute attribute{reader.sized(), {}};
  switch (reader.fixed<uint8_t>()) {
    case text_tag: attribute.value = reader.sized(); break;
    case integer_tag: attribute.value = reader.signed_varint(); break;
    case number_tag: attribute.value = reader.fixed<double>(); break;
    case flag_tag: attribute.value = reader.fixed<uint8_t>() != 0; break;
    default: return std::nullopt;
  }
  return reader.ok() ? std::optional(attribute) : std::nullopt;
}

bool Attributes::well_formed() const {
  for (ByteReader reader(encoded_); !reader.empty();) {
    if (!next(reader)) return false;
  }
  return true;
}

[[gnu::flatten]] std::optional<Value> Attributes::find(std::string_view name) const {
  for (ByteReader reader(encoded_); !reader.empty();) {
    // Several stages look into every event, mostly in vain, so other values are only skipped.
    ByteReader here = reader;
    if (reader.sized() == name) {
      const auto attribute = next(here);
      return attribute ? std::optional(attribute->value) : std::nullopt;
    }
    switch (reader.fixed<uint8_t>()) {
      case text_tag: reader.sized(); break;
      case integer_tag: reader.varint(); break;
      case number_tag: reader.take(sizeof(double)); break;
      case flag_tag: reader.take(1); break;
      default: return std::nullopt;
    }
  }
  return std::nullopt;
}

[[gnu::flatten]] AttributeList& AttributeList::add(std::string_view name, const Value& value) {
  // A list seldom has only one, and doubling from nothing takes six allocations.
  constexpr size_t usual_bytes = 500;
  if (encoded_.capacity() < usual_bytes) encoded_.reserve(usual_bytes);
  put_sized(encoded_, name);
  encoded_.push_back(static_cast<char>(value.index()));
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    put_sized(encoded_, *text);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    put_signed(encoded_, *integer);
  } else if (const auto* number = std::get_if<double>(&value)) {
    put_fixed(encoded_, *number);
  } else {
    put_fixed(encoded_, static_cast<uint8_t>(std::get<bool>(value)));
  }
  return *this;
}

AttributeList& AttributeList::remove(std::string_view name) {
  AttributeList changed;
  view().for_each([&](const Attribute& old) {
    if (old.name != name) changed.add(old.name, old.value);
  });
  return *this = std::move(changed);
}

AttributeList& AttributeList::set(std::string_view name, const Value& value) {
  AttributeList changed;
  bool replaced = false;
  view().for_each([&](const Attribute& old) {
    replaced = replaced || old.name == name;
    changed.add(old.name, old.name == name ? value : old.value);
  });
  if (!replaced) changed.add(name, value);
  return *this = std::move(changed);
}

std::string text_at(const Attributes& attributes, std::string_view name) {
  const auto value = attributes.find(name);
  return value ? to_text(*value) : "";
}

}  // namespace weir
