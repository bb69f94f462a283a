#include "actors/plugins/common/plugin.hpp"
#include "actors/transform/condition.hpp"

namespace weir {
namespace {

class Route : public Filter {
 public:
  explicit Route(const Setting& options)
      : stream_(options["stream"].text), copies_(options["copy"].flag()) {}

  bool apply(EventDraft& draft) override {
    if (is_local(draft.event().attributes)) return true;
    draft.copy_to(stream_);
    return copies_;
  }

 private:
  std::string stream_;
  bool copies_;
};

}  // namespace

Plugin route_filter() {
  return {
      {.role = PluginRole::filter,
       .name = "route",
       .summary = "Stores events in another stream, in the same write as the pipe's queue. Later "
                  "filters do not change them there. Only a gatherer can have it.",
       .options = {condition_option("Only events that meet this condition."),
                   name_option("stream", "The stream.", mandatory),
                   flag_option("copy", "Whether they also stay in this pipe.")},
       .before_queue = true},
      filter_maker<Conditional<Route>>()};
}

}  // namespace weir
