#include "actors/control/topic_rules.hpp"

#include "messages/base/text.hpp"
#include "messages/codecs/capnp/bus_text.hpp"

namespace weir {
namespace {

constexpr uint64_t largest_event_data_bytes = 64 * kib;
constexpr uint64_t largest_snapshot_bytes = 4 * mib;
constexpr uint64_t key_overhead_bytes = 256;
constexpr uint64_t largest_profile_bytes = 2 * kib;

Result<> check_custom(const Custom& custom, uint64_t& snapshot_bytes) {
  WEIR_TRY(check_name("type", custom.type));
  if (custom.data.size() > largest_event_data_bytes) {
    return fail(Code::invalid, "an event on a topic may have {} of data; use a stream for more",
                format_size(largest_event_data_bytes));
  }
  if (custom.key.empty()) return {};
  WEIR_TRY(check_name("key", custom.key));
  snapshot_bytes += custom.data.size() + key_overhead_bytes;
  if (custom.data.empty() || snapshot_bytes <= largest_snapshot_bytes) return {};
  return fail(Code::invalid,
              "a topic's snapshot may take {}; publish no data under a key to remove it",
              format_size(largest_snapshot_bytes));
}

Result<> check_customs(const BusState::Page& page, const BusEvents& events) {
  uint64_t snapshot_bytes = 0;
  for (const auto& [key, kept] : page) {
    if (std::ranges::count(events, key, &BusEvent::key) == 0)
      snapshot_bytes += kept.as<Custom>().data.size() + key_overhead_bytes;
  }
  for (const BusEvent& event : events) WEIR_TRY(check_custom(event.as<Custom>(), snapshot_bytes));
  return {};
}

const Member* find_member(const BusState& bus_state, const std::string& name) {
  const auto found = bus_state.page(topics::topology).find("member/" + name);
  return found == bus_state.page(topics::topology).end() ? nullptr : &found->second.as<Member>();
}

Result<> check_subject(const BusState& bus_state, const std::string& publisher,
                       const std::string& name) {
  const Member* listed = find_member(bus_state, name);
  const bool is_node =
      listed != nullptr && listed->is_node() && listed->state != MemberState::created;
  if (publisher.empty() ? !is_node : name == publisher) return {};
  return fail(Code::denied, "only node {} itself may speak for it", quote(name));
}

Result<> check_instance(const BusState& bus_state, const Member& member) {
  WEIR_TRY(check_name("member", member.name));
  WEIR_TRY(check_name("service", member.service));
  WEIR_TRY(check_name("cluster", member.cluster));
  WEIR_TRY(check_name("site", member.site));
  if (member.is_node())
    return fail(Code::denied, "the service 'weir' is that of the mesh's own nodes");
  if (encode({EventType::instance_started, member}).size() > largest_profile_bytes) {
    return fail(Code::invalid, "the member's description is too large");
  }
  const Member* listed = find_member(bus_state, member.name);
  if (listed == nullptr && bus_state.page(topics::topology).size() >= Topology::most_members) {
    return fail(Code::full, "the topology has {} members, which is the limit",
                Topology::most_members);
  }
  for (const auto& [key, event] : bus_state.page(topics::topology)) {
    const auto* other = std::get_if<Member>(&event.body);
    if (other == nullptr || other->cluster != member.cluster || other->service == member.service)
      continue;
    if (other->state == MemberState::created) continue;
    return fail(Code::invalid, "the cluster {} belongs to service {}", quote(member.cluster),
                quote(other->service));
  }
  if (listed == nullptr || listed->id == member.id || listed->state != MemberState::active)
    return {};
  return fail(Code::unavailable, "another member is active as {}", quote(member.name));
}

std::pair<std::string_view, std::string_view> parts_of(std::string_view pattern) {
  const size_t slash = pattern.find('/');
  return {pattern.substr(0, slash),
          slash == std::string_view::npos ? "*" : pattern.substr(slash + 1)};
}

}  // namespace

Result<> check_author(const std::string& topic, Author author) {
  const BuiltinTopic* builtin = find_builtin_topic(topic);
  if (builtin == nullptr || builtin->author == author) return {};
  return fail(Code::denied, "only {} may publish on topic {}", builtin->publisher, quote(topic));
}

Result<> check_events(const BusState& bus_state, const std::string& topic,
                      const std::string& publisher, const BusEvents& events) {
  const bool builtin = find_builtin_topic(topic) != nullptr;
  for (const BusEvent& event : events) {
    if (event.topic() != (builtin ? topic : "")) {
      return fail(Code::invalid, "an event of type {} does not belong on topic {}",
                  quote(type_name_of(event)), quote(topic));
    }
    if (const auto* ping = std::get_if<Ping>(&event.body)) {
      if (!ping->member.empty()) WEIR_TRY(check_name("member", ping->member));
      WEIR_TRY(check_subject(bus_state, publisher, ping->member));
    } else if (const auto* member = std::get_if<Member>(&event.body)) {
      WEIR_TRY(check_subject(bus_state, publisher, member->name));
      if (publisher.empty()) WEIR_TRY(check_instance(bus_state, *member));
    }
  }
  return builtin ? Result<>() : check_customs(bus_state.page(topic), events);
}

bool wants_topic(const std::vector<std::string>& patterns, std::string_view topic) {
  return std::ranges::any_of(
      patterns, [&](const std::string& pattern) { return fits(parts_of(pattern).first, topic); });
}

void keep_wanted(const std::vector<std::string>& patterns, News& news) {
  if (news.snapshot && find_builtin_topic(news.topic) != nullptr) return;
  std::erase_if(news.events, [&](const BusEvent& event) {
    return std::ranges::none_of(patterns, [&](const std::string& pattern) {
      const auto [topic, type] = parts_of(pattern);
      return fits(topic, news.topic) && fits(type, type_name_of(event));
    });
  });
}

}  // namespace weir
