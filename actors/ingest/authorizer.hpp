#pragma once

#include <map>
#include <mutex>

#include "actors/ingest/access.hpp"
#include "config/setting.hpp"
#include "messages/base/tls.hpp"
#include "messages/model/control/topology.hpp"
#include "messages/protocols/cluster.hpp"

namespace weir {

enum class Right : uint8_t { publish, consume, metrics, admin };

/// What a caller has shown: the SHA-256 of its token. Looking that up leaks nothing through timing.
struct Credential {
  static Credential of(std::string_view token);

  std::string digest;  ///< Empty without a token.
};

/// Who may come in through one listener.
struct AuthPolicy {
  /// Reads the config's section `listener`, its tokens, and the files that they name. A listener
  /// beyond loopback must have tokens or be declared open, unless it `awaits_config`.
  static Result<AuthPolicy> load(const Setting& config, const std::string& listener,
                                 const Address& address, bool awaits_config);

  /// The same for a pipe's server. One that checks clients' certificates needs no tokens.
  static Result<AuthPolicy> for_server(const Setting& config, const Setting& options);

  bool open = false;
  /// It is open only because the config has no token. A token from anywhere else closes it.
  bool until_tokens = false;
  /// Agents send the tokens of their back ends. Where no tenant could be meant, those are ignored.
  bool lenient = false;
  std::map<std::string, Token> tokens;  ///< By digest.
  std::optional<TlsContext> tls;
  std::vector<std::string> hosts;  ///< The names that HTTP callers without a token may use for it.
};

/// Who a caller is.
struct Principal {
  std::string tenant{default_tenant};
  bool admin = false;
};

/// Checks every call against a listener's current policy and the mesh's tenants, so a token
/// that is revoked also stops working on its open connections. Thread-safe.
class Authorizer {
 public:
  /// What all of a node's authorizers go by.
  struct Node {
    std::shared_ptr<const Access> access;
    Watched<const Tenants> tenants;
    Watched<const Profile> profile;
    Watched<const NodeProgress> progress;
    Watched<const Topology> topology;
    bool joins = false;  ///< Whether it was started with --join.
  };

  void set(AuthPolicy policy);
  /// Before the first check.
  void attach(Node node) { node_ = std::move(node); }

  /// `Code::denied`, with the cause. Without a right, it asks only whether the caller is known.
  [[nodiscard]] Result<Principal> check(const Credential& credential,
                                        std::optional<Right> right = std::nullopt) const;

  /// The stream that the caller means by `written`, if it may use it.
  [[nodiscard]] Result<StreamName> resolve(const Credential& credential, Right right,
                                           std::string_view written) const;
  [[nodiscard]] Result<> check(const Credential& credential, Right right,
                               const StreamName& stream) const;

  /// The tenant that an HTTP request is for: that of its host's domain, else its token's.
  [[nodiscard]] Result<std::string> tenant_for(const Credential& credential,
                                               std::string_view host) const;

  /// A web page can have a name of its own point at this machine, and is then of the same origin as
  /// the node. So where no token is needed, only names that no stranger can own will do.
  [[nodiscard]] Result<> check_host(const Credential& credential, std::string_view host) const;

  /// For new connections.
  [[nodiscard]] std::optional<TlsContext> tls() const;

 private:
  /// The tenants, with `tenant_tokens_` brought up to date. The mutex is held.
  const Tenants& tenants() const;
  /// Whether a caller needs no token. The mutex is held.
  bool is_open() const;
  Failure lacks_token() const;

  std::optional<Node> node_;
  mutable std::mutex mutex_;
  AuthPolicy policy_;
  mutable std::shared_ptr<const Tenants> tenants_;
  mutable std::map<std::string_view, std::pair<const Tenant*, const Token*>> tenant_tokens_;
};

}  // namespace weir
