#include "actors/plugins/common/plugin.hpp"
#include "actors/transform/condition.hpp"
#include "actors/transform/field.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

constexpr uint64_t randomness_limit = uint64_t{1} << 56U;

class Sample : public Filter {
 public:
  explicit Sample(const Setting& options)
      : by_(Field::parse(options["by"].text).value()),
        threshold_(static_cast<uint64_t>((1 - parse_number(options["percent"].text).value() / 100) *
                                         static_cast<double>(randomness_limit))) {}

  bool apply(EventDraft& draft) override { return randomness_of(draft.event()) >= threshold_; }

 private:
  /// A W3C trace id gives its last 56 bits, so that Weir keeps what OpenTelemetry's samplers do.
  [[nodiscard]] uint64_t randomness_of(const Event& event) const {
    const std::string key = to_text(by_.of(event).value_or(std::string_view()));
    if (key.empty()) return checksum(event.body, to_nanoseconds(event.time)) % randomness_limit;
    // Logs show a 64-bit trace id without the zeros that its spans have in front.
    const bool is_short_id =
        key.size() == 16 && to_lower(by_.name()).find("trace") != std::string::npos;
    if (key.size() == 32 || is_short_id) {
      const auto bits = parse_whole<uint64_t>(std::string_view(key).substr(key.size() - 14), 16);
      if (bits) return *bits;
    }
    return checksum(key) % randomness_limit;
  }

  Field by_;
  uint64_t threshold_;
};

Result<> check_percent(std::string_view text) {
  const auto percent = parse_number(text);
  if (percent && *percent >= 0 && *percent <= 100) return {};
  return fail(Code::invalid, "expected a number from 0 to 100, such as 2.5");
}

}  // namespace

Plugin sample_filter() {
  return {{.role = PluginRole::filter,
           .name = "sample",
           .summary = "Keeps a share of the events. All nodes keep the same traces, whole.",
           .options = {condition_option("Other events are all kept."),
                       text_option("percent", "How many to keep.", mandatory, check_percent),
                       text_option("by",
                                   "Events with the same value share their fate. One without it "
                                   "goes by its body and time.",
                                   "attributes.trace_id", Field::check)}},
          filter_maker<Conditional<Sample>>()};
}

}  // namespace weir
