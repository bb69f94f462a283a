#pragma once

#include <list>
#include <map>
#include <optional>
#include <vector>

#include "actors/runtime/credit.hpp"
#include "messages/base/units.hpp"

namespace weir {

/// Shares memory among the unfinished requests of one port's connections, which it knows by number.
/// While there is none they wait, and one at a time has a turn to finish beyond it. Those that have
/// stalled must then give theirs up.
class ArrivalBudget {
 public:
  /// Each connection may hold this much whatever the others do, so small requests never wait.
  static constexpr uint64_t own_bytes = 4 * kib;
  /// A request that has not grown by `progress_bytes` in this time has stalled.
  static constexpr Duration patience = 1s;
  static constexpr uint64_t progress_bytes = 16 * kib;

  explicit ArrivalBudget(const Credit& node) : credit_(node.window(node.limit())), node_(node) {}

  [[nodiscard]] bool has_room_for(uint64_t id) const {
    return turn_ == id || credit_.available() > 0;
  }
  /// Whether the node's connections hold more than `times` their share.
  [[nodiscard]] bool is_over(uint64_t times) const { return node_.used() >= times * node_.limit(); }
  [[nodiscard]] bool is_idle() const { return holders_.empty() && waiting_.empty(); }
  [[nodiscard]] bool has_waiting() const { return !waiting_.empty(); }
  [[nodiscard]] bool is_waiting(uint64_t id) const { return places_.contains(id); }

  /// Says how much a connection holds now.
  void hold(uint64_t id, uint64_t bytes, Instant now);
  void moved(uint64_t id, uint64_t bytes, Instant now);
  /// Its request is whole, or it is gone or has given it up. Ends its turn and its wait.
  void release(uint64_t id);

  void wait(uint64_t id);
  /// One that has waited and may read now.
  std::optional<uint64_t> next_reader(Instant now);
  /// Those that must give up what they hold.
  [[nodiscard]] std::vector<uint64_t> stalled(Instant now, Duration after = patience);

 private:
  struct Holder {
    uint64_t bytes = 0;
    Credit::Grant grant;
    uint64_t moved_bytes = 0;  ///< Since `progress_at`.
    Instant progress_at;
  };

  void stop_waiting(uint64_t id);

  Credit credit_;
  Credit node_;
  std::map<uint64_t, Holder> holders_;
  std::list<uint64_t> waiting_;
  std::map<uint64_t, std::list<uint64_t>::iterator> places_;
  std::optional<uint64_t> turn_;
};

}  // namespace weir
