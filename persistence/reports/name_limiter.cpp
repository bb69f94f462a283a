#include "persistence/reports/name_limiter.hpp"

namespace weir::apm {
namespace {

/// For types, whose overflow is itself a series, and for statuses.
constexpr uint64_t most_kinds = 100;

}  // namespace

Result<bool> NameLimiter::admit(const std::string& scope_key, uint64_t hash, uint64_t most) {
  const auto [entry, is_new] = scopes_.try_emplace(scope_key);
  Scope& scope = entry->second;
  if (is_new) {
    WEIR_LET(stored, writes_.get(scope_key));
    ByteReader in(stored);
    for (in.fixed<uint32_t>(); !in.empty();) {
      const std::pair name{in.fixed<uint64_t>(), in.fixed<uint32_t>()};
      if (name.second + 1 >= today_) scope.days.insert(name);
    }
  }
  if (scope.days.size() >= most && !scope.days.contains(hash)) return false;
  scope.changed |= std::exchange(scope.days[hash], today_) != today_;
  return true;
}

Result<std::vector<NameLimiter::Overflow>> NameLimiter::admit(std::string_view tenant, Key& key) {
  std::vector<Overflow> overflows;
  std::string scope = key_of(Record::names);
  put_sized(scope, tenant);
  const auto cap = [&](char tag, std::string_view& label, uint64_t seed, uint64_t most,
                       std::string_view what) -> Result<> {
    WEIR_LET(admitted, admit(scope + tag, checksum(label, seed), most));
    if (!admitted)
      overflows.push_back({std::string(what), std::string(std::exchange(label, others))});
    return {};
  };
  WEIR_TRY(cap('S', key.service, 0, limits_.services, "services"));
  if (key.report == Report::notice) return overflows;
  put_sized(scope, key.service);
  WEIR_TRY(cap('H', key.host, 0, limits_.hosts, "hosts"));
  put_fixed(scope, key.report);
  WEIR_TRY(cap('s', key.status, 0, most_kinds, "statuses"));
  WEIR_TRY(cap('n', key.name, checksum(key.type), limits_.names, "names"));
  if (key.name == others) WEIR_TRY(cap('t', key.type, 0, most_kinds, "types"));
  return overflows;
}

void NameLimiter::save() {
  for (const auto& [key, scope] : scopes_) {
    if (!scope.changed) continue;
    std::string stored;
    put_fixed(stored, today_);
    for (const auto& [hash, day] : scope.days) {
      put_fixed(stored, hash);
      put_fixed(stored, day);
    }
    writes_.put(key, std::move(stored));
  }
}

Result<> forget_old_names(WriteSet& writes, Timestamp now) {
  return writes.scan(key_of(Record::names), [&](std::string_view key, std::string_view value) {
    if (ByteReader(value).fixed<uint32_t>() + 1 < minute_of(now) / period_lengths.back())
      writes.remove(std::string(key));
    return true;
  });
}

}  // namespace weir::apm
