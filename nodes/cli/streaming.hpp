#pragma once

#include <weir/client.hpp>

#include "messages/base/result.hpp"
#include "messages/base/time.hpp"

namespace weir::cli {

/// The words of a shell command that goes on printing: `tap` or `subscribe`.
struct Streaming {
  static Result<Streaming> parse(const std::vector<std::string>& words, std::string_view usage);

  /// Whether to go on, which Ctrl-C ends too.
  [[nodiscard]] bool wanted() const;

  std::vector<std::string> subjects;
  std::string node;
  uint64_t count = UINT64_MAX;  ///< Events yet to be shown.
  Instant until = Instant::max();
};

Result<> subscribe(const client::ConnectionOptions& connection, Streaming request, bool json);

}  // namespace weir::cli
