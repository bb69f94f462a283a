#include "config/apm_settings.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

using Type = Option::Type;

Option span(std::string name, std::string summary, std::string fallback, Duration least) {
  return {.name = std::move(name),
          .type = Type::duration,
          .summary = std::move(summary),
          .fallback = std::move(fallback),
          .least = static_cast<uint64_t>(least.count())};
}

Option cap(std::string name, std::string summary) {
  return {.name = std::move(name),
          .type = Type::count,
          .summary = std::move(summary),
          .fallback = "1000",
          .least = 1,
          .most = 1'000'000};
}

Result<> check_identifier(std::string_view name) {
  const auto is_plain = [](char c) {
    return (c >= 'a' && c <= 'z') || (c >= '0' && c <= '9') || c == '_';
  };
  if (!name.empty() && name[0] >= 'a' && name.size() <= 48 && std::ranges::all_of(name, is_plain))
    return {};
  return fail(Code::invalid,
              quote(name) + " must be a small letter, and then up to 47 of those, digits and '_'");
}

Result<> check_credential(std::string_view text) {
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) return {};
  return fail(Code::invalid, "it must be ASCII, on one line");
}

Option store_tls_option() {
  return {
      .name = "tls",
      .type = Type::section,
      .fields = {{.name = "ca", .summary = "Authorities to trust; `tls: {}` trusts the system's."},
                 {.name = "cert", .summary = "A certificate to show, for mutual TLS."},
                 {.name = "key", .summary = "Its key."}}};
}

Result<> check_store_url(std::string_view url) {
  if ((url.starts_with("http://") || url.starts_with("https://")) &&
      url.find_first_of("?@") == std::string_view::npos)
    return {};
  return fail(Code::invalid,
              "expected a URL that starts with http:// or https://, without a login or a query");
}

std::vector<Option> outside_options(std::vector<Option> own) {
  own.insert(own.end(),
             {{.name = "user", .check = check_credential},
              {.name = "password", .check = check_credential, .secret = true},
              span("flush_after", "The longest that rows wait for others.", "5s", 100ms)});
  return own;
}

std::vector<Option> retention_options() {
  return {
      span("minutes", "Of reports by the minute. Older messages are set aside.", "7d", 10min),
      span("ten_minutes", "Of the first roll-up. Each is kept as long as the one before, too.",
           "30d", 10min),
      span("hours", "Of the second.", "90d", 10min),
      span("days", "Of the third.", "400d", 10min),
      span("trees", "Of trees, from their arrival.", "7d", 1s),
      span("logs", "Of logs.", "7d", 1s),
      span("business", "Of business data.", "7d", 1s),
  };
}

}  // namespace

std::vector<Option> apm_options() {
  return {
      {.name = "trees",
       .type = Type::choice,
       .summary = "`sampled` keeps only trees with a sample, a failure or a slow call.",
       .fallback = "all",
       .choices = {"all", "sampled"}},
      {.name = "slow",
       .summary = "By type, in its exact spelling, the duration from which a transaction is a "
                  "problem. They add to URL 1s, SQL "
                  "100ms, Call 100ms, Service 50ms and Cache 10ms; `never` turns one off.",
       .arity = Option::Arity::map,
       .check = [](std::string_view text) { return parse_duration(text).map([](Duration) {}); }},
      cap("max_names", "In one report of one service. Further ones count as `OTHERS`."),
      cap("max_hosts", "Of one service."),
      cap("max_services", "Of one tenant."),
      {.name = "max_size",
       .type = Type::size,
       .summary = "For trees, logs and business data together. The oldest make room.",
       .fallback = "10GiB",
       .least = 1 * mib},
      {.name = "retention", .type = Type::section, .fallback = "{}", .fields = retention_options()},
      {.name = "clickhouse",
       .type = Type::section,
       .fields = outside_options(
           {{.name = "url",
             .summary = "Of its HTTP interface. Reports and business data are kept there.",
             .required = true,
             .check = check_store_url},
            {.name = "database",
             .summary = "It is created if it is missing.",
             .fallback = "weir",
             .check = check_identifier},
            store_tls_option()})},
      {.name = "cassandra",
       .type = Type::section,
       .fields = outside_options({{.name = "addresses",
                                   .type = Type::address,
                                   .summary = "Tried in turn. Trees are kept there.",
                                   .arity = Option::Arity::list,
                                   .required = true},
                                  {.name = "keyspace",
                                   .summary = "If it is missing, it is created with one replica.",
                                   .fallback = "weir",
                                   .check = check_identifier},
                                  store_tls_option()})},
  };
}

bool feeds_apm(const Setting& pipe) {
  return std::ranges::any_of(pipe["senders"].items, [](const Setting& sender) {
    return std::ranges::count(sender["forwarders"].items, "apm", &Setting::type) > 0;
  });
}

std::string standalone_config(const std::vector<Address>& grpc, const std::vector<Address>& http) {
  std::vector<std::string> names;
  std::string text = "servers:\n";
  for (const auto& [type, addresses] : {std::pair{"grpc", grpc}, {"http", http}}) {
    for (const Address& address : addresses) {
      names.push_back(fmt::format("{}-{}", type, address.port));
      text += fmt::format("  {}: {{type: {}, listen: '{}'}}\n", names.back(), type, address.text());
    }
  }
  if (names.empty()) text.clear();
  const auto pipe = [](std::string_view name, const std::string& gatherer) {
    return fmt::format(
        "  {}: {{gatherer: {{type: {}}}, senders: {{apm: {{forwarders: [apm]}}}}}}\n", name,
        gatherer);
  };
  text += "pipes:\n" + pipe("trees", "stream, name: apm") + pipe("logs", "stream, name: logs");
  for (const char* protocol : {"otlp", "skywalking"}) {
    if (!names.empty())
      text += pipe(protocol, fmt::format("{}, server: [{}]", protocol, join(names, ", ")));
  }
  return text;
}

}  // namespace weir
