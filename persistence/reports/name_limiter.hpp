#pragma once

#include <map>
#include <unordered_map>

#include "persistence/reports/periods.hpp"
#include "persistence/reports/write_set.hpp"

namespace weir::apm {

/// Keeps the number of series in bounds. A name is let in while there is room, and gives up its
/// place after a day without use. It lives for one write.
class NameLimiter {
 public:
  NameLimiter(WriteSet& writes, const Limits& limits, Timestamp now)
      : writes_(writes), limits_(limits), today_(minute_of(now) / period_lengths.back()) {}

  struct Overflow {
    std::string what;  ///< Such as "hosts".
    std::string example;
  };

  /// Puts `others` in place of what finds no room, and says what did not.
  Result<std::vector<Overflow>> admit(std::string_view tenant, Key& key);

  void save();

 private:
  struct Scope {
    std::unordered_map<uint64_t, uint32_t> days;  ///< Of last use, by hash.
    bool changed = false;
  };

  Result<bool> admit(const std::string& scope_key, uint64_t hash, uint64_t most);

  WriteSet& writes_;
  const Limits& limits_;
  uint32_t today_;
  std::unordered_map<std::string, Scope> scopes_;
};

/// Removes the scopes that have not been used for two days.
Result<> forget_old_names(WriteSet& writes, Timestamp now);

}  // namespace weir::apm
