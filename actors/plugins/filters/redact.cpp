#include <cstring>
#include <set>

#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/filters/named_values.hpp"
#include "actors/transform/condition.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// A shorter secret is too likely to be in another text by chance.
constexpr size_t least_distinct_bytes = 4;

/// What is to be hidden of one text.
class Masking {
 public:
  explicit Masking(std::string_view text) : text_(text) {}

  /// The mask is put in `quote`s.
  void hide(TextRange range, std::string_view quote = {}) {
    if (range.begin < range.end) ranges_.emplace_back(range, quote);
  }

  /// Nothing if nothing is hidden.
  std::optional<std::string> masked(std::string_view mask) {
    if (ranges_.empty()) return std::nullopt;
    std::ranges::stable_sort(ranges_, {}, [](const auto& it) { return it.first.begin; });
    std::string out;
    size_t copied = 0;
    for (auto [range, quote] : ranges_) {
      while (range.begin > 0 && continues_character(range.begin)) --range.begin;
      while (continues_character(range.end)) ++range.end;
      if (range.begin >= copied)
        out.append(text_, copied, range.begin - copied).append(quote).append(mask).append(quote);
      copied = std::max(copied, range.end);
    }
    return out.append(text_, copied);
  }

 private:
  [[nodiscard]] bool continues_character(size_t at) const {
    for (size_t back = 1; back <= std::min<size_t>(at, 3); ++back) {
      if (utf8_character_size(text_.substr(at - back)) > back) return true;
    }
    return false;
  }

  std::string_view text_;
  std::vector<std::pair<TextRange, std::string_view>> ranges_;
};

/// Visits where a secret occurs. A short one counts only as a word of its own.
template <class Visitor>
void for_each_occurrence(std::string_view secret, std::string_view text, Visitor visit) {
  const auto is_in_word = [&](size_t at) { return at < text.size() && is_alphanumeric(text[at]); };
  for (size_t at = 0; at < text.size(); at += secret.size()) {
    const void* found = ::memmem(&text[at], text.size() - at, secret.data(), secret.size());
    if (found == nullptr) return;
    at = static_cast<size_t>(static_cast<const char*>(found) - text.data());
    if (secret.size() >= least_distinct_bytes ||
        (!is_in_word(at - 1) && !is_in_word(at + secret.size())))
      visit(TextRange{at, at + secret.size()});
  }
}

/// What tells a `key=value` from others, however its value is quoted or escaped further on.
std::string start_of_pair(std::string_view key, std::string_view value) {
  value.remove_prefix(std::min(value.find_first_not_of("\"'"), value.size()));
  const auto end = std::ranges::find_if_not(value, is_alphanumeric);
  return std::string(key.substr(0, key.find('#'))).append(1, '=').append(value.begin(), end);
}

class Redact : public Filter {
 public:
  explicit Redact(const Setting& options)
      : names_(options["attributes"].texts()),
        has_names_(!options["attributes"].items.empty()),
        mask_(options["with"].text) {
    for (const Setting& pattern : options["patterns"].items) patterns_.emplace_back(pattern.text);
  }

  bool apply(EventDraft& draft) override {
    gather_secrets(draft.event());
    // Patterns run on a record's own texts, since its plain form leaves some out and has JSON for
    // others.
    const bool is_native = draft.is_native();
    if (is_native) {
      auto scrubbed = native::scrubbed(
          draft.stored().view(), {[this](std::string_view key) { return names_.has(key); }, mask_,
                                  [this](std::string_view text) { return masked(text, {}); }});
      if (scrubbed) draft.replace_stored(std::move(*scrubbed));
    }
    const bool is_unread_row = has_named_column(draft.event());
    hide_attributes(draft, !is_native, is_unread_row);
    const Event& event = draft.event();
    if (is_native && event.kind != EventKind::log && event.kind != EventKind::span) return true;
    auto body = is_unread_row ? mask_ : masked(event.body, {!is_native, true, !is_native});
    if (body && *body != event.body) draft.set_body(*body);
    return true;
  }

 private:
  /// With more, looking for each one's value would take too long, so every text is hidden.
  static constexpr size_t most_named_attributes = 1000;

  struct Scope {
    bool patterns = true;
    bool short_secrets = false;
    bool searched = false;  ///< It is the body as it came, whose named values are known.
  };

  /// A value can be repeated without its name, as in a message or in a row of CSV.
  void gather_secrets(const Event& event) {
    secrets_.clear();
    pairs_.clear();
    named_attributes_ = 0;
    if (!has_names_) return;
    const bool may_have_name = names_.may_be_in(event.attributes.encoded());
    event.attributes.for_each([&](const Attribute& attribute) {
      const auto* text = std::get_if<std::string_view>(&attribute.value);
      if (may_have_name && names_.has(attribute.name)) {
        if (++named_attributes_ <= most_named_attributes) add_secret(to_text(attribute.value));
        if (text != nullptr) add_items(*text);
      } else if (may_have_name && text != nullptr) {
        add_named_values(*text);
      }
    });
    add_named_values(event.body, true);
  }

  void add_named_values(std::string_view text, bool is_body = false) {
    const Unescaped plain(text);
    std::vector<NamedValue> values = find_named_values(plain, names_);
    for (const NamedValue& value : values) {
      const auto secret =
          plain.text().substr(value.range.begin, value.range.end - value.range.begin);
      if (secret.size() >= least_distinct_bytes && has_room()) add_secret(std::string(secret));
      add_items(secret);
      if (is_body) add_pairs(text, plain.original(value.range));
    }
    if (is_body) in_body_ = std::move(values);
  }

  /// Of `Cookie: a=b; sid=x`, `logfmt` has made attributes. It cuts nothing out of double quotes.
  void add_pairs(std::string_view body, TextRange value) {
    const size_t reach = std::min<size_t>(value.begin, 256);
    const std::string_view before = body.substr(value.begin - reach, reach);
    if (before.ends_with('"')) return;
    for (size_t at = value.begin - reach + (before.find_last_of(" \t") + 1); at < value.end;) {
      const std::string_view rest = body.substr(at, value.end - at);
      const std::string_view word = rest.substr(0, rest.find_first_of(" \t"));
      const size_t sign = std::min(word.find('='), word.size());
      if (at + sign >= value.begin) {
        pairs_.insert(start_of_pair(word.substr(0, sign),
                                    sign < word.size() ? word.substr(sign + 1) : "true"));
      }
      at += word.size() + 1;
    }
  }

  void add_items(std::string_view list) {
    static const auto item = compile_pattern(R"re([\[,]\s*"([^"]{4,})")re");
    if (!list.starts_with('[') || list.find('{') != std::string_view::npos) return;
    re2::StringPiece rest = list;
    for (std::string text; has_room() && RE2::FindAndConsume(&rest, *item, &text);)
      add_secret(text);
  }

  /// Each secret costs a search of every text.
  [[nodiscard]] bool has_room() const { return secrets_.size() < 256; }

  void add_secret(std::string secret) {
    if (contains(std::array{"", "true", "false", "null", "None"}, secret) || secret == mask_)
      return;
    if (const Unescaped plain(secret); plain.differs()) secrets_.emplace(plain.text());
    // As CSV spells it.
    if (const size_t first = secret.find_first_not_of('"');
        secret.find('"') != std::string::npos && first != std::string::npos)
      secrets_.insert(join(split(secret.substr(first), '"'), "\"\""));
    secrets_.insert(std::move(secret));
  }

  /// In a row that `csv` could not read, a column's value may be anywhere.
  [[nodiscard]] bool has_named_column(const Event& event) const {
    const auto columns = has_names_ ? event.attributes.find(columns_attribute) : std::nullopt;
    return columns && std::ranges::any_of(split(to_text(*columns), ','), [&](const auto& name) {
             return name == "*" || names_.has(name);
           });
  }

  void hide_attributes(EventDraft& draft, bool by_pattern, bool is_unread_row) const {
    constexpr auto ids = std::to_array<std::string_view>({"trace_id", "span_id", "parent_span_id"});
    const bool may_have_name = names_.may_be_in(draft.event().attributes.encoded());
    AttributeList attributes;
    draft.event().attributes.for_each([&](const Attribute& attribute) {
      std::optional<std::string> hidden;
      const auto* text = std::get_if<std::string_view>(&attribute.value);
      if ((may_have_name && names_.has(attribute.name)) ||
          (is_unread_row && attribute.name == columns_attribute)) {
        hidden = mask_;
      } else if (!pairs_.empty() && !is_origin(attribute.name) &&
                 pairs_.contains(start_of_pair(attribute.name, to_text(attribute.value)))) {
        // The name of a word alone, or of Base64 with its padding, is itself the secret.
        if (contains(std::array{"", "=", "true"}, to_text(attribute.value))) return;
        hidden = mask_;
      } else if (!contains(ids, attribute.name)) {
        hidden = masked(text != nullptr ? *text : to_text(attribute.value), {by_pattern});
      }
      attributes.add(attribute.name, hidden ? std::string_view(*hidden) : attribute.value);
    });
    if (attributes.view().encoded() != draft.event().attributes.encoded())
      draft.set_attributes(attributes);
  }

  /// Nothing if it has nothing to hide.
  [[nodiscard]] std::optional<std::string> masked(std::string_view text, Scope scope) const {
    if (named_attributes_ > most_named_attributes) return mask_;
    const Unescaped plain(text);
    Masking masking(text);
    for (const NamedValue& value : scope.searched ? in_body_ : find_named_values(plain, names_)) {
      const TextRange range = plain.original(value.range);
      const TextRange quote = plain.original(value.key_quote);
      // A record's texts come by twice.
      if (range.end - range.begin > mask_.size() || !text.substr(range.begin).starts_with(mask_))
        masking.hide(range, text.substr(quote.begin, quote.end - quote.begin));
    }
    // Each looks at the text as it is, and then at what its escapes stand for.
    const auto in_both = [&](const auto& find) {
      find(text, [&](TextRange range) { masking.hide(range); });
      if (plain.differs())
        find(plain.text(), [&](TextRange range) { masking.hide(plain.original(range)); });
    };
    for (const std::string& secret : secrets_) {
      if (scope.short_secrets || secret.size() >= least_distinct_bytes)
        in_both(
            [&](std::string_view in, const auto& hide) { for_each_occurrence(secret, in, hide); });
    }
    for (const Pattern& pattern :
         std::span(patterns_).first(scope.patterns ? patterns_.size() : 0)) {
      const int groups = std::min(pattern.expression().NumberOfCapturingGroups(), 1);
      in_both([&](std::string_view in, const auto& hide) {
        pattern.for_each_match(in, groups, [&](Pattern::Groups match) {
          const re2::StringPiece secret = match.back().data() == nullptr ? match[0] : match.back();
          const auto begin = static_cast<size_t>(secret.data() - in.data());
          hide(TextRange{begin, begin + secret.size()});
          return true;
        });
      });
    }
    return masking.masked(mask_);
  }

  SecretNames names_;
  bool has_names_;
  std::string mask_;
  std::vector<Pattern> patterns_;
  size_t named_attributes_ = 0;
  std::vector<NamedValue> in_body_;
  std::set<std::string> secrets_;  ///< Of the event in hand, in each spelling.
  std::set<std::string> pairs_;    ///< The starts of those that lie in a secret of its body.
};

Result<> check_redact(const Setting& options) {
  if (!options["patterns"].items.empty() || !options["attributes"].items.empty()) return {};
  return fail(Code::invalid, "a redact filter needs 'patterns' or 'attributes'");
}

}  // namespace

Plugin redact_filter() {
  return {
      {.role = PluginRole::filter,
       .name = "redact",
       .summary =
           "Hides secrets in the body and in all attributes. Patterns spare trace and span ids.",
       .options = {condition_option("Only for events that meet this condition."),
                   text_option(
                       "patterns",
                       "Regular expressions. If one has a group, only its first group is hidden.",
                       {}, check_pattern)
                       .list(),
                   text_option("attributes",
                               "Names, with `*` for any characters. Their values are hidden at any "
                               "depth, also in text that was not parsed.")
                       .list(),
                   text_option("with", "What stands in their place.", "'***'")},
       .check = check_redact},
      filter_maker<Conditional<Redact>>()};
}

}  // namespace weir
