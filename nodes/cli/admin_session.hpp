#pragma once

#include <weir/client.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "messages/base/result.hpp"

namespace weir::cli {

/// Splits a line into words at blanks. Quotes and backslashes keep blanks in a word.
Result<std::vector<std::string>> split_words(std::string_view line);

/// An operator's connection to a node. It connects when needed, and again if the node has gone.
class AdminSession {
 public:
  explicit AdminSession(const client::ConnectionOptions& options);
  AdminSession(const AdminSession&) = delete;
  AdminSession& operator=(const AdminSession&) = delete;
  ~AdminSession();

  Result<> connect();

  /// Runs a command and prints its answer. Returns whether the answer is healthy.
  Result<bool> run(std::vector<std::string> words, bool json);

  struct Said {
    std::string json;
    std::string text;
    std::string warning;
    bool healthy = true;
  };

  /// Runs a command that answers once, and prints nothing.
  Result<Said> ask(const std::vector<std::string>& words);

  /// Prints the answer to a query of APM, which needs no admin's right.
  Result<> ask_apm(const std::string& report,
                   const std::vector<std::pair<std::string, std::string>>& parameters, bool json);

  std::vector<std::string> complete(const std::vector<std::string>& words);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::cli
