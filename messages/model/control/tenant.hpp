#pragma once

#include <map>
#include <string>
#include <vector>

#include "messages/model/stream.hpp"

namespace weir {

struct Token {
  std::string name;
  std::string digest;  ///< The secret itself is kept nowhere.
  std::vector<std::string> rights;

  bool operator==(const Token&) const = default;
};

struct Tenant {
  std::string name;
  std::vector<Token> tokens;
  std::vector<std::string> streams;  ///< Patterns of the names that it is subscribed to.
  std::vector<std::string> domains;
  TenantQuota quota;
  /// Digests, kept so that no stale copy of the tenant can bring a token back.
  std::vector<std::string> revoked;

  bool operator==(const Tenant&) const = default;
};

using Tenants = std::map<std::string, Tenant, std::less<>>;

}  // namespace weir
