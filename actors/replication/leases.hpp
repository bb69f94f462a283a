#pragma once

#include <map>

#include "messages/model/stream.hpp"

namespace weir {

/// Which member of a group has which events of one log. It is not stored: after a restart what was
/// not committed is simply handed out again.
class Leases {
 public:
  /// Takes in what the store says is committed. A reset calls off all leases.
  void learn(const Cursor& cursor, uint64_t offset);

  /// The first events that are neither committed nor leased.
  [[nodiscard]] Range first_free() const;
  /// Whoever had released those events has now lost them.
  void grant(const Id& member, Range range);
  /// Frees a member's events. It may still commit them, until another member has had them.
  void release(const Id& member);

  /// Whether the events are the member's to commit. It is told no only once for each loss, and
  /// then loses all of them.
  bool check(const Id& member, Range range);
  /// Notes a commit of what was leased here. Of anything else, the store's word is awaited: after a
  /// promotion the same offsets may be other events.
  void settle(const Id& member, Range range);

  [[nodiscard]] size_t fragments() const;

 private:
  std::optional<uint64_t> generation_;
  Ranges committed_;
  std::map<Id, Ranges> held_;
  std::map<Id, Ranges> released_;
  std::map<Id, Ranges> lost_;
};

}  // namespace weir
