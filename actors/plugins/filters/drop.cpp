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

Plugin dropping(const char* name, const char* summary) {
  return {{PluginRole::filter, name, summary, {condition_option("The condition.", mandatory)}},
          filter_maker<Drop>()};
}

}  // namespace

Plugin drop_filter() { return dropping("drop", "Removes the events that meet a condition."); }

Plugin keep_filter() {
  return dropping("keep", "Removes the events that do not meet a condition.");
}

}  // namespace weir
