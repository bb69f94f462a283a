#pragma once

#include "actors/control/subscriber.hpp"
#include "actors/control/trend.hpp"
#include "actors/runtime/watched.hpp"
#include "config/config.hpp"

namespace weir {

/// Turns pings into health-stats, and silence into faults. Its clock is the broker's own ping,
/// which takes the same way as all others: a broker that is frozen or stuck blames nobody.
class Summarizer final : public Actor, public protocol::Summarizer {
 public:
  Summarizer(Context& context, std::string self, Watched<const Topology> topology,
             Ref<protocol::Bus> bus, HealthSettings settings)
      : Actor(context),
        self_(std::move(self)),
        topology_(std::move(topology)),
        bus_(std::move(bus)),
        settings_(settings) {}

  void boot(Reply<> done) override;
  void health(Reply<BusEvents> done) override { done(summary()); }

 private:
  struct Watch {
    VitalsWindow window;
    uint64_t heard_at = 0;  ///< In beats.
  };

  void on_ping(const BusEvent& event);
  void beat();
  [[nodiscard]] BusEvents summary() const;

  std::string self_;
  Watched<const Topology> topology_;
  Ref<protocol::Bus> bus_;
  HealthSettings settings_;
  uint64_t beats_ = 0;
  Instant last_beat_;
  std::map<std::string, Watch> members_;
  std::map<std::string, VitalsWindow> clusters_;
  Subscriber subscriber_{*this, bus_, {topics::ping}, std::bind_front(&Summarizer::on_ping, this)};
};

}  // namespace weir
