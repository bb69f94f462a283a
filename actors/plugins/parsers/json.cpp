#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/parsers/fields.hpp"
#include "messages/codecs/json/json_reader.hpp"

namespace weir {
namespace {

class Json final : public Filter {
 public:
  explicit Json(const Setting& options) : body_(options["body"].text) {}

  bool apply(EventDraft& draft) override {
    fields_.begin(draft.event());
    std::string_view line = draft.event().body;
    // As in a list that has an object on each line.
    if (line.ends_with("},")) line.remove_suffix(1);
    const auto read = flatten_json(line, add_);
    if (!read) return flag_unparsed(draft, read.error().message);
    fields_.finish(draft, body_);
    return true;
  }

 private:
  std::string body_;
  Fields fields_;
  JsonVisitor add_ = [this](std::string_view name, const Value& value) {
    fields_.add(name, value);
  };
};

}  // namespace

Plugin json_parser() {
  return {{.role = PluginRole::parser,
           .name = "json",
           .summary = "Makes an object's members attributes. Nested names are joined by dots, a "
                      "list stays JSON text, and null is left out.",
           .options = {body_option()}},
          filter_maker<Json>()};
}

}  // namespace weir
