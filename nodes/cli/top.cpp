#include <fmt/core.h>
#include <poll.h>
#include <termios.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>

#include "messages/base/text.hpp"
#include "nodes/cli/admin_session.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

/// The answer to one command. Its first line is its heading.
using Section = std::vector<std::string>;

/// The terminal's other screen, with keys read at once. A signal puts it back as it was and ends
/// the process, even while a node keeps it waiting.
class FullScreen {
 public:
  FullScreen() {
    reads_keys = ::tcgetattr(STDIN_FILENO, &before) == 0;
    for (const int number : {SIGINT, SIGTERM, SIGQUIT, SIGHUP}) std::signal(number, leave_and_exit);
    termios keys = before;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    keys.c_cc[VSUSP] = _POSIX_VDISABLE;
    if (reads_keys) ::tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    std::ignore = write_out("\x1b[?1049h\x1b[?25l");
  }
  FullScreen(const FullScreen&) = delete;
  FullScreen& operator=(const FullScreen&) = delete;
  ~FullScreen() { leave(); }

  static inline bool reads_keys = false;

 private:
  static void leave() {
    constexpr std::string_view back = "\x1b[?25h\x1b[?1049l";
    std::ignore = ::write(STDOUT_FILENO, back.data(), back.size());
    if (reads_keys) ::tcsetattr(STDIN_FILENO, TCSAFLUSH, &before);
  }

  static void leave_and_exit(int /*number*/) {
    leave();
    std::_Exit(exit_done);
  }

  static inline termios before{};
};

/// False if the user has ended it.
bool pause_for(Duration interval) {
  pollfd keys{FullScreen::reads_keys ? STDIN_FILENO : -1, POLLIN, 0};
  char key = 0;
  return ::poll(&keys, 1, static_cast<int>(interval / 1ms)) <= 0 ||
         (::read(STDIN_FILENO, &key, 1) > 0 && key != 'q');
}

bool shows_trouble(const std::string& line) {
  constexpr std::array words{" stuck ", " degraded", " failed ", " restarting ", " paused "};
  return std::ranges::any_of(
      words, [&](const char* word) { return line.find(word) != std::string::npos; });
}

/// Removes the columns from heading `first` up to heading `next`. It cuts by bytes, which is safe
/// since the cells up to there are ASCII names.
void drop_columns(Section& lines, std::string_view first, std::string_view next) {
  const size_t from = lines.front().find(first);
  const size_t to = lines.front().find(next);
  if (from >= to || to == std::string::npos) return;
  for (std::string& line : lines) line.erase(std::min(from, line.size()), to - from);
}

Result<std::vector<Section>> fetch_sections(AdminSession& session) {
  std::vector<Section> sections;
  for (const char* command : {"status", "activity", "pipes", "links", "groups"}) {
    WEIR_TRY(session.connect());
    WEIR_LET(answer, session.ask({command}));
    if (answer.json == "[]") continue;
    Section& lines =
        sections.emplace_back(split(answer.text.substr(0, answer.text.size() - 1), '\n'));
    drop_columns(lines, " GATHERER ", " DELIVERED/S ");
    std::stable_partition(lines.begin() + 1, lines.end(), shows_trouble);
  }
  return sections;
}

/// Shortens sections until all fit, with blank lines between. The last ones give way first.
void fit_into(size_t rows, std::vector<Section>& sections) {
  constexpr size_t least_lines = 3;
  size_t height = sections.size() - 1;
  for (const Section& lines : sections) height += lines.size();
  for (size_t i = sections.size(); i-- > 0 && height > rows;) {
    Section& lines = sections[i];
    if (lines.size() <= least_lines) continue;
    const size_t cut = std::min(height - rows, lines.size() - least_lines);
    height -= cut;
    lines.resize(lines.size() - cut);
    lines.back() = fmt::format("({} more)", cut + 1);
  }
}

std::string screen_of(std::vector<Section> sections) {
  const TerminalSize size = size_of_terminal(STDOUT_FILENO);
  const bool colours = process_variable("NO_COLOR").value_or("").empty();
  fit_into(size.rows, sections);
  std::vector<std::string> rows;
  for (const Section& lines : sections) {
    for (const std::string& line : lines) {
      const char* style = shows_trouble(line) ? "31" : &line == lines.data() ? "1" : nullptr;
      std::string shown(cropped(line, size.columns - 1));
      if (shown != line) shown = std::string(cropped(line, size.columns - 2)) + "…";
      rows.push_back(colours && style != nullptr ? fmt::format("\x1b[{}m{}\x1b[m", style, shown)
                                                 : shown);
    }
    rows.emplace_back();
  }
  rows.resize(std::min(rows.size(), size.rows));
  return "\x1b[H" + join(rows, "\x1b[K\n") + "\x1b[J";
}

std::string page_of(const std::vector<Section>& sections) {
  std::string page;
  for (const Section& lines : sections) page += join(lines, "\n") + "\n\n";
  return page;
}

/// With no number of `frames`: on a terminal until it is ended, and elsewhere one.
Result<> watch(AdminSession& session, Duration interval, uint64_t frames) {
  Result<std::vector<Section>> sections = fetch_sections(session);
  if (!sections) return fail(sections.error());
  const bool live = frames == 0 && is_terminal(STDOUT_FILENO);
  const auto screen = live ? std::make_unique<FullScreen>() : nullptr;
  for (uint64_t shown = 1;; ++shown, sections = fetch_sections(session)) {
    if (!sections && !live) return fail(sections.error());
    if (!sections)
      sections = std::vector<Section>{
          Section{printable(split(sections.error().message, '\n').front()) + "; retrying"}};
    WEIR_TRY(print(live ? screen_of(*sections) : page_of(*sections)));
    if ((!live && shown >= frames) || !pause_for(interval)) return {};
  }
}

}  // namespace

Result<int> run_top(const Flags& flags) {
  WEIR_LET(connection, connection_of(flags));
  AdminSession session(connection);
  const Result<> watched = watch(session, flags.interval, flags.frames);
  if (!watched) complain(watched.error().message);
  return watched ? exit_done : exit_failed;
}

}  // namespace weir::cli
