#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/parsers/fields.hpp"
#include "actors/transform/time_reader.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/text/escapes.hpp"

namespace weir {
namespace {

std::string_view take_word(std::string_view& rest) {
  const std::string_view word = take_until(rest, ' ');
  rest = trim(rest);
  return word;
}

/// An IP address, which may have a port.
bool is_ip(std::string_view word) {
  if (word.starts_with("::ffff:")) return true;
  if (std::ranges::count(word, ':') >= 2)
    return word.find_first_not_of("0123456789abcdefABCDEF:.[]") >= word.find('%');
  return std::ranges::count(word, '.') == 3 &&
         std::ranges::all_of(word, [](char c) { return c == '.' || (c >= '0' && c <= ':'); });
}

bool has_port(std::string_view word) {
  return std::ranges::count(word, ':') == 1 && parse_count(word.substr(word.find(':') + 1));
}

bool is_host_name(std::string_view word) {
  return (word.find(':') == std::string_view::npos || has_port(word) || word == "unix:") &&
         word.find_first_of("\"=/|<>[](){}") == std::string_view::npos;
}

/// A word, or several with commas between them.
std::string_view take_list(std::string_view& rest) {
  size_t end = rest.find(' ');
  while (end != std::string_view::npos && end > 0 && rest[end - 1] == ',')
    end = rest.find(' ', end + 1);
  const std::string_view list = rest.substr(0, end);
  rest = trim(rest.substr(list.size()));
  return list;
}

std::string_view first_in(std::string_view list) { return list.substr(0, list.find(',')); }

class AccessLog final : public Filter {
 public:
  explicit AccessLog(const Setting& /*options*/) {}

  [[nodiscard]] bool sets_time() const override { return true; }

  bool apply(EventDraft& draft) override {
    fields_.begin(draft.event());
    const auto time = parse(trim(draft.event().body), draft.now());
    if (!time) return flag_unparsed(draft, "it is not an access log: " + time.error().message);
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

  /// `[VHOST] CLIENT[, PROXY...] IDENT USER`, where the user's name may have spaces.
  Result<> add_caller(std::string_view rest) {
    std::string_view clients = take_list(rest);
    std::string_view after = rest;
    const std::string_view second = take_list(after);
    const bool may_be_vhost = !is_ip(clients) || has_port(clients);
    if (after.find(' ') != std::string_view::npos && may_be_vhost && is_host_name(clients) &&
        (is_ip(first_in(second)) || after.starts_with("- "))) {
      add("vhost", std::exchange(clients, second));
      rest = after;
    }
    const std::string_view client = first_in(clients);
    const std::string_view ident = take_word(rest);
    bool sound =
        (is_ip(client) || is_host_name(client)) && !is_ip(first_in(ident)) && !rest.empty();
    for (std::string_view user = rest.find(' ') == std::string_view::npos ? "" : rest;
         sound && !user.empty();) {
      const std::string_view word = take_word(user);
      sound = word != "-" && !is_ip(word);
    }
    if (!sound) return fail(Code::invalid, "expected the client, ident and user before the time");
    add("client", client);
    if (client.size() < clients.size()) add("forwarded_for", clients);
    add("ident", ident);
    if (rest != "\"\"") add("user", rest);
    return {};
  }

  Result<Timestamp> parse(std::string_view rest, Timestamp now) {
    const size_t close = rest.find("] \"");
    const size_t open = rest.rfind(" [", close);
    if (close == std::string_view::npos || open == std::string_view::npos)
      return fail(Code::invalid, "expected [time] and then the request in quotes");
    WEIR_TRY(add_caller(rest.substr(0, open)));
    WEIR_LET(time, times_.read(rest.substr(open + 2, close - open - 2), now));
    rest.remove_prefix(close + 2);
    WEIR_LET(request, take_quoted(rest));
    add_request(request);
    rest = trim(rest);
    for (const auto& [name, most] : {std::pair{"status", int64_t{999}}, {"bytes", INT64_MAX}}) {
      const std::string_view word = take_word(rest);
      const auto number = parse_integer(word);
      if (number ? *number < 0 || *number > most : word != "-")
        return fail(Code::invalid, "expected the status and the size after the request");
      if (number) fields_.add(name, *number);
    }
    for (const std::string_view name : {"referer", "agent"}) {
      if (!rest.starts_with('"')) break;
      std::string_view after = rest;
      WEIR_LET(text, take_quoted(after));
      if (!after.empty() && after[0] != ' ' && after[0] != '\t')
        return fail(Code::invalid, "text follows a closing quote");
      after = trim(after);
      // One field alone may as well be the agent.
      if (name == "referer" && !after.starts_with('"') && text != "-" &&
          text.find("://") >= text.find(' '))
        break;
      add(name, text);
      rest = after;
    }
    add("extra", rest);
    return time;
  }

  Fields fields_;
  TimeReader times_{"UTC", {"%d/%b/%Y:%H:%M:%E*S %z", "%Y-%m-%dT%H:%M:%E*S%z"}};
};

}  // namespace

Plugin access_log_parser() {
  return {{.role = PluginRole::parser,
           .name = "access_log",
           .summary = "Reads the common and the combined format of Apache and nginx: the time, and "
                      "`client`, `ident`, `user`, `method`, `path`, `protocol`, `status`, `bytes`, "
                      "`referer`, `agent`, and any `vhost`, `forwarded_for` and `extra`."},
          filter_maker<AccessLog>()};
}

}  // namespace weir
