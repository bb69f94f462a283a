#include <deque>
#include <unordered_map>

#include "actors/plugins/common/plugin.hpp"
#include "actors/transform/condition.hpp"
#include "actors/transform/field.hpp"
#include "messages/base/time.hpp"

namespace weir {
namespace {

/// Counts keys, each within a window that opens when it is first seen. Past `most_keys` the oldest
/// is forgotten early.
class RecentKeys {
 public:
  RecentKeys(Duration window, uint64_t most_keys) : window_(window), most_keys_(most_keys) {}

  /// Returns how often the key has now been seen.
  uint64_t count(uint64_t key, Timestamp now) {
    const auto is_over = [&](Timestamp opened) { return now - opened >= window_ || now < opened; };
    while (!opened_.empty() && is_over(opened_.front().first)) forget_oldest();
    const auto [entry, fresh] = counts_.try_emplace(key);
    const uint64_t times = ++entry->second;
    if (fresh) opened_.emplace_back(now, key);
    if (opened_.size() > most_keys_) forget_oldest();
    return times;
  }

  /// Takes back one `count`.
  void uncount(uint64_t key) {
    if (const auto entry = counts_.find(key); entry != counts_.end() && entry->second > 0)
      --entry->second;
  }

 private:
  void forget_oldest() {
    counts_.erase(opened_.front().second);
    opened_.pop_front();
  }

  Duration window_;
  uint64_t most_keys_;
  std::unordered_map<uint64_t, uint64_t> counts_;
  std::deque<std::pair<Timestamp, uint64_t>> opened_;
};

/// The same for events whose fields are all equal.
uint64_t key_of(const std::vector<Field>& fields, const Event& event) {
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

/// Dedupe is a throttle that lets one through.
class Throttle : public Filter {
 public:
  explicit Throttle(const Setting& options)
      : by_(Field::all(options["by"].texts())),
        limit_(options["limit"] ? options["limit"].number : 1),
        keys_(options["window"].duration(), options["max_keys"].number) {}

  bool apply(EventDraft& draft) override {
    const uint64_t key = key_of(by_, draft.event());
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
  std::vector<Field> by_;
  uint64_t limit_;
  RecentKeys keys_;
  std::shared_ptr<std::vector<uint64_t>> counted_;  ///< Since `start_undo`.
};

std::vector<Option> shared_options(const char* by, const char* window) {
  return {condition_option("Other events are all kept."),
          text_option("by", "The fields that make up an event's key.", by, Field::check).list(),
          duration_option("window", "From a key's first event, by the node's clock.", window,
                          {Duration(1)}),
          count_option("max_keys",
                       "Beyond that, and at a restart, keys are forgotten. Each takes 60 bytes.",
                       "100000", {1, 10'000'000})};
}

}  // namespace

Plugin throttle_filter() {
  std::vector<Option> options = shared_options("[]", "1s");
  options.insert(options.begin(),
                 count_option("limit", "Events of one key in a window.", mandatory, {1}));
  return {{.role = PluginRole::filter,
           .name = "throttle",
           .summary = "Removes the events over a limit. Only a gatherer can have it.",
           .options = options,
           .before_queue = true},
          filter_maker<Conditional<Throttle>>()};
}

Plugin dedupe_filter() {
  return {{.role = PluginRole::filter,
           .name = "dedupe",
           .summary = "Removes repeats of an event. Only a gatherer can have it.",
           .options = shared_options("[body]", "1m"),
           .before_queue = true},
          filter_maker<Conditional<Throttle>>()};
}

}  // namespace weir
