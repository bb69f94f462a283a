#include <fmt/core.h>

#include "actors/plugins/common/archive/location.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/fetchers/archive_replay.hpp"
#include "messages/base/crypto.hpp"

namespace weir {
namespace {

constexpr Duration poll_interval = 2s;

std::optional<Timestamp> time_of(const Setting& setting) {
  return setting ? std::optional(parse_timestamp(setting.text).value()) : std::nullopt;
}

Result<ActorSpec> make_archive(const GathererPlan& plan, Wiring& wiring) {
  const Setting& options = plan.pipe.gatherer;
  const archive::Replay::Settings replay{
      archive::location_of(options),
      archive::minute_of(time_of(options["from"]).value_or(Timestamp())), time_of(options["until"]),
      wiring.limits().max_event_bytes};
  const auto make_source = [replay, open = archive::opener_of(options, wiring.services().reactor)] {
    return std::make_unique<archive::Replay>(open(), replay);
  };
  // Another archive or another start is another replay. A later end goes on with this one.
  const std::string prefix =
      fmt::format("{}/archive/{}/", plan.pipe.name,
                  short_hash(replay.location + ' ' + archive::path_of(replay.from)));
  const Fetcher::Settings settings{.make_source = make_source,
                                   .interval = poll_interval,
                                   .checkpoint_prefix = prefix,
                                   .filters = plan.filters,
                                   .queue = plan.queue,
                                   .awaited = false};
  return fetcher_spec(settings, checkpoints_place(plan, wiring));
}

Result<> check_archive(const Setting& options) {
  const auto from = time_of(options["from"]);
  const auto until = time_of(options["until"]);
  if (from && until && *until <= *from) return fail(Code::invalid, "'until' must be after 'from'");
  return archive::check_location(options);
}

}  // namespace

Plugin archive_gatherer() {
  return {{.role = PluginRole::gatherer,
           .name = "archive",
           .summary = "Replays the complete minutes of an archive, each event once and as it was.",
           .options = archive::options_with(
               {text_option("from",
                            "An RFC 3339 time in the first minute to read. By default the oldest.",
                            {}, check_by<parse_timestamp>),
                text_option("until",
                            "No minute that begins then or later is read. By default it follows.",
                            {}, check_by<parse_timestamp>)}),
           .check = check_archive},
          GathererMaker(make_archive)};
}

}  // namespace weir
