#include <fmt/core.h>

#include "messages/common/text.hpp"
#include "nodes/admin/command.hpp"
#include "persistence/stream_store.hpp"

namespace weir::admin {
namespace {

constexpr uint64_t default_minutes = 60;
/// The minute of a point that only gives a group its column, even if it has committed nothing.
constexpr int64_t no_minute = INT64_MIN;

/// What one node knows of a stream.
struct Testimony {
  std::vector<AuditPoint> points;
  std::vector<std::string> awaited;  ///< The hops that it still has events for.
  bool merged = false;               ///< Whether its site's events are merged.

  friend auto fields(Testimony& it) { return std::tie(it.points, it.awaited, it.merged); }
};

int64_t minute_of(Timestamp time) {
  return std::chrono::floor<std::chrono::minutes>(time.time_since_epoch()).count();
}

std::string group_hop(const std::string& group, bool reads_local) {
  return fmt::format("group {}{}", group, reads_local ? " (local)" : "");
}

/// The hop that has got an event once `node` has it in this tier.
std::string tier_hop(Tier tier, const std::string& node) {
  if (tier == Tier::mirror) return "mirror " + node;
  if (tier == Tier::merged) return "merger";
  return tier == Tier::local ? "collector" : "producer";
}

std::string hop_after(const StreamView& stream, const std::string& cursor) {
  if (cursor == spool_cursor) return "collector";
  if (cursor == merge_cursor) return "merger";
  if (cursor.starts_with(mirror_cursor("")))
    return "mirror " + cursor.substr(mirror_cursor("").size());
  return is_group(cursor) ? group_hop(cursor, stream.name.tier == Tier::local) : "";
}

/// Its answer is a `Testimony`, for `merge_testimonies` alone.
Result<Answer> testify(const NodeAccess& node, const Arguments& arguments) {
  WEIR_LET(stream, StreamName::parse(arguments.word(0)));
  const int64_t first = minute_of(node.runtime.wall()) -
                        static_cast<int64_t>(std::min<uint64_t>(
                            arguments.number("minutes").value_or(default_minutes), 1U << 26U));
  // Before the counts, so that what arrives in between is not taken for lost.
  WEIR_LET(view, node.streams());
  WEIR_LET(points, ask_store<std::vector<AuditPoint>>([&](auto done) {
             node.stores.run(stream, std::move(done), [=](StreamStore& store, Timestamp) {
               return store.audit(stream, first);
             });
           }));
  const auto homes = node.mesh.homes.get();
  const Home* home = find_home(*homes, stream.name);
  Testimony testimony{points, {}, home != nullptr && home->merges(node.identity.site)};
  bool has_it = false;
  for (const StreamView& held : view.streams) {
    if (held.name.text() != stream.text()) continue;
    has_it = true;
    for (const LogView& log : held.logs) {
      const auto is_mergers = [](const CursorView& cursor) { return cursor.name == merge_cursor; };
      if (held.name.tier == Tier::local &&
          std::none_of(log.cursors.begin(), log.cursors.end(), is_mergers))
        testimony.awaited.emplace_back("merger");
      for (const CursorView& cursor : log.cursors) {
        if (cursor.held > 0) testimony.awaited.push_back(hop_after(held, cursor.name));
        if (is_group(cursor.name))
          testimony.points.push_back({held.name.tier, cursor.name, no_minute});
      }
    }
  }
  if (!has_it) return fail(Code::not_found, "there is no stream " + quote(stream.text()));
  return Answer{.json = pack(testimony), .text = stream.name};
}

/// Each hop's counts by minute.
struct Tallies {
  std::map<std::string, AuditMinutes> hops;
  std::set<std::string> awaited;
  std::set<int64_t> minutes;
  std::map<int64_t, uint64_t> unmerged;  ///< From sites that are not among the merge's sources.

  void add(const std::string& node, const Testimony& testimony) {
    awaited.insert(testimony.awaited.begin(), testimony.awaited.end());
    for (const AuditPoint& point : testimony.points) {
      const bool copy = point.tier == Tier::merged || point.tier == Tier::mirror;
      AuditMinutes& own =
          hops[point.group.empty() ? tier_hop(point.tier, node) : group_hop(point.group, !copy)];
      if (point.minute == no_minute) continue;
      minutes.insert(point.minute);
      // Each copy of a merged stream counts a group's commits.
      if (!copy || point.group.empty()) {
        own[point.minute] += point.count;
      } else if (point.count.events > own[point.minute].events) {
        own[point.minute] = point.count;
      }
      if (point.tier == Tier::local && point.count.entered > 0)
        hops["producer"][point.minute].events += point.count.entered;
      if (!copy && !testimony.merged) unmerged[point.minute] += point.count.entered;
    }
  }
};

std::vector<std::string> hops_in_order(const Tallies& tallies, const Home* home) {
  std::vector<std::string> hops{"producer", "collector"};
  if (home != nullptr) hops.emplace_back("merger");
  for (const std::string& mirror : home == nullptr ? std::vector<std::string>() : home->mirrors)
    hops.push_back("mirror " + mirror);
  for (const auto& [hop, minutes] : tallies.hops) {
    if (hop.starts_with("group ")) hops.push_back(hop);
  }
  return hops;
}

Row row_of(Tallies& tallies, const std::vector<std::string>& hops, int64_t minute, bool open,
           bool doubtful) {
  Row row;
  row.show("MINUTE", "minute", Fact::of(format_timestamp(Timestamp(minute * 1min))));
  std::string state = "complete";
  std::string culprit;

  const uint64_t entered = tallies.hops["producer"][minute].events;
  for (const std::string& hop : hops) {
    const AuditCount& count = tallies.hops[hop][minute];
    const bool local = hop == "producer" || hop == "collector" || hop.ends_with("(local)");
    const uint64_t expected = entered - (local ? 0 : std::min(entered, tallies.unmerged[minute]));
    const bool awaited = doubtful || tallies.awaited.contains(hop);
    // Mirrors and groups stand side by side, so one that lags excuses no other.
    const bool unexcused = !awaited && state != "short" && culprit.find(' ') != std::string::npos;
    if (count.events < expected && (culprit.empty() || unexcused)) {
      culprit = hop;
      state = awaited ? "in flight" : "short";
    }
    const Fact p99 = Fact::seconds(count.percentile(0.99));
    Fact both = Row()
                    .add("events", Fact::count(count.events))
                    .add("p50_seconds", Fact::seconds(count.percentile(0.5)))
                    .add("p90_seconds", Fact::seconds(count.percentile(0.9)))
                    .add("p99_seconds", p99)
                    .fact();
    both.text = count.ages.empty() ? std::to_string(count.events)
                                   : fmt::format("{} ({})", count.events, p99.text);
    both.numeric = true;
    std::string heading = hop;
    std::transform(heading.begin(), std::find(heading.begin(), heading.end(), ' '), heading.begin(),
                   [](char c) { return static_cast<char>(c - 'a' + 'A'); });
    row.show(heading, hop, both);
  }
  if (open && culprit.empty()) state = "in flight";
  row.show("STATE", "state", Fact::of(state)).show("HOP", "hop", Fact::optional(culprit));
  return row;
}

Result<Answer> merge_testimonies(const NodeAccess& node, std::vector<Part> parts) {
  Tallies tallies;
  std::vector<std::string> silent;
  std::optional<std::string> stream;
  for (const Part& part : parts) {
    if (!part.answer && part.answer.error().code != Code::not_found)
      silent.push_back(fmt::format("without {}: {}", part.node, part.answer.error().message));
    if (!part.answer) continue;
    WEIR_LET(testimony, unpack<Testimony>(part.answer->json));
    tallies.add(part.node, testimony);
    stream = part.answer->text;
  }
  if (!stream) return parts.front().answer;
  const auto homes = node.mesh.homes.get();
  const std::vector<std::string> hops = hops_in_order(tallies, find_home(*homes, *stream));
  std::vector<Row> rows;
  for (const int64_t minute : tallies.minutes)
    rows.push_back(
        row_of(tallies, hops, minute, minute == minute_of(node.runtime.wall()), !silent.empty()));
  Answer answer = table(rows, "no events were created in those minutes");
  if (!rows.empty()) answer.text += "In brackets: the age by which 99% had got there.\n";
  answer.healthy = std::none_of(rows.begin(), rows.end(),
                                [](const Row& row) { return row["state"].text == "short"; });
  answer.warning = join(silent, "\n");
  return answer;
}

}  // namespace

Command audit_command() {
  return {"audit",          {"STREAM"},
          {"--minutes N"},  "Events by creation minute at each hop, and where any are missing",
          testify,          Reach::everywhere,
          merge_testimonies};
}

}  // namespace weir::admin
