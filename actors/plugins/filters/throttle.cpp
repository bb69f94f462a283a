#include "actors/plugins/filters/throttle.hpp"

#include "actors/plugins/filters/recent_keys.hpp"
#include "actors/transform/condition.hpp"
#include "actors/transform/field.hpp"

namespace weir {
namespace {

/// Dedupe is a throttle that lets one through.
class Throttle final : public Filter {
 public:
  explicit Throttle(const Setting& options)
      : when_(condition_of(options)),
        by_(Field::all(options["by"].texts())),
        limit_(options["limit"] ? options["limit"].number : 1),
        keys_(options["window"].duration(), options["max_keys"].number) {}

  bool apply(EventDraft& draft) override {
    if (!when_(draft.event())) return true;
    const uint64_t key = Field::hash(by_, draft.event());
    if (counted_) counted_->push_back(key);
    return keys_.count(key, draft.now()) <= limit_;
  }

  std::function<void()> start_undo() override {
    counted_ = std::make_shared<std::vector<uint64_t>>();
    return [this, counted = counted_] {
      for (const uint64_t key : *counted) keys_.uncount(key);
    };
  }

 private:
  Condition when_;
  std::vector<Field> by_;
  uint64_t limit_;
  RecentKeys keys_;
  std::shared_ptr<std::vector<uint64_t>> counted_;  ///< Since `start_undo`.
};

std::vector<Option> shared_options(const char* by, const char* window) {
  return {condition_option("Other events are all kept.", false),
          {.name = "by",
           .summary = "The fields that make up an event's key.",
           .arity = Option::Arity::list,
           .fallback = by,
           .check = Field::check},
          {.name = "window",
           .type = Option::Type::duration,
           .summary = "From a key's first event, by the node's clock.",
           .fallback = window,
           .least = 1},
          {.name = "max_keys",
           .type = Option::Type::count,
           .summary = "Beyond that, and at a restart, keys are forgotten. Each takes 60 bytes.",
           .fallback = "100000",
           .least = 1,
           .most = 10'000'000}};
}

}  // namespace

Plugin throttle_filter() {
  std::vector<Option> options = shared_options("[]", "1s");
  options.insert(options.begin(), {.name = "limit",
                                   .type = Option::Type::count,
                                   .summary = "Events of one key in a window.",
                                   .required = true,
                                   .least = 1});
  return {{.role = PluginRole::filter,
           .name = "throttle",
           .summary = "Removes the events over a limit. Only a gatherer can have it.",
           .options = options,
           .before_queue = true},
          filter_maker<Throttle>()};
}

Plugin dedupe_filter() {
  return {{.role = PluginRole::filter,
           .name = "dedupe",
           .summary = "Removes repeats of an event. Only a gatherer can have it.",
           .options = shared_options("[body]", "1m"),
           .before_queue = true},
          filter_maker<Throttle>()};
}

}  // namespace weir
