#pragma once

#include <fmt/core.h>

#include "actors/store/stream_access.hpp"
#include "nodes/admin/node_config.hpp"

namespace weir::admin {

/// What a node's health is judged by.
struct HealthDeps {
  Runtime& runtime;
  const Stores& stores;
  ClusterView cluster;
  BrokerClient broker;
  Watched<const Profile> profile;
  const NodeConfig& config;
  const std::atomic<uint64_t>& unmirrored_commits;
};

struct Finding {
  std::string subject;  ///< An actor's path, or a stream.
  std::string message;
};

struct Health {
  template <class... Values>
  void problem(std::string subject, fmt::format_string<Values...> text, Values&&... values) {
    problems.push_back({std::move(subject), fmt::format(text, std::forward<Values>(values)...)});
  }

  template <class... Values>
  void note(std::string subject, fmt::format_string<Values...> text, Values&&... values) {
    notes.push_back({std::move(subject), fmt::format(text, std::forward<Values>(values)...)});
  }

  std::vector<Finding> problems;  ///< Something is stuck now.
  std::vector<Finding> notes;     ///< Worth knowing, though data flows.
};

Health assess(const HealthDeps& node, const std::vector<ActorStatus>& actors,
              const Result<StoreView>& streams);

/// The node's metrics in Prometheus's text format.
std::string render_metrics(const HealthDeps& node, Probe& rpc);

}  // namespace weir::admin
