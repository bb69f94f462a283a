#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "messages/base/file.hpp"

namespace weir {

/// A file that whole lines are appended to, and that never keeps half of one.
///
/// While it is open, a note in the data directory says from where on the content is Weir's. A half
/// line after that point is from a crash, and is cut off: its cursor had not moved, so it comes
/// again. A half line without a note is someone else's, and gets a newline.
class OutputFile {
 public:
  /// Creates missing directories.
  static Result<OutputFile> open(const std::string& path, std::string note_path);
  static Result<OutputFile> standard_output();

  /// Appends all of the blocks or, to a regular file, nothing.
  Result<> append(std::span<const std::string_view> blocks);

  /// Whether its path now names another file or none, as after a rotation.
  [[nodiscard]] bool replaced() const;

  /// The file to sync, or null if that has no meaning for it.
  [[nodiscard]] std::shared_ptr<const File> syncable() const { return regular_ ? file_ : nullptr; }

  /// Says that all is written and synced.
  void remove_note() const;

 private:
  static Result<OutputFile> adopt(File file, std::string note_path);
  Result<> mend() const;

  std::shared_ptr<const File> file_;
  std::string note_path_;
  bool regular_ = false;
  uint64_t device_ = 0;
  uint64_t inode_ = 0;
};

}  // namespace weir
