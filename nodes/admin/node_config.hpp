#pragma once

#include <memory>

#include "config/config.hpp"

namespace weir::admin {

/// The config that a node runs, as commands see it. Thread-safe; `reload` and `check` block.
class NodeConfig {
 public:
  virtual ~NodeConfig() = default;
  [[nodiscard]] virtual std::shared_ptr<const Config> current() const = 0;
  /// What `status` should note.
  [[nodiscard]] virtual std::vector<std::string> notes() const = 0;
  /// By listener, for those that have a certificate.
  [[nodiscard]] virtual std::map<std::string, Timestamp> certificate_expiries() const = 0;
  /// Reads the file and the certificates again. Says what changed.
  virtual Result<std::string> reload() = 0;
  /// Says what a config from the broker would change.
  [[nodiscard]] virtual Result<std::string> check(const std::string& text) const = 0;
};

}  // namespace weir::admin
