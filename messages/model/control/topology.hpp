#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "messages/base/address.hpp"
#include "messages/base/time.hpp"
#include "messages/model/copy.hpp"
#include "messages/model/epoch_number.hpp"

namespace weir {

/// The numbers match `MemberState` in the schemas.
enum class MemberState : uint8_t {
  created,  ///< The autoscaler has asked for it.
  starting,
  active,
  maintenance,
  ready_to_shut_down,
  suspended,  ///< It has fallen silent.
  terminated,
};

std::string_view name_of(MemberState state);

/// Staying in a state is always legal, and so is termination.
bool is_legal(MemberState from, MemberState to);

/// The service of Weir's own nodes. Any other is that of outside instances.
inline constexpr std::string_view node_service = "weir";

struct Port {
  std::string name;
  uint16_t number = 0;

  bool operator==(const Port&) const = default;
};

/// What a member says of itself. `schemas/bus.capnp` describes the fields.
struct Profile {
  std::string name;
  std::string id;
  std::string incarnation;
  std::string service;
  std::string cluster;
  std::string site;
  std::string host;
  std::vector<Port> ports;
  std::string version;
  std::vector<std::string> roles;
  std::vector<std::string> pipes;
  std::vector<std::string> queues;
  std::vector<std::string> streams;
  bool managed = false;
  std::string config;
  std::string artifact;
  std::string refused_artifact;
  std::string refusal;
  uint32_t apm_copies = 0;
  std::vector<std::string> apm_unmerged;

  bool operator==(const Profile&) const = default;

  [[nodiscard]] bool is_node() const { return service == node_service; }
  [[nodiscard]] bool has_role(std::string_view role) const;
  /// Its port is 0 if there is none of that name.
  [[nodiscard]] Address address(std::string_view port) const;
};

/// A profile, and what the controller has made of it.
struct Member : Profile {
  MemberState state = MemberState::created;
  Timestamp since;
  uint32_t number = 0;
  bool draining = false;
  std::string replaces;
  uint32_t apm_copy = 0;
  Timestamp apm_since;
  bool apm_has_gap = false;

  bool operator==(const Member&) const = default;

  /// Whether it should answer, as far as the topology knows.
  [[nodiscard]] bool is_up() const {
    return state == MemberState::starting || state == MemberState::active ||
           state == MemberState::maintenance;
  }
};

inline constexpr const char* drained_reason = "it was drained";
inline constexpr const char* command_reason = "by the command promote";

/// A change of primary. Its reason speaks of the old one.
struct Promotion {
  Timestamp time;
  std::string from;
  std::string to;
  std::string reason;
  bool whole = false;

  bool operator==(const Promotion&) const = default;
};

/// Where the streams of one name are merged and mirrored. `schemas/bus.capnp` describes the fields.
struct Home {
  std::string stream;
  std::string primary;
  std::string primary_id;
  std::vector<std::string> mirrors;
  std::vector<std::string> sources;
  uint64_t epoch = 0;
  uint64_t revision = 0;
  Timestamp since;
  bool retired = false;
  bool guarded = false;
  std::vector<Copy> in_sync;
  std::vector<Promotion> history;

  bool operator==(const Home&) const = default;

  /// Every node decides this alike, so homes can be passed around in any order.
  [[nodiscard]] bool supersedes(const Home& other) const;
  /// Whether it takes that site's events.
  [[nodiscard]] bool merges(const std::string& site) const;
  /// Whether that node is its primary or one of its mirrors.
  [[nodiscard]] bool is_at(const std::string& node) const;
  [[nodiscard]] uint64_t promotions() const { return epoch >> epoch_number::promotions_shift; }
  [[nodiscard]] bool is_in_sync(const std::string& mirror) const;
  /// Whether a recent promotion may have given events that were read a second offset.
  [[nodiscard]] bool may_have_repeats() const;
  /// Whether that node is its primary, or a mirror that recently was.
  [[nodiscard]] bool was_led_by(const std::string& node) const;
  /// The next epoch, under `node`, with no mirror in sync. No other node can come up with the same.
  [[nodiscard]] Home moved_to(const Member& node, Timestamp now, std::string reason) const;
};

using Homes = std::map<std::string, Home, std::less<>>;

/// Null unless the stream is merged.
const Home* find_home(const Homes& homes, std::string_view stream);
void keep_later(Homes& homes, const Home& home);

/// Services, clusters and sites exist for as long as they have a member.
struct Topology {
  static constexpr size_t most_members = 10'000;

  std::map<std::string, Member, std::less<>> members;
  std::set<std::string> forgotten;  ///< The ids of nodes that may not come back.
  Homes homes;  ///< As the broker has them. A promotion may be known to nodes first.

  bool operator==(const Topology&) const = default;

  [[nodiscard]] const Member* find(std::string_view name) const;
  [[nodiscard]] bool is_up(std::string_view name) const {
    const Member* member = find(name);
    return member != nullptr && member->is_up();
  }
  /// Empty if there is no such member.
  [[nodiscard]] std::string site_of(std::string_view name) const {
    return find(name) == nullptr ? "" : find(name)->site;
  }
  /// Weir's own nodes, in order of name.
  [[nodiscard]] std::vector<const Member*> nodes() const;
  [[nodiscard]] Error no_such_member(std::string_view name) const;
};

}  // namespace weir
