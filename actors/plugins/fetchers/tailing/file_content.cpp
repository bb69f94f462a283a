#include "actors/plugins/fetchers/tailing/file_content.hpp"

#include <fcntl.h>

#include <algorithm>
#include <array>

namespace weir {
namespace {

constexpr size_t inflated_at_once = 64 * kib;

}  // namespace

Result<FileContent> FileContent::open(const FileFacts& wanted) {
  using std::literals::operator""sv;
  WEIR_LET(file, File::open(wanted.path, O_RDONLY | O_NONBLOCK));
  WEIR_LET(facts, examine(file));
  if (!facts.identity.is_still(wanted.identity))
    return fail(Code::not_found, wanted.path + " has been replaced");
  WEIR_LET(head, file.read_at(0, 8));
  FileContent content(std::move(file), std::move(facts));
  if (head.starts_with("\x1F\x8B")) content.format_ = Compression::gzip;
  // The second is a frame to skip, with which pzstd begins.
  if (head.starts_with("\x28\xB5\x2F\xFD") || head.starts_with("\x50\x2A\x4D\x18"))
    content.format_ = Compression::zstd;
  constexpr std::array others{"\xFD\x37zXZ"sv, "BZh91AY"sv, "PK\x03\x04"sv, "\x04\x22\x4D\x18"sv};
  content.compressed_ = content.format_ || std::ranges::any_of(others, [&](std::string_view magic) {
                          return head.starts_with(magic);
                        });
  return content;
}

Result<std::string> FileContent::read_at(uint64_t offset, size_t size) {
  if (!format_) return file_->read_at(offset, size);
  if (!inflater_ || offset < window_at_) {
    inflater_ = Inflater::of(*format_, [file = file_, at = uint64_t{0}]() mutable {
      auto piece = file->read_at(at, inflated_at_once);
      if (piece) at += piece->size();
      return piece;
    });
    window_.clear();
    window_at_ = 0;
  }
  for (bool more = true; more && window_at_ + window_.size() < offset + size;) {
    const uint64_t passed = std::min<uint64_t>(offset - window_at_, window_.size());
    const uint64_t dropped = passed - std::min(passed, sample_bytes);
    window_.erase(0, dropped);
    window_at_ += dropped;
    const auto inflated = inflater_->read(window_, inflated_at_once);
    if (!inflated) {
      inflater_.reset();
      return fail(inflated.error().within("cannot inflate " + facts_.path));
    }
    more = *inflated;
  }
  return window_.substr(std::min<uint64_t>(offset - window_at_, window_.size()), size);
}

Result<uint64_t> FileContent::size() {
  if (!format_) return file_->size();
  WEIR_TRY(read_at(INT64_MAX, 1));
  return window_at_ + window_.size();
}

Result<bool> FileContent::is_start_of(FileContent& whole) {
  const auto agree_at = [&](uint64_t offset, uint64_t most) -> Result<bool> {
    WEIR_LET(own, read_at(offset, most));
    WEIR_LET(other, whole.read_at(offset, own.size()));
    return own == other;
  };
  WEIR_LET(alike, agree_at(0, sample_bytes));
  if (!alike) return false;
  WEIR_LET(end, size());
  return agree_at(end - std::min(end, sample_bytes), std::min(end, sample_bytes));
}

}  // namespace weir
