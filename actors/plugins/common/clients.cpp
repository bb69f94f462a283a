#include "actors/plugins/common/clients.hpp"

#include <fmt/core.h>

#include "actors/plugins/common/network_options.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/text.hpp"

namespace weir {

std::vector<Option> grpc_client_options(IfAbsent addresses) {
  return {address_option("addresses",
                         "gRPC servers. Calls go in turn to all addresses of all these names.",
                         std::move(addresses))
              .list(),
          duration_option("refresh", "How often the names are looked up again.", "30s", {100ms}),
          timeout_option("30s"), client_tls_option()};
}

Result<Ref<GrpcClient>> grpc_client(const Setting& options, GrpcDialler::Settings dialler,
                                    Wiring& wiring) {
  WEIR_LET(tls, read_pem_files(options));
  dialler.tls = tls;
  GrpcClient::Settings settings{
      {}, options["refresh"].duration(), options["timeout"].duration(), dialler};
  for (const Setting& address : options["addresses"].items)
    settings.names.push_back(address.address());
  // Forwarders with other credentials get another client, whose name must not give them away.
  std::string who = fmt::format("{} {} {} {}", options["tls"].fingerprint(),
                                settings.refresh.count(), settings.timeout.count(), dialler.gzip);
  for (const auto& [key, value] : dialler.metadata) who += fmt::format("\n{}: {}", key, value);
  return wiring.client<GrpcClient>(
      {.name = fmt::format("grpc:{}:{}", join(options["addresses"].texts(), ","), name_tag(who)),
       .plugin = "grpc",
       .fingerprint = fingerprint_of(tls),
       .factory = factory_of<GrpcClient>(settings)});
}

Result<Ref<GrpcClient>> oap_client(const Setting& options, Wiring& wiring) {
  GrpcDialler::Settings dialler;
  if (!options["token"].text.empty())
    dialler.metadata.emplace_back("authentication", options["token"].text);
  return grpc_client(options, std::move(dialler), wiring);
}

Option service_option() {
  return text_option(
      "service", "For a log that becomes a LogData, and lacks `resource.service.name`.", "weir");
}

Option in_flight_option(const std::string& summary, IfAbsent fallback) {
  return count_option(
      "in_flight",
      "The most batches that are on their way at once. Only 1 keeps them in order." + summary,
      std::move(fallback), {1, 256});
}

HttpClient::Settings http_settings(const Setting& options) {
  const Setting& tls = options["tls"];
  const Duration timeout = options["timeout"].duration();
  return {.ca = tls["ca"].text,
          .idle_timeout = timeout + 1s,
          .max_answer_bytes = 4 * mib,
          .cert = tls["cert"].text,
          .key = tls["key"].text,
          .timeout = timeout};
}

std::vector<std::string> http_headers(const Setting& options) {
  std::vector<std::string> headers;
  for (const Setting& header : options["headers"].items)
    headers.push_back(header.key + ": " + header.text);
  return headers;
}

}  // namespace weir
