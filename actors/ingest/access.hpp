#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "actors/runtime/watched.hpp"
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
  /// The peers on this machine that had tokens when last heard from. An open port here would get
  /// around those. The list is kept on disk, and `closed_by_peer` says whether it has any.
  Watched<std::vector<std::string>> peers_with_tokens;
  std::atomic<bool> closed_by_peer = false;
  TenantRates rates;

  void set_peers_with_tokens(std::vector<std::string> names) {
    closed_by_peer = !names.empty();
    peers_with_tokens.set(std::move(names));
  }

  /// The digests of every admin token that the node takes.
  [[nodiscard]] std::vector<std::string> admin_digests(const Tenants& tenants) const;
};

/// Whether the broker keeps any token.
bool has_tokens(const Tenants& tenants);

}  // namespace weir
