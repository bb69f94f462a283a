#include "actors/transform/field.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"

namespace weir {

Result<Field> Field::parse(std::string_view text) {
  constexpr std::string_view prefix = "attributes.";
  if (text == "body") return Field(Part::body, {});
  if (text == "kind") return Field(Part::kind, {});
  for (const std::string_view open : {"attributes[\"", "attributes['"}) {
    if (text.size() > open.size() + 2 && text.starts_with(open) &&
        text.ends_with(std::string{open.back(), ']'}) &&
        text.find(open.back(), open.size()) == text.size() - 2)
      return attribute(std::string(text.substr(open.size(), text.size() - open.size() - 2)));
  }
  if (text.starts_with(prefix) && text != prefix) {
    return attribute(std::string(text.substr(prefix.size())));
  }
  return fail(Code::invalid, fmt::format("unknown field {}; {}", quote(text),
                                         suggest(text, {"body", "kind", "attributes.NAME"})));
}

std::vector<Field> Field::all(const std::vector<std::string>& texts) {
  std::vector<Field> fields;
  fields.reserve(texts.size());
  for (const std::string& text : texts) fields.push_back(parse(text).value());
  return fields;
}

uint64_t Field::hash(const std::vector<Field>& fields, const Event& event) {
  uint64_t sum = 0;
  for (const Field& field : fields) {
    const auto value = field.of(event);
    const auto* text = value ? std::get_if<std::string_view>(&*value) : nullptr;
    sum = !value            ? checksum("", ~sum)
          : text != nullptr ? checksum(*text, sum)
                            : checksum(to_text(*value), sum);
  }
  return sum;
}

std::optional<Value> Field::of(const Event& event) const {
  if (part_ == Part::attribute) return event.attributes.find(name_);
  return part_ == Part::body ? event.body : name_of(event.kind);
}

}  // namespace weir
