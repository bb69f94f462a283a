#include "actors/plugins/forwarders/archive_writer.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"

namespace weir::archive {
namespace {

constexpr const char* notes = "_writers";
constexpr const char* drafts = "_drafts";
constexpr Duration note_retention = 7 * 24h;
constexpr size_t frame_bytes = 4 * mib;
/// So that catching up after a long pause can be interrupted.
constexpr std::chrono::minutes most_minutes_at_once = 4h;

std::string inside(std::string_view directory, std::string_view name) {
  return fmt::format("{}/{}", directory, name);
}

Failure give_way(const std::string& writer) {
  return fail(Code::interrupted, "waiting for {} to finish a file", writer);
}

}  // namespace

Result<> Writer::load() {
  if (loaded_) return {};
  WEIR_TRY(store_->make_directory(notes));
  WEIR_TRY(store_->make_directory(drafts));
  // With its draft gone, a rename that is still on its way can no longer succeed.
  WEIR_TRY(store_->remove(inside(drafts, settings_.name)));
  const std::string path = inside(notes, settings_.name);
  const auto text = store_->get(path);
  if (!text && text.error().code != Code::not_found) return fail(text.error());
  auto kept = text ? WriterNote::parse(*text) : WriterNote();
  if (!kept) return fail(kept.error().within(path));
  WEIR_LET(finished, has_file(*kept));
  if (finished) kept->raise(kept->added);
  WEIR_LET(newest, newest_minute(*store_));
  note_ = {kept->written, std::max(kept->minute, newest.value_or(Minute())), kept->marks};
  open_ = {};
  loaded_ = true;
  return {};
}

Result<bool> Writer::has_file(const WriterNote& note) {
  if (note.file.empty()) return false;
  WEIR_LET(names, store_->list(path_of(note.minute)));
  return contains(names, note.file);
}

Result<> Writer::save() {
  // Fewer events would not make the note smaller.
  return store_
      ->put(inside(notes, settings_.name), note_.text(), inside(drafts, settings_.name),
            [] { return false; })
      .map_error([](const Error& error) {
        return Error{error.code, error.message};
      });
}

Result<std::map<std::string, WriterNote>> Writer::read_other_notes() {
  std::map<std::string, WriterNote> busy;
  WEIR_LET(names, store_->list(notes));
  alone_ = names.size() <= 1;
  for (const std::string& name : names) {
    if (name == settings_.name || name.starts_with('.')) continue;
    const auto note = store_->get(inside(notes, name)).and_then(WriterNote::parse);
    if (!note && note.error().code == Code::not_found) continue;
    if (!note) return fail(note.error().within(inside(notes, name)));
    WEIR_LET(finished, has_file(*note));
    note_.raise(note->marks);
    if (finished) note_.raise(note->added);
    note_.minute = std::max(note_.minute, note->minute);
    const Duration age = clock_() - note->written;
    if (!finished && !note->file.empty() && age < upload_deadline) busy[name] = *note;
    if (age < note_retention) continue;
    WEIR_TRY(store_->remove(inside(drafts, name)));
    WEIR_TRY(store_->remove(inside(notes, name)));
  }
  return busy;
}

Result<> Writer::open_minute(const std::map<std::string, WriterNote>& busy) {
  if (open_ == note_.minute) return {};
  for (const auto& [name, note] : busy) {
    if (note.minute < note_.minute) return give_way(name);
  }
  WEIR_LET(newest, newest_minute(*store_));
  const Minute first = std::max(newest ? *newest + 1min : note_.minute,
                                minute_of(Timestamp(note_.minute) - settings_.retention));
  for (Minute minute = first; minute <= note_.minute; minute += 1min) {
    if (minute - first == most_minutes_at_once)
      return fail(Code::interrupted, "adding the minutes that have passed");
    WEIR_TRY(store_->make_directory(path_of(minute)));
  }
  open_ = note_.minute;
  return {};
}

std::string Writer::encode(const Delivery& delivery, WriterNote::Marks& added) const {
  std::string file;
  std::string lines;
  for (const Slice& slice : delivery) {
    const std::string source = slice.producer.hex();
    const WriterNote::Marks& latest = added.contains(source) ? added : note_.marks;
    const uint64_t archived = latest.contains(source) ? latest.at(source).end : 0;
    if (archived >= slice.first_number + slice.end) continue;
    added[source] = {slice.first_number + slice.end, clock_()};
    slice.events->for_each(slice.begin, slice.end, [&](uint32_t index, const Event& event) {
      if (slice.first_number + index < archived) return;
      put_exact_json(lines, event);
      lines.push_back('\n');
      if (lines.size() < frame_bytes) return;
      put_compressed(file, settings_.format, lines);
      lines.clear();
    });
  }
  if (!lines.empty()) put_compressed(file, settings_.format, lines);
  return file;
}

/// `Code::stale` if the others' notes have outdated what it meant to do.
Result<> Writer::try_to_add(const Delivery& delivery) {
  WEIR_TRY(load());
  const std::string file = encode(delivery, note_.added);
  if (file.empty()) return {};
  // Files are named by this time, so that their names are in the order of their events.
  note_.written = std::max(clock_(), note_.written + 1us);
  const Minute minute = note_.minute = std::max(note_.minute, minute_of(note_.written));
  note_.file = fmt::format("{}-{}{}", note_.written.time_since_epoch() / 1us, settings_.name,
                           ending_of(settings_.format));
  WEIR_TRY(save());
  const WriterNote::Marks before = note_.marks;
  WEIR_LET(busy, read_other_notes());
  bool outdated = note_.minute != minute;
  for (const auto& [source, mark] : note_.added) {
    for (const auto& [name, note] : busy) {
      if (note.added.contains(source)) return give_way(name);
    }
    outdated = outdated ||
               (note_.marks.contains(source) &&
                (!before.contains(source) || before.at(source).end != note_.marks.at(source).end));
  }
  if (outdated) return fail(Code::stale, "another writer was quicker");
  WEIR_TRY(open_minute(busy));
  // It gives up well before the other writers stop waiting, and close the minute without its file.
  const auto late = [&] { return !alone_ && clock_() - note_.written > upload_deadline * 3 / 4; };
  const Result<> added =
      store_->put(inside(path_of(minute), note_.file), file, inside(drafts, settings_.name), late);
  if (!added && late())
    return fail({Code::unavailable,
                 "a file took longer than other writers wait",
                 {.likely_cause = LikelyCause::size}});
  WEIR_TRY(added);
  note_.raise(note_.added);
  return {};
}

Result<> Writer::add(const Delivery& delivery) {
  while (true) {
    Result<> outcome = try_to_add(delivery);
    note_.file.clear();
    note_.added.clear();
    if (outcome) return {};
    const Code code = outcome.error().code;
    loaded_ = code == Code::stale || code == Code::interrupted;
    // It takes back what it has announced, so that nobody waits for that.
    if (loaded_) WEIR_TRY(save());
    if (code != Code::stale) return outcome;
  }
}

Result<> Writer::maintain() {
  const auto step = [&]() -> Result<> {
    WEIR_TRY(load());
    note_.written = std::max(clock_(), note_.written);
    const Minute minute = note_.minute = std::max(note_.minute, minute_of(note_.written));
    WEIR_TRY(save());
    WEIR_LET(busy, read_other_notes());
    if (note_.minute != minute) return fail(Code::interrupted, "another writer is ahead");
    WEIR_TRY(open_minute(busy));
    if (settings_.retention >= forever) return {};
    return remove_before(*store_, minute_of(clock_() - settings_.retention));
  };
  Result<> outcome = step();
  if (!outcome && outcome.error().code != Code::interrupted) loaded_ = false;
  return outcome;
}

}  // namespace weir::archive
