#pragma once

#include <string>
#include <vector>

#include "actors/runtime/watched.hpp"
#include "messages/base/text.hpp"
#include "messages/model/control/tenant.hpp"

namespace weir {

/// What a node's config says of who may be its peer.
struct PeerPolicy {
  bool plain = false;   ///< Its links have no TLS, so no certificate vouches for a peer.
  bool open = false;    ///< Its RPC port lets anyone in by name, so a peer gains nothing.
  bool tokens = false;  ///< Its config has any.
  bool locked = false;  ///< It cannot run its config, which may have had some.
  std::vector<std::string> admin_digests;

  bool operator==(const PeerPolicy&) const = default;
};

/// What all ports of a node share in deciding who comes in. Thread-safe.
struct Access {
  /// The digest of the admin token that the node was started with, if any. Set before it serves.
  std::string own_digest;
  Watched<PeerPolicy> peers;
  /// The peers on this machine that had tokens when last heard from. It is kept on disk.
  Watched<std::vector<std::string>> peers_with_tokens;

  /// An open port here would be a way around a peer's tokens.
  [[nodiscard]] bool closed_by_peer() const { return !peers_with_tokens.get()->empty(); }

  /// The digests of every admin token that the node takes.
  [[nodiscard]] std::vector<std::string> admin_digests(const Tenants& tenants) const {
    std::vector<std::string> digests = peers.get()->admin_digests;
    if (!own_digest.empty()) digests.push_back(own_digest);
    if (const auto operators = tenants.find(default_tenant); operators != tenants.end()) {
      for (const Token& token : operators->second.tokens) {
        if (contains(token.rights, "admin")) digests.push_back(token.digest);
      }
    }
    return digests;
  }
};

/// Whether the broker keeps any token.
inline bool has_tokens(const Tenants& tenants) {
  return std::ranges::any_of(tenants, [](const auto& one) { return !one.second.tokens.empty(); });
}

}  // namespace weir
