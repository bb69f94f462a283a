#include "actors/plugins/fetchers/tailing/tailed_file.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "actors/transform/filter.hpp"
#include "messages/schemas/stored.capnp.h"
#include "messages/schemas/wire.hpp"

namespace weir {
namespace {

constexpr uint64_t hashed_bytes = FileContent::sample_bytes;

/// The coarsest of the clocks that file systems have.
constexpr Duration file_clock_tick = 2s;

/// 0 stands for no bytes, so that a new reading needs no file to start.
uint64_t hash_of(std::string_view bytes) { return bytes.empty() ? 0 : checksum(bytes); }

}  // namespace

Result<TailedFile> TailedFile::decode(std::string_view checkpoint) {
  return wire::decode<schema::StoredFile>(checkpoint, [](auto in) -> Result<TailedFile> {
    const FileFacts facts{
        std::string(wire::view(in.getPath())),
        {in.getDevice(), in.getInode(), in.getBorn()},
        in.getOffset(),
        from_nanoseconds(in.getWritten() != 0 ? in.getWritten() : in.getModified())};
    const std::string origin =
        in.getRotatedFrom().size() > 0 ? std::string(wire::view(in.getRotatedFrom())) : facts.path;
    TailedFile file(facts,
                    {origin, std::string(wire::view(in.getTarget())),
                     from_nanoseconds(in.getModified()), in.getSerial(), in.getSkipped()},
                    TextEncoding::unknown);
    file.dormant = in.getDormant();
    file.compressed_ = in.getEnded();
    file.offset_ = in.getOffset();
    file.head_hash_ = in.getHeadHash();
    file.unread_head_ = in.getUnreadHead();
    file.tail_hash_ = in.getTailHash();
    file.line_state_ = {static_cast<TextEncoding>(in.getEncoding()), in.getMidLine(),
                        static_cast<LineEnds>(in.getLineEnds())};
    if (file.offset_ == 0) file.line_state_ = {};
    return file;
  });
}

std::string TailedFile::encode() const {
  return wire::encode<schema::StoredFile>([&](auto out) {
    out.setPath(wire::data(facts_.path));
    out.setDevice(facts_.identity.device);
    out.setInode(facts_.identity.inode);
    out.setBorn(facts_.identity.born_ns);
    out.setWritten(to_nanoseconds(facts_.modified));
    if (rotated()) out.setRotatedFrom(wire::data(lineage.origin));
    out.setTarget(wire::data(lineage.target));
    out.setModified(to_nanoseconds(lineage.horizon));
    out.setSerial(lineage.serial);
    out.setSkipped(lineage.skipped);
    out.setDormant(dormant);
    out.setEnded(compressed_ && finished());
    out.setOffset(offset_);
    out.setHeadHash(head_hash_);
    out.setUnreadHead(static_cast<uint16_t>(offset_ == 0 ? unread_head_ : 0));
    out.setTailHash(tail_hash_);
    out.setEncoding(static_cast<uint8_t>(line_state_.encoding));
    out.setMidLine(line_state_.mid_line);
    out.setLineEnds(static_cast<uint8_t>(line_state_.ends));
  });
}

Result<FileContent*> TailedFile::open() {
  if (!content_) {
    WEIR_LET(content, FileContent::open(facts_));
    content_ = std::move(content);
  }
  return &*content_;
}

/// Compressors keep the time, so what was finished need not be inflated to see that it still is.
bool TailedFile::is_complete_in(const FileContent& other) const {
  return other.compressed() && finished() && settled_ && other.facts().modified == facts_.modified;
}

Result<TailedFile::Held> TailedFile::held_by(FileContent& other, uint64_t base) const {
  const uint64_t size = std::min(offset_, hashed_bytes);
  WEIR_LET(head, other.read_at(base, head_size()));
  if (head.size() < head_size()) return Held::too_short_to_tell;
  if (hash_of(head) != head_hash_) return Held::none;
  if (base == 0 && is_complete_in(other)) return Held::all;
  WEIR_LET(tail, other.read_at(base + offset_ - size, size));
  if (tail.size() < size) return Held::start;
  return hash_of(tail) == tail_hash_ ? Held::all : Held::none;
}

Result<std::optional<uint64_t>> TailedFile::base_in(FileContent& other) const {
  for (uint64_t from = 0;; from += Payload::target_bytes) {
    WEIR_LET(block, other.read_at(from, Payload::target_bytes + head_size()));
    if (block.empty()) return std::optional<uint64_t>();
    for (size_t at = block.find('\n'); at < Payload::target_bytes; at = block.find('\n', at + 1)) {
      if (hash_of(std::string_view(block).substr(at + 1, head_size())) != head_hash_) continue;
      WEIR_LET(held, held_by(other, from + at + 1));
      if (held == Held::all) return std::optional<uint64_t>(from + at + 1);
    }
  }
}

Result<bool> TailedFile::refresh(const FileFacts& facts, Timestamp now) {
  const bool same_time = facts.modified == facts_.modified;
  const bool changed = unverified_ || !same_time || facts.size != facts_.size;
  facts_.path = facts.path;
  // A write within the same tick of the clock leaves the time as it was.
  const bool doubtful = changed || (!settled_ && !compressed_ && facts.size <= hashed_bytes);
  if (doubtful && !(compressed_ && same_time && finished())) {
    WEIR_LET(content, open());
    WEIR_LET(held, held_by(*content));
    if (held != Held::all) return false;
    if (offset_ == 0) {
      WEIR_LET(head, content->read_at(0, hashed_bytes));
      unread_head_ = head.size();
      head_hash_ = hash_of(head);
    }
    if (changed) {
      compressed_ = content->compressed();
      end_ = compressed_ ? UINT64_MAX : std::max(facts.size, head_size());
    }
  }
  if (end_ < searched_until_) searched_until_ = 0;
  if (changed) changed_at_ = std::min(now, facts.modified);
  settled_ = now - changed_at_ > file_clock_tick;
  facts_ = facts;
  unverified_ = false;
  return true;
}

Result<> TailedFile::move_into(FileContent other, bool shorter, uint64_t base, Timestamp now) {
  const bool complete = base == 0 && is_complete_in(other);
  WEIR_LET(end, shorter               ? other.size()
                : !other.compressed() ? other.facts().size
                : complete            ? offset_
                                      : UINT64_MAX);
  facts_ = other.facts();
  changed_at_ = std::min(now, facts_.modified);
  compressed_ = other.compressed();
  content_ = std::move(other);
  end_ = end;
  searched_until_ = forced_until_ = 0;
  settled_ = false;
  unverified_ = false;
  if (!shorter && base == 0) return {};
  // From 0, so that the head is hashed anew.
  const uint64_t read = std::exchange(offset_, 0);
  auto moved = move_to(shorter ? end : base + read);
  if (!moved) offset_ = read;
  return moved;
}

Result<> TailedFile::move_to(uint64_t offset) {
  const uint64_t size = std::min(offset, hashed_bytes);
  WEIR_LET(content, open());
  if (offset_ < hashed_bytes || offset < hashed_bytes) {
    WEIR_LET(head, content->read_at(0, size));
    head_hash_ = hash_of(head);
  }
  WEIR_LET(tail, content->read_at(offset - size, size));
  tail_hash_ = hash_of(tail);
  offset_ = offset;
  unread_head_ = 0;
  return {};
}

void TailedFile::change_origin(const std::string& origin) {
  if (!rotated()) facts_.path = origin;
  lineage.origin = origin;
  lineage.target = real_path(origin);
}

/// A writer that goes on at its old offset after a truncation leaves zeros in front of its lines.
Result<> TailedFile::skip_hole(size_t unit) {
  const off_t data_at = compressed_ ? 0
                                    : ::lseek(content_.value().file().descriptor(),
                                              static_cast<off_t>(offset_), SEEK_DATA);
  if (data_at < 0 && errno == ENXIO) return move_to(end_);
  const uint64_t from = std::max(offset_, data_at < 0 ? 0 : static_cast<uint64_t>(data_at));
  WEIR_LET(block, content_.value().read_at(from, Payload::target_bytes));
  const uint64_t end = from + std::min(block.find_first_not_of('\0'), block.size());
  return move_to(end - (end - offset_) % unit);
}

bool TailedFile::is_due(Timestamp now, Duration patience) const {
  return !finished() && !unverified_ &&
         (has_unsearched() ||
          (end_ != forced_until_ && (compressed_ || now - changed_at_ >= patience)));
}

Result<TailedFile::Reading> TailedFile::read(const Format& format, Timestamp now,
                                             Duration patience) {
  const bool force = !has_unsearched() && is_due(now, patience);
  const uint64_t before = std::min(offset_, hashed_bytes);
  // A long line is read again from its start, in steps that double.
  const uint64_t wanted =
      std::min(std::max(Payload::target_bytes, 2 * (std::max(searched_until_, offset_) - offset_)),
               end_ - offset_);
  WEIR_LET(content, open());
  WEIR_LET(block, content->read_at(offset_ - before, before + wanted));
  // The same read proves that the file was not truncated and written again since the last look.
  if (block.size() < before || hash_of(std::string_view(block).substr(0, before)) != tail_hash_ ||
      (offset_ == 0 && hash_of(std::string_view(block).substr(0, unread_head_)) != head_hash_)) {
    unverified_ = true;
    return fail(Code::not_found, facts_.path + " has been overwritten");
  }
  const std::string_view input = std::string_view(block).substr(before);
  const uint64_t end = offset_ + input.size();
  if (input.size() < wanted) end_ = end;

  const bool unknown = line_state_.encoding == TextEncoding::unknown;
  LineSplitter splitter(format.max_event_bytes, LineSplitter::Overlong::cut, line_state_,
                        format.style);
  if (input.starts_with(std::string_view("\0\0\0\0", unknown ? 4 : splitter.charset().unit()))) {
    if (unknown) line_state_.encoding = after_hole_;
    WEIR_TRY(skip_hole(LineSplitter(0, {}, line_state_, format.style).charset().unit()));
    return Reading{.advanced = true};
  }

  AttributeList attributes;
  attributes.add("file", lineage.origin);
  if (format.with_id) {
    const std::string id =
        fmt::format("{} {}.{}", lineage.serial, facts_.identity.inode, facts_.identity.born_ns);
    attributes.add(file_id_attribute, std::string_view(id));
  }
  PayloadBuilder builder;
  const bool forced = force && end >= end_;
  const size_t consumed =
      splitter.split(input, forced ? LineSplitter::Rest::force : LineSplitter::Rest::wait,
                     {EventKind::log, now, attributes.view()}, builder);
  searched_until_ = end;
  if (forced) forced_until_ = end;
  if (consumed == 0) return Reading{.advanced = compressed_ && finished()};
  line_state_ = splitter.state();
  const std::string_view seen = std::string_view(block).substr(0, before + consumed);
  if (offset_ < hashed_bytes) head_hash_ = hash_of(seen.substr(0, hashed_bytes));
  tail_hash_ = hash_of(seen.substr(seen.size() - std::min(seen.size(), hashed_bytes)));
  offset_ += consumed;
  return Reading{builder.empty() ? nullptr : builder.finish(), true};
}

}  // namespace weir
