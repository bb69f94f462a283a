#include "actors/plugins/fetchers/file.hpp"

#include <fmt/core.h>
#include <sys/resource.h>

#include <algorithm>
#include <filesystem>

#include "actors/plugins/fetchers/tailing/file_source.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// Half of the process's descriptors are left to the store and the ports.
uint64_t most_open_files(uint64_t wanted) {
  rlimit files{};
  return ::getrlimit(RLIMIT_NOFILE, &files) == 0 ? std::min<uint64_t>(wanted, files.rlim_cur / 2)
                                                 : wanted;
}

Result<> check_glob(std::string_view pattern) {
  WEIR_TRY(check_no_tilde(pattern));
  if (pattern.empty() || pattern.ends_with('/')) {
    return fail(Code::invalid, "{} names no file; write DIR/*.log", quote(pattern));
  }
  return {};
}

}  // namespace

LineSplitter::Style line_style_of(const Setting& gatherer) {
  const auto& parsers = gatherer["parser"].items;
  LineSplitter::Style style{.keeps_cr = !parsers.empty() && parsers.front().type() == "csv"};
  if (gatherer.type() == "file" && gatherer["encoding"])
    style.charset = Charset::named(gatherer["encoding"].text).value();
  return style;
}

std::vector<Option> tailing_options() {
  return {text_option("exclude",
                      "Patterns to leave out; one without a slash matches the file's name.", "[]")
              .list(),
          duration_option("poll_interval", "How often to look for new lines and files.", "100ms",
                          {1ms}),
          duration_option("flush_after",
                          "A last line without its newline goes out after this long, marked "
                          "`weir.cut`; or `never`.",
                          "10s"),
          count_option("max_files", "How many files stay open. Others are opened for each read.",
                       "4096", {1})};
}

Result<ActorSpec> tail_files(const std::vector<std::string>& patterns, const GathererPlan& plan,
                             Wiring& wiring, const SourceWrapper& wrap) {
  const Setting& options = plan.pipe.gatherer;
  FileSource::Settings source{
      {{},
       options["exclude"].texts(),
       wiring.services().outputs,
       most_open_files(options["max_files"].number)},
      {wiring.limits().max_event_bytes, line_style_of(options),
       std::ranges::any_of(options["parser"].items,
                           [](const Setting& parser) { return parser.type() == "csv"; })},
      options["poll_interval"].duration(),
      options["flush_after"].duration()};
  for (const std::string& pattern : patterns) {
    std::error_code error;
    source.tracking.patterns.push_back(
        std::filesystem::absolute(pattern, error).lexically_normal());
    if (error)
      return fail(Code::unavailable, "cannot resolve {}: {}", quote(pattern), error.message());
  }
  const auto make_source = [source, wrap] { return wrap(std::make_unique<FileSource>(source)); };
  const Fetcher::Settings settings{.make_source = make_source,
                                   .interval = source.scan_interval,
                                   .checkpoint_prefix = plan.pipe.name + "/file/",
                                   .filters = plan.filters,
                                   .queue = plan.queue};
  return fetcher_spec(settings, checkpoints_place(plan, wiring));
}

Plugin file_gatherer() {
  std::vector<Option> options{
      text_option("paths", "Files or shell patterns, in which `**` is any depth of directories.",
                  mandatory, check_glob)
          .list(),
      text_option("encoding",
                  "The character set of files without a byte order mark, such as "
                  "`ISO-8859-1` or `Shift_JIS`. By default UTF-8 or UTF-16.",
                  {}, check_by<Charset::named>)};
  std::ranges::move(tailing_options(), std::back_inserter(options));
  return {
      {.role = PluginRole::gatherer,
       .name = "file",
       .summary = "Tails files from their start, a line an event, with the attribute `file`. It "
                  "follows rotation by rename and by copytruncate, also into gzip and zstd. Other "
                  "compressed files and the node's own output are skipped.",
       .options = std::move(options)},
      GathererMaker([](const GathererPlan& plan, Wiring& wiring) {
        return tail_files(plan.pipe.gatherer["paths"].texts(), plan, wiring, std::identity());
      })};
}

}  // namespace weir
