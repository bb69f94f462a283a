#pragma once

#include <map>
#include <mutex>

#include "messages/model/control/tenant.hpp"

namespace weir {

/// Each tenant's use of its rate quota, through all ports of a node. Thread-safe.
class TenantRates {
 public:
  /// `Code::full` while the tenant is over its rate.
  Result<> spend(const Tenant& tenant, uint64_t bytes, Instant now);

 private:
  struct Bucket {
    double bytes = 0;
    Instant filled_at;
  };

  std::mutex mutex_;
  std::map<std::string, Bucket> buckets_;
};

}  // namespace weir
