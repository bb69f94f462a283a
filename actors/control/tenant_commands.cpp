#include "actors/control/commands.hpp"
#include "messages/base/lookup.hpp"

namespace weir {
namespace {

constexpr size_t most_items = 10'000;

Result<> set_quota(const BrokerCommand& command, TenantQuota& quota) {
  for (const auto& [name, text] : command.options) {
    if (name == "max-streams") {
      const auto count = parse_count(text);
      if (!count) return fail(Code::invalid, "--max-streams needs a number");
      quota.streams = *count;
    } else if (name == "rate" || name == "disk") {
      WEIR_LET(bytes,
               parse_size(text.ends_with("/s") && name == "rate" ? text.substr(0, text.size() - 2)
                                                                 : text));
      (name == "rate" ? quota.bytes_per_second : quota.disk_bytes) = bytes;
    }
  }
  return {};
}

Result<> check_pattern(std::string pattern) {
  std::replace(pattern.begin(), pattern.end(), '*', 'x');
  return check_name("stream", pattern);
}

Result<> check_domain(const Tenants& tenants, const Tenant& tenant, const std::string& domain) {
  if (domain.empty() || domain.size() > 253 ||
      domain.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") != std::string::npos) {
    return fail(Code::invalid, "{} is not a domain name", quote(domain));
  }
  for (const auto& [name, other] : tenants) {
    if (name != tenant.name && contains(other.domains, domain)) {
      return fail(Code::invalid, "{} belongs to tenant {}", quote(domain), quote(name));
    }
  }
  return {};
}

Result<> add_to(std::vector<std::string>& list, const std::string& item) {
  if (list.size() >= most_items)
    return fail(Code::invalid, "a tenant may have {} of those", most_items);
  if (!contains(list, item)) list.push_back(item);
  return {};
}

Result<> take_from(std::vector<std::string>& list, const std::string& item, std::string_view noun) {
  if (std::erase(list, item) > 0) return {};
  return fail(Code::not_found, "the tenant has no {} {}; {}", noun, quote(item),
              suggest(item, list));
}

/// The values are the token's name, its digest, and its rights.
Result<> add_token(Tenant& tenant, const std::vector<std::string>& values) {
  const Token token{values.at(0), values.at(1), {values.begin() + 2, values.end()}};
  WEIR_TRY(check_name("token", token.name));
  const std::vector<std::string> rights =
      tenant.name == default_tenant
          ? std::vector<std::string>{"publish", "consume", "metrics", "admin"}
          : std::vector<std::string>{"publish", "consume"};
  for (const std::string& right : token.rights) {
    if (contains(rights, right)) continue;
    return fail(Code::invalid, "a token of tenant {} cannot have the right {}; {}",
                quote(tenant.name), quote(right), suggest(right, rights));
  }
  if (tenant.tokens.size() >= most_items)
    return fail(Code::invalid, "a tenant may have {} tokens", most_items);
  if (std::ranges::count(tenant.tokens, token.name, &Token::name) > 0)
    return fail(Code::invalid, "tenant {} already has a token {}", quote(tenant.name),
                quote(token.name));
  tenant.tokens.push_back(token);
  return {};
}

Result<> check_unused(const Tenants& tenants, const std::string& digest) {
  for (const auto& [name, tenant] : tenants) {
    if (contains(tenant.revoked, digest))
      return fail(Code::invalid, "that secret has been revoked; make a new one");
    for (const Token& token : tenant.tokens) {
      if (token.digest != digest) continue;
      return fail(Code::invalid, "that secret is already token {} of tenant {}", quote(token.name),
                  quote(name));
    }
  }
  return {};
}

Result<> revoke_token(Tenant& tenant, const std::string& name) {
  std::vector<std::string> names = map_each(tenant.tokens, &Token::name);
  for (const Token& token : tenant.tokens) {
    if (token.name == name) tenant.revoked.push_back(token.digest);
  }
  if (tenant.revoked.size() > most_items) tenant.revoked.erase(tenant.revoked.begin());
  std::erase_if(tenant.tokens, [&](const Token& token) { return token.name == name; });
  return take_from(names, name, "token");
}

Result<EventType> change(const Tenants& tenants, Tenant& tenant, const BrokerCommand& command) {
  const std::string& verb = command.verb;
  if (verb == "tokens add") {
    WEIR_TRY(check_unused(tenants, command.values.at(1)));
    return add_token(tenant, command.values).map([] { return EventType::tenant_updated; });
  }
  if (verb == "tokens revoke")
    return revoke_token(tenant, command.values.at(0)).map([] { return EventType::tenant_updated; });
  if (tenant.name == default_tenant) {
    return fail(Code::invalid,
                "the tenant 'default' is the operator's: it always exists, and has every stream "
                "and no quota");
  }
  if (verb == "tenants remove") {
    for (const Token& token : tenant.tokens) tenant.revoked.push_back(token.digest);
    tenant = {.name = tenant.name, .revoked = tenant.revoked};
    return EventType::tenant_removed;
  }
  WEIR_TRY(set_quota(command, tenant.quota));
  for (const std::string& value : command.values) {
    if (verb == "tenants unsubscribe") {
      WEIR_TRY(take_from(tenant.streams, value, "subscription"));
    } else if (verb == "tenants add-domain") {
      WEIR_TRY(check_domain(tenants, tenant, to_lower(value)));
      WEIR_TRY(add_to(tenant.domains, to_lower(value)));
    } else if (verb == "tenants remove-domain") {
      WEIR_TRY(take_from(tenant.domains, to_lower(value), "domain"));
    } else {
      WEIR_TRY(check_pattern(value));
      WEIR_TRY(add_to(tenant.streams, value));
    }
  }
  static const std::map<std::string, EventType> types{
      {"tenants add", EventType::tenant_created},
      {"tenants update", EventType::tenant_updated},
      {"tenants subscribe", EventType::tenant_subscribed},
      {"tenants unsubscribe", EventType::tenant_unsubscribed},
      {"tenants add-domain", EventType::domains_added},
      {"tenants remove-domain", EventType::domains_removed}};
  if (const auto type = types.find(verb); type != types.end()) return type->second;
  return fail(Code::invalid, "the broker does not know the order " + quote(verb));
}

}  // namespace

BusEvents inherit_tenants(const BusState& bus_state, const BusEvents& copy) {
  BusEvents events;
  const BusState::Page& page = bus_state.page(topics::tenant);
  for (const BusEvent& theirs : copy) {
    if (theirs.topic() != topics::tenant) continue;
    const auto own = page.find(theirs.key());
    const bool later = own == page.end() || own->second.time < theirs.time;
    BusEvent merged = later ? theirs : own->second;
    auto& tenant = std::get<Tenant>(merged.body);
    for (const std::string& digest :
         (later && own != page.end() ? own->second : theirs).as<Tenant>().revoked) {
      if (contains(tenant.revoked, digest)) continue;
      tenant.revoked.push_back(digest);
      std::erase_if(tenant.tokens, [&](const Token& token) { return token.digest == digest; });
    }
    if (later || tenant != own->second.as<Tenant>()) events.push_back(std::move(merged));
  }
  return events;
}

Result<BusEvents> decide_tenants(const BusState& bus_state, const BrokerCommand& command) {
  const Tenants tenants = bus_state.tenants();
  const std::string& name = command.subject;
  WEIR_TRY(check_name("tenant", name));
  const auto found = tenants.find(name);
  const bool adds = command.verb == "tenants add";
  if (adds && found != tenants.end())
    return fail(Code::invalid, "there already is a tenant {}", quote(name));
  if (!adds && found == tenants.end() && name != default_tenant)
    return fail(no_such("tenant", name, keys_of(tenants)));
  const auto kept = bus_state.page(topics::tenant).find(name);
  Tenant tenant =
      kept == bus_state.page(topics::tenant).end() ? Tenant{name} : kept->second.as<Tenant>();
  WEIR_LET(type, change(tenants, tenant, command));
  return BusEvents{{type, std::move(tenant)}};
}

}  // namespace weir
