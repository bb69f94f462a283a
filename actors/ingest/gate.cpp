#include "actors/ingest/gate.hpp"

#include <fmt/core.h>

#include <array>

#include "actors/cluster/mesh.hpp"
#include "actors/ingest/access.hpp"
#include "actors/io/socket.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/log.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

Result<Pass> pass_of(const Token& token, std::string_view tenant, std::optional<Right> right) {
  constexpr auto names =
      std::to_array<std::string_view>({"publish", "consume", "metrics", "admin"});
  Pass pass{std::string(tenant), contains(token.rights, "admin")};
  if (!right || pass.admin || contains(token.rights, names.at(static_cast<size_t>(*right))))
    return pass;
  return fail(Code::denied, fmt::format("the token '{}' lacks the right '{}'", token.name,
                                        names.at(static_cast<size_t>(*right))));
}

std::map<std::string, Token> tokens_in(const Setting& config) {
  std::map<std::string, Token> tokens;
  for (const Setting& token : config["tokens"].items) {
    const std::string digest = digest_of(token["token"].text);
    tokens[digest] = {token.key, digest, token["rights"].texts()};
  }
  return tokens;
}

std::string domain_in(std::string_view host) {
  std::string domain = to_lower(host.substr(0, host.find(':')));
  if (domain.ends_with('.')) domain.pop_back();
  return domain;
}

/// An address, a name of the local network's, or one that browsers keep for loopback.
bool is_beyond_public_dns(std::string_view host) {
  const std::string domain = to_lower(host.substr(0, host.find(':')));
  return host.starts_with('[') || domain.find('.') == std::string::npos ||
         domain.find_first_not_of("0123456789.") == std::string::npos ||
         domain_in(host) == "localhost" || domain_in(host).ends_with(".localhost");
}

Failure needs_token(const Address& address, std::string_view how_to_open) {
  return fail(
      Code::invalid,
      fmt::format("{} is beyond loopback, so it needs a token: add one under 'tokens' in the "
                  "config, or let anyone in with {}",
                  address.text(), how_to_open));
}

}  // namespace

Credential Credential::of(std::string_view token) {
  return {token.empty() ? "" : digest_of(token)};
}

Result<GatePolicy> GatePolicy::load(const Setting& config, const std::string& listener,
                                    const Address& address, bool awaits_config) {
  WEIR_LET(resolved, weir::resolve(address));
  const bool loopback = resolved.front().is_loopback();
  const Setting& options = config[listener];
  GatePolicy policy{.tokens = tokens_in(config), .hosts = {to_lower(address.host)}};
  for (const std::string& host : options["hosts"].texts()) policy.hosts.push_back(to_lower(host));
  policy.until_tokens = !options["open"].flag();
  policy.open = options["open"].flag() || (loopback && policy.tokens.empty());
  if (!policy.open && policy.tokens.empty()) {
    if (awaits_config) return policy;
    return needs_token(address, fmt::format("'{}: {{open: true}}'", listener));
  }
  if (const Setting& tls = options["tls"]) {
    const auto context = TlsContext::for_server({tls["cert"].text, tls["key"].text});
    if (!context) return fail(context.error().within(listener + ".tls"));
    policy.tls = *context;
  } else if (!loopback && !policy.open) {
    log::warning("{} has no TLS, so tokens cross the network in the clear", address.text());
  }
  return policy;
}

Result<GatePolicy> GatePolicy::for_server(const Setting& config, const Setting& options) {
  const Address address = options["listen"].address();
  WEIR_LET(resolved, weir::resolve(address));
  const bool trusted = resolved.front().is_loopback() || options["tls"]["ca"];
  GatePolicy policy{.tokens = tokens_in(config)};
  policy.open = options["open"].flag() || (trusted && policy.tokens.empty());
  policy.until_tokens = !options["open"].flag() && !options["tls"]["ca"];
  policy.lenient = policy.open;
  if (!policy.open && policy.tokens.empty())
    return needs_token(address, "'open: true' on its server");
  if (!policy.open && !resolved.front().is_loopback() && !options["tls"])
    log::warning("{} has no TLS, so tokens cross the network in the clear", address.text());
  return policy;
}

void Gate::set(GatePolicy policy) {
  const std::lock_guard lock(mutex_);
  policy_ = std::move(policy);
}

const Tenants& Gate::tenants() const {
  if (auto latest = mesh_->tenants.get(); latest != tenants_) {
    tenant_tokens_.clear();
    tenants_ = std::move(latest);
    for (const auto& [name, tenant] : *tenants_) {
      for (const Token& token : tenant.tokens) tenant_tokens_[token.digest] = {&tenant, &token};
    }
  }
  return *tenants_;
}

bool Gate::is_open() const {
  if (!policy_.open || !policy_.until_tokens) return policy_.open;
  tenants();
  return tenant_tokens_.empty() && mesh_->access->own_digest.empty() &&
         !mesh_->access->closed_by_peer;
}

Error Gate::lacks_token() const {
  const bool has_admin = !mesh_->access->admin_digests(tenants()).empty();
  return {Code::denied,
          fmt::format("this node needs a token, and none was given{}",
                      has_admin || !policy_.open
                          ? ""
                          : "; its mesh has tokens and it knows no admin's, so give it one under "
                            "'tokens' in its config, or start it with --token-file")};
}

Result<Pass> Gate::check(const Credential& credential, std::optional<Right> right) const {
  const std::lock_guard lock(mutex_);
  if (!policy_.open && policy_.tokens.empty()) {
    return fail(Code::unavailable,
                "this node lets nobody in until it has a config from the broker");
  }
  if (!mesh_->progress.get()->configured && !mesh_->profile.get()->refusal.empty()) {
    return fail(Code::unavailable,
                "this node lets nobody in, since it cannot run the broker's config");
  }
  if (credential.digest.empty()) {
    if (is_open()) return Pass{.admin = true};
    return fail(lacks_token());
  }
  if (credential.digest == mesh_->access->own_digest) return Pass{.admin = true};
  if (const auto own = policy_.tokens.find(credential.digest); own != policy_.tokens.end()) {
    return pass_of(own->second, default_tenant, right);
  }
  tenants();
  if (const auto found = tenant_tokens_.find(credential.digest); found != tenant_tokens_.end()) {
    return pass_of(*found->second.second, found->second.first->name, right);
  }
  const bool joins = !mesh_->setup().seeds.empty();
  if (joins && !mesh_->progress.get()->configured &&
      mesh_->topology.get()->find(mesh_->name()) == nullptr) {
    return fail(Code::unavailable, "this node has yet to learn the mesh's tokens from the broker");
  }
  if (policy_.lenient && tenants().empty() && is_open()) return Pass{.admin = true};
  // Also where anyone is let in: its holder would take the operator's streams for its own.
  return fail(Code::denied, "the token is wrong, or has been revoked");
}

Result<StreamName> Gate::resolve(const Credential& credential, Right right,
                                 std::string_view written) const {
  WEIR_LET(pass, check(credential, right));
  WEIR_LET(stream, StreamName::parse(written));
  if (is_internal(stream.name) && (right == Right::publish || is_control(stream)))
    WEIR_TRY(check_name("stream", written));
  if (written.find('/') == std::string_view::npos) stream.tenant = pass.tenant;
  WEIR_TRY(check(credential, right, stream));
  return std::move(stream);
}

Result<> Gate::check(const Credential& credential, Right right, const StreamName& stream) const {
  WEIR_LET(pass, check(credential, right));
  if (stream.tenant != pass.tenant && !pass.admin) {
    return fail(Code::denied,
                fmt::format("stream {} belongs to another tenant; the token is of tenant {}",
                            quote(stream.text()), quote(pass.tenant)));
  }
  // The dead letters of a sender SENDER@TENANT.
  if (!pass.admin && holds_dead_letters(stream) && stream.name.find('@') != std::string::npos) {
    return fail(Code::denied,
                fmt::format("stream {} holds a tenant's events, and needs the right 'admin'",
                            quote(stream.name)));
  }
  if (stream.tenant == default_tenant || (pass.admin && right == Right::consume)) return {};
  const std::lock_guard lock(mutex_);
  const auto tenant = tenants().find(stream.tenant);
  if (tenant == tenants_->end())
    return fail(Code::denied, fmt::format("there is no tenant {}", quote(stream.tenant)));
  for (const std::string& pattern : tenant->second.streams) {
    if (fits(pattern, stream.name)) return {};
  }
  return fail(Code::denied, fmt::format("tenant {} is not subscribed to stream {}",
                                        quote(stream.tenant), quote(stream.name)));
}

Result<std::string> Gate::tenant_for(const Credential& credential, std::string_view host) const {
  WEIR_LET(pass, check(credential));
  const std::string domain = domain_in(host);
  const std::lock_guard lock(mutex_);
  for (const auto& [name, tenant] : tenants()) {
    if (!contains(tenant.domains, domain)) continue;
    if (pass.admin || pass.tenant == name) return name;
    return fail(Code::denied, fmt::format("the domain {} belongs to another tenant than the token",
                                          quote(domain)));
  }
  return pass.tenant;
}

Result<> Gate::check_host(const Credential& credential, std::string_view host) const {
  if (!credential.digest.empty() || is_beyond_public_dns(host)) return {};
  const std::string domain = domain_in(host);
  const std::lock_guard lock(mutex_);
  const auto owns_it = [&](const auto& tenant) { return contains(tenant.second.domains, domain); };
  if (contains(policy_.hosts, domain) || domain == to_lower(mesh_->setup().self.host) ||
      std::ranges::any_of(tenants(), owns_it))
    return {};
  return fail(Code::denied, fmt::format("{} is not known as a name of this node; add it to "
                                        "'http.hosts', or give a token",
                                        quote(domain)));
}

Result<> Gate::spend(const std::string& tenant, uint64_t bytes, Instant now) const {
  if (tenant == default_tenant) return {};
  const std::lock_guard lock(mutex_);
  const auto found = tenants().find(tenant);
  return found == tenants_->end() ? Result<>()
                                  : mesh_->access->rates.spend(found->second, bytes, now);
}

std::optional<TlsContext> Gate::tls() const {
  const std::lock_guard lock(mutex_);
  return policy_.tls;
}

}  // namespace weir
