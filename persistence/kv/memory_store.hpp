#pragma once

#include <map>

#include "persistence/kv/key_value_store.hpp"

namespace weir {

/// Keys in memory: what `memory` queues and the simulator's disk are stored in. Nothing in it
/// waits, so it allows no calls side by side.
class MemoryStore final : public KeyValueStore {
 public:
  [[nodiscard]] bool is_concurrent() const override { return false; }
  Result<> open() override { return {}; }
  Result<> write(const std::vector<Change>& changes, bool sync) override;
  Result<std::optional<std::string>> get(Space space, std::string_view key) override;
  Result<> scan(Space space, std::string_view from, std::string_view to,
                const Visitor& visit) override;
  void discard(Space space, std::string_view from, std::string_view to) override;
  Result<std::vector<std::string>> read_marks() override { return marks_; }
  Result<> write_mark(uint32_t number, std::string_view mark) override;
  Result<> sync_marks() override { return {}; }
  uint64_t free_bytes() override { return UINT64_MAX; }

 private:
  std::map<Space, std::map<std::string, std::string, std::less<>>> spaces_;
  std::vector<std::string> marks_;
};

}  // namespace weir
