#pragma once

#include "config/config.hpp"
#include "messages/model/control/bus_event.hpp"

namespace weir {

/// The autoscaler's decisions for one cluster.
class Scaler {
 public:
  struct Decision {
    enum class Step : uint8_t {
      keep,
      start,
      drain,
      discard,  ///< Remove a member that has nothing to hand over.
    };

    Step step = Step::keep;
    std::string reason;
    std::string member;  ///< To drain or discard, or that a start replaces.
  };

  /// `broker` is the node that it runs on, which may have been promoted and so lack that role.
  Scaler(ScalingPolicy policy, Duration window, std::string broker = {})
      : policy_(std::move(policy)), window_(window), broker_(std::move(broker)) {}

  [[nodiscard]] const ScalingPolicy& policy() const { return policy_; }

  void on_stats(const HealthStats& stats, Timestamp now);
  /// Starts the cool-down.
  void acted(Timestamp now) { acted_at_ = now; }

  /// Notes which faulty members have had their replacement.
  void observe(const Topology& topology);
  [[nodiscard]] Decision decide(const Topology& topology, Timestamp now) const;

 private:
  struct Demand {
    size_t predicted = 0;  ///< Members needed in a minute.
    size_t present = 0;    ///< Members needed for the average.
    std::string reason;
  };

  [[nodiscard]] Demand demand(size_t active) const;
  [[nodiscard]] std::optional<Decision> repair(const std::vector<const Member*>& members,
                                               size_t size, Timestamp now) const;
  [[nodiscard]] Decision shrink(const std::vector<const Member*>& members,
                                const std::string& reason) const;

  ScalingPolicy policy_;
  Duration window_;
  std::string broker_;
  HealthStats stats_;
  Timestamp stats_at_;
  Timestamp acted_at_;
  /// By member. They gather here until the cluster's figures end the round and make them the
  /// latest.
  std::map<std::string, double> loads_;
  std::map<std::string, double> latest_loads_;
  std::set<std::string> replaced_;  ///< Incarnations, so that one is not replaced again and again.
};

}  // namespace weir
