#include "nodes/cli/admin_session.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <thread>

#include "config/schema.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/native.hpp"
#include "messages/codecs/text/lines.hpp"
#include "nodes/cli/console.hpp"
#include "nodes/cli/interrupts.hpp"
#include "nodes/cli/progress.hpp"
#include "nodes/cli/streaming.hpp"
#include "nodes/client/connection.hpp"

namespace weir::cli {
namespace {

/// Longer than any command waits on the node.
constexpr Duration command_timeout = 45s;

/// The words that are neither options nor their values.
std::vector<std::string> parameters_in(const std::vector<std::string>& words) {
  std::vector<std::string> parameters;
  for (size_t i = 0; i < words.size(); ++i) {
    if (!words[i].starts_with("--")) parameters.push_back(words[i]);
    if (words[i].starts_with("--") && words[i] != "--dry-run" && words[i] != "--wait") ++i;
  }
  return parameters;
}

/// The file is made if it is missing.
Result<std::string> token_in(const std::string& path) {
  auto content = read_file(path, 64 * kib);
  if (!content && content.error().code == Code::not_found) {
    SystemRandom random;
    content = random.id().hex() + random.id().hex() + '\n';
    WEIR_TRY(replace_file(path, *content, 0600));
  }
  WEIR_LET(text, content.map(decode_text));
  WEIR_TRY(
      check_token(trim(text)).map_error([&](const Error& error) { return error.within(path); }));
  return std::string(trim(text));
}

bool adds_token(const std::vector<std::string>& given) {
  return given.size() == 5 && given[0] == "tokens" && given[1] == "add";
}

/// What stands for a command's FILE, which is on this machine.
Result<std::string> input_for(const std::vector<std::string>& words) {
  const std::vector<std::string> given = parameters_in(words);
  if (given.size() == 2 && given[0] == "rollout") return read_file(given[1], 1 * mib);
  return adds_token(given) ? token_in(given[4]) : "";
}

/// How many dead letters are still being replayed, by the answer to "deadletters list".
Result<uint64_t> replaying_in(const std::string& json) {
  WEIR_LET(rows, json_items(json));
  uint64_t sum = 0;
  for (const std::string& row : rows) {
    WEIR_TRY(flatten_json(row, [&](std::string_view name, const Value& value) {
      if (name == "replaying") sum += parse_count(to_text(value)).value_or(0);
    }));
  }
  return sum;
}

std::string line_of(const Event& stored, bool json) {
  const native::Plain plain(stored);
  const Event& event = plain.event();
  if (!json) return printable(event.body) + '\n';
  std::string line = "{";
  put_json_members(line, event);
  return line + "}\n";
}

template <class Request>
void set_words(Request& request, const std::vector<std::string>& words) {
  auto list = request.initWords(wire::size_of(words));
  for (unsigned i = 0; i < list.size(); ++i) list.set(i, words[i]);
}

}  // namespace

Result<std::vector<std::string>> split_words(std::string_view line) {
  std::vector<std::string> words;
  bool in_word = false;
  char open_quote = 0;
  for (size_t i = 0; i < line.size(); ++i) {
    const char c = line[i];
    if (open_quote == 0 && (c == ' ' || c == '\t' || c == '\r')) {
      in_word = false;
      continue;
    }
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == '\\' && open_quote != '\'' && i + 1 < line.size()) {
      words.back().push_back(line[++i]);
    } else if (open_quote == 0 ? c == '"' || c == '\'' : c == open_quote) {
      open_quote = open_quote == 0 ? c : '\0';
    } else {
      words.back().push_back(c);
    }
  }
  if (open_quote != 0) return fail(Code::invalid, "a quote is never closed");
  return words;
}

class AdminSession::Impl {
 public:
  explicit Impl(const client::ConnectionOptions& options)
      : options_(options), credentials_(options) {
    for (const std::string& node : options.nodes) {
      addresses_.push_back(Address::parse(node).value());
    }
  }

  Result<> connect() {
    if (admin_) {
      auto hello = connection_->node().helloRequest();
      hello.setToken(credentials_.token);
      if (connection_->call(hello)) return {};
    }
    WEIR_TRY(dial());
    auto request = connection_->node().adminRequest();
    WEIR_LET(response, connection_->call(request));
    admin_.emplace(response.getAdmin());
    return {};
  }

  Result<> ask_apm(const std::string& report,
                   const std::vector<std::pair<std::string, std::string>>& parameters, bool json) {
    WEIR_TRY(dial());
    auto request = connection_->node().apmRequest();
    request.setReport(report);
    request.setJson(json);
    wire::fill(request.initParameters(wire::size_of(parameters)), parameters,
               [](auto out, const auto& one) {
                 out.setName(one.first);
                 out.setValue(one.second);
               });
    WEIR_LET(response, connection_->call(request, 2 * command_timeout));
    WEIR_TRY(print(wire::view(response.getAnswer())));
    if (response.getWarning().size() > 0) complain(wire::view(response.getWarning()));
    return {};
  }

  Result<bool> run(std::vector<std::string> words, bool json) {
    json = std::erase(words, "--json") > 0 || json;
    WEIR_TRY(connect());
    const std::string verb = words.empty() ? "" : words[0];
    if (verb == "tap" || verb == "subscribe") {
      WEIR_LET(request,
               Streaming::parse(words, verb == "tap" ? "tap PATH" : "subscribe PATTERN..."));
      catch_interrupts();
      const Result<> shown =
          verb == "tap" ? tap(request, json) : subscribe(options_, request, json);
      release_interrupts();
      return shown.map([] { return true; });
    }
    const std::vector<std::string> given = parameters_in(words);
    const bool makes_secret = adds_token(given) && ::access(given[4].c_str(), F_OK) != 0;
    WEIR_LET(input, input_for(words));
    const bool replays = given.size() >= 2 && verb == "deadletters" && given[1] == "replay";
    const bool waits = replays && (std::erase(words, "--wait") > 0 || is_terminal(STDERR_FILENO));
    // A new secret is not sent: the node keeps its digest.
    auto answered = ask(words, adds_token(given) ? digest_of(input) : input,
                        verb == "rollout" || verb == "backup" ? 24h : command_timeout);
    if (!answered && makes_secret && answered.error().remedy() == Remedy::reject)
      ::unlink(given[4].c_str());
    WEIR_LET(said, std::move(answered));
    // The first token closes the port, also to this shell.
    const auto names_admin = [](const std::string& word) {
      return contains(split(word, ','), "admin");
    };
    if (adds_token(given) && credentials_.token.empty() && std::ranges::any_of(words, names_admin))
      options_.token = credentials_.token = input;
    if (!said.warning.empty()) complain(said.warning);
    WEIR_TRY(print(json ? said.json + '\n' : said.text));
    if (waits) WEIR_TRY(await_replay(words));
    return said.healthy;
  }

  Result<Said> ask(const std::vector<std::string>& words, const std::string& input = "",
                   Duration timeout = command_timeout) {
    auto request = admin_.value().runRequest();
    set_words(request, words);
    request.setInput(wire::data(input));
    WEIR_LET(response, connection_->call(request, timeout));
    return Said{response.getJson(), response.getText(), response.getWarning(),
                response.getHealthy()};
  }

  std::vector<std::string> complete(const std::vector<std::string>& words) {
    std::vector<std::string> candidates;
    if (!connect()) return candidates;
    auto request = admin_.value().completeRequest();
    set_words(request, words);
    if (const auto response = connection_->call(request)) {
      for (const auto candidate : response->getCandidates()) {
        candidates.push_back(printable(wire::view(candidate)));
      }
    }
    return candidates;
  }

 private:
  Result<> dial() {
    admin_.reset();
    std::vector<std::string> causes;
    for (const Address& address : addresses_) {
      auto dialled = client::Connection::dial(io_, address, credentials_);
      if (dialled) {
        connection_ = std::move(*dialled);
        return {};
      }
      causes.push_back(dialled.error().message);
    }
    connection_.reset();
    return fail(Code::unavailable, join(causes, "\n"));
  }

  /// Ctrl-C ends the wait, and not the replay.
  Result<> await_replay(std::vector<std::string> words) {
    words.at(1) = "list";
    ProgressLine progress("dead letters replayed");
    catch_interrupts();
    const auto release = kj::defer([] { release_interrupts(); });
    for (uint64_t total = 0; !interrupted(); std::this_thread::sleep_for(200ms)) {
      WEIR_LET(said, ask(words));
      WEIR_LET(left, replaying_in(said.json));
      if (left == 0) break;
      total = std::max(total, left);
      progress.update(total - left, total);
    }
    return {};
  }

  Result<> tap(Streaming wanted, bool json) {
    const std::string path =
        (wanted.node.empty() ? "" : wanted.node + ':') + wanted.subjects.front();
    auto request = admin_.value().tapRequest();
    request.setPath(path);
    WEIR_LET(opened, connection_->call(request));
    schema::Tap::Client tap = opened.getTap();
    complain(fmt::format("tapping {}; Ctrl-C ends it", path));
    while (wanted.wanted()) {
      auto next = tap.nextRequest();
      next.setWaitMs(100);
      WEIR_LET(response, connection_->call(next));
      WEIR_LET(events, wire::read(response.getEvents(), Timestamp(), UINT64_MAX));
      const auto shown = static_cast<uint32_t>(std::min<uint64_t>(wanted.count, events->count()));
      wanted.count -= shown;
      std::string out;
      events->for_each(
          0, shown, [&](uint32_t /*index*/, const Event& event) { out += line_of(event, json); });
      WEIR_TRY(print(out));
      if (response.getMissed() > 0 && wanted.count > 0) {
        complain(fmt::format("{} events went by too fast to show", response.getMissed()));
      }
    }
    return {};
  }

  client::ConnectionOptions options_;
  client::Credentials credentials_;
  std::vector<Address> addresses_;
  kj::AsyncIoContext io_ = kj::setupAsyncIo();
  std::unique_ptr<client::Connection> connection_;
  std::optional<schema::Admin::Client> admin_;
};

AdminSession::AdminSession(const client::ConnectionOptions& options)
    : impl_(std::make_unique<Impl>(options)) {}
AdminSession::~AdminSession() = default;

Result<> AdminSession::connect() { return impl_->connect(); }
Result<bool> AdminSession::run(std::vector<std::string> words, bool json) {
  return impl_->run(std::move(words), json);
}
Result<AdminSession::Said> AdminSession::ask(const std::vector<std::string>& words) {
  return impl_->connect().and_then([&] { return impl_->ask(words); });
}
Result<> AdminSession::ask_apm(const std::string& report,
                               const std::vector<std::pair<std::string, std::string>>& parameters,
                               bool json) {
  return impl_->ask_apm(report, parameters, json);
}
std::vector<std::string> AdminSession::complete(const std::vector<std::string>& words) {
  return impl_->complete(words);
}

}  // namespace weir::cli
