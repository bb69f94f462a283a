#include "actors/parsers/syslog.hpp"

#include <fmt/core.h>

#include "actors/filters/pattern.hpp"
#include "actors/parsers/fields.hpp"
#include "actors/parsers/time_reader.hpp"

namespace weir {
namespace {

using Piece = re2::StringPiece;

constexpr auto facilities = std::to_array<std::string_view>(
    {"kern",   "user",   "mail",     "daemon", "auth",   "syslog", "lpr",    "news",
     "uucp",   "cron",   "authpriv", "ftp",    "ntp",    "audit",  "alert",  "clock",
     "local0", "local1", "local2",   "local3", "local4", "local5", "local6", "local7"});
constexpr auto severities = std::to_array<std::string_view>(
    {"emerg", "alert", "crit", "err", "warning", "notice", "info", "debug"});

/// RFC 5424 escapes three characters, and leaves any other backslash as it is.
std::string unescaped(std::string value) {
  static const auto escape = compile_pattern(R"(\\(["\\\]]))");
  RE2::GlobalReplace(&value, *escape, R"(\1)");
  return value;
}

class Syslog final : public Filter {
 public:
  explicit Syslog(const Setting& options) : times_(options["zone"].text) {}

  bool apply(EventDraft& draft) override {
    const Piece whole(draft.event().body.data(), draft.event().body.size());
    Piece rest = whole;
    begin(draft.event(), rest);
    auto time = parse_modern(rest, draft.event().time);
    if (!time) {
      begin(draft.event(), rest = whole);
      time = parse_classic(rest, draft.now());
    }
    if (!time) begin(draft.event(), rest = whole);
    std::string message(rest.starts_with("\xEF\xBB\xBF") ? rest.substr(3) : rest);
    fields_.finish(draft);
    if (!time) {
      flag_unparsed(draft, "its header follows neither RFC 3164 nor RFC 5424");
      return true;
    }
    draft.set_time(*time);
    draft.set_body(std::move(message));
    return true;
  }

 private:
  /// Takes the priority. Until the message names a host, it is the sender's address.
  void begin(const Event& event, Piece& rest) {
    static const auto priority = compile_pattern(R"(<(\d\d?|1[0-8]\d|19[01])>)");
    fields_.begin(event);
    if (const auto peer = event.attributes.find("peer")) {
      if (const auto address = Address::parse(to_text(*peer)))
        fields_.add("host", std::string_view(address->host));
    }
    if (unsigned number = 0; RE2::Consume(&rest, *priority, &number)) {
      fields_.add("facility", facilities.at(number / 8));
      fields_.add("severity", severities.at(number % 8));
    }
  }

  void add(std::string_view name, Piece value) {
    if (!value.empty() && value != "-")
      fields_.add(name, std::string_view(value.data(), value.size()));
  }

  std::optional<Timestamp> parse_modern(Piece& rest, Timestamp arrival) {
    static const auto header = compile_pattern(R"(1 (\S+) (\S+) (\S+) (\S+) (\S+) )");
    static const auto element = compile_pattern(R"(\[([^\s="\]]{1,64}))");
    static const auto parameter = compile_pattern(R"re( ([^\s="\]]+)="((?:[^"\\]|\\.)*)")re");
    std::string stamp;
    std::array<Piece, 4> parts;
    if (!RE2::Consume(&rest, *header, &stamp, parts.data(), &parts[1], &parts[2], &parts[3]))
      return std::nullopt;
    const auto time = stamp == "-" ? arrival : times_.read(stamp, arrival);
    for (size_t i = 0; const char* name : {"host", "app", "pid", "message_id"})
      add(name, parts.at(i++));
    if (!rest.starts_with("[") && !rest.starts_with("-")) return std::nullopt;
    const bool has_data = rest.starts_with("[");
    if (!has_data) rest.remove_prefix(1);
    for (std::string id; has_data && RE2::Consume(&rest, *element, &id); rest.remove_prefix(1)) {
      std::map<std::string, int> repeats;
      for (std::string name, value; RE2::Consume(&rest, *parameter, &name, &value);) {
        if (const int before = repeats[name]++; before > 0) name += fmt::format(".{}", before);
        fields_.add(fmt::format("data.{}.{}", id, name), std::string_view(unescaped(value)));
      }
      if (repeats.empty()) fields_.add("data." + id, true);
      if (!rest.starts_with("]")) return std::nullopt;
    }
    if (!time || !(rest.empty() || rest.starts_with(" "))) return std::nullopt;
    rest = rest.substr(rest.empty() ? 0 : 1);
    return *time;
  }

  /// A word counts as the host only if a tag follows it, since devices often send neither.
  std::optional<Timestamp> parse_classic(Piece& rest, Timestamp now) {
    static const auto stamp = compile_pattern(
        R"(([A-Z][a-z]{2} +\d\d?(?: \d{4})? \d\d:\d\d:\d\d(?:\.\d+)?|\d{4}-\d\d-\d\dT\S+) )");
    static const auto origin = compile_pattern(
        R"((?:([\w.-]+|[\da-fA-F]*:[\da-fA-F:]*[\da-fA-F]) )?([^\s:\[\]]{1,64})(?:\[([^\s\]]+)\]:?|:)(?: |$))");
    std::string text;
    if (!RE2::Consume(&rest, *stamp, &text)) return std::nullopt;
    const auto time = times_.read(text, now);
    if (std::array<Piece, 3> parts;
        RE2::Consume(&rest, *origin, parts.data(), &parts[1], &parts[2])) {
      for (size_t i = 0; const char* name : {"host", "app", "pid"}) add(name, parts.at(i++));
    }
    return time ? std::optional(*time) : std::nullopt;
  }

  Fields fields_;
  TimeReader times_;
};

}  // namespace

Plugin syslog_parser() {
  return {
      {.role = PluginRole::parser,
       .name = "syslog",
       .summary = "Reads RFC 5424 and RFC 3164, with or without the priority: the time, and "
                  "`facility`, `severity`, `host`, `app`, `pid`, `message_id` and `data.ID.NAME`. "
                  "The message becomes the body. Any other dialect stays whole.",
       .options = {TimeReader::zone_option()}},
      filter_maker<Syslog>()};
}

}  // namespace weir
