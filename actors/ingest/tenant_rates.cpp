#include "actors/ingest/tenant_rates.hpp"

#include <algorithm>

#include "messages/base/text.hpp"

namespace weir {

Result<> TenantRates::spend(const Tenant& tenant, uint64_t bytes, Instant now) {
  if (tenant.quota.bytes_per_second == 0) return {};
  const auto rate = static_cast<double>(tenant.quota.bytes_per_second);
  const std::lock_guard lock(mutex_);
  Bucket& bucket = buckets_.try_emplace(tenant.name, Bucket{rate, now}).first->second;
  // Another thread may have read the clock later, and come here sooner.
  now = std::max(now, bucket.filled_at);
  bucket.bytes =
      std::min(rate, bucket.bytes + rate * to_seconds(now - std::exchange(bucket.filled_at, now)));
  if (bucket.bytes <= 0) {
    return fail(Code::full, "tenant {} is over its rate quota of {}/s", quote(tenant.name),
                format_size(tenant.quota.bytes_per_second));
  }
  // A call may be larger than a second's worth, so it may run into debt.
  bucket.bytes -= static_cast<double>(bytes);
  return {};
}

}  // namespace weir
