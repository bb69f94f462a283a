#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "config/option.hpp"
#include "messages/base/result.hpp"

namespace weir {

class Reactor;

/// Files in directories, somewhere. Paths are relative, with slashes. Every call blocks, and what
/// one has done is durable and seen by the next, from any machine.
class ObjectStore {
 public:
  using Opener = std::function<std::unique_ptr<ObjectStore>()>;
  /// Asked while a file is on its way.
  using Cancelled = std::function<bool()>;
  static constexpr uint64_t max_file_bytes = 1ULL << 30U;

  virtual ~ObjectStore() = default;

  /// The file appears whole or not at all, in a directory that exists. Until then its bytes may be
  /// kept at `draft`. An error has `LikelyCause::size` if the file was refused as too large.
  virtual Result<> put(const std::string& path, std::string_view bytes, const std::string& draft,
                       const Cancelled& cancelled) = 0;
  /// `Code::not_found` if there is no such file.
  virtual Result<std::string> get(const std::string& path) = 0;
  /// The names in a directory, in any order; none if it does not exist.
  virtual Result<std::vector<std::string>> list(const std::string& directory) = 0;
  /// With those above it.
  virtual Result<> make_directory(const std::string& directory) = 0;
  /// A file, or a directory with all that is in it. It need not exist.
  virtual Result<> remove(const std::string& path) = 0;
};

inline Error refused_as_too_large(const std::string& server) {
  return {
      Code::invalid, server + " refused a file as too large", {.likely_cause = LikelyCause::size}};
}

/// `root` is absolute.
std::unique_ptr<ObjectStore> directory_store(std::string root);
/// `root` is "BUCKET/PREFIX".
std::unique_ptr<ObjectStore> s3_store(const std::string& root, const Setting& options,
                                      Reactor& reactor);
/// `root` is "http://HOST:PORT/PATH".
std::unique_ptr<ObjectStore> webhdfs_store(const std::string& root, const Setting& options,
                                           Reactor& reactor);

}  // namespace weir
