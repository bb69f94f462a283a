#pragma once

#include <memory>
#include <optional>
#include <string>

#include "actors/plugins/fetchers/tailing/file_facts.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/compression.hpp"

namespace weir {

/// The bytes of an open file, inflated if it is gzip or zstd. Those are quick only to read
/// forwards.
class FileContent {
 public:
  /// How much of its start, and of what comes before an offset, stands for a content.
  static constexpr uint64_t sample_bytes = 1 * kib;

  /// `Code::not_found` if that file is no longer at its path.
  static Result<FileContent> open(const FileFacts& wanted);

  [[nodiscard]] const File& file() const { return *file_; }
  /// As of its opening.
  [[nodiscard]] const FileFacts& facts() const { return facts_; }
  [[nodiscard]] bool compressed() const { return compressed_; }
  /// False if it is compressed in another way.
  [[nodiscard]] bool readable() const { return !compressed_ || format_; }

  /// Fewer than `size` bytes come back only at the end.
  Result<std::string> read_at(uint64_t offset, size_t size);
  Result<uint64_t> size();

  /// Whether `whole` starts with all of this.
  Result<bool> is_start_of(FileContent& whole);

 private:
  FileContent(File file, FileFacts facts)
      : file_(std::make_shared<File>(std::move(file))), facts_(std::move(facts)) {}

  std::shared_ptr<const File> file_;
  FileFacts facts_;
  bool compressed_ = false;
  std::optional<Compression> format_;
  std::unique_ptr<Inflater> inflater_;
  std::string window_;  ///< The newest that has been inflated.
  uint64_t window_at_ = 0;
};

}  // namespace weir
