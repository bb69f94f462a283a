#include "persistence/audit_book.hpp"

#include "messages/packing.hpp"
#include "persistence/keys.hpp"

namespace weir {
namespace {

constexpr size_t most_recent = 4096;
constexpr size_t tallies_per_expiry_step = 5000;
/// Makes minutes before 1970 sort first.
constexpr int64_t minute_bias = int64_t{1} << 31U;

std::string key_of(const Id& log, const std::string& group, int64_t minute) {
  std::string key = keys::first(keys::Record::audit);
  put_fixed(key, log.high);
  put_fixed(key, log.low);
  put_sized(key, group);
  return key + big_endian(static_cast<uint32_t>(minute + minute_bias));
}

}  // namespace

Result<> AuditBook::count(const Id& log, const std::string& group,
                          const std::vector<MinuteCount>& minutes, bool entered, Timestamp now) {
  for (const MinuteCount& minute : minutes) {
    std::string key = key_of(log, group, minute.minute);
    auto found = recent_.find(key);
    if (found == recent_.end()) {
      WEIR_LET(stored, disk_.get(records_space, key));
      found = recent_
                  .emplace(key, stored ? unpack<AuditCount>(*stored).value_or(AuditCount())
                                       : AuditCount())
                  .first;
    }
    const auto age = std::chrono::floor<std::chrono::milliseconds>(now.time_since_epoch()) -
                     minute.minute * 1min - minute.mean_ms * 1ms;
    found->second.add(minute.count,
                      std::clamp<std::chrono::milliseconds>(age, 0ms, 10 * 365 * 24h));
    found->second.entered += entered ? minute.count : 0;
    found->second.counted_at = now;
    changed_.insert(std::move(key));
  }
  return {};
}

Result<> AuditBook::read(const Id& log, const std::string& group, int64_t first_minute,
                         const std::function<void(int64_t, AuditCount)>& visit) {
  return disk_.scan(
      records_space, key_of(log, group, first_minute), key_of(log, group, minute_bias - 1),
      [&](std::string_view key, std::string_view value) {
        const auto biased = read_big_endian<uint32_t>(key.substr(key.size() - sizeof(uint32_t)));
        if (auto count = unpack<AuditCount>(value))
          visit(int64_t{biased} - minute_bias, std::move(*count));
        return true;
      });
}

Result<> AuditBook::forget(const Id& log, std::vector<Change>& changes) {
  const std::string prefix = key_of(log, "", 0).substr(0, keys::record_prefix_bytes + sizeof(Id));
  return disk_.scan(records_space, prefix, prefix + '\xFF',
                    [&](std::string_view key, std::string_view /*value*/) {
                      recent_.erase(std::string(key));
                      changes.push_back({records_space, std::string(key), std::nullopt});
                      return true;
                    });
}

void AuditBook::stage(std::vector<Change>& changes) {
  for (const std::string& key : std::exchange(changed_, {}))
    changes.push_back({records_space, key, pack(recent_.at(key))});
  if (recent_.size() > most_recent) recent_.clear();
}

Result<> AuditBook::expire_some(Timestamp horizon, std::vector<Change>& changes) {
  const std::string from =
      std::max(std::exchange(expire_from_, {}), keys::first(keys::Record::audit));
  size_t seen = 0;
  return disk_.scan(records_space, from, keys::end(keys::Record::audit),
                    [&](std::string_view key_view, std::string_view value) {
                      std::string key(key_view);
                      if (++seen > tallies_per_expiry_step) {
                        expire_from_ = std::move(key);
                        return false;
                      }
                      if (changed_.contains(key) ||
                          unpack<AuditCount>(value).value_or(AuditCount()).counted_at >= horizon)
                        return true;
                      recent_.erase(key);
                      changes.push_back({records_space, std::move(key), std::nullopt});
                      return true;
                    });
}

void AuditBook::reset() {
  recent_.clear();
  changed_.clear();
}

}  // namespace weir
