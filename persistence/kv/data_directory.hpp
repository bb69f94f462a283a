#pragma once

#include <string>
#include <utility>

#include "messages/base/file.hpp"

namespace weir {

/// A node's data directory, locked for as long as this object lives.
class DataDirectory {
 public:
  static constexpr unsigned format_version = 2;

  /// Creates the directory if need be. Refuses one that is locked or from a newer format. An older
  /// one is marked with this format, so that no older release misreads what is migrated.
  static Result<DataDirectory> open(const std::string& path);

  /// The same for one that a node has used, which keeps its format. Unless it is `writable`,
  /// nothing in it changes, and only nodes are kept out.
  static Result<DataDirectory> open_existing(const std::string& path, bool writable);

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  DataDirectory(std::string path, File lock) : path_(std::move(path)), lock_(std::move(lock)) {}

  std::string path_;
  File lock_;
};

}  // namespace weir
