#include "persistence/streams/recovery.hpp"

#include "messages/base/log.hpp"
#include "persistence/streams/keys.hpp"

namespace weir::streams {
namespace {

constexpr std::string_view backup_prefix = "backup ";

/// The node that a backup was made of has since begun epochs that a restored copy must not use
/// again. So the copy skips more of them than any node could have begun in that time.
uint64_t epochs_to_skip(std::string_view state, Timestamp now) {
  constexpr uint64_t for_clock_error = 100'000;
  if (!state.starts_with(backup_prefix)) return 0;
  const Timestamp made_at =
      from_nanoseconds(ByteReader(state.substr(backup_prefix.size())).fixed<int64_t>());
  return for_clock_error + (std::max(now, made_at) - made_at) / 100ms;
}

}  // namespace

std::string backup_mark(Timestamp made_at) {
  std::string mark(backup_prefix);
  put_fixed(mark, to_nanoseconds(made_at));
  return mark;
}

Result<std::map<uint32_t, Log>> recover_logs(KeyValueStore& disk, Staged& staged,
                                             std::optional<Timestamp> opened_at, bool mends) {
  const auto load_all = [&](keys::Record type, auto decode, auto keep) {
    return scan_records(disk, keys::first(type), keys::end(type), decode, keep);
  };
  std::map<uint32_t, LogRecord> records;
  WEIR_TRY(load_all(keys::Record::log, decode_log, [&](std::string_view key, LogRecord log) {
    records[keys::log_in(key)] = std::move(log);
  }));
  std::map<uint32_t, std::map<std::string, Cursor>> cursors;
  for (const keys::Record type : {keys::Record::spare_cursor, keys::Record::cursor}) {
    WEIR_TRY(load_all(type, decode_cursor, [&](std::string_view key, Cursor cursor) {
      Cursor& known = cursors[keys::log_in(key)][std::string(keys::name_in(key))];
      // Damage has taken the news that it is only a copy, without which it would never move again.
      const bool spare_is_later = known.copied && !cursor.copied &&
                                  known.generation == cursor.generation &&
                                  known.offset >= cursor.offset;
      if (!spare_is_later) known = std::move(cursor);
    }));
  }
  WEIR_LET(stored_marks, disk.read_marks());
  const std::string state = stored_marks.empty() ? "" : stored_marks[state_mark];
  const bool clean = !opened_at || state == closed_cleanly;
  std::map<uint32_t, LogRecord> marks;
  for (uint32_t number = state_mark + 1; number < stored_marks.size(); ++number) {
    const auto mark = decode_log(stored_marks[number]);
    if (!mark) continue;
    const auto [record, rebuilt] = records.try_emplace(number, *mark);
    // One from before a truncation tells of events that are not lost.
    if (record->second.id == mark->id && record->second.truncations <= mark->truncations)
      marks[number] = *mark;
    if (!rebuilt) continue;
    log::error("the record of stream {} partition {} is lost, and is rebuilt from its mark",
               mark->stream.name, mark->partition);
    // Nothing is known to be there until the batches have been found.
    record->second.tail = mark->head;
    record->second.tail_bytes = mark->head_bytes;
    record->second.lost = 0;
  }

  std::map<uint32_t, Log> logs;
  for (auto& [number, record] : records) {
    Log& log =
        logs.try_emplace(number, disk, staged, std::move(record), std::move(cursors[number]), mends)
            .first->second;
    const auto mark = marks.find(number);
    WEIR_LET(amiss,
             log.reconcile(mark == marks.end() ? std::nullopt : std::optional(mark->second)));
    // Damage may have undone their removal, and they would hold events for ever.
    log.remove_cursors([&](const std::string& name, const Cursor& /*cursor*/) {
      const Tier tier = log.record().stream.tier;
      return tier != Tier::merged && tier != Tier::mirror && !mirror_in(name).empty();
    });
    // A mirror writes nothing of its own.
    if ((amiss || !clean) && log.record().stream.tier != Tier::mirror)
      log.start_epoch(epochs_to_skip(state, opened_at.value_or(Timestamp())));
  }
  return logs;
}

}  // namespace weir::streams
