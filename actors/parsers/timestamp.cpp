#include "actors/parsers/timestamp.hpp"

#include <fmt/core.h>

#include "actors/filters/field.hpp"
#include "actors/parsers/fields.hpp"
#include "actors/parsers/time_reader.hpp"
#include "messages/common/text.hpp"

namespace weir {
namespace {

class TimestampParser final : public Filter {
 public:
  explicit TimestampParser(const Setting& options)
      : names_(options["field"].texts()),
        fields_(Field::all(names_)),
        reader_(options["zone"].text, options["formats"].texts()) {}

  bool apply(EventDraft& draft) override {
    for (const Field& field : fields_) {
      const auto value = field.of(draft.event());
      if (!value) continue;
      const auto* number = std::get_if<double>(&*value);
      const auto time = reader_.read(
          number != nullptr ? fmt::format("{:.6f}", *number) : to_text(*value), draft.now());
      if (!time) {
        flag_unparsed(draft, time.error().message);
        return true;
      }
      draft.set_time(*time);
      if (!field.name().empty())
        draft.set_attributes(AttributeList(draft.event().attributes).remove(field.name()));
      return true;
    }
    flag_unparsed(draft, "it has no " + join(names_, " or "));
    return true;
  }

 private:
  std::vector<std::string> names_;
  std::vector<Field> fields_;
  TimeReader reader_;
};

}  // namespace

Plugin timestamp_parser() {
  return {
      {.role = PluginRole::parser,
       .name = "timestamp",
       .summary = "Makes an attribute that an earlier parser has found the event's time.",
       .options =
           {{.name = "field",
             .summary = "The first of these that the event has.",
             .arity = Option::Arity::list,
             .fallback =
                 "[attributes.time, attributes.timestamp, attributes.ts, attributes.@timestamp]",
             .check = Field::check},
            {.name = "formats",
             .summary = "As for strptime, with `%E*S` for seconds with a fraction and `%Ez` for an "
                        "offset. Without them, any common form.",
             .arity = Option::Arity::list},
            TimeReader::zone_option()}},
      filter_maker<TimestampParser>()};
}

}  // namespace weir
