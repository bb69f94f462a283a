#include "actors/replication/succession.hpp"

#include "actors/replication/stored_home.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/model/control/placement.hpp"

namespace weir {
namespace {

/// The next in line steps in if the one before has not within this.
constexpr Duration turn = 1s;
/// About what the broker has waited before it suspends a member.
constexpr Duration suspension_time = 4s;
/// etcd can end a lease by mistake, or all at once. A primary gets this to take another if the
/// broker still hears it, or if this node has just lost its own.
constexpr Duration new_lease_time = 2s;

/// How many mirrors should be given the chance before this one.
size_t place_in_line(const Home& home, const Copy& self, const Circumstances& now) {
  const auto rank = [&](const Copy& mirror) {
    const Member* node = now.topology.find(mirror.node);
    return std::tuple(node == nullptr || node->draining,
                      now.topology.site_of(mirror.node) != now.topology.site_of(home.primary),
                      mirror.node);
  };
  return std::ranges::count_if(home.in_sync, [&](const Copy& other) {
    return is_alive(now.etcd, other) && rank(other) < rank(self);
  });
}

}  // namespace

std::optional<Succession> succession_of(const Home& home, const Copy& self,
                                        const Circumstances& now) {
  if (!now.etcd.is_current || !contains(home.in_sync, self) || !is_alive(now.etcd, self) ||
      now.lease_age < new_lease_time)
    return std::nullopt;
  const Duration wait = place_in_line(home, self, now) * turn;
  if (!is_alive(now.etcd, {home.primary, home.primary_id})) {
    if (now.etcd.at(etcd_keys::node(home.primary)).revision != 0)
      return Succession{"it had lost its disk", wait};
    // A broker that has just taken over still lists the nodes that went with the last one.
    const bool is_heard =
        now.hears_broker && now.broker_age >= now.after && now.topology.is_up(home.primary);
    return Succession{"it was silent for " + format_duration(now.after),
                      is_heard ? wait + new_lease_time : wait};
  }
  if (!now.hears_broker || !now.topology.is_up(self.node)) return std::nullopt;
  if (!now.topology.is_up(home.primary))
    return Succession{"it was down, or cut off from the mesh",
                      std::max(now.after - suspension_time, turn) + wait};
  if (now.topology.find(home.primary)->draining &&
      placement::heir_of(now.topology, home) == self.node)
    return Succession{drained_reason};
  return std::nullopt;
}

Home promoted(const Home& home, const Member& heir, const EtcdView& etcd, Timestamp now,
              std::string reason, bool keeps_primary) {
  Home next = home.moved_to(heir, now, std::move(reason));
  next.history.back().whole = contains(home.in_sync, Copy{heir.name, heir.id});
  next.in_sync = home.in_sync;
  if (keeps_primary) next.in_sync.push_back({home.primary, home.primary_id});
  std::erase_if(next.in_sync,
                [&](const Copy& copy) { return copy.node == heir.name || !is_alive(etcd, copy); });
  std::ranges::sort(next.in_sync);
  return next;
}

}  // namespace weir
