#pragma once

#include "actors/runtime/supervisor.hpp"
#include "nodes/alerts/evaluator.hpp"
#include "nodes/alerts/ruler.hpp"

namespace weir::alerts {

/// What a node has of rules for as long as it runs. Thread-safe.
class Service {
 public:
  struct Node {
    Runtime& runtime;
    Reactor* reactor = nullptr;
    CallServer server;
    Ref<protocol::Store> store;
    ClusterView cluster;
    BrokerClient broker;
    Watched<const Profile> profile;
    Watched<const NodeProgress> progress;
  };

  /// The subtree `/alerts`, and what its ruler is to go by once that runs.
  struct Plan {
    ActorSpec actors;
    Settings settings;
  };

  Service(Node node, const Evaluator::Parts& queries);
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  /// Ends the evaluations that are under way.
  ~Service();

  /// It changes nothing that is running.
  [[nodiscard]] Result<Plan> plan(const Config& config, const Rules& rules);
  void configure(Settings settings) { settings_.set(std::move(settings)); }

  /// The groups of the whole mesh: a tenant's, or with no name all.
  void survey(std::string tenant, Reply<Survey> done) const {
    ruler_.tell(&Ruler::survey, std::move(tenant), std::move(done));
  }

 private:
  [[nodiscard]] Ruler::Parts ruler_parts();

  Node node_;
  Evaluator evaluator_;
  std::function<std::string()> own_page_;
  Watched<Settings> settings_;
  Ref<Ruler> ruler_ = node_.runtime.directory().ref<Ruler>("/alerts/ruler");
  /// Rules wait neither for users' queries nor for deliveries, and Weir's own not for other rules.
  WorkQueue for_rules_{node_.runtime.pool(), {.width = 4, .urgent = true}};
  WorkQueue for_own_rules_{node_.runtime.pool(), {.urgent = true}};
  WorkQueue for_peers_{node_.runtime.pool(), {.most_waiting = 16, .urgent = true}};
};

}  // namespace weir::alerts
