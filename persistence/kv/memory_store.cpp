#include "persistence/kv/memory_store.hpp"

namespace weir {

Result<> MemoryStore::write(const std::vector<Change>& changes, bool /*sync*/) {
  for (const Change& change : changes) {
    if (change.value) {
      spaces_[change.space][change.key] = *change.value;
    } else {
      spaces_[change.space].erase(change.key);
    }
  }
  return {};
}

Result<std::optional<std::string>> MemoryStore::get(Space space, std::string_view key) {
  const auto& keys = spaces_[space];
  const auto found = keys.find(key);
  return found == keys.end() ? std::nullopt : std::optional(found->second);
}

Result<> MemoryStore::scan(Space space, std::string_view from, std::string_view to,
                           const Visitor& visit) {
  const auto& keys = spaces_[space];
  for (auto at = keys.lower_bound(from); at != keys.end() && at->first < to; ++at) {
    if (!visit(at->first, at->second)) break;
  }
  return {};
}

void MemoryStore::discard(Space space, std::string_view from, std::string_view to) {
  auto& keys = spaces_[space];
  if (from < to) keys.erase(keys.lower_bound(from), keys.lower_bound(to));
}

Result<> MemoryStore::write_mark(uint32_t number, std::string_view mark) {
  if (number >= marks_.size()) marks_.resize(size_t{number} + 1);
  marks_[number] = mark;
  return {};
}

}  // namespace weir
