#include "nodes/cli/terminal.hpp"

#include <fmt/format.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "config/substitute.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/native.hpp"

namespace weir::cli {
namespace {

std::atomic<bool> transient_line_is_shown = false;
std::atomic<bool> interrupt_seen = false;

void erase_transient_line() {
  if (transient_line_is_shown.exchange(false)) fmt::print(stderr, "\r\x1b[K");
}

void set_interrupt_handler(void (*handler)(int)) {
  struct sigaction action {};
  action.sa_handler = handler;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  interrupt_seen = false;
  for (const int number : {SIGINT, SIGTERM}) ::sigaction(number, &action, nullptr);
}

}  // namespace

Result<> print(std::string_view text) {
  Result<> written = write_out(text);
  if (!written && written.error().code == Code::interrupted) std::_Exit(EXIT_SUCCESS);
  return written;
}

int print_or_complain(std::string_view text) {
  const Result<> printed = print(text);
  if (!printed) complain(printed.error().message);
  return printed ? exit_done : exit_failed;
}

Result<> write_out(std::string_view text) {
  while (!text.empty()) {
    const ssize_t put = ::write(STDOUT_FILENO, text.data(), text.size());
    if (put >= 0) {
      text.remove_prefix(static_cast<size_t>(put));
    } else if (errno == EPIPE) {
      return fail(Code::interrupted, "");
    } else if (errno == EAGAIN) {
      pollfd wanted{STDOUT_FILENO, POLLOUT, 0};
      ::poll(&wanted, 1, -1);
    } else if (errno != EINTR) {
      return fail(os_error("cannot write to standard output"));
    }
  }
  return {};
}

void complain(std::string_view message) {
  erase_transient_line();
  for (const std::string& line : split(message, '\n')) {
    fmt::print(stderr, "weir: {}\n", printable(line));
  }
}

void put_event_line(std::string& out, bool json, const Position& place, const Event& stored) {
  static const bool terminal = ::isatty(STDOUT_FILENO) != 0;
  const native::Plain plain(stored);
  if (json) {
    out += fmt::format(R"({{"partition":{},"epoch":{},"offset":{},)", place.partition, place.epoch,
                       place.offset);
    put_json_members(out, plain.event());
    out += '}';
  } else {
    terminal ? out.append(printable(plain.event().body)) : out.append(plain.event().body);
  }
  out.push_back('\n');
}

void complain_of_gap(uint32_t partition, Range offsets, bool damaged) {
  complain(fmt::format("missed {} events of partition {}, offsets {} to {}: they {}",
                       offsets.end - offsets.first, partition, offsets.first, offsets.end - 1,
                       damaged ? "are lost to damage" : "have expired"));
}

int report_failure(const Error& error) {
  complain(error.message);
  return error.code == Code::invalid ? exit_usage : exit_failed;
}

ProgressLine::ProgressLine(std::string counted, bool wanted)
    : counted_(std::move(counted)),
      due_(wanted && is_terminal(STDERR_FILENO) ? began_ + 1s : Instant::max()) {}

ProgressLine::~ProgressLine() { erase_transient_line(); }

void ProgressLine::update(uint64_t count, uint64_t total) {
  const Instant now = std::chrono::steady_clock::now();
  if (now < due_) return;
  due_ = now + 200ms;
  const double rate = static_cast<double>(count) / to_seconds(now - began_);
  std::string line = fmt::format("{} {}, {}/s", fmt::group_digits(count), counted_,
                                 fmt::group_digits(static_cast<uint64_t>(rate)));
  if (total >= count && total > 0) {
    constexpr size_t bar_cells = 20;
    const double share = static_cast<double>(count) / static_cast<double>(total);
    line = fmt::format("[{:<{}}] {:3.0f}%  {}",
                       std::string(static_cast<size_t>(share * bar_cells), '#'), bar_cells,
                       share * 100, line);
    if (count > 0) {
      const auto left =
          static_cast<int64_t>(std::min(static_cast<double>(total - count) / rate, 1e6));
      line += fmt::format(", {} left", format_duration((left + 1) * 1s));
    }
  }
  fmt::print(stderr, "\r{}\x1b[K", cropped(line, size_of_terminal(STDERR_FILENO).columns - 1));
  transient_line_is_shown = true;
}

bool is_terminal(int descriptor) {
  return ::isatty(descriptor) != 0 && process_variable("TERM") != "dumb";
}

TerminalSize size_of_terminal(int descriptor) {
  winsize size{};
  const bool known = ::ioctl(descriptor, TIOCGWINSZ, &size) == 0 && size.ws_row * size.ws_col > 0;
  return known ? TerminalSize{size.ws_row, size.ws_col} : TerminalSize();
}

std::string_view cropped(std::string_view line, size_t columns) {
  size_t end = 0;
  for (; end < line.size() && columns > 0; --columns)
    end += std::max<size_t>(utf8_character_size(line.substr(end)), 1);
  return line.substr(0, end);
}

void catch_interrupts() {
  set_interrupt_handler([](int) { interrupt_seen = true; });
}

void release_interrupts() { set_interrupt_handler(SIG_DFL); }
bool interrupted() { return interrupt_seen; }

}  // namespace weir::cli
