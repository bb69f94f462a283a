#include "actors/transform/field.hpp"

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
  return fail(Code::invalid, "unknown field {}; {}", quote(text),
              suggest(text, {"body", "kind", "attributes.NAME"}));
}

std::vector<Field> Field::all(const std::vector<std::string>& texts) {
  std::vector<Field> fields;
  fields.reserve(texts.size());
  for (const std::string& text : texts) fields.push_back(parse(text).value());
  return fields;
}

std::optional<Value> Field::of(const Event& event) const {
  if (part_ == Part::attribute) return event.attributes.find(name_);
  return part_ == Part::body ? event.body : name_of(event.kind);
}

}  // namespace weir
