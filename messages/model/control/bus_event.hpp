#pragma once

#include <span>
#include <variant>

#include "messages/model/control/tenant.hpp"
#include "messages/model/control/topology.hpp"

/// The control bus's vocabulary. `schemas/bus.capnp` describes the events and their fields.
namespace weir {

namespace topics {

inline constexpr const char* topology = "topology";
inline constexpr const char* status = "instance-status";
inline constexpr const char* notifier = "instance-notifier";
inline constexpr const char* health = "health-stats";
inline constexpr const char* tenant = "tenant";
inline constexpr const char* ping = "ping";
inline constexpr const char* catalog = "topics";

}  // namespace topics

enum class Author : uint8_t { controller, manager, summarizer, member };

struct BuiltinTopic {
  const char* name;
  Author author;
  const char* publisher;  ///< For people.
};

std::span<const BuiltinTopic> builtin_topics();
/// Null for a user's topic.
const BuiltinTopic* find_builtin_topic(std::string_view name);

/// Something that has no more to it than a name.
struct Named {
  std::string name;
};

struct Artifact {
  std::string id;
  std::string hash;
  std::string site;
  std::string cluster;
  std::string member;
  bool brokers_own = false;
  std::string sealed;
};

struct Cleanup {
  std::string member;
  std::string id;
};

/// A measure over a window of time. The slopes are per second.
struct Trend {
  double average = 0;
  double gradient = 0;
  double second_derivative = 0;
};

struct HealthStats {
  std::string cluster;
  std::string member;  ///< Empty for the whole cluster.
  uint32_t samples = 0;
  Trend load;
  Trend memory;
  Trend in_flight;
};

struct Vitals {
  double load = 0;
  double memory = 0;
  double in_flight = 0;
};

struct Ping {
  std::string member;
  Vitals vitals;
};

struct Custom {
  std::string type;
  std::string key;
  std::string data;
};

/// In the order of the union in `schemas/bus.capnp`.
enum class EventType : uint16_t {
  complete_topology,
  service_created,
  service_removed,
  cluster_created,
  cluster_removed,
  member_created,
  member_started,
  member_activated,
  member_maintenance_mode,
  member_ready_to_shutdown,
  member_suspended,
  member_terminated,
  member_updated,
  member_forgotten,
  instance_started,
  instance_activated,
  instance_maintenance_mode,
  instance_ready_to_shutdown,
  artifact_updated,
  artifact_withdrawn,
  cleanup_member,
  cleanup_cluster,
  cleanup_ended,
  member_health,
  cluster_health,
  member_fault,
  complete_tenant,
  tenant_created,
  tenant_updated,
  tenant_removed,
  tenant_subscribed,
  tenant_unsubscribed,
  domains_added,
  domains_removed,
  topic_created,
  topic_removed,
  ping,
  custom,
  stream_assigned,
};

struct BusEvent {
  EventType type = EventType::custom;
  std::variant<Custom, Named, Member, Topology, Artifact, Cleanup, HealthStats, Tenant, Tenants,
               Ping, Home>
      body;
  Timestamp time;  ///< Set by the bus. On one topic it only grows.

  template <class Body>
  [[nodiscard]] const Body& as() const {
    return std::get<Body>(body);
  }

  /// The built-in topic that its type belongs to; empty for a custom event.
  [[nodiscard]] std::string_view topic() const;

  /// What it is the latest word on, for snapshots; empty if it only passes by.
  [[nodiscard]] std::string key() const;
  /// Whether it takes its key out of snapshots.
  [[nodiscard]] bool erases() const;
};

using BusEvents = std::vector<BusEvent>;

/// What a subscriber gets of one topic at once.
struct News {
  std::string topic;
  Position next;
  bool snapshot = false;  ///< The events replace all that was known of the topic.
  uint64_t missed = 0;    ///< Changes that were purged before it asked; the snapshot covers them.
  BusEvents events;
};

using TopicPositions = std::map<std::string, Position>;

}  // namespace weir
