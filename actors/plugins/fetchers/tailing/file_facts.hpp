#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "messages/base/file.hpp"
#include "messages/base/time.hpp"

/// What the file fetcher can learn of a file without reading it.
namespace weir {

/// Tells files apart. Inode numbers are recycled, so the birth time counts too where there is one.
struct FileIdentity {
  uint64_t device = 0;
  uint64_t inode = 0;
  int64_t born_ns = 0;

  auto operator<=>(const FileIdentity&) const = default;

  /// Device numbers can change when a machine restarts; an inode with its birth time is enough.
  [[nodiscard]] bool is_still(const FileIdentity& other) const {
    return inode == other.inode && born_ns == other.born_ns &&
           (born_ns != 0 || device == other.device);
  }
};

struct FileFacts {
  std::string path;
  FileIdentity identity;
  uint64_t size = 0;
  Timestamp modified;
  bool linked = true;  ///< False once it has been deleted.
  bool regular = true;
  bool directory = false;
  bool copied = false;  ///< It has a time from before its birth, as `cp -p` and `mv` leave it.
};

/// Links are followed. `Code::not_found` if there is nothing.
Result<FileFacts> examine(const std::string& path);
Result<FileFacts> examine(const File& file);

/// With its links resolved, as far as they lead somewhere.
std::string real_path(const std::string& path);

/// With the slash at its end.
inline std::string folder_of(const std::string& path) {
  return path.substr(0, path.rfind('/') + 1);
}
inline std::string file_name_of(const std::string& path) {
  return path.substr(path.rfind('/') + 1);
}

}  // namespace weir
