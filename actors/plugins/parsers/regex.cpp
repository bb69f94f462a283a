#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/parsers/fields.hpp"
#include "actors/transform/pattern.hpp"

namespace weir {
namespace {

class Regex final : public Filter {
 public:
  explicit Regex(const Setting& options) : body_(options["body"].text) {
    for (const Setting& pattern : options["patterns"].items) patterns_.emplace_back(pattern.text);
  }

  bool apply(EventDraft& draft) override {
    for (const Pattern& pattern : patterns_) {
      bool matched = false;
      const auto add_groups = [&](Pattern::Groups groups) {
        matched = true;
        fields_.begin(draft.event());
        for (const auto& [index, name] : pattern.expression().CapturingGroupNames()) {
          const re2::StringPiece group = groups[static_cast<size_t>(index)];
          if (group.data() != nullptr) fields_.add_typed(name, group);
        }
        return false;
      };
      pattern.for_each_match(draft.event().body, pattern.expression().NumberOfCapturingGroups(),
                             std::cref(add_groups));
      if (!matched) continue;
      fields_.finish(draft, body_);
      return true;
    }
    return flag_unparsed(draft, "no pattern matches it");
  }

 private:
  std::string body_;
  std::vector<Pattern> patterns_;
  Fields fields_;
};

Result<> check_groups(std::string_view text) {
  WEIR_TRY(check_pattern(text));
  if (!Pattern(text).expression().CapturingGroupNames().empty()) return {};
  return fail(Code::invalid, "it has no named group, such as (?P<level>\\w+)");
}

}  // namespace

Plugin regex_parser() {
  return {{.role = PluginRole::parser,
           .name = "regex",
           .summary = "Makes the named groups of the first pattern that matches attributes.",
           .options = {text_option("patterns", "In RE2's syntax; `.` matches a newline too.",
                                   mandatory, check_groups)
                           .list(),
                       body_option()}},
          filter_maker<Regex>()};
}

}  // namespace weir
