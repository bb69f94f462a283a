#pragma once

#include <bitset>
#include <cstdint>
#include <vector>

#include "actors/runtime/probe.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

using KindSet = std::bitset<event_kind_count>;

/// What a forwarder takes.
struct AcceptedKinds {
  KindSet kinds;
  KindSet local_kinds;   ///< Of events that are marked to stay on the node.
  bool by_type = false;  ///< Whether each delivery must be of one kind and one encoding.
};

/// An event's type, for forwarders that send each type in requests of its own.
using KindAndEncoding = std::pair<EventKind, std::string_view>;

/// The type of a delivery's first event.
KindAndEncoding type_of(const Delivery& delivery);

/// The number of events in a delivery, and the bytes of their bodies.
Flow measure(const Delivery& delivery);

/// Batches that go out together: splits them among forwarders, and works out each event's fate.
class Dispatch {
 public:
  explicit Dispatch(std::vector<PendingBatch> batches)
      : batches_(std::move(batches)), undelivered_(batches_.size()) {}

  /// The events of these kinds, in deliveries of at most `max_bytes` or one event.
  [[nodiscard]] std::vector<Delivery> select(AcceptedKinds accepted, uint64_t max_bytes) const;

  /// Counts as dropped the events of kinds that no forwarder takes.
  void drop_other_than(AcceptedKinds accepted);
  void note(std::vector<Undelivered> undelivered);

  /// Answers every batch. An event that any forwarder gave up on counts as dead-lettered or
  /// dropped, whatever the others did. Returns how many do.
  uint64_t finish();

 private:
  std::vector<PendingBatch> batches_;
  std::vector<std::vector<Undelivered>> undelivered_;
};

}  // namespace weir
