#include "sim/simulator/plugins.hpp"

#include "actors/ingest/fetcher.hpp"
#include "actors/ingest/receiver.hpp"
#include "actors/plugins/common/clients.hpp"
#include "nodes/assembly/plugin_table.hpp"

namespace weir::sim {
namespace {

class DestinationForwarder final : public Forwarder {
 public:
  DestinationForwarder(Destination& destination, bool by_request)
      : destination_(destination), by_request_(by_request) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    by_request_ ? destination_.request(delivery, std::move(done))
                : destination_.receive(delivery, attempt, std::move(done));
  }

 private:
  Destination& destination_;
  bool by_request_;
};

class CountingSource final : public Source {
 public:
  explicit CountingSource(const uint64_t& available) : available_(available) {}

  Result<> restore(const std::vector<Checkpoint>& checkpoints) override {
    if (!checkpoints.empty()) next_ = std::stoull(checkpoints.front().value.value());
    return {};
  }

  Fetched fetch(Instant /*now*/, Timestamp wall) override {
    constexpr uint32_t most = 37;
    PayloadBuilder builder;
    for (; next_ < available_ && builder.count() < most; ++next_) {
      const EventName name{polled_source, next_};
      builder.add({name.kind(), wall, {}, name.body()});
    }
    if (builder.empty()) return {};
    return {builder.finish(), 0, {{"next", std::to_string(next_)}}, next_ < available_};
  }

  [[nodiscard]] Details inspect() const override { return {{"next", std::to_string(next_)}}; }

 private:
  const uint64_t& available_;
  uint64_t next_ = 0;
};

}  // namespace

PluginTable simulated_plugins(Outside& outside) {
  PluginTable plugins = builtin_plugins();
  plugins.push_back({{PluginRole::gatherer, "pushed"},
                     GathererMaker([](const GathererPlan& plan, Wiring& wiring) {
                       return receiver_spec(*wiring.services().ingest, plan.filters, plan.queue);
                     })});
  plugins.push_back({{PluginRole::gatherer, "polled"},
                     GathererMaker([&outside](const GathererPlan& plan, Wiring&) {
                       const auto make_source = [&outside] {
                         return std::make_unique<CountingSource>(outside.pollable);
                       };
                       return ActorSpec{
                           .name = "fetcher",
                           .kind = "fetcher",
                           .factory = factory_of<Fetcher>(Fetcher::Settings{
                               make_source, 100ms, "polled/", plan.filters, plan.queue})};
                     })});
  plugins.push_back(
      {{PluginRole::forwarder,
        "destination",
        "",
        {{.name = "name", .required = true}, in_flight_option("")}},
       ForwarderMaker([&outside](const Setting& options, Wiring&) -> ForwarderFactory {
         return [&destination = outside.destinations.at(options["name"].text),
                 by_request = static_cast<bool>(options["in_flight"])] {
           return std::make_unique<DestinationForwarder>(destination, by_request);
         };
       })});
  return plugins;
}

}  // namespace weir::sim
