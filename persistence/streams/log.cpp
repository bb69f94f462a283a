#include "persistence/streams/log.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "messages/base/bytes.hpp"
#include "persistence/streams/epochs.hpp"
#include "persistence/streams/keys.hpp"

namespace weir::streams {
namespace {

constexpr size_t most_epochs_kept = 32;

template <class Item>
void push_bounded(std::vector<Item>& items, Item item, size_t most) {
  items.push_back(item);
  if (items.size() > most) items.erase(items.begin());
}

}  // namespace

Log::Log(KeyValueStore& disk, Staged& staged, LogRecord record,
         std::map<std::string, Cursor> cursors, bool mends)
    : disk_(disk),
      staged_(staged),
      record_(std::move(record)),
      cursors_(std::move(cursors)),
      mends_(mends && !is_internal(record_.stream.name)) {}

LogRecord& Log::change() {
  if (!std::exchange(record_changed_, true)) staged_.logs.insert(record_.number);
  return record_;
}

const Cursor* Log::find_cursor(const std::string& name) const {
  const auto found = cursors_.find(name);
  return found == cursors_.end() ? nullptr : &found->second;
}

std::string Log::title() const {
  return fmt::format("stream {} partition {}", record_.stream.text(), record_.partition);
}

Position Log::position(uint64_t offset) const {
  // An epoch with nothing committed may be unknown to the next primary.
  const uint64_t epoch = is_guarded()
                             ? epoch_before(record_.epochs, std::max(offset, readable_end()))
                             : record_.epochs.back().number;
  return {record_.partition, record_.id, epoch, offset};
}

uint64_t Log::resolve(const Position& position) const {
  if (position.log != record_.id) return record_.start;
  const auto later = std::ranges::find_if(
      record_.epochs, [&](const Epoch& epoch) { return epoch.number > position.epoch; });
  const bool is_forgotten = is_guarded() && later == record_.epochs.begin();
  // Nothing tells where that primary's log parted from this one.
  if (later != record_.epochs.end() && !is_forgotten && is_foreign(record_.epochs, position.epoch))
    return std::min(position.offset, head());
  return std::min(position.offset, later == record_.epochs.end() ? tail() : later->first);
}

Result<uint64_t> Log::locate(const Start& start) const {
  switch (start.at) {
    case Start::At::earliest: return head();
    case Start::At::latest: return std::max(head(), readable_end());
    case Start::At::offset:
      if (start.offset <= tail()) return start.offset;
      return fail(Code::invalid, "offset {} is past the end of {}, which is {}", start.offset,
                  title(), tail());
    case Start::At::time: break;
  }
  WEIR_LET(found, search(readable_end(),
                         [&](const Stamp& stamp) { return stamp.committed >= start.time; }));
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

StoredBatches Log::batches() const {
  return {&disk_, record_.number, record_.space, record_.space_from, tail()};
}

Result<Stamp> Log::stamp_at(uint64_t offset) const {
  Stamp found{tail(), tail(), 0, Timestamp::max(), confirmed_.tail_bytes};
  WEIR_TRY(batches().scan(offset, [&](const Stamp& stamp, std::string_view /*batch*/) {
    found = stamp;
    return false;
  }));
  return found;
}

Result<Stamp> Log::search(uint64_t limit, const Test& test) const {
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

Result<std::vector<Entry>> Log::read(uint64_t from, const ReadLimit& limit) {
  // A purge that has not been written may yet be undone.
  WEIR_LET(entries, batches().read(std::max(from, confirmed_.head), limit));
  if (const uint64_t kept = std::min(confirmed_.head, limit.until); from < kept)
    entries.insert(entries.begin(), {.first = from, .end = kept});
  for (const Entry& entry : entries) {
    if (!entry.batch && entry.gap == GapCause::damaged) note_damage(entry.first, entry.end);
  }
  if (mends_ && !limit.with_holes) cut_at_hole(entries, from);
  if (limit.for_copy) cut_gap_at_epoch(entries, record_.epochs);
  for (Entry& entry : entries) {
    // A copy that ends in a gap must know which epoch it has reached.
    if (!entry.batch) entry.epoch = epoch_before(record_.epochs, entry.end);
  }
  return std::move(entries);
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
               record_.losses,
               {},
               record_.holes,
               record_.mended,
               record_.mended_end,
               record_.lost - std::min(record_.lost, lost_before_)};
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
  if (!mends_) write_off({0, UINT64_MAX});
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
  StoredBatches all = batches();
  all.tail = UINT64_MAX;
  WEIR_TRY(all.scan(record_.tail, [&](const Stamp& stamp, std::string_view batch) {
    if (stamp.first > record_.tail) note_damage(record_.tail, stamp.first);
    if (stamp.epoch > record_.epochs.back().number) {
      record_.epochs.push_back({stamp.epoch, stamp.first});
    }
    record_.tail = stamp.end;
    record_.tail_bytes = stamp.bytes_before + Stamp::bytes + batch.size();
    record_.last_commit = stamp.committed;
    return true;
  }));
  if (mark) {
    if (mark->tail > record_.tail) note_damage(std::exchange(record_.tail, mark->tail), mark->tail);
    if (mark->epochs.back().number > record_.epochs.back().number) {
      record_.epochs.push_back(mark->epochs.back());
    }
    record_.tail_bytes = std::max(record_.tail_bytes, mark->tail_bytes);
  }
  for (const auto& [name, cursor] : cursors_) {
    const uint64_t reached = std::max(cursor.offset, cursor.limit);
    if (reached > record_.tail) note_damage(std::exchange(record_.tail, reached), reached);
  }
  confirmed_ = extent();
  return !mark || record_.tail != recorded_tail;
}

void Log::start_epoch(uint64_t skipped) {
  const uint64_t number = record_.epochs.empty() ? 1 : record_.epochs.back().number + 1 + skipped;
  // An epoch in which nothing was stored cannot be in any reader's way.
  if (!record_.epochs.empty() && record_.epochs.back().first == record_.tail) {
    record_.epochs.pop_back();
  }
  push_bounded(change().epochs, {number, record_.tail}, most_epochs_kept);
}

Space Log::space_of(uint64_t end) const {
  return end > record_.space_from ? record_.space : shared_space;
}

void Log::put_fingerprint(const Stamp& stamp, const Batch& batch) {
  std::string content;
  put_fixed(content, checksum(batch.bytes()));
  staged_.changes.push_back(
      {fingerprint_space, keys::batch(record_.number, stamp.end - 1), stamp.with(content)});
}

Entry Log::append(BatchPtr batch, PayloadPtr events, Timestamp now, bool relayed) {
  // Commit times never go back, whatever the clock does, so that they can be searched.
  change().last_commit = std::max(record_.last_commit, now);
  Entry entry{record_.tail,
              record_.tail + batch->count(),
              record_.epochs.back().number,
              record_.last_commit,
              std::move(batch),
              std::move(events)};
  const Stamp stamp{entry.first, entry.end, entry.epoch, entry.committed, record_.tail_bytes};
  std::string value = stamp.with(entry.batch->bytes());
  // Only a batch that another tier has, or will have, can be found there.
  if (mends_ && (relayed || record_.stream.tier != Tier::local || cursors_.contains(merge_cursor)))
    put_fingerprint(stamp, *entry.batch);
  if (entry.committed - rate_since_ > 1min) {
    rate_since_ = entry.committed;
    rate_bytes_ = 0;
  }
  rate_bytes_ += value.size();
  record_.tail = entry.end;
  record_.tail_bytes += value.size();
  staged_.batch_bytes += entry.batch->bytes().size();
  staged_.changes.push_back(
      {record_.space, keys::batch(record_.number, entry.end - 1), std::move(value)});
  return entry;
}

void Log::append_copy(const Entry& entry) {
  change();
  // As a primary it may have begun epochs in which it stored nothing.
  while (record_.epochs.size() > 1 && record_.epochs.back().first == record_.tail)
    record_.epochs.pop_back();
  if (entry.epoch > record_.epochs.back().number) {
    push_bounded(record_.epochs, {entry.epoch, record_.tail}, most_epochs_kept);
  }
  if (entry.batch) {
    append(entry.batch, nullptr, entry.committed, true);
  } else if (entry.gap == GapCause::damaged) {
    note_loss(std::exchange(record_.tail, entry.end), entry.end);
  } else {
    record_.head = record_.tail = entry.end;
    record_.head_bytes = record_.tail_bytes;
  }
}

void Log::start_epoch_after(uint64_t original_epoch) {
  const uint64_t number = std::max(original_epoch, record_.epochs.back().number) + 1;
  push_bounded(change().epochs, {number, record_.tail}, most_epochs_kept);
}

void Log::set_guarded(bool guarded) {
  if (guarded != is_guarded()) change().commit_mark = guarded ? tail() : no_commit_mark;
}

bool Log::raise_commit_mark(uint64_t offset) {
  return std::exchange(record_.commit_mark, std::max(record_.commit_mark, offset)) < offset;
}

void Log::save_commit_mark() {
  if (saved_commit_mark_ != record_.commit_mark) change();
}

Result<> Log::truncate(uint64_t offset, const std::function<Result<>(const Batch&)>& visit) {
  WEIR_LET(first, stamp_at(offset));
  for (uint64_t from = offset; from < tail();) {
    WEIR_LET(entries, batches().read(from, {UINT64_MAX, 4 * mib, true}));
    for (const Entry& entry : entries) {
      if (entry.batch) WEIR_TRY(visit(*entry.batch));
      staged_.changes.push_back({space_of(entry.end), keys::batch(record_.number, entry.end - 1)});
      from = entry.end;
    }
  }
  WEIR_TRY(batches().scan_fingerprints(offset, [&](const Stamp& stamp, uint64_t /*checksum*/) {
    staged_.changes.push_back({fingerprint_space, keys::batch(record_.number, stamp.end - 1)});
    return true;
  }));
  forget_damage({offset, UINT64_MAX});
  ++change().truncations;
  record_.tail = offset;
  record_.tail_bytes = first.bytes_before;
  record_.space_from = std::min(record_.space_from, offset);
  while (record_.epochs.size() > 1 && record_.epochs.back().first >= offset)
    record_.epochs.pop_back();
  staged_.sync = staged_.sync_marks = true;
  return {};
}

void Log::renew(Id id) {
  record_.id = id;
  record_.start = record_.head = record_.tail;
  record_.head_bytes = record_.tail_bytes;
  record_.losses.clear();
  record_.next_producer_page.clear();
  record_.commit_mark = no_commit_mark;
  start_epoch();
  for (const auto& [name, cursor] : cursors_)
    put_cursor(name, {cursor.mode, record_.tail, record_.tail, 0, cursor.generation + 1});
}

void Log::rename(StreamName stream, uint32_t partition) {
  record_.stream = std::move(stream);
  change().partition = partition;
  inherited_end_ = record_.tail;
}

void Log::reserve(const std::string& cursor, const std::string& node, uint64_t end) {
  uint64_t& reserved = reservations_[{cursor, node}];
  reserved = std::max(reserved, end);
}

uint64_t Log::reserved_by_others(const std::string& cursor, const std::string& node) const {
  uint64_t end = inherited_end_;
  for (const auto& [by, reserved] : reservations_) {
    if (by.first == cursor && by.second != node) end = std::max(end, reserved);
  }
  return end;
}

void Log::count_unstored(uint64_t filtered, uint64_t duplicates) {
  record_.filtered += filtered;
  change().duplicates += duplicates;
}

void Log::put_cursor(const std::string& name, const Cursor& cursor) {
  if (const Cursor* before = find_cursor(name);
      before != nullptr && before->copied != cursor.copied)
    cursors_with_spare_.erase(name);
  cursors_[name] = cursor;
  changed_cursors_.insert(name);
  staged_.logs.insert(record_.number);
}

void Log::remove_cursor(const std::string& name) {
  changed_cursors_.insert(name);
  staged_.logs.insert(record_.number);
  cursors_.erase(name);
}

void Log::remove_cursors(const std::function<bool(const std::string&, const Cursor&)>& test) {
  for (const auto& [name, cursor] : std::map(cursors_)) {
    if (test(name, cursor)) remove_cursor(name);
  }
}

bool Log::wants_own_space(uint64_t bytes_a_minute) const {
  return record_.space == shared_space && rate_bytes_ >= bytes_a_minute;
}

void Log::move_to_space(Space space) {
  record_.space = space;
  change().space_from = record_.tail;
}

Result<> Log::purge_until(const Test& test) {
  const auto* holder = slowest_holder();
  const uint64_t limit =
      std::min(readable_end(), holder == nullptr ? UINT64_MAX : holder->second.offset);
  if (limit <= head()) return {};
  WEIR_LET(first_kept, search(limit, test));
  head_time_ = std::min(first_kept.committed, record_.last_commit);
  if (first_kept.first <= head()) return {};
  record_.head = first_kept.first;
  change().head_bytes = std::max(record_.head_bytes, first_kept.bytes_before);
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

bool Log::stage() {
  for (const std::string& name : std::exchange(changed_cursors_, {})) {
    const Cursor* cursor = find_cursor(name);
    const auto stored = cursor == nullptr ? std::nullopt : std::optional(encode(*cursor));
    staged_.put(keys::record(keys::Record::cursor, record_.number, name), stored);
    if (!stored) cursors_with_spare_.erase(name);
    if (!stored || cursors_with_spare_.insert(name).second)
      staged_.put(keys::record(keys::Record::spare_cursor, record_.number, name), stored);
  }
  if (!std::exchange(record_changed_, false)) return false;
  remove_range(record_.holes, {0, record_.head});
  awaited_ = is_awaited();
  staged_.put(keys::record(keys::Record::log, record_.number), encode(record_));
  saved_commit_mark_ = record_.commit_mark;
  LogRecord mark = record_;
  mark.epochs = {record_.epochs.back()};
  mark.losses.clear();
  mark.holes.clear();
  staged_.marks.emplace_back(record_.number, encode(mark));
  // Neither a mark nor a dropped table may get ahead of the cursors that allowed the purge.
  if (record_.head != confirmed_.head) staged_.sync = true;
  writing_ = extent();
  return true;
}

void Log::sweep(uint64_t least_bytes) {
  // Fingerprints are small, and each freeing of them takes a compaction.
  if (mends_ && least_bytes == 0 && confirmed_.head_bytes >= fingerprints_swept_bytes_ + 1 * mib) {
    fingerprints_swept_bytes_ = confirmed_.head_bytes;
    staged_.discards.push_back({fingerprint_space, keys::batch(record_.number, 0),
                                keys::batch(record_.number, confirmed_.head)});
  }
  if (swept_.head == confirmed_.head || confirmed_.head_bytes - swept_.head_bytes < least_bytes)
    return;
  const std::string from = keys::batch(record_.number, 0);
  const std::string to = keys::batch(record_.number, confirmed_.head);
  if (record_.space != shared_space && swept_.head < record_.space_from)
    staged_.discards.push_back({shared_space, from, to});
  staged_.discards.push_back({record_.space, from, to});
  swept_ = confirmed_;
}

}  // namespace weir::streams
