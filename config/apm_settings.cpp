#include "config/apm_settings.hpp"

#include <fmt/core.h>

#include "config/client_options.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/model/control/apm_copies.hpp"

namespace weir {
namespace {

Result<> check_identifier(std::string_view name) {
  const auto is_plain = [](char c) { return (c >= 'a' && c <= 'z') || is_digit(c) || c == '_'; };
  if (!name.empty() && name[0] >= 'a' && name.size() <= 48 && std::ranges::all_of(name, is_plain))
    return {};
  return fail(Code::invalid,
              quote(name) + " must be a small letter, and then up to 47 of those, digits and '_'");
}

Result<> check_store_url(std::string_view url) {
  if (check_http_url(url) && url.find_first_of("?@") == std::string_view::npos) return {};
  return fail(Code::invalid,
              "expected a URL that starts with http:// or https://, without a login or a query");
}

std::vector<Option> database_options(std::vector<Option> own) {
  own.insert(own.end(), {text_option("user", "", {}, check_header_value),
                         text_option("password", "", {}, check_header_value).as_secret(),
                         duration_option("flush_after", "The longest that rows wait for others.",
                                         "5s", {100ms})});
  return own;
}

std::vector<Option> retention_options() {
  return {
      duration_option("minutes", "Of reports by the minute. Older messages are set aside.", "7d",
                      {10min}),
      duration_option("ten_minutes",
                      "Of the first roll-up. Each is kept as long as the one before, too.", "30d",
                      {10min}),
      duration_option("hours", "Of the second.", "90d", {10min}),
      duration_option("days", "Of the third.", "400d", {10min}),
      duration_option("trees", "Of trees, from their arrival.", "7d", {1s}),
      duration_option("logs", "Of logs.", "7d", {1s}),
      duration_option("business", "Of business data.", "7d", {1s}),
      duration_option("metrics", "Of samples, from their own time. Older ones are refused.", "30d",
                      {1min}),
  };
}

std::vector<Option> metrics_options() {
  return {
      count_option("max_series", "Active on one analyzer. Samples of further ones are refused.",
                   "2000000", {1, 1'000'000'000}),
      count_option("max_tenant_series", "Of those, for one tenant.", "1000000", {1, 1'000'000'000}),
      size_option("max_size", "On disk, beside `apm.max_size`. The oldest make room.", "50GiB",
                  {1 * mib}),
  };
}

std::vector<Option> search_options() {
  return {
      duration_option("timeout", "The longest that a search takes, with its wait.", "30s",
                      {1ms, longest_search}),
      size_option("max_memory", "For one search on one node, beside `node.memory`.", "256MiB",
                  {1 * mib}),
      count_option("max_running", "Searches that a node runs at once, and as many for other nodes.",
                   "4", {1, 256}),
      count_option("max_waiting", "Searches that wait for those. Further ones are refused.", "64",
                   {0, 256}),
  };
}

}  // namespace

std::vector<Option> apm_options() {
  return {
      count_option("copies", "On how many analyzers each event is kept.", "1",
                   {1, apm_copies::most}),
      choice_option("trees", "`sampled` keeps only trees with a sample, a failure or a slow call.",
                    "all", {"all", "sampled"}),
      text_option("slow",
                  "By type, in its exact spelling, the duration from which a transaction is a "
                  "problem. They add to URL 1s, SQL "
                  "100ms, Call 100ms, Service 50ms and Cache 10ms; `never` turns one off.",
                  {}, check_by<parse_duration>)
          .map(),
      count_option("max_names", "In one report of one service. Further ones count as `OTHERS`.",
                   "1000", {1, 1'000'000}),
      count_option("max_hosts", "Of one service.", "1000", {1, 1'000'000}),
      count_option("max_services", "Of one tenant.", "1000", {1, 1'000'000}),
      size_option("max_size", "For trees, logs and business data together. The oldest make room.",
                  "10GiB", {1 * mib}),
      section_option("retention", "{}", retention_options()),
      section_option("metrics", "{}", metrics_options()),
      section_option("search", "{}", search_options()),
      section_option(
          "clickhouse", {},
          database_options(
              {text_option(
                   "url",
                   "Of its HTTP interface. Reports, business data, logs and spans are kept there.",
                   mandatory, check_store_url),
               text_option("database", "It is created if it is missing.", "weir", check_identifier),
               client_tls_option()})),
      section_option(
          "cassandra", {},
          database_options(
              {address_option("addresses", "Tried in turn. Trees are kept there.", mandatory)
                   .list(),
               text_option("keyspace", "If it is missing, it is created with one replica.", "weir",
                           check_identifier),
               client_tls_option()})),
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
  text += "pipes:\n" + pipe("trees", "stream, name: apm") + pipe("logs", "stream, name: logs") +
          pipe("remote_write", "remote_write");
  for (const char* protocol : {"otlp", "skywalking"}) {
    if (!names.empty())
      text += pipe(protocol, fmt::format("{}, server: [{}]", protocol, join(names, ", ")));
  }
  return text;
}

}  // namespace weir
