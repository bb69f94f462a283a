#include <fmt/core.h>

#include "messages/base/log.hpp"
#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/document.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"
#include "persistence/streams/stopped_store.hpp"

namespace weir::cli {
namespace {

using admin::Fact;
using admin::Row;

Result<> check_not_interrupted() {
  return interrupted() ? fail(Code::interrupted, "interrupted") : Result<>();
}

Row describe_log(const StreamView& stream, const LogView& log) {
  return Row()
      .show("STREAM", "name", Fact::of(stream.name.text()))
      .show("TIER", "tier", Fact::of(name_of(stream.name.tier)))
      .show("PART", "partition", Fact::count(log.partition))
      .add("id", Fact::of(log.id.hex()))
      .show("HEAD", "head", Fact::count(log.head))
      .show("TAIL", "tail", Fact::count(log.tail))
      .show("SIZE", "bytes", Fact::size(log.bytes));
}

struct Scan {
  std::vector<Row> rows;
  std::string losses;  ///< A line for each.
  uint64_t expected = 0;
  uint64_t sound = 0;
  uint64_t lost = 0;
  bool has_new_losses = false;
};

Result<> scan_log(StoppedStore& store, const StreamView& stream, const LogView& log, Scan& scan,
                  ProgressLine& progress) {
  Ranges holes;
  WEIR_TRY(store.read(stream.name, log, 0, [&](const Entry& entry) {
    if (!entry.batch && entry.gap == GapCause::damaged) add_range(holes, {entry.first, entry.end});
    scan.sound += entry.batch ? entry.batch->count() : 0;
    progress.update(scan.sound, scan.expected);
    return check_not_interrupted();
  }));
  uint64_t lost = 0;
  std::vector<Fact> losses;
  for (const Range& hole : holes) {
    lost += hole.end - hole.first;
    losses.push_back(
        Row().add("first", Fact::count(hole.first)).add("end", Fact::count(hole.end)).fact());
    scan.losses +=
        fmt::format("lost: stream {} ({}) partition {}, offsets {} to {}\n", stream.name.text(),
                    name_of(stream.name.tier), log.partition, hole.first, hole.end - 1);
  }
  scan.lost += lost;
  scan.rows.push_back(describe_log(stream, log)
                          .show("LOST", "lost", Fact::count(lost))
                          .add("losses", Fact::list(losses)));
  return {};
}

Result<Scan> scan_store(StoppedStore& store) {
  {
    ProgressLine checking("records checked");
    uint64_t checked = 0;
    WEIR_TRY(store.check_files([&] { checking.update(++checked); }));
  }
  WEIR_LET(before, store.view());
  Scan scan;
  for (const StreamView& stream : before.streams) {
    for (const LogView& log : stream.logs) scan.expected += log.tail - log.head;
  }
  ProgressLine progress("events read");
  for (const StreamView& stream : before.streams) {
    for (const LogView& log : stream.logs) WEIR_TRY(scan_log(store, stream, log, scan, progress));
  }
  WEIR_LET(after, store.view());
  for (const StreamView& stream : after.streams) {
    for (const LogView& log : stream.logs)
      scan.has_new_losses |= log.lost + total_of(log.holes) > store.known_losses(log.id);
  }
  return scan;
}

Result<int> verify(StoppedStore& store, bool repairs, bool json) {
  WEIR_LET(scan, scan_store(store));
  if (repairs) WEIR_TRY(store.close());
  const bool damaged = scan.has_new_losses || !store.damage().empty();
  const char* verdict = !damaged ? "sound" : repairs ? "repaired" : "damaged";
  const admin::Answer logs = admin::table(scan.rows, "no streams");
  std::string text = logs.text + scan.losses;
  for (const std::string& cause : store.damage()) text += "damage in " + printable(cause) + '\n';
  text += fmt::format("{}: {} events can be read, {} are lost{}\n", verdict, scan.sound, scan.lost,
                      damaged && !repairs ? "; 'weir store repair' keeps the rest" : "");
  const Row all = Row()
                      .add("status", Fact::of(verdict))
                      .add("events", Fact::count(scan.sound))
                      .add("lost", Fact::count(scan.lost))
                      .add("damage", Fact::list(store.damage()))
                      .add("logs", {logs.json});
  WEIR_TRY(write_out(json ? all.fact().json + '\n' : text));
  return damaged && !repairs ? exit_failed : exit_done;
}

Result<int> list_logs(const StoreView& view, bool json) {
  std::vector<Row> rows;
  for (const StreamView& stream : view.streams) {
    for (const LogView& log : stream.logs) {
      std::vector<Fact> cursors;
      for (const CursorView& one : log.cursors) {
        cursors.push_back(Row()
                              .add("name", Fact::of(one.name))
                              .add("offset", Fact::count(one.cursor.offset))
                              .fact());
        cursors.back().text = fmt::format("{} at {}", printable(one.name), one.cursor.offset);
      }
      rows.push_back(describe_log(stream, log).show("CURSORS", "cursors", Fact::list(cursors)));
    }
  }
  const admin::Answer answer = admin::table(rows, "no streams");
  return write_out(json ? answer.json + '\n' : answer.text).map([] { return exit_done; });
}

Result<StreamView> stream_in(const StoreView& view, const StoreFlags& flags) {
  std::vector<std::string> names;
  std::vector<std::string> tiers;
  std::vector<StreamView> found;
  for (const StreamView& stream : view.streams) {
    names.push_back(stream.name.text());
    if (names.back() != flags.stream) continue;
    const bool is_empty =
        std::ranges::all_of(stream.logs, [](const LogView& log) { return log.head == log.tail; });
    tiers.emplace_back(name_of(stream.name.tier));
    if (flags.tier.empty() ? !is_empty : flags.tier == tiers.back()) found.push_back(stream);
  }
  if (tiers.empty()) return fail(no_such("stream", flags.stream, names));
  if (found.size() > 1 || (found.empty() && !flags.tier.empty())) {
    return fail(Code::invalid, "stream {} is here as {}; say which with --tier",
                quote(flags.stream), join(tiers, ", "));
  }
  if (found.empty()) return StreamView();
  std::erase_if(found[0].logs, [&](const LogView& log) {
    return flags.partition.value_or(log.partition) != log.partition;
  });
  if (!found[0].logs.empty()) return found[0];
  return fail(Code::not_found, "stream {} has no partition {}", quote(flags.stream),
              flags.partition.value_or(0));
}

Result<int> dump(StoppedStore& store, const StoreFlags& flags, bool json) {
  WEIR_LET(view, store.view());
  if (flags.stream.empty()) return list_logs(view, json);
  WEIR_LET(stream, stream_in(view, flags));
  bool whole = true;
  for (const LogView& log : stream.logs) {
    WEIR_TRY(store.read(stream.name, log, flags.from, [&](const Entry& entry) -> Result<> {
      if (!entry.batch) {
        complain_of_gap(log.partition, {entry.first, entry.end}, entry.gap == GapCause::damaged);
        whole = false;
        return {};
      }
      std::string out;
      entry.events->for_each([&](uint32_t index, const Event& event) {
        if (entry.first + index >= flags.from)
          put_event_line(out, json, {log.partition, log.id, entry.epoch, entry.first + index},
                         event);
      });
      return write_out(out).and_then(check_not_interrupted);
    }));
  }
  return whole ? exit_done : exit_failed;
}

}  // namespace

Result<int> run_store(const Flags& flags) {
  log::set_threshold(log::Level::off);
  // So that the scratch copy is removed.
  catch_interrupts();
  const bool repairs = flags.command == "repair";
  auto code = StoppedStore::open(flags.store.directory, repairs).and_then([&](const auto& opened) {
    return flags.command == "dump" ? dump(*opened, flags.store, flags.json)
                                   : verify(*opened, repairs, flags.json);
  });
  if (code || code.error().code != Code::interrupted) return code;
  return interrupted() ? exit_failed : exit_done;
}

}  // namespace weir::cli
