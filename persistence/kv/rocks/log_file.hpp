#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "persistence/kv/rocks/seal.hpp"

/// RocksDB's write-ahead logs and its manifest, read without RocksDB. Both are made of 32KiB
/// blocks, and those of frames with a header each. RocksDB takes a damaged header for the end of
/// the file, and a damaged frame costs it the rest of the block at best.
namespace weir::rocks {

/// Where the first frame begins whose header is wrong, or that the file's end cuts short.
std::optional<size_t> first_broken_frame(std::string_view file);

/// Closes a commit of so many entries. It is only in the write-ahead log.
std::string seal_commit_end(uint64_t version, uint64_t entries);

/// What is sound in a write-ahead log.
class WriteAheadLog {
 public:
  /// Whether RocksDB would stop at a broken frame that has finished commits behind it. A crash
  /// can only cut the last commit short.
  static bool hides_commits(std::string_view file);

  explicit WriteAheadLog(std::string_view file);
  WriteAheadLog(const WriteAheadLog&) = delete;
  WriteAheadLog& operator=(const WriteAheadLog&) = delete;

  /// In order. The last commit is there whole or not at all, since it may never have finished.
  [[nodiscard]] const std::vector<Sealed>& entries() const { return entries_; }
  [[nodiscard]] bool lacks_entries() const { return lacks_entries_; }

 private:
  std::string content_;
  std::vector<Sealed> entries_;
  bool lacks_entries_ = false;
};

}  // namespace weir::rocks
