#include "actors/plugins/filters/named_values.hpp"

#include <algorithm>
#include <cctype>

#include "messages/base/lookup.hpp"

namespace weir {
namespace {

/// Stands between the words before a key without quotes, where `*` must not reach across.
constexpr char word_gap = '\x01';
constexpr size_t longest_key = 256;

bool is_among(std::string_view characters, char c) {
  // The sets are too short for the library call that `find` would make.
  return std::ranges::find(characters, c) != characters.end();
}

bool is_quote(char c) { return c == '"' || c == '\'' || c == '`'; }

bool is_key_part(char c) {
  return is_alphanumeric(c) || static_cast<uint8_t>(c) >= 0x80 || is_among("_-.@$#", c);
}

std::string expression_for(std::string_view name) {
  std::string expression;
  for (size_t i = 0; i < name.size(); ++i) {
    // `*_id` must not fit "valid".
    const bool by_star = (i > 0 && name[i - 1] == '*') || name.substr(i + 1).starts_with('*');
    const bool begins_word =
        i > 0 && name[i - 1] >= 'a' && name[i - 1] <= 'z' && name[i] >= 'A' && name[i] <= 'Z';
    if (begins_word) expression += R"([-_ \x01]?)";
    expression += name[i] == '*'              ? R"([^\x01]*)"
                  : !is_among("-_ ", name[i]) ? RE2::QuoteMeta({&name[i], 1})
                  : by_star                   ? "[-_ ]"
                                              : R"([-_ \x01]?)";
  }
  return expression;
}

/// With what may stand before it: `db_pin` and `dbPin`, but not `spin`. A long name is unlikely to
/// end another word, so it needs no mark, as in `PGPASSWORD`.
std::string prefixed_expression_for(std::string_view name) {
  std::string plain = expression_for(name);
  if (name.size() >= 7) return plain;
  std::string marked = R"((?:^|[-_@$. \x00\x01/:\[]))" + plain;
  if (plain.empty() || !is_letter(plain[0])) return marked;
  plain[0] = static_cast<char>(std::toupper(plain[0]));
  return marked + R"(|(?-i:[a-z\d])" + plain.insert(1, ")");
}

/// The longest part that every spelling of a name has.
std::string hint_for(std::string_view name) {
  std::string_view longest;
  for (size_t at = 0, start = 0; at <= name.size(); ++at) {
    const bool parts = at == name.size() || is_among("*.-_ ", name[at]);
    if (!parts && (name[at] < 'A' || name[at] > 'Z' || at == 0 || name[at - 1] < 'a')) continue;
    if (at - start > longest.size()) longest = name.substr(start, at - start);
    start = parts ? at + 1 : at;
  }
  return RE2::QuoteMeta(longest);
}

class ValueFinder {
 public:
  ValueFinder(const Unescaped& text, const SecretNames& names)
      : source_(text), text_(text.text()), names_(names) {}

  std::vector<NamedValue> run() {
    for (size_t at = 0; at < text_.size();)
      at = text_[at] >= 'a' && text_[at] <= 'z' ? at + 1 : step(at);
    return std::move(found_);
  }

 private:
  struct Key {
    std::string name;
    TextRange quote;
    size_t quotes = 0;  ///< CSV doubles them.
  };

  /// How things stand outside a bracket.
  struct Outside {
    size_t path_size = 0;
    size_t strings = 0;
  };

  /// An object or a tag such as `{"name": "password", "value": "x"}`, in either order.
  struct Entry {
    size_t depth = 0;
    bool has_name = false;
    bool is_secret = false;
    size_t early_value = 0;  ///< Where one begins that came before the name.
  };

  [[nodiscard]] char char_at(size_t at) const { return at < text_.size() ? text_[at] : '\0'; }
  [[nodiscard]] size_t skip(std::string_view characters, size_t at) const {
    return std::min(text_.find_first_not_of(characters, at), text_.size());
  }

  /// Returns where to go on.
  size_t step(size_t at) {
    const char c = text_[at];
    if (is_quote(c) && char_at(at - 1) == ' ' && follows_named_word(at))
      return take_value(at, {}, "");
    if (c == '"' && !strings_.empty() && strings_.back() == source_.width(at)) {
      strings_.pop_back();
    } else if (c == '"' && strings_.size() < longest_key) {
      strings_.push_back(source_.width(at));
    } else if (c == '{' || c == '[' || c == '(') {
      open(at);
    } else if ((c == '}' || c == ']' || c == ')') && depth_ > 0) {
      close();
    } else if (c == '<') {
      entry_ = {};
    } else if ((c == ',' || c == ';') && is_quote(char_at(at - 1))) {
      return c == ',' ? after_item(at) : after_php_key(at);
    } else if (c == ':' || c == '=' || c == '>' || (c == '-' && char_at(at + 1) == '>')) {
      const size_t next = after_key(at);
      // Clojure writes {:password 1}.
      return c == ':' && next == at + 1 && is_among("{[ ", char_at(at - 1)) ? after_flag(at) : next;
    } else if (c == '-' && (char_at(at + 1) == '-' || !is_key_part(char_at(at - 1)))) {
      return after_flag(at);
    }
    return at + 1;
  }

  void close() {
    if (--depth_ < entry_.depth) entry_ = {};
    if (depth_ >= outer_.size()) return;
    path_.resize(outer_.back().path_size);
    outer_.pop_back();
  }

  void open(size_t at) {
    if (depth_++ >= longest_key) return;
    outer_.push_back({path_.size(), strings_.size()});
    if (at == value_at_) path_.append(last_key_) += '.';
  }

  /// The key that ends before `at`.
  [[nodiscard]] Key key_before(size_t at) const {
    Key key;
    const size_t least = at - std::min(at, longest_key);
    while (at > least && is_among(" \t\r\n][", text_[at - 1])) --at;
    for (; at > least && is_quote(text_[at - 1]); --at, ++key.quotes) key.quote = {at - 1, at};
    const size_t end = at;
    const auto belongs = [&](char c) {
      return is_key_part(c) || c == ' ' || (key.quotes > 0 && !is_quote(c) && c != ',');
    };
    while (at > least && belongs(text_[at - 1])) --at;
    key.name = text_.substr(at, end - at);
    if (key.quotes == 0) std::ranges::replace(key.name, ' ', word_gap);
    return key;
  }

  [[nodiscard]] bool is_named(const std::string& key) const {
    const std::string_view path = path_;
    return names_.has(std::string(path.substr(path.size() - std::min(path.size(), longest_key))) +
                      key);
  }

  /// For the key before `at`.
  [[nodiscard]] bool is_in_query(size_t at) const {
    while (at > 0 && (is_key_part(text_[at - 1]) || is_among("[]", text_[at - 1]))) --at;
    return at > 0 && is_among("?&", text_[at - 1]);
  }

  /// As in `PASSWORD 'x'`.
  [[nodiscard]] bool follows_named_word(size_t quote) const {
    const bool closes = is_among(",)]}", char_at(quote + 1)) && ends_value(quote + 2);
    if (closes || ends_string(quote)) return false;
    const Key key = key_before(quote);
    return key.quotes == 0 && !key.name.empty() && is_named(key.name);
  }

  /// As in `["password", "x"]`.
  size_t after_item(size_t comma) {
    if (depth_ == 0) return comma + 1;
    const Key key = key_before(comma);
    if (key.name.empty() || key.name.find(' ') != std::string::npos) return comma + 1;
    const size_t quote = comma - key.quotes - key.name.size() - 1;
    const bool is_item = is_quote(char_at(quote)) &&
                         is_among("[({,", char_at(text_.find_last_not_of(" \t\r\nbu\"'", quote)));
    if (!is_item || !is_named(key.name)) return comma + 1;
    return take_value(skip(" \t\r\n", comma + 1), key, ",)]}\r\n");
  }

  /// As in `s:8:"password";s:1:"x";`.
  size_t after_php_key(size_t at) {
    if (char_at(at + 2) != ':' || !is_named(key_before(at).name)) return at + 1;
    if (text_[at + 1] != 's') return take_value(at + 3, {}, ";");
    const size_t begin = std::min(skip("0123456789:", at + 2) + 1, text_.size());
    const size_t end = std::min(text_.find("\";", begin), text_.size());
    found_.push_back({{begin, end}});
    return end + 2;
  }

  /// Whether the value at `value_at_` is that of an entry with a secret's name.
  bool is_entry_value(const std::string& key) {
    const std::string lower = to_lower(std::string_view(key).substr(key.rfind(word_gap) + 1));
    if (lower == "value") {
      if (!entry_.has_name) entry_ = {.depth = depth_, .early_value = value_at_};
      return std::exchange(entry_.is_secret, false);
    }
    if (lower != "name" && lower != "key") return false;
    const bool quoted = is_quote(char_at(value_at_));
    const std::string_view rest = text_.substr(value_at_ + (quoted ? 1 : 0), longest_key);
    const bool is_secret = names_.has(
        rest.substr(0, quoted ? rest.find(text_[value_at_]) : rest.find_first_of(" ,;)}>\r\n")));
    if (is_secret && entry_.early_value > taken_)
      taken_ = take_value(entry_.early_value, {}, ", \t\r\n");
    entry_ = {.depth = depth_, .has_name = true, .is_secret = is_secret};
    return false;
  }

  /// In multipart form data, the value lies between a blank line and the boundary.
  size_t take_part(size_t after) {
    const std::string_view head = text_.substr(after, longest_key);
    const size_t blank = std::min(head.find("\n\r\n"), head.find("\n\n"));
    if (blank == std::string_view::npos) return after;
    const size_t end = std::min(text_.find("\n--", after + blank + 2), text_.size());
    found_.push_back({{skip("\r\n", after + blank), text_[end - 1] == '\r' ? end - 1 : end}});
    if (found_.back().range.begin > found_.back().range.end) found_.pop_back();
    entry_ = {};
    return end;
  }

  size_t after_flag(size_t at) {
    size_t end = skip("-:", at);
    const size_t begin = end;
    while (is_key_part(char_at(end))) ++end;
    const size_t value = skip(" ", char_at(end) == ',' ? end + 1 : end);
    if (begin == end || char_at(value - 1) != ' ' || is_among("-=:", char_at(value)) ||
        !names_.has(text_.substr(begin, end - begin)))
      return end;
    return take_value(value, {}, " \t\r\n");
  }

  size_t after_key(size_t at) {
    const Key key = key_before(at);
    if (key.name.empty()) return at + 1;
    if (text_[at] == '>') return after_tag(at);
    const size_t after = at + (text_[at] != ':' && char_at(at + 1) == '>' ? 2 : 1);
    const bool is_pair = text_[at] == '=' && after == at + 1 && text_[at - 1] != ' ';
    value_at_ = is_pair ? after : skip(" \t\r\n", after);
    last_key_ = key.name;
    if (!is_entry_value(key.name) && !is_named(key.name)) {
      const bool is_part =
          entry_.is_secret && text_.substr(0, at - key.name.size()).ends_with("form-data;");
      return is_part ? take_part(after) : after;
    }
    if (key.quotes == 0 && text_[at] == ':' && is_block(after)) return take_block(after);
    // In `password= next=1` the value is empty, and in `password= abc` it is not.
    if (const size_t word = skip(" \t", after); is_pair && word > after) {
      const size_t end = text_.find_first_of("= \t\r\n", word);
      if (char_at(end) != '=' || skip("=", end) == text_.size()) value_at_ = word;
    }
    const bool is_field = !outer_.empty() && outer_.back().strings == strings_.size();
    if (is_field && (is_pair ? !is_in_query(at) : text_[at] == '-'))
      return take_value(value_at_, key, "\r\n", true);
    return take_value(value_at_, key,
                      key.quotes > 0 && !is_pair ? ",}]\r\n"
                      : !is_pair                 ? "\r\n"
                      : is_in_query(at)          ? "& \t\r\n"
                                                 : " \t\r\n");
  }

  /// Whether the value is on the indented lines that follow, as in YAML.
  [[nodiscard]] bool is_block(size_t after) const {
    const size_t end = skip(" |>+-\r", after);
    return char_at(end) == '\n' && is_among(" \t-", char_at(end + 1));
  }

  size_t take_block(size_t after) {
    size_t end = text_.find('\n', after);
    while (end < text_.size() && is_among(" \t\r\n-", char_at(end + 1)))
      end = std::min(text_.find('\n', end + 1), text_.size());
    found_.push_back({{skip(" ", after), end}});
    return end;
  }

  size_t after_tag(size_t at) {
    const size_t open = at - std::min(at, longest_key);
    const size_t tag = text_.substr(open, at - open).rfind('<');
    if (tag == std::string_view::npos) return at + 1;
    const size_t begin = open + tag + 1;
    const std::string_view name = text_.substr(begin, text_.find_first_of(" >", begin) - begin);
    if (name.starts_with('/') || !names_.has(name)) return at + 1;
    const size_t end = std::min(text_.find("</" + std::string(name), at), text_.size());
    found_.push_back({{at + 1, end}});
    return end;
  }

  [[nodiscard]] bool ends_value(size_t at) const {
    return at >= text_.size() || is_among(" \t\r\n,;:.)]}>&/|\"'", text_[at]);
  }

  /// Of the quote at `open`; the text's end if there is none.
  [[nodiscard]] size_t closing_quote(size_t open, bool doubled) const {
    const auto is_same = [&](size_t at) {
      return char_at(at) == text_[open] && source_.width(at) == source_.width(open);
    };
    for (size_t at = open + 1; at < text_.size(); ++at) {
      if (!is_same(at)) continue;
      if (is_same(at + 1)) {
        if (doubled && text_[at - 1] != '\\' && ends_value(at + 2)) return at;
        ++at;
      } else if (ends_value(at + 1)) {
        return at;
      }
    }
    return text_.size();
  }

  /// Whether the quote at `at` ends the string that the key lies in.
  [[nodiscard]] bool ends_string(size_t at) const {
    return text_[at] == '"' && !strings_.empty() && strings_.back() == source_.width(at) &&
           (at + 1 == text_.size() || is_among(",}] \r\n", text_[at + 1]));
  }

  /// In `User(password=a b, id=3)`: whether the next field or the closing bracket is at `at`.
  [[nodiscard]] bool ends_field(size_t at) const {
    const size_t gap = text_[at] == ',' ? at + 1 : at;
    if (is_among(")]}", text_[at])) {
      const size_t next = char_at(at + 1) == ',' ? at + 2 : at + 1;
      return next >= text_.size() || is_among(" \t\r\n\"", text_[next]);
    }
    if (char_at(gap) != ' ') return false;
    size_t end = gap + 1;
    while (is_key_part(char_at(end))) ++end;
    return end > gap + 1 && (char_at(end) == '=' || text_.substr(end).starts_with(" -> "));
  }

  /// One without quotes or brackets ends at any of `stops`. Returns where to go on.
  size_t take_value(size_t begin, const Key& key, std::string_view stops, bool is_field = false) {
    if (begin == text_.size() || (key.quotes == 0 && ends_string(begin))) return begin;
    // Python writes b'text'.
    if (is_among("bur", text_[begin]) && is_quote(char_at(begin + 1))) ++begin;
    if (is_quote(text_[begin])) {
      const bool doubled = key.quotes == 2 && char_at(begin + 1) == text_[begin];
      const size_t open = begin + (doubled ? 1 : 0);
      const size_t close = closing_quote(open, doubled);
      found_.push_back({{open + 1, close}});
      return close + (doubled ? 2 : 1);
    }
    size_t end = begin;
    for (const std::string_view scheme : {"Bearer ", "Basic "}) {
      if (text_.substr(begin).starts_with(scheme)) end += scheme.size();
    }
    for (size_t depth = 0; end < text_.size(); ++end) {
      const char c = text_[end];
      if (depth == 0 && (ends_string(end) || (is_among(stops, c) && source_.width(end) == 1)))
        break;
      if (depth == 0 && is_field && ends_field(end)) break;
      if (is_among("[{(", c)) ++depth;
      if (depth > 0 && is_among("]})", c)) --depth;
      if (depth > 0 && is_quote(c) && !is_key_part(text_[end - 1])) end = closing_quote(end, false);
    }
    end = std::min(end, text_.size());
    found_.push_back({{begin, end}, key.quotes == 1 ? key.quote : TextRange()});
    return end;
  }

  const Unescaped& source_;
  std::string_view text_;
  const SecretNames& names_;
  std::vector<size_t> strings_;  ///< The widths of the double quotes that are open.
  size_t depth_ = 0;             ///< Of brackets.
  std::string path_;             ///< The keys that lead into them, each with a dot.
  std::vector<Outside> outer_;
  std::string last_key_;
  size_t value_at_ = SIZE_MAX;  ///< Where the value of `last_key_` begins.
  Entry entry_;
  size_t taken_ = 0;  ///< The end of the last early value, so that none is read twice.
  std::vector<NamedValue> found_;
};

}  // namespace

SecretNames::SecretNames(const std::vector<std::string>& names) : names_(names) {
  const auto expressions = map_each(names, prefixed_expression_for);
  // Parsers and protocols number the repeats of a name.
  whole_ =
      compile_pattern("(?i)(?:" + join(expressions, "|") + R"()(?:[#_]\d+)?(?:[.\[\]][^\x01]*)?$)");
  hint_ = compile_pattern("(?i)" + join(map_each(names, hint_for), "|"));
}

bool SecretNames::has(std::string_view name) const {
  constexpr size_t most_remembered = 1024;
  if (names_.empty()) return false;
  if (name.size() > longest_key) return matches(name);
  if (const auto known = verdicts_.find(name); known != verdicts_.end()) return known->second;
  if (verdicts_.size() >= most_remembered) verdicts_.clear();
  return verdicts_[std::string(name)] = matches(name);
}

bool SecretNames::matches(std::string_view name) const {
  // What an event is filed under is hidden only when it is named in full.
  if (name.starts_with("weir.") || name.starts_with("metric.") || name.ends_with("service.name") ||
      name == "trace_id" || name == "span_id" || name == "parent_span_id")
    return std::ranges::any_of(names_, [&](const std::string& given) { return fits(given, name); });
  return !whole_->ok() || RE2::PartialMatch(name, *whole_);
}

bool SecretNames::may_be_in(std::string_view text) const {
  return !names_.empty() && (!hint_->ok() || RE2::PartialMatch(text, *hint_));
}

std::vector<NamedValue> find_named_values(const Unescaped& text, const SecretNames& names) {
  if (!names.may_be_in(text.text())) return {};
  return ValueFinder(text, names).run();
}

}  // namespace weir
