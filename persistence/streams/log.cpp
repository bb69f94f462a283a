#include "persistence/streams/log.hpp"

#include <algorithm>

#include "messages/base/log.hpp"
#include "messages/codecs/batch.hpp"
#include "persistence/streams/keys.hpp"
#include "persistence/streams/lineage.hpp"

namespace weir {
namespace {

constexpr size_t most_epochs_kept = 32;
constexpr size_t most_losses_kept = 1024;

template <class Item>
void push_bounded(std::vector<Item>& items, Item item, size_t most) {
  items.push_back(item);
  if (items.size() > most) items.erase(items.begin());
}

}  // namespace

Log::Log(KeyValueStore& disk, LogRecord record, std::map<std::string, Cursor> cursors)
    : disk_(disk),
      record_(std::move(record)),
      cursors_(std::move(cursors)),
      confirmed_tail_(record_.tail),
      confirmed_bytes_(record_.tail_bytes) {}

Log::Stamp Log::stamp_of(std::string_view key, std::string_view value) {
  ByteReader reader(value);
  return {.first = reader.fixed<uint64_t>(),
          .end = keys::last_offset_in(key) + 1,
          .epoch = reader.fixed<uint64_t>(),
          .committed = from_nanoseconds(reader.fixed<int64_t>()),
          .bytes_before = reader.fixed<uint64_t>()};
}

std::string Log::title() const {
  return fmt::format("stream {} partition {}", record_.stream.text(), record_.partition);
}

Position Log::position(uint64_t offset) const {
  return {record_.partition, record_.id, record_.epochs.back().number, offset};
}

uint64_t Log::resolve(const Position& position) const {
  if (position.log != record_.id) return record_.start;
  const auto later =
      std::find_if(record_.epochs.begin(), record_.epochs.end(),
                   [&](const Epoch& epoch) { return epoch.number > position.epoch; });
  // Nothing tells where that primary's log parted from this one.
  if (later != record_.epochs.end() && is_foreign(record_.epochs, position.epoch))
    return std::min(position.offset, head());
  return std::min(position.offset, later == record_.epochs.end() ? tail() : later->first);
}

Result<uint64_t> Log::locate(const Start& start) const {
  switch (start.at) {
    case Start::At::earliest: return head();
    case Start::At::latest: return tail();
    case Start::At::offset:
      if (start.offset <= tail()) return start.offset;
      return fail(Code::invalid, fmt::format("offset {} is past the end of {}, which is {}",
                                             start.offset, title(), tail()));
    case Start::At::time: break;
  }
  WEIR_LET(found,
           search(tail(), [&](const Stamp& stamp) { return stamp.committed >= start.time; }));
  return found.first;
}

const std::pair<const std::string, Cursor>* Log::slowest_holder() const {
  const std::pair<const std::string, Cursor>* slowest = nullptr;
  for (const auto& named : cursors_) {
    if (named.second.mode == CursorMode::follow) continue;
    if (slowest == nullptr || named.second.offset < slowest->second.offset) slowest = &named;
  }
  return slowest;
}

Result<> Log::scan(uint64_t from, uint64_t until, const Visitor& visit) const {
  bool more = true;
  const auto visit_stored = [&](std::string_view key, std::string_view value) {
    return more = visit(stamp_of(key, value), value.substr(std::min(stamp_bytes, value.size())));
  };
  const auto scan_space = [&](Space space, uint64_t begin, uint64_t end) -> Result<> {
    if (!more || begin >= end) return {};
    return disk_.scan(space, keys::batch(record_.number, begin), keys::batch(record_.number, end),
                      visit_stored);
  };
  const uint64_t split = record_.space == shared_space ? UINT64_MAX : record_.space_from;
  WEIR_TRY(scan_space(shared_space, from, std::min(until, split)));
  return scan_space(record_.space, std::max(from, split), until);
}

Result<Log::Stamp> Log::stamp_at(uint64_t offset) const {
  Stamp found{tail(), tail(), 0, Timestamp::max(), confirmed_bytes_};
  WEIR_TRY(scan(offset, tail(), [&](const Stamp& stamp, std::string_view /*batch*/) {
    found = stamp;
    return false;
  }));
  return found;
}

Result<Log::Stamp> Log::search(uint64_t limit, const Test& test) const {
  uint64_t low = head();
  for (uint64_t high = limit; low < high;) {
    const uint64_t middle = low + (high - low) / 2;
    WEIR_LET(stamp, stamp_at(middle));
    if (stamp.end > limit || test(stamp)) {
      high = std::min(middle, stamp.first);
    } else {
      low = std::max(stamp.end, middle + 1);
    }
  }
  WEIR_LET(found, stamp_at(low));
  // A hole in front of the batch stays in front of the head, so that readers learn its true cause.
  found.first = std::min(found.first, low);
  return found;
}

Result<std::vector<Entry>> Log::read(uint64_t from, uint64_t until, uint64_t max_bytes,
                                     bool by_stored_size) {
  std::vector<Entry> entries;
  const uint64_t end = std::min(until, tail());
  if (from >= end) return entries;
  // A purge that has not been written may yet be undone.
  if (from < confirmed_head_)
    entries.push_back({.first = from, .end = std::min(confirmed_head_, end)});
  // A hole counts only where the scan began. RocksDB 7.8 reports a table that fails at its first
  // block when it seeks there, but passes over it in silence when it steps there.
  const uint64_t sought = std::max(from, confirmed_head_);
  uint64_t next = sought;
  uint64_t weight = 0;

  WEIR_TRY(scan(next, tail(), [&](const Stamp& stamp, std::string_view bytes) {
    if (next >= end || stamp.first >= end || (stamp.first > next && next != sought)) return false;
    if (stamp.first > next) entries.push_back(note_loss(next, stamp.first));
    next = stamp.end;
    auto batch = parse_batch(std::string(bytes));
    if (!batch || (*batch)->count() != stamp.end - stamp.first) {
      entries.push_back(note_loss(stamp.first, stamp.end));
      return true;
    }
    weight += (*batch)->weight() - (by_stored_size ? (*batch)->header().inflated_bytes : 0);
    entries.push_back({stamp.first, stamp.end, stamp.epoch, stamp.committed, std::move(*batch)});
    return weight < max_bytes;
  }));
  if (next == sought && next < end) entries.push_back(note_loss(next, end));
  // A copy that ends in a gap must know which epoch it has reached.
  for (Entry& entry : entries) {
    if (!entry.batch) entry.epoch = epoch_before(record_.epochs, entry.end);
  }
  return entries;
}

Entry Log::note_loss(uint64_t first, uint64_t end) {
  SequenceSet known;
  for (const Loss& loss : record_.losses) known.insert(loss);
  for (const auto fresh : known.insert({first, end})) {
    log::error("{}: {} events are lost to damage on the disk, offsets {} to {}", title(),
               fresh.end - fresh.first, fresh.first, fresh.end - 1);
    record_.lost += fresh.end - fresh.first;
    push_bounded(record_.losses, {fresh.first, fresh.end}, most_losses_kept);
    record_changed_ = true;
  }
  return {.first = first, .end = end, .gap = GapCause::damaged};
}

Result<LogView> Log::view() const {
  LogView view{record_.partition,
               record_.id,
               record_.epochs.back().number,
               head(),
               tail(),
               bytes(),
               record_.filtered,
               record_.duplicates,
               record_.lost,
               record_.losses};
  for (const auto& [name, cursor] : cursors_) {
    const bool replay = cursor.mode == CursorMode::replay;
    const uint64_t end = std::max(replay ? cursor.limit : tail(), cursor.offset);
    CursorView& shown = view.cursors.emplace_back(
        CursorView{name, cursor, replay ? 0 : std::max(tail(), cursor.start) - cursor.start,
                   end - cursor.offset});
    if (shown.held == 0) continue;
    WEIR_LET(oldest, stamp_at(std::max(cursor.offset, head())));
    WEIR_LET(last, stamp_at(end));
    shown.held_bytes = last.bytes_before - std::min(last.bytes_before, oldest.bytes_before);
    if (oldest.first < oldest.end) shown.oldest_held = oldest.committed;
  }
  return view;
}

Result<bool> Log::reconcile(const std::optional<LogRecord>& mark) {
  const uint64_t recorded_tail = record_.tail;
  if (mark && record_.space == shared_space) {
    record_.space = mark->space;
    record_.space_from = mark->space_from;
  }
  if (mark && mark->head > record_.head) {
    record_.head = mark->head;
    record_.head_bytes = mark->head_bytes;
    record_.tail = std::max(record_.tail, record_.head);
  }
  // Batches outlive their record when a WAL is lost after their space was flushed.
  WEIR_TRY(scan(record_.tail, UINT64_MAX, [&](const Stamp& stamp, std::string_view batch) {
    if (stamp.first > record_.tail) note_loss(record_.tail, stamp.first);
    if (stamp.epoch > record_.epochs.back().number) {
      record_.epochs.push_back({stamp.epoch, stamp.first});
    }
    record_.tail = stamp.end;
    record_.tail_bytes = stamp.bytes_before + stamp_bytes + batch.size();
    record_.last_commit = stamp.committed;
    return true;
  }));
  if (mark) {
    if (mark->tail > record_.tail) note_loss(std::exchange(record_.tail, mark->tail), mark->tail);
    if (mark->epochs.back().number > record_.epochs.back().number) {
      record_.epochs.push_back(mark->epochs.back());
    }
    record_.tail_bytes = std::max(record_.tail_bytes, mark->tail_bytes);
  }
  for (const auto& [name, cursor] : cursors_) {
    const uint64_t reached = std::max(cursor.offset, cursor.limit);
    if (reached > record_.tail) note_loss(std::exchange(record_.tail, reached), reached);
  }
  confirm();
  return !mark || record_.tail != recorded_tail;
}

void Log::start_epoch(uint64_t skipped) {
  const uint64_t number = record_.epochs.empty() ? 1 : record_.epochs.back().number + 1 + skipped;
  // An epoch in which nothing was stored cannot be in any reader's way.
  if (!record_.epochs.empty() && record_.epochs.back().first == record_.tail) {
    record_.epochs.pop_back();
  }
  push_bounded(record_.epochs, {number, record_.tail}, most_epochs_kept);
  record_changed_ = true;
}

Entry Log::append(BatchPtr batch, PayloadPtr events, Timestamp now, std::vector<Change>& changes) {
  // Commit times never go back, whatever the clock does, so that they can be searched.
  record_.last_commit = std::max(record_.last_commit, now);
  Entry entry{record_.tail,
              record_.tail + batch->count(),
              record_.epochs.back().number,
              record_.last_commit,
              std::move(batch),
              std::move(events)};
  std::string value;
  value.reserve(stamp_bytes + entry.batch->bytes().size());
  put_fixed(value, entry.first);
  put_fixed(value, entry.epoch);
  put_fixed(value, to_nanoseconds(entry.committed));
  put_fixed(value, record_.tail_bytes);
  value.append(entry.batch->bytes());
  if (entry.committed - pace_since_ > 1min) {
    pace_since_ = entry.committed;
    pace_bytes_ = 0;
  }
  pace_bytes_ += value.size();
  record_.tail = entry.end;
  record_.tail_bytes += value.size();
  record_changed_ = true;
  changes.push_back({record_.space, keys::batch(record_.number, entry.end - 1), std::move(value)});
  return entry;
}

void Log::append_copy(const Entry& entry, std::vector<Change>& changes) {
  record_changed_ = true;
  // As a primary it may have begun epochs in which it stored nothing.
  while (record_.epochs.size() > 1 && record_.epochs.back().first == record_.tail)
    record_.epochs.pop_back();
  if (entry.epoch > record_.epochs.back().number) {
    push_bounded(record_.epochs, {entry.epoch, record_.tail}, most_epochs_kept);
  }
  if (entry.batch) {
    append(entry.batch, nullptr, entry.committed, changes);
  } else if (entry.gap == GapCause::damaged) {
    note_loss(std::exchange(record_.tail, entry.end), entry.end);
  } else {
    record_.head = record_.tail = entry.end;
    record_.head_bytes = record_.tail_bytes;
  }
}

void Log::succeed(uint64_t original_epoch) {
  const uint64_t number = std::max(original_epoch, record_.epochs.back().number) + 1;
  push_bounded(record_.epochs, {number, record_.tail}, most_epochs_kept);
  record_changed_ = true;
}

void Log::renew(Id id) {
  record_.id = id;
  record_.start = record_.head = record_.tail;
  record_.head_bytes = record_.tail_bytes;
  record_.losses.clear();
  start_epoch();
  for (auto& [name, cursor] : cursors_) {
    cursor = {cursor.mode, record_.tail, record_.tail, 0, cursor.generation + 1};
    changed_cursors_.insert(name);
  }
}

void Log::rename(StreamName stream, uint32_t partition) {
  record_.stream = std::move(stream);
  record_.partition = partition;
  record_changed_ = true;
}

void Log::count_unstored(uint64_t filtered, uint64_t duplicates) {
  record_.filtered += filtered;
  record_.duplicates += duplicates;
  record_changed_ = true;
}

void Log::put_cursor(const std::string& name, const Cursor& cursor) {
  cursors_[name] = cursor;
  changed_cursors_.insert(name);
}

void Log::remove_cursor(const std::string& name) {
  changed_cursors_.insert(name);
  cursors_.erase(name);
}

bool Log::wants_own_space(uint64_t bytes_a_minute) const {
  return record_.space == shared_space && pace_bytes_ >= bytes_a_minute;
}

void Log::move_to_space(Space space) {
  record_.space = space;
  record_.space_from = record_.tail;
  record_changed_ = true;
}

Result<> Log::purge_until(const Test& test) {
  const auto* holder = slowest_holder();
  const uint64_t limit = std::min(tail(), holder == nullptr ? UINT64_MAX : holder->second.offset);
  if (limit <= head()) return {};
  WEIR_LET(first_kept, search(limit, test));
  head_time_ = std::min(first_kept.committed, record_.last_commit);
  if (first_kept.first <= head()) return {};
  record_.head = first_kept.first;
  record_.head_bytes = std::max(record_.head_bytes, first_kept.bytes_before);
  record_changed_ = true;
  return {};
}

Result<> Log::purge_bytes(uint64_t bytes) {
  return purge_until(
      [&](const Stamp& stamp) { return stamp.bytes_before >= record_.head_bytes + bytes; });
}

Result<> Log::purge_before(Timestamp time, Duration slack) {
  if (head_time_ >= time - slack) return {};
  return purge_until([&](const Stamp& stamp) { return stamp.committed >= time; });
}

bool Log::stage(std::vector<Change>& changes) {
  for (const std::string& name : std::exchange(changed_cursors_, {})) {
    const auto found = cursors_.find(name);
    const auto stored =
        found == cursors_.end() ? std::nullopt : std::optional(encode(found->second));
    const auto put = [&](keys::Record type) {
      changes.push_back({records_space, keys::record(type, record_.number, name), stored});
    };
    put(keys::Record::cursor);
    if (!stored) spared_cursors_.erase(name);
    if (!stored || spared_cursors_.insert(name).second) put(keys::Record::spare_cursor);
  }
  if (record_changed_) {
    changes.push_back(
        {records_space, keys::record(keys::Record::log, record_.number), encode(record_)});
  }
  return std::exchange(record_changed_, false);
}

void Log::confirm() {
  confirmed_head_ = record_.head;
  confirmed_tail_ = record_.tail;
  confirmed_bytes_ = record_.tail_bytes;
}

void Log::sweep(uint64_t least_bytes) {
  if (swept_head_ == head() || record_.head_bytes - swept_bytes_ < least_bytes) return;
  const std::string from = keys::batch(record_.number, 0);
  const std::string to = keys::batch(record_.number, head());
  if (record_.space == shared_space || swept_head_ < record_.space_from) {
    disk_.discard(shared_space, from, to);
  }
  if (record_.space != shared_space) disk_.discard(record_.space, from, to);
  swept_head_ = head();
  swept_bytes_ = record_.head_bytes;
}

std::string Log::mark() const {
  LogRecord brief = record_;
  brief.epochs = {record_.epochs.back()};
  brief.losses.clear();
  return encode(brief);
}

}  // namespace weir
