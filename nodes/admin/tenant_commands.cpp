#include <fmt/core.h>

#include "actors/ingest/access.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/text.hpp"
#include "nodes/admin/commands.hpp"

namespace weir::admin {
namespace {

Fact unless_zero(uint64_t limit, Fact (*shown)(uint64_t)) {
  return limit == 0 ? Fact::no_number() : shown(limit);
}

Result<Answer> list_tenants(const TenantDeps& node, const Arguments& /*arguments*/) {
  const auto tenants = node.tenants.get();
  std::vector<Row> rows{describe_tenant(*tenants, std::string(default_tenant))};
  for (const auto& [name, tenant] : *tenants) {
    if (name != default_tenant) rows.push_back(describe_tenant(*tenants, name));
  }
  return table(rows, "");
}

Result<Answer> list_tokens(const TenantDeps& node, const Arguments& arguments) {
  std::vector<Row> rows;
  const auto add = [&](std::string_view tenant, const Token& token, const char* source) {
    if (!arguments.words.empty() && arguments.word(0) != tenant) return;
    rows.emplace_back()
        .show("TENANT", "tenant", Fact::of(tenant))
        .show("NAME", "name", Fact::of(token.name))
        .show("RIGHTS", "rights", Fact::list(token.rights))
        .show("FROM", "source", Fact::of(source));
  };
  const auto config = node.config.current();
  for (const Setting& token : config->effective["tokens"].items)
    add(default_tenant, {token.key, "", token["rights"].texts()}, "config");
  const auto tenants = node.tenants.get();
  for (const auto& [name, tenant] : *tenants) {
    for (const Token& token : tenant.tokens) add(name, token, "broker");
  }
  return table(rows, "no tokens");
}

/// Whether the operator would still be let in to this node, were these the tenants.
bool keeps_operator_in(const TenantDeps& node, const Tenants& tenants) {
  return node.access.peers.get()->open || !node.access.admin_digests(tenants).empty();
}

Result<Answer> add_token(const TenantDeps& node, const Arguments& arguments) {
  constexpr size_t digest_size = 64;
  if (arguments.input.size() != digest_size)
    return fail(Code::invalid, "the input must be the secret's SHA-256, in hexadecimal");
  const auto config = node.config.current();
  for (const Setting& token : config->effective["tokens"].items) {
    if (digest_of(token["token"].text) != to_lower(arguments.input)) continue;
    return fail(Code::invalid, "that secret is already the config's token {}", quote(token.key));
  }
  BrokerCommand command{
      "tokens add", arguments.word(0), {arguments.word(1), to_lower(arguments.input)}};
  const std::string rights =
      arguments.options.contains("rights") ? arguments.text("rights") : "publish,consume";
  for (const std::string& right : split(rights, ',')) command.values.push_back(right);
  if (!contains(split(rights, ','), "admin") && !keeps_operator_in(node, *node.tenants.get())) {
    return fail(Code::invalid,
                "the first token closes the ports to callers without one, so it must be yours: "
                "run 'tokens add default ops ops.token --rights admin', and from then on give "
                "--token-file ops.token");
  }
  WEIR_TRY(node.broker.execute(command));
  return Row()
      .add("tenant", Fact::of(command.subject))
      .add("added", Fact::of(arguments.word(1)))
      .answer(fmt::format("added token {} of tenant {}; its secret is in {}", arguments.word(1),
                          command.subject, arguments.word(2)));
}

Result<Answer> revoke_token(const TenantDeps& node, const Arguments& arguments) {
  Tenants after = *node.tenants.get();
  std::erase_if(after[arguments.word(0)].tokens,
                [&](const Token& token) { return token.name == arguments.word(1); });
  // With no token left the ports open again, which must not show a tenant's streams.
  if (arguments.word(0) == default_tenant && !keeps_operator_in(node, after) &&
      (after.size() > 1 || has_tokens(after))) {
    return fail(Code::invalid,
                "that is the last admin token, and there are tenants or other tokens; add another "
                "first");
  }
  WEIR_TRY(node.broker.execute({"tokens revoke", arguments.word(0), {arguments.word(1)}}));
  return Row()
      .add("tenant", Fact::of(arguments.word(0)))
      .add("revoked", Fact::of(arguments.word(1)))
      .answer(fmt::format("revoked token {} of tenant {}", arguments.word(1), arguments.word(0)));
}

/// Has the broker carry out `verb`, and answers with the tenant as it then is.
Result<Answer> change_tenant(const TenantDeps& node, const std::string& verb,
                             const Arguments& arguments) {
  const std::string name = arguments.word(0);
  WEIR_TRY(node.broker.execute(
      {verb, name, {arguments.words.begin() + 1, arguments.words.end()}, arguments.options}));
  if (verb == "tenants remove")
    return Row().add("removed", Fact::of(name)).answer("removed tenant " + name);
  const Row row = describe_tenant(*node.tenants.get(), name);
  return Answer{row.fact().json, table({row}, "").text};
}

}  // namespace

Row describe_tenant(const Tenants& tenants, const std::string& name) {
  const auto found = tenants.find(name);
  Tenant tenant = found == tenants.end() ? Tenant() : found->second;
  if (name == default_tenant) tenant.streams = {"*"};
  return Row()
      .show("TENANT", "name", Fact::of(name))
      .show("STREAMS", "streams", Fact::list(tenant.streams))
      .show("DOMAINS", "domains", Fact::list(tenant.domains))
      .show("TOKENS", "tokens", Fact::count(tenant.tokens.size()))
      .show("RATE/S", "bytes_per_second", unless_zero(tenant.quota.bytes_per_second, Fact::size))
      .show("DISK", "disk_bytes", unless_zero(tenant.quota.disk_bytes, Fact::size))
      .show("MAX_STREAMS", "max_streams", unless_zero(tenant.quota.streams, Fact::count));
}

std::vector<Command> tenant_commands(const TenantDeps& node) {
  const std::string quotas = " [--rate SIZE] [--disk SIZE] [--max-streams N]";
  const auto changing = [&](std::string usage, std::string summary) {
    Command command{std::move(usage), std::move(summary)};
    command.run = std::bind_front(change_tenant, node, join(command.name(), " "));
    return command;
  };
  return {
      {"tenants list", "Each tenant's streams, domains and quotas",
       std::bind_front(list_tenants, node)},
      changing("tenants add TENANT [STREAM...]" + quotas,
               "Add a tenant, subscribed to these streams; * stands for anything"),
      changing("tenants update TENANT" + quotas,
               "Change its quotas, which hold on each node; 0 is none"),
      changing("tenants remove TENANT",
               "Remove it with its tokens; its events stay until they expire"),
      changing("tenants subscribe TENANT STREAM...", "Let it use these streams"),
      changing("tenants unsubscribe TENANT STREAM...", "Take that back"),
      changing("tenants add-domain TENANT DOMAIN...",
               "Make HTTP requests for these hosts the tenant's"),
      changing("tenants remove-domain TENANT DOMAIN...", "Take that back"),
      {"tokens list [TENANT]", "Tokens' names and rights", std::bind_front(list_tokens, node)},
      {"tokens add TENANT NAME FILE [--rights RIGHT,...]",
       "Add the token in FILE, which is made if it is missing", std::bind_front(add_token, node)},
      {"tokens revoke TENANT NAME", "End a token, also on open connections",
       std::bind_front(revoke_token, node)},
  };
}

}  // namespace weir::admin
