#include <unistd.h>

#include <iostream>
#include <thread>

#include "config/schema.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/text/lines.hpp"
#include "nodes/cli/admin_session.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/line_editor.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

/// Splits a line into words at blanks. Quotes and backslashes keep blanks in a word.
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

/// Ctrl-C ends the wait, and not the replay.
Result<> await_replay(AdminSession& session, std::vector<std::string> words) {
  words.at(1) = "list";
  ProgressLine progress("dead letters replayed");
  catch_interrupts();
  const auto release = kj::defer([] { release_interrupts(); });
  for (uint64_t total = 0; !interrupted(); std::this_thread::sleep_for(200ms)) {
    WEIR_LET(answer, session.ask(words));
    WEIR_LET(left, replaying_in(answer.json));
    if (left == 0) break;
    total = std::max(total, left);
    progress.update(total - left, total);
  }
  return {};
}

/// Runs a command and prints its answer. Returns whether the answer is healthy.
Result<bool> run_words(AdminSession& session, std::vector<std::string> words, bool json) {
  json = std::erase(words, "--json") > 0 || json;
  WEIR_TRY(session.connect());
  const std::string verb = words.empty() ? "" : words[0];
  if (verb == "tap" || verb == "subscribe")
    return run_streaming(session, words, json).map([] { return true; });
  const std::vector<std::string> given = parameters_in(words);
  const bool makes_secret = adds_token(given) && ::access(given[4].c_str(), F_OK) != 0;
  WEIR_LET(input, input_for(words));
  const bool replays = given.size() >= 2 && verb == "deadletters" && given[1] == "replay";
  const bool waits = replays && (std::erase(words, "--wait") > 0 || is_terminal(STDERR_FILENO));
  // A new secret is not sent: the node keeps its digest.
  auto answered =
      session.ask(words, adds_token(given) ? digest_of(input) : input,
                  verb == "rollout" || verb == "backup" ? 24h : AdminSession::command_timeout);
  if (!answered && makes_secret && answered.error().remedy() == Remedy::reject)
    ::unlink(given[4].c_str());
  WEIR_LET(answer, std::move(answered));
  // The first token closes the port, also to this shell.
  const auto names_admin = [](const std::string& word) {
    return contains(split(word, ','), "admin");
  };
  if (adds_token(given) && session.options().token.empty() &&
      std::ranges::any_of(words, names_admin))
    session.set_token(input);
  if (!answer.warning.empty()) complain(answer.warning);
  WEIR_TRY(print(json ? answer.json + '\n' : answer.text));
  if (waits) WEIR_TRY(await_replay(session, words));
  return answer.healthy;
}

bool is_exit(std::string_view line) { return line == "exit" || line == "quit"; }

/// Returns the exit code that the command deserves.
int run_line(AdminSession& session, std::string_view line, bool json) {
  if (trim(line).empty() || trim(line).starts_with('#')) return exit_done;
  const auto healthy = split_words(line).and_then(
      [&](std::vector<std::string> words) { return run_words(session, std::move(words), json); });
  if (!healthy) return report_failure(healthy.error());
  return *healthy ? exit_done : exit_failed;
}

void interact(AdminSession& session, bool json) {
  const auto completer = [&](std::string_view line) {
    std::vector<std::string> words = split_words(line).value_or(std::vector<std::string>());
    if (line.empty() || line.ends_with(' ')) words.emplace_back();
    return session.complete(words);
  };
  std::ignore = print("Type help for the commands, Tab to complete, and Ctrl-D to leave.\n");
  edit_lines(state_directory() + "/shell_history", completer, [&](const std::string& line) {
    if (!is_exit(line)) run_line(session, line, json);
    return !is_exit(line);
  });
}

/// With no commands it runs those on standard input, interactively on a terminal.
Result<int> run_lines(const Flags& flags, const std::vector<std::string>& commands) {
  WEIR_LET(connection, connection_of(flags));
  AdminSession session(connection);
  if (const auto connected = session.connect(); !connected) {
    complain(connected.error().message);
    return exit_failed;
  }
  if (commands.empty() && ::isatty(STDIN_FILENO) != 0) {
    interact(session, flags.json);
    return exit_done;
  }
  int worst = exit_done;
  for (const std::string& command : commands)
    worst = std::max(worst, run_line(session, command, flags.json));
  for (std::string line;
       commands.empty() && std::getline(std::cin, line) && !is_exit(trim(line));) {
    worst = std::max(worst, run_line(session, line, flags.json));
  }
  return worst;
}

}  // namespace

Result<int> run_shell(const Flags& flags) { return run_lines(flags, flags.commands); }
Result<int> run_status(const Flags& flags) { return run_lines(flags, {"status"}); }

Result<int> run_alerts(const Flags& flags) { return run_lines(flags, {"alerts"}); }

}  // namespace weir::cli
