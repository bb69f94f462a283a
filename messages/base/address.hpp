#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "messages/base/result.hpp"

namespace weir {

/// A TCP endpoint as users write it.
struct Address {
  std::string host;
  uint16_t port = 0;

  /// Reads "HOST:PORT" or "[IPV6]:PORT".
  static Result<Address> parse(std::string_view text);

  [[nodiscard]] std::string text() const;
  bool operator==(const Address&) const = default;
};

}  // namespace weir
