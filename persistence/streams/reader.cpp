#include "persistence/streams/reader.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "persistence/streams/epochs.hpp"

namespace weir::streams {
namespace {

ReadLimit limit_of(const Read& request, const Log& log) {
  return {std::min(request.until, request.uncommitted ? log.tail() : log.readable_end()),
          request.max_bytes, request.by_stored_size, request.with_holes,
          request.uncommitted && !request.with_holes};
}

Error wait_at_hole(Log& log, uint64_t offset) {
  log.note_awaited();
  return {Code::damaged,
          fmt::format("{} is damaged at offset {}, and is being mended", log.title(), offset)};
}

}  // namespace

std::optional<Chunk> DiskRead::run() const {
  if (session.abandoned()) return std::nullopt;
  auto entries = batches.read(from.offset, limit);
  const auto has_batch = [](const Entry& entry) { return entry.batch != nullptr; };
  if (!entries || !std::ranges::all_of(*entries, has_batch) || session.abandoned())
    return std::nullopt;
  return Chunk{from, std::move(*entries)};
}

Result<std::pair<Log*, uint64_t>> Reader::choose(const Read& request) const {
  const std::vector<Log*>& logs = journal_.partitions(request.stream);
  std::vector<std::pair<Log*, uint64_t>> candidates;
  for (const Position& position : request.from) {
    const auto found = std::ranges::find_if(logs, [&](const Log* log) {
      return request.other_partitions ? log->record().id == position.log
                                      : log->record().partition == position.partition;
    });
    if (found == logs.end()) continue;
    const LogRecord& record = (*found)->record();
    // It may have other events before that offset, which the reader would pass over.
    if (record.id == position.log && position.epoch > record.epochs.back().number &&
        is_foreign(record.epochs, position.epoch))
      return fail(Code::stale, "this copy has nothing yet from the primary that was read before");
    candidates.emplace_back(*found, (*found)->resolve(position));
  }
  for (Log* log : request.other_partitions ? logs : std::vector<Log*>()) {
    if (std::ranges::count(candidates, log, &std::pair<Log*, uint64_t>::first) == 0)
      candidates.emplace(candidates.begin(), log, log->record().start);
  }
  std::optional<Error> hole;
  for (const auto& [log, from] : candidates) {
    if (from >= limit_of(request, *log).until) continue;
    if (request.with_holes || !covers(log->record().holes, from)) return std::pair(log, from);
    hole = wait_at_hole(*log, from);
  }
  if (hole) return fail(*hole);
  return std::pair<Log*, uint64_t>();
}

Chunk Reader::read_recent(const Log& log, uint64_t from, const ReadLimit& limit) const {
  if (from < log.head()) return {log.position(from)};
  return {log.position(from), journal_.recent().read(log.record().number, from, limit)};
}

Result<Chunk> Reader::read(Log& log, uint64_t from, const ReadLimit& limit) {
  Chunk chunk = read_recent(log, from, limit);
  if (!chunk.entries.empty()) return chunk;
  WEIR_LET(entries, journal_.checked(log.read(from, limit)));
  if (entries.empty() && !limit.with_holes) return fail(wait_at_hole(log, from));
  return Chunk{chunk.from, std::move(entries)};
}

Result<Chunk> Reader::read(const Read& request) {
  WEIR_LET(chosen, choose(request));
  return chosen.first == nullptr
             ? Chunk()
             : read(*chosen.first, chosen.second, limit_of(request, *chosen.first));
}

Result<std::variant<Chunk, DiskRead>> Reader::plan(const Read& request) {
  WEIR_LET(chosen, choose(request));
  const auto [log, from] = chosen;
  if (log == nullptr) return Chunk();
  if (from < log->head()) return read(*log, from, limit_of(request, *log));
  Chunk chunk = read_recent(*log, from, limit_of(request, *log));
  if (!chunk.entries.empty()) return chunk;
  return DiskRead{log->batches(), chunk.from, limit_of(request, *log), journal_.session()};
}

Result<Located> Reader::locate(const StreamName& stream, const std::optional<Start>& start,
                               const std::string& group) {
  const std::vector<Log*>& logs = journal_.partitions(stream);
  if (logs.empty()) return fail(catalog_.no_such_stream(stream));
  // An offset that only some partitions have reached is the end of the others.
  const bool reached =
      start && start->at == Start::At::offset &&
      std::ranges::any_of(logs, [&](const Log* log) { return log->tail() >= start->offset; });
  Located located;
  for (const Log* log : logs) {
    Start own = start.value_or(Start());
    if (reached) own.offset = std::clamp(own.offset, log->record().start, log->tail());
    const Cursor* cursor = start ? nullptr : log->find_cursor(group);
    WEIR_LET(offset, cursor != nullptr ? Result<uint64_t>(cursor->offset)
                                       : journal_.checked(log->locate(own)));
    located.from.push_back(log->position(offset));
    located.tails.push_back(log->position(log->readable_end()));
    located.cursors.push_back(cursor != nullptr ? *cursor : Cursor());
  }
  return located;
}

Result<std::vector<AuditPoint>> Reader::audit(const StreamName& stream, int64_t first_minute) {
  std::vector<AuditPoint> points;
  for (const Tier tier : {Tier::spool, Tier::local, Tier::merged, Tier::mirror}) {
    for (const Log* log : journal_.partitions({stream.name, stream.tenant, tier})) {
      std::vector<std::string> groups{"", audited_repeats};
      for (const auto& [name, cursor] : log->cursors()) {
        if (is_group(name)) groups.push_back(name);
      }
      for (const std::string& group : groups) {
        WEIR_TRY(journal_.checked(
            journal_.audit().read(log->record().id, tier, group, first_minute, points)));
      }
    }
  }
  return points;
}

}  // namespace weir::streams
