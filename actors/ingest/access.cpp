#include "actors/ingest/access.hpp"

#include <algorithm>

#include "messages/base/text.hpp"

namespace weir {

std::vector<std::string> Access::admin_digests(const Tenants& tenants) const {
  std::vector<std::string> digests = peers.get()->admin_digests;
  if (!own_digest.empty()) digests.push_back(own_digest);
  if (const auto operators = tenants.find(default_tenant); operators != tenants.end()) {
    for (const Token& token : operators->second.tokens) {
      if (contains(token.rights, "admin")) digests.push_back(token.digest);
    }
  }
  return digests;
}

bool has_tokens(const Tenants& tenants) {
  return std::ranges::any_of(tenants, [](const auto& one) { return !one.second.tokens.empty(); });
}

}  // namespace weir
