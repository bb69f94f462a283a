#include "persistence/kv/rocks/log_file.hpp"

#include <algorithm>

#include "messages/base/bytes.hpp"
#include "messages/base/units.hpp"

namespace weir::rocks {
namespace {

constexpr size_t block_bytes = 32 * kib;
constexpr size_t frame_header_bytes = 7;  // A checksum, a size and a type.
constexpr uint8_t last_frame_type = 4;    // From 1: whole, first, middle, last.
constexpr Space commit_end_space = UINT32_MAX;

/// A record that crosses into the next block is interrupted by that block's first header alone.
/// So its entries are whole again without those, whatever the headers say.
std::string join_blocks(std::string_view file, size_t from) {
  std::string joined;
  for (size_t block = from - from % block_bytes; block < file.size(); block += block_bytes) {
    const size_t begin = std::min(std::max(from, block + frame_header_bytes), file.size());
    joined.append(file.substr(begin, block + block_bytes - begin));
  }
  return joined;
}

}  // namespace

std::optional<size_t> first_broken_frame(std::string_view file) {
  for (size_t at = 0; at < file.size();) {
    const size_t room = block_bytes - at % block_bytes;
    if (room < frame_header_bytes) {
      at += room;
      continue;
    }
    ByteReader frame(file.substr(at, room));
    frame.fixed<uint32_t>();
    const auto size = frame.fixed<uint16_t>();
    const auto type = frame.fixed<uint8_t>();
    frame.take(size);
    if (!frame.ok() || type == 0 || type > last_frame_type) return at;
    at += frame_header_bytes + size;
  }
  return std::nullopt;
}

std::string seal_commit_end(uint64_t version, uint64_t entries) {
  return seal({commit_end_space, version, big_endian(entries)});
}

bool WriteAheadLog::hides_commits(std::string_view file) {
  bool found = false;
  std::optional<uint64_t> version;
  find_sealed(
      join_blocks(file, first_broken_frame(file).value_or(file.size())), [&](const Sealed& entry) {
        // The logs of 0.1.0 mark no commit's end, but a later commit shows one too.
        found = found || entry.space == commit_end_space ||
                std::exchange(version, entry.version).value_or(entry.version) != entry.version;
      });
  return found;
}

WriteAheadLog::WriteAheadLog(std::string_view file) : content_(join_blocks(file, 0)) {
  uint64_t version = 0;
  size_t commit_begin = 0;
  bool whole = true;
  find_sealed(content_, [&](const Sealed& entry) {
    if (std::exchange(version, entry.version) != entry.version) {
      lacks_entries_ = lacks_entries_ || !whole;
      commit_begin = entries_.size();
    }
    if (entry.space != commit_end_space) entries_.push_back(entry);
    whole = entry.space == commit_end_space &&
            entry.key == big_endian(uint64_t{entries_.size() - commit_begin});
  });
  if (whole) return;
  lacks_entries_ = true;
  entries_.resize(commit_begin);
}

}  // namespace weir::rocks
