#include "nodes/cli/interrupts.hpp"

#include <atomic>
#include <csignal>
#include <initializer_list>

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

void catch_interrupts() {
  set_interrupt_handler([](int) { interrupt_seen = true; });
}

void release_interrupts() { set_interrupt_handler(SIG_DFL); }

bool interrupted() { return interrupt_seen; }

}  // namespace weir::cli
