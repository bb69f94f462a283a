#include "actors/fetchers/file.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "actors/fetchers/file_tracker.hpp"
#include "actors/option_checks.hpp"
#include "actors/pipe/fetcher.hpp"
#include "messages/common/text.hpp"

namespace weir {
namespace {

struct Timing {
  Duration scan_interval{};
  Duration flush_after{};
};

/// Reads the tracked files in turn, a batch from each.
class FileSource final : public Source {
 public:
  FileSource(FileTracker::Settings settings, Timing timing, uint64_t max_event_bytes)
      : tracker_(std::move(settings)), timing_(timing), max_event_bytes_(max_event_bytes) {}

  void restore(const std::vector<Checkpoint>& checkpoints) override {
    tracker_.restore(checkpoints);
  }

  Harvest fetch(Instant now, Timestamp wall) override {
    if (now >= next_scan_) {
      problem_ = tracker_.scan(wall);
      next_scan_ = now + timing_.scan_interval;
      if (!started_at_) started_at_ = now;
    }
    Harvest harvest;
    if (const auto number = next_to_read(now, wall)) read(*number, now, wall, harvest);
    harvest.checkpoints = tracker_.take_checkpoints();
    harvest.problem = problem_;
    return harvest;
  }

  [[nodiscard]] Details inspect() const override {
    Details details{{"files", std::to_string(tracker_.files().size())}};
    for (const auto& [number, file] : tracker_.files()) {
      details.emplace_back(file.path(),
                           fmt::format("{} of {} bytes read{}", file.offset(), file.size(),
                                       file.rotated() ? ", rotated" : ""));
    }
    return details;
  }

 private:
  /// Whether a last line has gone without its newline for long enough.
  [[nodiscard]] bool is_overdue(const TailedFile& file, Instant now, Timestamp wall) const {
    // A buffered writer stops at a block's end, mid-line, for as long as it has nothing to add.
    const bool mid_buffer = file.size() % (4 * kib) == 0 && !file.rotated();
    // The writer may have been down together with this node, and be starting too.
    const bool just_started =
        now - started_at_.value() < std::min<Duration>(timing_.flush_after, 2s) &&
        file.offset() == 0;
    return file.is_open() && file.size() > file.offset() &&
           wall - file.modified() >= timing_.flush_after && !mid_buffer && !just_started &&
           !stubborn_.contains({file.identity(), file.size()});
  }

  /// The next after the last one read. A file waits for its older generations.
  std::optional<uint64_t> next_to_read(Instant now, Timestamp wall) {
    std::optional<uint64_t> first;
    std::set<std::string_view> busy_origins;
    for (const auto& [number, file] : tracker_.files()) {
      if (!file.has_unread() && !is_overdue(file, now, wall)) continue;
      if (!busy_origins.insert(file.origin()).second) continue;
      if (number > last_read_) return number;
      if (!first) first = number;
    }
    return first;
  }

  void read(uint64_t number, Instant now, Timestamp wall, Harvest& harvest) {
    TailedFile& file = tracker_.files().at(last_read_ = number);
    const bool force = !file.has_unread() && is_overdue(file, now, wall);
    const auto reading = file.read(max_event_bytes_, force, wall);
    if (!reading) {
      problem_ = reading.error();
      return;
    }
    if (force && !reading->advanced) stubborn_.emplace(file.identity(), file.size());
    if (!file.is_open()) next_scan_ = now;
    if (reading->advanced) tracker_.mark_changed(number);
    harvest = {reading->events, checksum(file.origin()), {}, true};
  }

  FileTracker tracker_;
  Timing timing_;
  uint64_t max_event_bytes_;
  Instant next_scan_;
  std::optional<Instant> started_at_;
  uint64_t last_read_ = UINT64_MAX;
  std::optional<Error> problem_;

  /// Files that end in half a character, which not even force makes a line of.
  std::set<std::pair<FileIdentity, uint64_t>> stubborn_;
};

Result<ActorSpec> make_file(const GathererPlan& plan, Wiring& wiring) {
  const Setting& options = plan.pipe.gatherer;
  FileTracker::Settings tracking{
      {}, options["exclude"].texts(), wiring.services().outputs, options["max_files"].number};
  for (const Setting& pattern : options["paths"].items) {
    std::error_code ignored;
    tracking.patterns.push_back(
        std::filesystem::absolute(pattern.text, ignored).lexically_normal());
  }
  const Timing timing{options["poll_interval"].duration(), options["flush_after"].duration()};
  const auto make_source = [tracking, timing, max_event_bytes = wiring.limits().max_event_bytes] {
    return std::make_unique<FileSource>(tracking, timing, max_event_bytes);
  };
  const Fetcher::Settings settings{.make_source = make_source,
                                   .interval = timing.scan_interval,
                                   .checkpoint_prefix = plan.pipe.name + "/file/",
                                   .filters = plan.filters,
                                   .queue = plan.queue};
  // Its offsets are kept with the queue's stream, so another stream needs a fresh start.
  return fetcher_spec(
      settings, fmt::format("{} {}", plan.pipe.queue.name, wiring.in_memory(plan.pipe.queue)));
}

Result<> check_glob(std::string_view pattern) {
  WEIR_TRY(check_no_tilde(pattern));
  if (pattern.empty() || pattern.ends_with('/')) {
    return fail(Code::invalid, fmt::format("{} names no file; write DIR/*.log", quote(pattern)));
  }
  if (pattern.find("**") == std::string_view::npos) return {};
  return fail(Code::invalid,
              "'**' is not supported; list each depth, as in DIR/*.log and DIR/*/*.log");
}

}  // namespace

Plugin file_gatherer() {
  using Type = Option::Type;
  return {
      {.role = PluginRole::gatherer,
       .name = "file",
       .summary = "Tails files from their start, a line an event, with the attribute `file`. It "
                  "follows rotation by rename and by copytruncate. Compressed files and the node's "
                  "own output are skipped.",
       .options = {{.name = "paths",
                    .summary = "Files or shell patterns.",
                    .arity = Option::Arity::list,
                    .required = true,
                    .check = check_glob},
                   {.name = "exclude",
                    .summary =
                        "Patterns to leave out; one without a slash matches the file's name.",
                    .arity = Option::Arity::list,
                    .fallback = "[]"},
                   {.name = "poll_interval",
                    .type = Type::duration,
                    .summary = "How often to look for new lines and files.",
                    .fallback = "100ms",
                    .least = one_second / 1000},
                   {.name = "flush_after",
                    .type = Type::duration,
                    .summary = "A last line without its newline goes out after this long, marked "
                               "`weir.cut`; or `never`.",
                    .fallback = "10s"},
                   {.name = "max_files",
                    .type = Type::count,
                    .summary = "How many files may be open.",
                    .fallback = "4096",
                    .least = 1}}},
      GathererMaker(make_file)};
}

}  // namespace weir
