#include <fmt/core.h>

#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/parsers/fields.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/escapes.hpp"

namespace weir {
namespace {

constexpr std::string_view blanks = " \t";

class Logfmt final : public Filter {
 public:
  explicit Logfmt(const Setting& options) : body_(options["body"].text) {}

  bool apply(EventDraft& draft) override {
    fields_.begin(draft.event());
    const auto read = parse(draft.event().body, true);
    if (read && *read > 0) {
      fields_.begin(draft.event());
      std::ignore = parse(draft.event().body, false);
    }
    // With stray words the pairs are still of use, and the line stays the body.
    if (read) fields_.finish(draft, *read == 0 ? body_ : "");
    if (!read || *read > 0) {
      flag_unparsed(draft, read ? fmt::format("the text at column {} is no key=value", *read)
                                : read.error().message);
    }
    return true;
  }

 private:
  /// Returns the column of the first text that is not logfmt, or 0.
  Result<size_t> parse(std::string_view line, bool takes_keys_alone) {
    if (trim(line).find('\r') != std::string_view::npos)
      return fail(Code::invalid, "its lines end in CR alone; save it with LF or CRLF");
    bool has_pair = false;
    size_t stray = 0;
    size_t alone = 0;  // The column of the last word, if it was a key alone.
    for (std::string_view rest = line; !(rest = trim(rest)).empty();) {
      const auto column = static_cast<size_t>(rest.data() - line.data()) + 1;
      const std::string_view key = rest.substr(0, rest.find_first_of("= \t\""));
      if (key.empty()) return fail(Code::invalid, "expected a key at column {}", column);
      rest.remove_prefix(key.size());
      if (!rest.starts_with('=')) {
        if (takes_keys_alone) fields_.add(key, true);
        if (stray == 0 && (!is_name(key) || alone > 0)) stray = alone > 0 ? alone : column;
        alone = column;
        continue;
      }
      has_pair = true;
      alone = 0;
      rest.remove_prefix(1);
      WEIR_TRY(add_value(key, rest));
      if (stray == 0 && !ends_word(rest)) stray = column;
    }
    if (!has_pair) return fail(Code::invalid, "it has no key=value");
    return stray;
  }

  static bool ends_word(std::string_view rest) {
    return rest.empty() || rest[0] == ' ' || rest[0] == '\t';
  }

  Result<> add_value(std::string_view key, std::string_view& rest) {
    if (rest.starts_with('"') || (rest.starts_with('\'') && is_closed(rest))) {
      WEIR_LET(text, take_quoted(rest));
      fields_.add(key, std::string_view(text));
      return {};
    }
    const std::string_view value = rest.substr(0, rest.find_first_of(blanks));
    fields_.add_typed(key, value);
    rest.remove_prefix(value.size());
    return {};
  }

  /// Python's loggers use single quotes, where others mean an apostrophe.
  static bool is_closed(std::string_view rest) { return take_quoted(rest) && ends_word(rest); }

  static bool is_name(std::string_view word) { return word[0] >= 'A' && is_plain_name(word); }

  std::string body_;
  Fields fields_;
};

}  // namespace

Plugin logfmt_parser() {
  return {{.role = PluginRole::parser,
           .name = "logfmt",
           .summary = "Makes `key=value key=\"some text\"` attributes. A key alone is true.",
           .options = {body_option()}},
          filter_maker<Logfmt>()};
}

}  // namespace weir
