#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "messages/base/result.hpp"

namespace weir {

/// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(std::exchange(other.number_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor();

  explicit operator bool() const { return number_ >= 0; }
  [[nodiscard]] int get() const { return number_; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

/// An open file whose errors name its path.
class File {
 public:
  /// `flags` and `mode` are those of open(2).
  static Result<File> open(std::string path, int flags, unsigned mode = 0666);

  File(std::string path, Descriptor descriptor)
      : path_(std::move(path)), descriptor_(std::move(descriptor)) {}

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] int descriptor() const { return descriptor_.get(); }

  [[nodiscard]] Result<uint64_t> size() const;

  /// Fewer than `size` bytes come back only at the end of the file.
  [[nodiscard]] Result<std::string> read_at(uint64_t offset, size_t size) const;
  Result<> write_at(uint64_t offset, std::string_view bytes) const;
  Result<> write(std::string_view bytes) const;
  Result<> truncate(uint64_t size) const;
  Result<> sync() const;

 private:
  std::string path_;
  Descriptor descriptor_;
};

/// Reads a whole file, which may be a pipe. A missing file is `Code::not_found`.
Result<std::string> read_file(const std::string& path, size_t max_bytes);

/// The same, with `otherwise` in place of a missing file. Any other failure stays one.
Result<std::string> read_file_or(const std::string& path, size_t max_bytes, std::string otherwise);

/// Replaces a file so that a crash leaves the old content or the new.
Result<> replace_file(const std::string& path, std::string_view content, unsigned mode = 0666);

/// Makes the directory entry of `path` durable.
Result<> sync_parent(const std::string& path);

/// Like `mkdir -p`, and durable.
Result<> make_directories(const std::string& path);

}  // namespace weir
