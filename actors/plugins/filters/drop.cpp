
#include "actors/plugins/common/plugin.hpp"
#include "actors/transform/condition.hpp"

namespace weir {
namespace {

class Drop final : public Filter {
 public:
  explicit Drop(const Setting& options)
      : when_(parse_condition(options["when"].text).value()), keeps_(options.type() == "keep") {}

  bool apply(EventDraft& draft) override { return when_(draft.event()) == keeps_; }

 private:
  Condition when_;
  bool keeps_;
};

}  // namespace

Plugin drop_filter() {
  return {{.role = PluginRole::filter,
           .name = "drop",
           .summary = "Removes the events that meet a condition.",
           .options = {condition_option("The condition.", mandatory)}},
          filter_maker<Drop>()};
}

Plugin keep_filter() {
  return {{.role = PluginRole::filter,
           .name = "keep",
           .summary = "Removes the events that do not meet a condition.",
           .options = {condition_option("The condition.", mandatory)}},
          filter_maker<Drop>()};
}

}  // namespace weir
