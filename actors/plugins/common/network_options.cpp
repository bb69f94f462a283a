#include "actors/plugins/common/network_options.hpp"

#include "actors/plugins/common/option_checks.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

using Type = Option::Type;

constexpr uint64_t default_max_connections = 10'000;
constexpr uint64_t default_max_request_bytes = 16 * mib;
constexpr Duration default_idle_timeout = 5min;
constexpr auto shortest_timeout = one_second / 10;

}  // namespace

Option timeout_option(std::string fallback) {
  return {.name = "timeout",
          .type = Type::duration,
          .summary = "A request that takes longer has failed.",
          .fallback = std::move(fallback),
          .least = shortest_timeout,
          .most = 3600 * one_second};
}

Option server_tls_option() {
  return {
      .name = "tls",
      .type = Type::section,
      .fields = {
          {.name = "cert",
           .summary = "The certificate's PEM file, with any intermediates.",
           .required = true},
          {.name = "key", .summary = "Its key's PEM file.", .required = true},
          {.name = "ca",
           .summary = "Turns mutual TLS on: clients need a certificate from these authorities."}}};
}

Result<std::optional<TlsContext>> server_tls(const Setting& options) {
  const Setting& tls = options["tls"];
  if (!tls) return std::nullopt;
  auto context = TlsContext::for_server({tls["cert"].text, tls["key"].text});
  if (context && tls["ca"]) context = context->demanding_clients_of(tls["ca"].text);
  if (!context) return fail(context.error().within(options["listen"].text));
  return *context;
}

std::vector<Option> port_options(std::string max_size, std::string max_size_summary,
                                 std::string idle_timeout) {
  return {
      {.name = "listen", .type = Type::address, .summary = "Where to listen.", .required = true},
      server_tls_option(),
      {.name = "max_size",
       .type = Type::size,
       .summary = std::move(max_size_summary),
       .fallback = std::move(max_size),
       .least = 1 * kib,
       .most = 256 * mib},
      {.name = "max_connections",
       .type = Type::count,
       .summary = "Further callers wait to be accepted.",
       .fallback = std::to_string(default_max_connections),
       .least = 1},
      {.name = "idle_timeout",
       .type = Type::duration,
       .summary = "A connection without a request for this long is closed.",
       .fallback = std::move(idle_timeout),
       .least = shortest_timeout},
  };
}

std::vector<Option> shared_server_options() {
  std::vector<Option> options =
      port_options(format_size(default_max_request_bytes), "Of a request, also after inflating.",
                   format_duration(default_idle_timeout));
  options.push_back(flag_option("open", "Lets anyone in, without a token."));
  return options;
}

Result<PortSettings> port_settings(const Setting& options) {
  PortSettings settings{default_max_connections, default_idle_timeout, default_max_request_bytes};
  if (options["max_size"])
    settings = {options["max_connections"].number, options["idle_timeout"].duration(),
                options["max_size"].number};
  WEIR_LET(tls, server_tls(options));
  settings.tls = tls;
  return settings;
}

Option client_tls_option() {
  return {
      .name = "tls",
      .type = Type::section,
      .fields = {{.name = "ca", .summary = "Authorities to trust; `tls: {}` trusts the system's."},
                 {.name = "cert", .summary = "A certificate to show, for mutual TLS."},
                 {.name = "key", .summary = "Its key."}}};
}

Result<> check_header_value(std::string_view value) {
  if (std::ranges::all_of(value, [](char c) { return c >= ' ' && c <= '~'; })) return {};
  return fail(Code::invalid, "a header's value must be ASCII, on one line");
}

Option headers_option() {
  return {.name = "headers",
          .summary = "Sent with each request, and never shown.",
          .arity = Option::Arity::map,
          .check = check_header_value,
          .secret = true};
}

Result<> check_client(const Setting& options) {
  for (const Setting& header : options["headers"].items) {
    if (!is_plain_name(header.key))
      return fail(Code::invalid, quote(header.key) + " cannot be a header's name");
  }
  if (options["tls"] && options["url"].text.starts_with("http://"))
    return fail(Code::invalid, "'tls' needs a URL that starts with https://");
  if (static_cast<bool>(options["tls"]["cert"]) == static_cast<bool>(options["tls"]["key"]))
    return {};
  return fail(Code::invalid, "'tls.cert' and 'tls.key' go together");
}

Result<std::optional<PemTexts>> read_pem_files(const Setting& options) {
  const Setting& tls = options["tls"];
  if (!tls) return std::nullopt;
  if (tls["ca"]) WEIR_TRY(TlsContext::for_client(tls["ca"].text));
  if (tls["cert"]) WEIR_TRY(TlsContext::for_server({tls["cert"].text, tls["key"].text}));
  PemTexts texts;
  for (const auto& [name, text] :
       {std::pair{"cert", &texts.cert}, {"key", &texts.key}, {"ca", &texts.ca}}) {
    WEIR_LET(read, tls[name] ? read_file(tls[name].text, 16 * mib) : std::string());
    *text = std::move(read);
  }
  return texts;
}

std::string fingerprint_of(const std::optional<PemTexts>& tls) {
  return tls ? digest_of(tls->cert + tls->key + tls->ca) : "";
}

}  // namespace weir
