#pragma once

#include <string>
#include <string_view>

#include "messages/base/result.hpp"
#include "messages/model/stream.hpp"

namespace weir::cli {

inline constexpr int exit_done = 0;
inline constexpr int exit_failed = 1;
inline constexpr int exit_usage = 2;

/// Writes to standard output, unbuffered. If its reader has gone, the process ends quietly.
Result<> print(std::string_view text);

/// For a command that only prints. Returns its exit code.
int print_or_complain(std::string_view text);

/// The same as `print` for a command that must tidy up first: a reader that has gone is
/// `Code::interrupted`.
Result<> write_out(std::string_view text);

/// Writes a message to standard error, with nothing in it that could drive a terminal.
void complain(std::string_view message);

/// Appends an event as `consume` and `store dump` print it.
void put_event_line(std::string& out, bool json, const Position& place, const Event& stored);

/// Tells, on standard error, of offsets that cannot be read.
void complain_of_gap(uint32_t partition, Range offsets, bool damaged);

/// Complains of an error, and returns the exit code that it deserves.
int report_failure(const Error& error);

/// A line on standard error that tells how far a long run has come. It shows only on a terminal,
/// only after a second, and is gone at the end. A complaint from any thread erases it.
class ProgressLine {
 public:
  /// `counted` is as in "1,200 events acknowledged".
  explicit ProgressLine(std::string counted, bool wanted = true);
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;
  ~ProgressLine();

  /// Without a `total`, the end is not known.
  void update(uint64_t count, uint64_t total = 0);

 private:
  std::string counted_;
  Instant began_ = std::chrono::steady_clock::now();
  Instant due_;
};

/// Whether it is a terminal that can move its cursor.
bool is_terminal(int descriptor);

struct TerminalSize {
  size_t rows = 24;
  size_t columns = 80;
};
TerminalSize size_of_terminal(int descriptor);

/// As much of a printable line as fits.
std::string_view cropped(std::string_view line, size_t columns);

/// From now on SIGINT and SIGTERM only set `interrupted`, and a second one ends the process.
void catch_interrupts();
void release_interrupts();
bool interrupted();

}  // namespace weir::cli
