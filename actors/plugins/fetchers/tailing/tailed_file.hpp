#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "actors/plugins/fetchers/tailing/file_content.hpp"
#include "messages/codecs/text/lines.hpp"

namespace weir {

/// The content of one file that is being read, whatever file it is in at the moment.
///
/// It knows its content by two hashes: of the first bytes, and of those just before its offset. A
/// file that fails either is another file, even with the same inode. It opens its file when needed.
class TailedFile {
 public:
  /// What it was written under, and stays wherever it goes.
  struct Lineage {
    std::string origin;    ///< The path that a pattern matched.
    std::string target;    ///< The same, with links resolved.
    Timestamp horizon;     ///< The origin's generations that are no newer are not read.
    uint64_t serial = 0;   ///< No other file has it.
    bool skipped = false;  ///< It is followed only so as not to be taken for new.
  };

  struct Format {
    uint64_t max_event_bytes = 0;
    LineSplitter::Style style;
    bool with_id = false;  ///< Whether events get `file_id_attribute`.
  };

  struct Reading {
    PayloadPtr events;      ///< Null if there was no whole line.
    bool advanced = false;  ///< Whether what it stores has changed.
  };

  /// How much of what has been read another file holds.
  enum class Held : uint8_t { none, too_short_to_tell, start, all };

  /// Starts at the beginning. `encoding` is what to assume if the start turns out to be a hole.
  TailedFile(FileFacts facts, Lineage its_lineage, TextEncoding encoding)
      : lineage(std::move(its_lineage)),
        facts_(std::move(facts)),
        end_(facts_.size),
        after_hole_(encoding) {}

  static Result<TailedFile> decode(std::string_view checkpoint);
  [[nodiscard]] std::string encode() const;

  [[nodiscard]] const FileFacts& facts() const { return facts_; }
  [[nodiscard]] uint64_t offset() const { return offset_; }
  /// Whether it has hashes by which its content can be found in another file.
  [[nodiscard]] bool has_sample() const { return head_size() > 0; }
  /// Less than this could be the start of any generation, as a header or a banner is.
  [[nodiscard]] bool is_distinct() const { return offset_ >= FileContent::sample_bytes; }
  /// How many of its first bytes it knows, and their checksum.
  [[nodiscard]] std::pair<uint64_t, uint64_t> head() const { return {head_size(), head_hash_}; }
  [[nodiscard]] TextEncoding encoding() const { return line_state_.encoding; }
  [[nodiscard]] bool rotated() const { return facts_.path != lineage.origin; }
  [[nodiscard]] bool compressed() const { return compressed_; }
  [[nodiscard]] bool finished() const { return lineage.skipped || end_ <= offset_; }
  [[nodiscard]] bool is_open() const { return content_.has_value(); }
  void close() { content_.reset(); }
  Result<FileContent*> open();

  /// Takes note of how its file is now, which may be under another name. False if it holds other
  /// content.
  Result<bool> refresh(const FileFacts& facts, Timestamp now);

  /// `base` is where in `other` it is taken to begin.
  Result<Held> held_by(FileContent& other, uint64_t base = 0) const;
  /// The start of the first line from which `other` holds all of it.
  Result<std::optional<uint64_t>> base_in(FileContent& other) const;
  /// Goes on in `other`. If that is `shorter` than the offset, the rest was read from the original.
  Result<> move_into(FileContent other, bool shorter, uint64_t base, Timestamp now);
  Result<> move_to(uint64_t offset);
  /// For when its folder has been moved.
  void change_origin(const std::string& origin);

  /// Whether `read` could find anything. A last line without its newline counts after `patience`.
  [[nodiscard]] bool is_due(Timestamp now, Duration patience) const;

  /// Reads about one batch. `Code::not_found` if its content is no longer in its file.
  Result<Reading> read(const Format& format, Timestamp now, Duration patience);

  Lineage lineage;
  /// Out of reach or no longer wanted, and kept so that it is not read twice if it comes back.
  bool dormant = false;

 private:
  [[nodiscard]] bool has_unsearched() const { return end_ > std::max(offset_, searched_until_); }
  [[nodiscard]] bool is_complete_in(const FileContent& other) const;
  [[nodiscard]] uint64_t head_size() const {
    return offset_ == 0 ? unread_head_ : std::min(offset_, FileContent::sample_bytes);
  }
  Result<> skip_hole(size_t unit);

  FileFacts facts_;
  std::optional<FileContent> content_;
  bool compressed_ = false;
  uint64_t end_ = 0;  ///< Of a compressed file, the most until it has been reached.
  uint64_t offset_ = 0;
  uint64_t searched_until_ = 0;  ///< No line ends between the offset and this.
  uint64_t forced_until_ = 0;    ///< What is left before this is half a character.
  uint64_t head_hash_ = 0;
  uint64_t tail_hash_ = 0;
  uint64_t unread_head_ = 0;  ///< While the offset is 0, how many bytes the head hash covers.
  LineSplitter::State line_state_;
  TextEncoding after_hole_;
  Timestamp changed_at_;    ///< Its time, unless that is ahead of the clock.
  bool unverified_ = true;  ///< Its hashes must be checked before it is read.
  /// It was looked at long enough after its time, that any further write must change that.
  bool settled_ = false;
};

}  // namespace weir
