#include "messages/model/control/bus_event.hpp"

#include <fmt/core.h>

#include <array>

namespace weir {

std::span<const BuiltinTopic> builtin_topics() {
  static constexpr auto all = std::to_array<BuiltinTopic>({
      {topics::topology, Author::controller, "the broker's controller"},
      {topics::status, Author::member, "nodes and instances"},
      {topics::notifier, Author::manager, "the broker's manager"},
      {topics::health, Author::summarizer, "the broker's summarizer"},
      {topics::tenant, Author::manager, "the broker's manager"},
      {topics::ping, Author::member, "subscribers"},
      {topics::catalog, Author::manager, "the broker's manager"},
  });
  return all;
}

const BuiltinTopic* find_builtin_topic(std::string_view name) {
  for (const BuiltinTopic& topic : builtin_topics()) {
    if (topic.name == name) return &topic;
  }
  return nullptr;
}

std::string_view BusEvent::topic() const {
  using enum EventType;
  if (type <= member_forgotten || type == stream_assigned) return topics::topology;
  if (type <= instance_ready_to_shutdown) return topics::status;
  if (type <= cleanup_ended) return topics::notifier;
  if (type <= member_fault) return topics::health;
  if (type <= domains_removed) return topics::tenant;
  if (type <= topic_removed) return topics::catalog;
  return type == ping ? topics::ping : "";
}

std::string BusEvent::key() const {
  if (type == EventType::member_forgotten) return "forgotten/" + as<Member>().id;
  if (const auto* member = std::get_if<Member>(&body)) {
    return topic() == topics::topology ? "member/" + member->name : "";
  }
  if (const auto* artifact = std::get_if<Artifact>(&body)) {
    if (!artifact->member.empty()) return "trial/" + artifact->member;
    if (artifact->brokers_own) return "file";
    return fmt::format("artifact/{}/{}", artifact->cluster, artifact->site);
  }
  if (const auto* home = std::get_if<Home>(&body)) return "home/" + home->stream;
  if (const auto* cleanup = std::get_if<Cleanup>(&body)) return "cleanup/" + cleanup->member;
  if (const auto* tenant = std::get_if<Tenant>(&body)) return tenant->name;
  if (const auto* custom = std::get_if<Custom>(&body)) return custom->key;
  return topic() == topics::catalog ? as<Named>().name : "";
}

bool BusEvent::erases() const {
  // A removed tenant or topic stays as such, so that a stale copy cannot bring it back.
  if (type == EventType::custom) return as<Custom>().data.empty();
  return type == EventType::member_terminated || type == EventType::artifact_withdrawn ||
         type == EventType::cleanup_ended;
}

}  // namespace weir
