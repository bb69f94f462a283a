#include "actors/transform/time_format.hpp"

#include <array>
#include <map>
#include <span>

#include "actors/transform/pattern.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

constexpr auto month_names =
    std::to_array<std::string_view>({"january", "february", "march", "april", "may", "june", "july",
                                     "august", "september", "october", "november", "december"});
constexpr auto weekday_names = std::to_array<std::string_view>(
    {"monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"});

class TimeMatcher {
 public:
  explicit TimeMatcher(std::string_view text) : text_(text) {}

  bool match(std::string_view format) {
    for (size_t i = 0; i < format.size(); ++i) {
      if (format[i] == ' ') {
        blanks();
      } else if (!(format[i] == '%' ? directive(format[++i]) : letter(format[i]))) {
        return false;
      }
    }
    return true;
  }

  [[nodiscard]] bool at_end() const { return at_ == text_.size(); }

  TimeParts parts;

 private:
  [[nodiscard]] char next() const { return at_end() ? '\0' : text_[at_]; }
  [[nodiscard]] bool digit_at(size_t at) const { return at < text_.size() && is_digit(text_[at]); }

  bool letter(char wanted) {
    if (at_end() || to_lower(next()) != to_lower(wanted)) return false;
    ++at_;
    return true;
  }

  /// Takes nothing unless all of the format fits.
  bool attempt(std::string_view format) {
    const size_t start = at_;
    if (match(format)) return true;
    at_ = start;
    return false;
  }

  void blanks() {
    // Java and JavaScript put a narrow no-break space before AM.
    while (letter(' ') || letter('\t') ||
           (static_cast<uint8_t>(next()) >= 0x80 && (attempt("\u202F") || attempt("\u00A0")))) {
    }
  }

  /// Leading zeros may be missing, unless it follows another number at once.
  template <class Place>
  bool number(size_t width, int least, int most, Place& place) {
    const size_t start = at_;
    const bool padded = width == 4 || digit_at(at_ - 1);
    int value = 0;
    for (; at_ - start < width && digit_at(at_); ++at_) value = value * 10 + (next() - '0');
    if (at_ - start < (padded ? width : 1) || value < least || value > most) return false;
    place = value;
    return true;
  }

  /// A name in full, or three letters or more of it. Returns its number from 1, or 0.
  int name(std::span<const std::string_view> names) {
    size_t size = 0;
    for (int index = 1; const std::string_view known : names) {
      for (size = 0; size < known.size() && at_ + size < text_.size() &&
                     to_lower(text_[at_ + size]) == known[size];)
        ++size;
      if (size >= 3) return at_ += size, index;
      ++index;
    }
    return 0;
  }

  bool fraction() {
    const size_t start = at_;
    parts.fraction = {};
    for (Duration unit = 100ms; digit_at(at_); ++at_, unit /= 10)
      parts.fraction += unit * (next() - '0');
    return at_ > start;
  }

  bool since_1970(Duration unit) {
    const size_t start = at_;
    int64_t count = 0;
    for (; digit_at(at_) && count < 9'000'000'000s / unit; ++at_)
      count = count * 10 + (next() - '0');
    if (at_ == start || count > 9'000'000'000s / unit) return false;
    parts.since_1970 = count * unit;
    return true;
  }

  bool offset() {
    if (letter('Z')) return parts.offset = 0s, true;
    const bool behind = letter('-');
    int hours = 0;
    int minutes = 0;
    if (!(behind || letter('+')) || !number(2, 0, 23, hours)) return false;
    if ((letter(':') || digit_at(at_)) && !number(2, 0, 59, minutes)) return false;
    parts.offset = (behind ? -1 : 1) * (hours * 1h + minutes * 1min);
    return true;
  }

  /// `CET`, `Europe/Berlin`, `GMT+2`, or an offset, which some zones have for a name.
  bool zone() {
    if (next() == '+' || next() == '-') return offset();
    const size_t start = at_;
    for (bool place = false;
         is_letter(next()) || next() == '/' ||
         (place && (next() == '_' || next() == '-' || next() == '+' || digit_at(at_)));
         ++at_)
      place = place || next() == '/';
    const std::string_view named = text_.substr(start, at_ - start);
    if (named.size() > 3 || !contains(std::array{"z", "ut", "utc", "gmt"}, to_lower(named))) {
      const bool plausible = named.find('/') != std::string_view::npos ||
                             (named.size() >= 3 && named.size() <= 5 && named.back() <= 'Z');
      if (plausible) parts.zone = named;
      return plausible;
    }
    if (!attempt("%z") && !parts.offset) parts.offset = 0s;
    return true;
  }

  bool any_zone() {
    if (at_end()) return true;
    if (!attempt(" %z")) return attempt(" %Z") && !at_end() ? skip_comment() : true;
    // The offset leaves no doubt, whatever the name after it.
    const auto given = parts.offset;
    if (!at_end() && !attempt(" %Z") && !attempt("[%Z]")) skip_comment();
    parts.offset = given;
    // Go adds its monotonic clock.
    if (attempt(" m=")) at_ = std::min(text_.find_first_not_of("+-.0123456789", at_), text_.size());
    return true;
  }

  /// As in "+0100 (CET)".
  bool skip_comment() {
    if (parts.offset && text_.ends_with(')') && attempt(" (")) at_ = text_.size();
    return true;
  }

  bool any_clock() {
    const size_t start = at_;
    if (!letter('T') && !letter('_') && !letter(':')) {
      letter(',');
      blanks();
      if (!digit_at(at_) && !attempt("at ")) attempt("- ");
    }
    if (at_ == start || !attempt("%H:%M")) {
      at_ = start;
      parts.hour = 0;
      // What follows a date alone is more likely an hour than an offset.
      return next() != '-';
    }
    if (letter(':') && !directive('F')) return false;
    attempt(" %p");
    return true;
  }

  bool directive(char kind) {
    int ignored = 0;
    switch (kind) {
      case 'Y': return number(4, 0, 9999, parts.year);
      case 'y':
        if (!number(2, 0, 99, parts.year)) return false;
        return *parts.year += *parts.year < 69 ? 2000 : 1900, true;
      case 'm': return number(2, 1, 12, parts.month);
      case 'b': return (parts.month = name(month_names)) != 0;
      case 'd': return number(2, 1, 31, parts.day);
      case 'j': return number(3, 1, 366, parts.day);
      case 'a': return name(weekday_names) != 0;
      case 'u': return number(1, 0, 7, ignored);
      case 'H': return number(2, 0, 23, parts.hour);
      case 'I': return number(2, 0, 12, parts.hour);
      case 'M': return number(2, 0, 59, parts.minute);
      case 'S': return number(2, 0, 60, parts.second);
      case 'F': return directive('S') && directive('.');
      case '.': return !digit_at(at_ + 1) || !(letter('.') || letter(',')) || fraction();
      case 'f': return fraction();
      case 'p': {
        const bool afternoon = to_lower(next()) == 'p';
        if (!(letter('a') || letter('p')) || !(letter('m') || attempt(".m."))) return false;
        if (is_letter(next())) return false;
        return parts.afternoon = afternoon, true;
      }
      case 'z': return offset();
      case 'Z': return zone();
      case 's': return since_1970(1s);
      case 'Q': return since_1970(1ms);
      case 'K': return any_clock();
      case 'J': return any_zone();
      default: return letter(kind);
    }
  }

  std::string_view text_;
  size_t at_ = 0;
};

Result<> check_complete(std::string_view compiled) {
  const auto has = [&](std::string_view kinds) {
    return std::ranges::any_of(kinds, [&](char kind) {
      return compiled.find(std::string{'%', kind}) != std::string_view::npos;
    });
  };
  const char* fault = nullptr;
  if (has("I") && !has("p")) fault = "%I counts to 12 and needs %p; %H counts to 23";
  if (has("d") && !has("mb")) fault = "it has a day and no month; %M is the minute, %m the month";
  if (has("mb") && !has("d") && has("HI")) fault = "it has a month and an hour, and no day";
  if (has("Yy") && !has("mbj")) fault = "it has a year and no month";
  if (has("HI") && has("SF") && !has("M")) fault = "it has no minute; that is %M, and %m the month";
  if (!has("YymbdjHIsQ")) fault = "it names no time; write it like '%Y-%m-%d %H:%M:%S'";
  return fault == nullptr ? Result<>() : fail(Code::invalid, fault);
}

}  // namespace

Result<std::string> compile_time_format(std::string_view format) {
  static const auto piece = compile_pattern(R"(([^%]*)%([-_^#:EO*.\d]*)(.))");
  static const std::map<char, std::string_view> synonyms{
      {'A', "%a"},       {'B', "%b"},       {'h', "%b"},          {'e', " %d"},
      {'k', " %H"},      {'l', " %I"},      {'w', "%u"},          {'P', "%p"},
      {'L', "%f"},       {'N', "%f"},       {'n', " "},           {'t', " "},
      {'F', "%Y-%m-%d"}, {'D', "%m/%d/%y"}, {'x', "%m/%d/%y"},    {'T', "%H:%M:%S"},
      {'X', "%H:%M:%S"}, {'R', "%H:%M"},    {'r', "%I:%M:%S %p"}, {'c', "%a %b %d %H:%M:%S %Y"}};
  std::string compiled;
  re2::StringPiece rest = format;
  std::string before;
  std::string flags;
  for (char kind = 0; RE2::Consume(&rest, *piece, &before, &flags, &kind);) {
    compiled += before;
    if (kind == 'S' && flags.starts_with('E') && flags.size() > 1) {
      compiled += "%F";
    } else if (kind == 'f' && flags.starts_with('.')) {
      compiled += "%.";
    } else if (synonyms.contains(kind)) {
      compiled += synonyms.at(kind);
    } else if (std::string_view("YymbdjauHIMSfpzZsQ%").find(kind) != std::string_view::npos) {
      compiled.append({'%', kind});
    } else {
      return fail(Code::invalid, quote('%' + flags + kind) + " is not a directive that Weir reads");
    }
  }
  if (rest.find('%') != re2::StringPiece::npos) return fail(Code::invalid, "it ends in '%'");
  // A zone that is written out in the format counts like one in the text.
  const std::string_view ending = rest;
  compiled += contains(std::array{"Z", "UTC", "GMT"}, trim(ending)) ? " %Z" : ending;
  WEIR_TRY(check_complete(compiled));
  return compiled;
}

std::optional<TimeParts> match_time(std::string_view compiled, std::string_view text) {
  TimeMatcher matcher(text);
  if (!matcher.match(compiled) || !matcher.at_end()) return std::nullopt;
  TimeParts& parts = matcher.parts;
  if (parts.afternoon && parts.hour > 12 && !*parts.afternoon) return std::nullopt;
  if (parts.afternoon) parts.hour = parts.hour % 12 + (*parts.afternoon ? 12 : 0);
  return parts;
}

}  // namespace weir
