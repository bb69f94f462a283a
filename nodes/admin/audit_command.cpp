#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "nodes/admin/commands.hpp"

namespace weir::admin {
namespace {

constexpr uint64_t default_minutes = 60;
/// The minute of a point that only gives a group its column, even if it has committed nothing.
constexpr int64_t no_minute = INT64_MIN;

/// Events of one minute that a hop is rightly without.
struct Exemption {
  std::string hop;
  int64_t minute = 0;
  uint64_t events = 0;

  friend auto fields(Exemption& it) { return std::tie(it.hop, it.minute, it.events); }
};

/// What one node knows of a stream.
struct NodeAudit {
  std::vector<AuditPoint> points;
  std::vector<std::string> awaited;  ///< The hops that it still has events for.
  bool merged = false;               ///< Whether its site's events are merged.
  std::vector<Exemption> earlier;    ///< From before the place where a hop began to read.
  std::vector<Exemption> repeats;  ///< Sent to a hop that had them, as after a client failed over.
  std::vector<Exemption> maybe_lost;  ///< Where it may have lost or dropped events for a hop.

  friend auto fields(NodeAudit& it) {
    return std::tie(it.points, it.awaited, it.merged, it.earlier, it.repeats, it.maybe_lost);
  }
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
  if (!mirror_in(cursor).empty()) return "mirror " + mirror_in(cursor);
  return is_group(cursor) ? group_hop(cursor, stream.name.tier == Tier::local) : "";
}

void add_cursors(const StreamView& stream, const LogView& log,
                 const std::vector<AuditPoint>& points, NodeAudit& audit) {
  const auto is_mergers = [](const CursorView& cursor) { return cursor.name == merge_cursor; };
  if (stream.name.tier == Tier::local && std::ranges::none_of(log.cursors, is_mergers))
    audit.awaited.emplace_back("merger");
  for (const CursorView& view : log.cursors) {
    const Cursor& cursor = view.cursor;
    const std::string hop = hop_after(stream, view.name);
    if (view.held > 0) audit.awaited.push_back(hop);
    if (is_group(view.name)) audit.points.push_back({stream.name.tier, view.name, no_minute});
    if (hop.empty() || stream.name.tier == Tier::mirror) continue;
    for (const AuditPoint& point : points) {
      if (point.log != log.id || !point.group.empty()) continue;
      const std::optional<uint64_t> first = point.count.first_offset;
      if (first && *first < cursor.start)
        audit.earlier.push_back(
            {hop, point.minute, std::min(point.count.events, cursor.start - *first)});
      const auto may_be_its = [&](const Loss& loss) { return loss.end > first.value_or(0); };
      if (cursor.tally.dropped > 0 || std::ranges::any_of(log.losses, may_be_its))
        audit.maybe_lost.push_back({hop, point.minute});
    }
  }
}

/// Its answer is a `NodeAudit`, for `merge_audits` alone.
Result<Answer> audit_node(const StreamDeps& node, const Arguments& arguments) {
  WEIR_LET(stream, StreamName::parse(arguments.word(0)));
  const int64_t first = minute_of(node.clock.wall()) -
                        static_cast<int64_t>(std::min<uint64_t>(
                            arguments.number("minutes").value_or(default_minutes), 1U << 26U));
  // Before the counts, so that what arrives in between is not taken for lost.
  WEIR_LET(view, view_streams(node.stores));
  WEIR_LET(points, ask_store<std::vector<AuditPoint>>(node.stores.of(stream),
                                                      &protocol::StoreAdmin::audit, stream, first));
  const auto homes = node.cluster.homes.get();
  const Home* home = find_home(*homes, stream.name);
  NodeAudit audit{.merged = home != nullptr && home->merges(node.cluster.self.site)};
  for (const AuditPoint& point : points) {
    if (point.group != audited_repeats) {
      audit.points.push_back(point);
    } else if (point.tier == Tier::local || point.tier == Tier::merged) {
      audit.repeats.push_back({tier_hop(point.tier, ""), point.minute, point.count.events});
    }
  }
  bool has_it = false;
  for (const StreamView& held : view.streams) {
    if (held.name.text() != stream.text()) continue;
    has_it = true;
    for (const LogView& log : held.logs) add_cursors(held, log, points, audit);
  }
  if (!has_it) return fail(Code::not_found, "there is no stream " + quote(stream.text()));
  return Answer{.json = pack(audit), .text = stream.name};
}

/// Each hop's counts by minute.
struct HopCounts {
  std::map<std::string, AuditMinutes> hops;
  std::set<std::string> awaited;
  std::set<int64_t> minutes;
  std::map<int64_t, uint64_t> unmerged;  ///< From sites that are not among the merge's sources.
  std::map<std::string, std::map<int64_t, uint64_t>> earlier;
  std::map<std::string, std::map<int64_t, uint64_t>> repeats;
  std::set<std::pair<std::string, int64_t>> maybe_lost;

  /// How many events of a minute the hop should have.
  uint64_t expected(const std::string& hop, int64_t minute) {
    const auto less = [](uint64_t count, uint64_t part) { return count - std::min(count, part); };
    // A mere resend is a repeat too, and must not make up for a loss.
    const auto repeated = [&](const char* at) {
      return maybe_lost.contains({at, minute}) ? 0 : repeats[at][minute];
    };
    uint64_t count = hops["producer"][minute].events;
    if (hop == "producer") return count;
    count = less(count, repeated("collector") + earlier["collector"][minute]);
    if (hop == "collector") return count;
    if (!hop.ends_with("(local)")) {
      if (const uint64_t twice = repeated("merger"); twice > 0)
        count = std::min(count, less(hops["collector"][minute].events, twice));
      count = less(count, unmerged[minute] + earlier["merger"][minute]);
    }
    return hop == "merger" ? count : less(count, earlier[hop][minute]);
  }

  void add(const std::string& node, const NodeAudit& audit) {
    awaited.insert(audit.awaited.begin(), audit.awaited.end());
    for (const Exemption& one : audit.maybe_lost) maybe_lost.emplace(one.hop, one.minute);
    for (const Exemption& one : audit.earlier) earlier[one.hop][one.minute] += one.events;
    for (const Exemption& one : audit.repeats) repeats[one.hop][one.minute] += one.events;
    for (const AuditPoint& point : audit.points) {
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
      if (!copy && !audit.merged) unmerged[point.minute] += point.count.entered;
    }
  }
};

std::vector<std::string> hops_in_order(const HopCounts& totals, const Home* home) {
  std::vector<std::string> hops{"producer", "collector"};
  if (home != nullptr) hops.emplace_back("merger");
  for (const std::string& mirror : home == nullptr ? std::vector<std::string>() : home->mirrors)
    hops.push_back("mirror " + mirror);
  for (const auto& [hop, minutes] : totals.hops) {
    if (hop.starts_with("group ")) hops.push_back(hop);
  }
  return hops;
}

/// A hop's label is its role, and for a mirror or a group a space and its name.
Fact hop_in_json(const std::string& label, const AuditCount& count) {
  const std::vector<std::string> words = split(label, ' ');
  return Row()
      .add("label", Fact::of(label))
      .add("role", Fact::of(words[0]))
      .add("name", Fact::optional(words.size() > 1 ? words[1] : ""))
      .add("events", Fact::count(count.events))
      .add("p50_seconds", Fact::seconds(count.percentile(0.5)))
      .add("p90_seconds", Fact::seconds(count.percentile(0.9)))
      .add("p99_seconds", Fact::seconds(count.percentile(0.99)))
      .fact();
}

void show_hop(Row& row, const std::string& label, const AuditCount& count) {
  Fact cell = Fact::count(count.events);
  if (!count.ages.empty()) cell.text += " (" + Fact::seconds(count.percentile(0.99)).text + ')';
  std::string heading = label;
  std::transform(heading.begin(), std::find(heading.begin(), heading.end(), ' '), heading.begin(),
                 [](char c) { return static_cast<char>(c - 'a' + 'A'); });
  row.show(heading, label, cell);
}

struct MinuteVerdict {
  std::string state = "complete";
  std::string hop;  ///< The one that lacks events.
};

MinuteVerdict judge(HopCounts& totals, const std::vector<std::string>& hops, int64_t minute,
                    bool open, bool doubtful) {
  MinuteVerdict verdict;
  for (const std::string& hop : hops) {
    const uint64_t expected = totals.expected(hop, minute);
    const bool awaited = doubtful || totals.awaited.contains(hop);
    // Mirrors and groups stand side by side, so one that lags excuses no other.
    const bool is_at_fault =
        !awaited && verdict.state != "short" && verdict.hop.find(' ') != std::string::npos;
    if (totals.hops[hop][minute].events < expected && (verdict.hop.empty() || is_at_fault))
      verdict = {awaited ? "in_flight" : "short", hop};
  }
  if (open && verdict.hop.empty()) verdict.state = "in_flight";
  return verdict;
}

/// The table has a column for each hop, where JSON has a list.
Answer answer_of(HopCounts& totals, const std::vector<std::string>& hops, int64_t open_minute,
                 bool doubtful) {
  std::vector<Row> rows;
  std::vector<Fact> objects;
  for (const int64_t minute : totals.minutes) {
    const MinuteVerdict verdict = judge(totals, hops, minute, minute == open_minute, doubtful);
    const Fact time = Fact::of(format_timestamp(Timestamp(minute * 1min)));
    Row& row = rows.emplace_back().show("MINUTE", "minute", time);
    std::vector<Fact> counts;
    for (const std::string& hop : hops) {
      show_hop(row, hop, totals.hops[hop][minute]);
      counts.push_back(hop_in_json(hop, totals.hops[hop][minute]));
    }
    row.show("STATE", "state", Fact::of(verdict.state))
        .show("HOP", "hop", Fact::optional(verdict.hop));
    objects.push_back(Row()
                          .add("minute", time)
                          .add("state", row["state"])
                          .add("hop", row["hop"])
                          .add("hops", Fact::list(counts))
                          .fact());
  }
  Answer answer = table(rows, "no events were created in those minutes");
  answer.json = Fact::list(objects).json;
  if (!rows.empty()) answer.text += "In brackets: the age by which 99% had got there.\n";
  answer.healthy =
      std::ranges::none_of(rows, [](const Row& row) { return row["state"].text == "short"; });
  return answer;
}

Result<Answer> merge_audits(const StreamDeps& node, std::vector<NodeAnswer> parts) {
  HopCounts totals;
  std::vector<std::string> silent;
  std::optional<std::string> stream;
  for (const NodeAnswer& part : parts) {
    if (!part.answer && part.answer.error().code != Code::not_found)
      silent.push_back(fmt::format("without {}: {}", part.node, part.answer.error().message));
    if (!part.answer) continue;
    WEIR_LET(audit, unpack<NodeAudit>(part.answer->json));
    totals.add(part.node, audit);
    stream = part.answer->text;
  }
  if (!stream) return parts.front().answer;
  const auto homes = node.cluster.homes.get();
  const std::vector<std::string> hops = hops_in_order(totals, find_home(*homes, *stream));
  Answer answer = answer_of(totals, hops, minute_of(node.clock.wall()), !silent.empty());
  answer.warning = join(silent, "\n");
  return answer;
}

}  // namespace

Command audit_command(const StreamDeps& node) {
  return {"audit STREAM [--minutes N]",
          "Events by creation minute at each hop, and where any are missing",
          std::bind_front(audit_node, node), Scope::every_node,
          std::bind_front(merge_audits, node)};
}

}  // namespace weir::admin
