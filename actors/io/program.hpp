#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <vector>

#include "messages/base/result.hpp"
#include "messages/base/time.hpp"

namespace weir {

/// Another program, run without a shell in a process group of its own.
class Program {
 public:
  enum class Ties : uint8_t {
    none,
    dies_with_us,  ///< It is killed if the thread that started it ends.
  };

  /// `variables` are added to this process's environment; an empty value removes one.
  static Result<Program> start(const std::vector<std::string>& command,
                               const std::map<std::string, std::string>& variables, Ties ties);

  [[nodiscard]] pid_t id() const { return id_; }

  /// Its exit code, or 128 and the signal that ended it. Nothing if it still runs after `timeout`.
  std::optional<int> wait(Duration timeout);

  /// Sends its group SIGTERM.
  void ask_to_stop() const;
  /// Whether it and all that it has started in its group have ended.
  bool group_has_ended();
  /// SIGTERM, and then SIGKILL once `grace` has passed.
  void stop(Duration grace);

 private:
  explicit Program(pid_t id) : id_(id) {}

  pid_t id_;
  std::optional<int> code_;
  bool ended_ = false;  ///< After that the group's id may be another's.
};

}  // namespace weir
