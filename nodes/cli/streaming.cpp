#include <fmt/core.h>

#include <thread>

#include "messages/base/text.hpp"
#include "messages/codecs/capnp/bus_text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/native.hpp"
#include "nodes/cli/admin_session.hpp"
#include "nodes/cli/terminal.hpp"
#include "nodes/client/bus_client.hpp"

namespace weir::cli {
namespace {

struct Streaming {
  std::vector<std::string> subjects;
  std::string node;
  uint64_t count = UINT64_MAX;  ///< Events yet to be shown.
  Instant until = Instant::max();

  /// Whether to go on, which Ctrl-C ends too.
  [[nodiscard]] bool wanted() const {
    return count > 0 && !interrupted() && std::chrono::steady_clock::now() < until;
  }
};

std::string line_of(const Event& stored, bool json) {
  const native::Plain plain(stored);
  const Event& event = plain.event();
  if (!json) return printable(event.body) + '\n';
  std::string line = "{";
  put_json_members(line, event);
  return line + "}\n";
}

std::string line_of(const News& news, const BusEvent& event, bool json) {
  const std::string time =
      format_timestamp(std::chrono::floor<std::chrono::milliseconds>(event.time));
  if (!json) {
    const auto* custom = std::get_if<Custom>(&event.body);
    const std::string body = custom == nullptr
                                 ? body_to_json(event)
                                 : (custom->key.empty() ? "" : custom->key + ": ") + custom->data;
    return printable(fmt::format("{} {}/{} {}", time, news.topic, type_name_of(event), body)) +
           '\n';
  }
  std::string line = R"({"topic":)";
  put_json_string(line, news.topic);
  line += R"(,"type":)";
  put_json_string(line, type_name_of(event));
  return line +
         fmt::format(R"(,"time":"{}","snapshot":{},"event":{}}})", time, news.snapshot,
                     body_to_json(event)) +
         '\n';
}

Result<Streaming> parse_streaming(const std::vector<std::string>& words) {
  const char* usage = words[0] == "tap" ? "tap PATH" : "subscribe PATTERN...";
  const auto misused = fail(Code::invalid, "usage: {} [--limit N] [--seconds N]", usage);
  Streaming request;
  for (size_t i = 1; i < words.size(); ++i) {
    if (!words[i].starts_with("--")) {
      request.subjects.push_back(words[i]);
      continue;
    }
    const std::string& option = words[i];
    const std::string value = ++i < words.size() ? words[i] : "";
    const auto number = parse_count(value);
    if (option == "--limit" && number) {
      request.count = *number;
    } else if (option == "--seconds" && number) {
      request.until =
          std::chrono::steady_clock::now() + std::min<uint64_t>(*number, UINT32_MAX) * 1s;
    } else if (option == "--node" && words[0] == "tap" && !value.empty()) {
      request.node = value;
    } else {
      return misused;
    }
  }
  if (request.subjects.empty() || (words[0] == "tap" && request.subjects.size() > 1))
    return misused;
  return request;
}

Result<> show_tap(AdminSession& session, Streaming wanted, bool json) {
  const std::string path = (wanted.node.empty() ? "" : wanted.node + ':') + wanted.subjects.front();
  auto request = session.admin().tapRequest();
  request.setPath(path);
  WEIR_LET(opened, session.connection().call(request));
  schema::Tap::Client tap = opened.getTap();
  complain(fmt::format("tapping {}; Ctrl-C ends it", path));
  while (wanted.wanted()) {
    auto next = tap.nextRequest();
    next.setWaitMs(100);
    WEIR_LET(response, session.connection().call(next));
    WEIR_LET(events, wire::read(response.getEvents(), Timestamp(), UINT64_MAX));
    const auto shown = static_cast<uint32_t>(std::min<uint64_t>(wanted.count, events->count()));
    wanted.count -= shown;
    std::string out;
    events->for_each(0, shown,
                     [&](uint32_t /*index*/, const Event& event) { out += line_of(event, json); });
    WEIR_TRY(print(out));
    if (response.getMissed() > 0 && wanted.count > 0) {
      complain(fmt::format("{} events went by too fast to show", response.getMissed()));
    }
  }
  return {};
}

Result<> subscribe(const client::ConnectionOptions& options, Streaming request, bool json) {
  client::BusClient bus(options, request.subjects);
  bool announced = false;
  for (Instant ping_at; request.wanted();) {
    const auto all = bus.poll(announced ? 250ms : 0ms);
    if (!all && !client::is_retryable(all.error())) return fail(all.error());
    if (!all) {
      std::this_thread::sleep_for(100ms);
      continue;
    }
    if (!std::exchange(announced, true))
      complain(fmt::format("subscribed to {}; Ctrl-C ends it", join(request.subjects, ", ")));
    for (const News& news : *all) {
      if (news.missed > 0)
        complain(
            fmt::format("{} events of {} are gone; a snapshot follows", news.missed, news.topic));
      for (const BusEvent& event : news.events) {
        if (request.count == 0) break;
        --request.count;
        WEIR_TRY(print(line_of(news, event, json)));
      }
    }
    if (const Instant now = std::chrono::steady_clock::now(); now >= ping_at && request.wanted()) {
      ping_at = now + 1s;
      std::ignore = bus.publish(topics::ping, {EventType::ping, Ping()});
    }
  }
  return {};
}

}  // namespace

Result<> run_streaming(AdminSession& session, const std::vector<std::string>& words, bool json) {
  WEIR_LET(request, parse_streaming(words));
  catch_interrupts();
  const auto release = kj::defer([] { release_interrupts(); });
  return words[0] == "tap" ? show_tap(session, request, json)
                           : subscribe(session.options(), request, json);
}

}  // namespace weir::cli
