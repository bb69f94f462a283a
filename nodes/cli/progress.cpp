#include "nodes/cli/progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include "messages/base/units.hpp"
#include "nodes/cli/console.hpp"

namespace weir::cli {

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
  show_transient_line(line);
}

}  // namespace weir::cli
