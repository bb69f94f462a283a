#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "messages/base/result.hpp"

/// The compressed formats that standard tools read.
namespace weir {

enum class Compression : uint8_t { zstd, gzip };

/// Appends one frame or member. Several in a row are a valid file too.
void put_compressed(std::string& out, Compression format, std::string_view bytes);

/// `Code::full` if there are more than `max_bytes`, and `Code::damaged` as below.
Result<std::string> inflate(Compression format, std::string bytes, uint64_t max_bytes);

/// Inflates a file piece by piece, so that what it claims to hold is never allocated.
class Inflater {
 public:
  /// Gives the file's next bytes, and none at its end.
  using Supply = std::function<Result<std::string>()>;

  static std::unique_ptr<Inflater> of(Compression format, Supply supply);
  static std::unique_ptr<Inflater> of(Compression format, std::string file);

  virtual ~Inflater() = default;
  /// Appends at most `bytes`. False once all is out; `Code::damaged` if it is cut short or corrupt.
  virtual Result<bool> read(std::string& out, size_t bytes) = 0;
};

}  // namespace weir
