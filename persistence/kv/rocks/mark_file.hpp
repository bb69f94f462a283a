#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "messages/base/file.hpp"

namespace weir::rocks {

/// Numbered records in slots of fixed size, each with its own checksum, overwritten in place.
class MarkFile {
 public:
  static Result<MarkFile> open(const std::string& path);

  [[nodiscard]] Result<std::vector<std::string>> read() const;
  Result<> write(uint32_t number, std::string_view mark) const;
  Result<> sync() const { return file_.sync(); }

 private:
  explicit MarkFile(File file) : file_(std::move(file)) {}

  File file_;
};

}  // namespace weir::rocks
