#include "actors/io/program.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "messages/base/file.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::vector<std::string> environment_with(const std::map<std::string, std::string>& variables) {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!variables.contains(split(*entry, '=').front())) entries.emplace_back(*entry);
  }
  for (const auto& [name, value] : variables) {
    if (!value.empty()) entries.push_back(name + '=' + value);
  }
  return entries;
}

/// Between fork and exec, where nothing may allocate.
[[noreturn]] void become(char** arguments, char** environment, Program::Ties ties, int report) {
  ::setsid();
  if (ties == Program::Ties::dies_with_us) ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  sigset_t none;
  sigemptyset(&none);
  for (const int number : {SIGPIPE, SIGXFSZ, SIGTERM, SIGINT}) std::signal(number, SIG_DFL);
  ::sigprocmask(SIG_SETMASK, &none, nullptr);
  ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  ::execvpe(arguments[0], arguments, environment);
  const int cause = errno;
  std::ignore = ::write(report, &cause, sizeof cause);
  ::_exit(127);
}

}  // namespace

Result<Program> Program::start(const std::vector<std::string>& command,
                               const std::map<std::string, std::string>& variables, Ties ties) {
  std::vector<std::string> words = command;
  std::vector<std::string> entries = environment_with(variables);
  std::vector<char*> arguments = pointers_to(words);
  std::vector<char*> environment = pointers_to(entries);
  const std::string action = "cannot run " + quote(command.at(0));
  // The pipe closes unused if the exec succeeds, and else carries its error.
  std::array<int, 2> ends{};
  if (::pipe2(ends.data(), O_CLOEXEC) != 0) return fail(os_error(action));
  const Descriptor report(ends[0]);
  Descriptor reporter(ends[1]);
  const pid_t id = ::fork();
  if (id == 0) become(arguments.data(), environment.data(), ties, reporter.get());
  if (id < 0) return fail(os_error(action));
  reporter = {};
  Program program(id);
  int cause = 0;
  if (::read(report.get(), &cause, sizeof cause) != sizeof cause) return program;
  program.wait(forever);
  errno = cause;
  return fail(os_error(action));
}

std::optional<int> Program::wait(Duration timeout) {
  const Instant deadline = std::chrono::steady_clock::now() + timeout;
  for (int status = 0; !code_; std::this_thread::sleep_for(5ms)) {
    if (::waitpid(id_, &status, WNOHANG) != 0) {
      return code_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    if (std::chrono::steady_clock::now() >= deadline) break;
  }
  return code_;
}

void Program::ask_to_stop() const {
  if (!ended_) ::kill(-id_, SIGTERM);
}

bool Program::group_has_ended() { return ended_ = ended_ || (wait(0s) && ::kill(-id_, 0) != 0); }

void Program::stop(Duration grace) {
  if (group_has_ended()) return;
  ask_to_stop();
  const Instant deadline = std::chrono::steady_clock::now() + grace;
  while (!group_has_ended() && std::chrono::steady_clock::now() < deadline)
    std::this_thread::sleep_for(5ms);
  if (!ended_) ::kill(-id_, SIGKILL);
  wait(forever);
  ended_ = true;
}

}  // namespace weir
