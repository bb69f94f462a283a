#include "actors/plugins/common/plugin.hpp"
#include "actors/transform/condition.hpp"
#include "actors/transform/field.hpp"
#include "actors/transform/pattern.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// Text in which `{{field}}` stands for a part of the event.
class Template {
 public:
  static Result<Template> parse(std::string_view text) {
    Template parsed;
    for (size_t open = 0; (open = text.find("{{")) != std::string_view::npos;) {
      while (text.substr(open + 2).starts_with('{')) ++open;
      const size_t close = text.find("}}", open);
      if (close == std::string_view::npos) return fail(Code::invalid, "a '{{' is never closed");
      WEIR_LET(field, field_in(trim(text.substr(open + 2, close - open - 2))));
      parsed.pieces_.emplace_back(text.substr(0, open), std::move(field));
      text.remove_prefix(close + 2);
    }
    parsed.ending_ = text;
    return parsed;
  }

  [[nodiscard]] std::string fill(const Event& event) const {
    std::string text;
    for (const auto& [before, field] : pieces_) {
      text += before;
      if (const auto value = field.of(event)) text += to_text(*value);
    }
    return text + ending_;
  }

 private:
  /// An expression would be taken for the name of an attribute that no event has.
  static Result<Field> field_in(std::string_view text) {
    static const auto expression = compile_pattern(
        R"([*|()\[\]{}+?"'=<>%,!&~^]|\s[-/:]|[-/:]\s|/\d+$|\s(or|and|if|else)\s|\Wattributes\.)");
    if (!text.starts_with("attributes.") || !RE2::PartialMatch(text, *expression))
      return Field::parse(text);
    return fail(Code::invalid, quote(text) +
                                   " is not one field, and a template cannot compute; write a name "
                                   "with such characters as attributes[\"NAME\"]");
  }

  std::vector<std::pair<std::string, Field>> pieces_;
  std::string ending_;
};

/// As in YAML, a bare number or flag is one. Text that would not read back the same, like 007 or
/// 1.10, stays text.
std::optional<Value> typed_value(const Setting& setting) {
  if (setting.quoted) return std::nullopt;
  std::optional<Value> value;
  if (setting.text == "true" || setting.text == "false") value = setting.text == "true";
  if (const auto number = parse_number(setting.text)) value = *number;
  if (const auto integer = parse_integer(setting.text)) value = *integer;
  return value && to_text(*value) == setting.text ? value : std::nullopt;
}

class Set : public Filter {
 public:
  explicit Set(const Setting& options) {
    if (options["body"]) body_ = Template::parse(options["body"].text).value();
    for (const Setting& attribute : options["attributes"].items) {
      attributes_.push_back(
          {attribute.key, typed_value(attribute), Template::parse(attribute.text).value()});
    }
  }

  bool apply(EventDraft& draft) override {
    for (const Assignment& attribute : attributes_) {
      const std::string text = attribute.typed ? std::string() : attribute.text.fill(draft.event());
      draft.set_attribute(attribute.name, attribute.typed.value_or(text));
    }
    if (body_) draft.set_body(body_->fill(draft.event()));
    return true;
  }

 private:
  struct Assignment {
    std::string name;
    std::optional<Value> typed;
    Template text;
  };

  std::vector<Assignment> attributes_;
  std::optional<Template> body_;
};

Result<> check_set(const Setting& options) {
  if (options["body"] || !options["attributes"].items.empty()) return {};
  return fail(Code::invalid, "a set filter needs 'attributes' or 'body'");
}

}  // namespace

Plugin set_filter() {
  return {{.role = PluginRole::filter,
           .name = "set",
           .summary = "Sets attributes, in order, and then the body. `{{body}}`, `{{kind}}` and "
                      "`{{attributes.NAME}}` in a value stand for those parts of the event.",
           .options = {condition_option("Only for events that meet this condition."),
                       text_option("attributes", "Names and their new values.", {},
                                   check_by<Template::parse>)
                           .map(),
                       text_option("body", "The new body.", {}, check_by<Template::parse>)},
           .check = check_set},
          filter_maker<Conditional<Set>>()};
}

}  // namespace weir
