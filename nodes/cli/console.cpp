#include "nodes/cli/console.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <csignal>
#include <cstdlib>

#include "messages/common/text.hpp"
#include "messages/common/time.hpp"

namespace weir::cli {
namespace {

std::atomic<bool> interrupt_seen = false;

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
  for (const std::string& line : split(message, '\n')) {
    fmt::print(stderr, "weir: {}\n", printable(line));
  }
}

std::function<void(const std::string&)> retry_reporter() {
  return [last = std::string(), quiet_until = Instant()](const std::string& cause) mutable {
    const Instant now = std::chrono::steady_clock::now();
    if (cause == last || now < quiet_until) return;
    last = cause;
    quiet_until = now + 2s;
    complain(cause + "; retrying");
  };
}

void catch_interrupts() {
  set_interrupt_handler([](int) { interrupt_seen = true; });
}

void release_interrupts() { set_interrupt_handler(SIG_DFL); }

bool interrupted() { return interrupt_seen; }

}  // namespace weir::cli
