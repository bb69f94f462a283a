#include "actors/parsers/access_log.hpp"

#include "actors/parsers/fields.hpp"
#include "actors/parsers/quoted.hpp"
#include "actors/parsers/time_reader.hpp"
#include "messages/common/text.hpp"
#include "messages/common/units.hpp"

namespace weir {
namespace {

std::string_view take_word(std::string_view& rest) {
  const std::string_view word = rest.substr(0, rest.find(' '));
  rest = trim(rest.substr(word.size()));
  return word;
}

class AccessLog final : public Filter {
 public:
  explicit AccessLog(const Setting& /*options*/) {}

  bool apply(EventDraft& draft) override {
    fields_.begin(draft.event());
    const auto time = parse(trim(draft.event().body));
    if (!time) {
      flag_unparsed(draft, "it is not an access log: " + time.error().message);
      return true;
    }
    fields_.finish(draft);
    draft.set_time(*time);
    return true;
  }

 private:
  void add(std::string_view name, std::string_view value) {
    if (value != "-" && !value.empty()) fields_.add(name, value);
  }

  /// Scanners send requests that are none, and those are kept whole.
  void add_request(std::string_view request) {
    const size_t first = request.find(' ');
    const size_t last = request.rfind(" HTTP/");
    if (first == 0 || last == std::string_view::npos || last <= first)
      return add("request", request);
    add("method", request.substr(0, first));
    add("path", request.substr(first + 1, last - first - 1));
    add("protocol", request.substr(last + 1));
  }

  Result<Timestamp> parse(std::string_view rest) {
    add("client", take_word(rest));
    add("ident", take_word(rest));
    const size_t close = rest.find("] \"");
    const size_t open = rest.rfind(" [", close);
    if (close == std::string_view::npos || open == std::string_view::npos)
      return fail(Code::invalid, "expected [time] and then the request in quotes");
    add("user", rest.substr(0, open));
    WEIR_LET(time, times_.read(rest.substr(open + 2, close - open - 2), {}));
    rest.remove_prefix(close + 2);
    WEIR_LET(request, take_quoted(rest));
    add_request(request);
    rest = trim(rest);
    for (const char* name : {"status", "bytes"}) {
      const std::string_view word = take_word(rest);
      const auto number = parse_integer(word);
      if (!number && word != "-")
        return fail(Code::invalid, "expected the status and the size after the request");
      if (number) fields_.add(name, *number);
    }
    for (const char* name : {"referer", "agent"}) {
      if (!rest.starts_with('"')) break;
      WEIR_LET(text, take_quoted(rest));
      add(name, text);
      rest = trim(rest);
    }
    add("extra", rest);
    return time;
  }

  Fields fields_;
  TimeReader times_{"UTC", {"%d/%b/%Y:%H:%M:%E*S %Ez", "%Y-%m-%dT%H:%M:%E*S%Ez"}};
};

}  // namespace

Plugin access_log_parser() {
  return {{.role = PluginRole::parser,
           .name = "access_log",
           .summary = "Reads the common and the combined format of Apache and nginx: the time, and "
                      "`client`, `ident`, `user`, `method`, `path`, `protocol`, `status`, `bytes`, "
                      "`referer`, `agent` and any `extra`."},
          filter_maker<AccessLog>()};
}

}  // namespace weir
