#pragma once

#include <string>
#include <utility>
#include <vector>

#include "messages/base/result.hpp"

namespace weir {

/// Gathers what is wrong with a config, so that one run reports it all.
class Problems {
 public:
  explicit Problems(std::string file) : file_(std::move(file)) {}

  void add(int line, std::string message) { found_.emplace_back(line, std::move(message)); }
  [[nodiscard]] size_t count() const { return found_.size(); }

  /// One "FILE:LINE: message" a line, in the file's order.
  [[nodiscard]] Result<> result() const;

 private:
  std::string file_;
  std::vector<std::pair<int, std::string>> found_;
};

}  // namespace weir
