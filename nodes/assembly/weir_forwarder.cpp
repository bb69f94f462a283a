#include <fmt/core.h>

#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "config/schema.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "messages/base/tls.hpp"
#include "nodes/client/uplink.hpp"

namespace weir {
namespace {

/// The client that pipes share for one mesh and token.
class UplinkClient final : public Actor {
 public:
  UplinkClient(Context& context, const client::ConnectionOptions& options)
      : Actor(context), uplink_(std::make_unique<client::Uplink>(options)) {}
  ~UplinkClient() override {
    offload([uplink = std::move(uplink_)] {});
  }

  void publish(client::Uplink::Job job) {
    const Flow flow = measure(job.delivery);
    probe().took(flow);
    job.done =
        Reply<>([done = std::move(job.done), count = reply([this, flow](const Result<>& outcome) {
                                               if (outcome) probe().passed(flow);
                                             })](const Result<>& outcome) mutable {
          done(outcome);
          count(outcome);
        });
    uplink_->publish(std::move(job));
  }

 private:
  std::unique_ptr<client::Uplink> uplink_;
};

class WeirForwarder final : public Forwarder {
 public:
  WeirForwarder(std::string stream, Ref<UplinkClient> client)
      : stream_(std::move(stream)), client_(std::move(client)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    client_.tell(&UplinkClient::publish, {stream_, delivery, attempt, std::move(done)});
  }

 private:
  std::string stream_;
  Ref<UplinkClient> client_;
};

Result<ForwarderFactory> make(const Setting& options, Wiring& wiring) {
  const client::ConnectionOptions connection{.nodes = options["nodes"].texts(),
                                             .token = options["token"].text,
                                             .ca = options["tls"]["ca"].text,
                                             .tls = static_cast<bool>(options["tls"])};
  std::string authorities;
  if (!connection.ca.empty()) {
    WEIR_TRY(TlsContext::for_client(connection.ca));
    WEIR_LET(text, read_file(connection.ca, 16 * mib));
    authorities = std::move(text);
  }
  // Forwarders with other credentials get another client, whose name must not give them away.
  const std::string who =
      name_tag(fmt::format("{}\n{}\n{}", connection.token, connection.ca, connection.tls));
  const auto client =
      wiring.client<UplinkClient>({.name = "weir:" + join(connection.nodes, ",") + ':' + who,
                                   .plugin = "weir",
                                   .fingerprint = authorities,
                                   .factory = factory_of<UplinkClient>(connection)});
  return [stream = options["stream"].text, client] {
    return std::make_unique<WeirForwarder>(stream, client);
  };
}

}  // namespace

Plugin weir_forwarder() {
  return {
      .info =
          {.role = PluginRole::forwarder,
           .name = "weir",
           .summary = "Publishes to a stream of another Weir over RPC, as a producer would. It "
                      "needs no cluster certificate, and what it sends again is stored once.",
           .options =
               {address_option("nodes", "Their `--listen` addresses, tried in turn.", mandatory)
                    .list(),
                text_option("stream", "The stream there.", mandatory, check_stream_name),
                text_option("token", "One with the right to publish.", {}, check_token).as_secret(),
                section_option(
                    "tls", {},
                    {text_option("ca", "Authorities to trust; `tls: {}` trusts the system's.")})}},
      .make = ForwarderMaker(make),
      .concurrency = Concurrency::adaptive()};
}

}  // namespace weir
