#pragma once

#include "actors/runtime/cluster_view.hpp"
#include "actors/runtime/part.hpp"
#include "messages/base/backoff.hpp"
#include "messages/protocols/store.hpp"

namespace weir {

/// Remembers on disk which node was sent what of each spool, and rewinds the spool if that node is
/// lost. Part of the shipper.
class Shipments final : Part {
 public:
  Shipments(const Actor& actor, const ClusterView& cluster, Ref<protocol::Store> store,
            std::function<void()> on_loaded)
      : Part(actor),
        cluster_(cluster),
        store_(std::move(store)),
        on_loaded_(std::move(on_loaded)) {}

  /// Answers after the first try, and keeps trying.
  void load(Reply<> done);
  [[nodiscard]] bool is_loaded() const { return loaded_; }

  /// To be called before events are sent to `holder`.
  void note(const StreamName& spool, const Copy& holder, const Position& first);
  /// The nodes that were sent any of it, with their data directories' ids.
  [[nodiscard]] std::map<std::string, std::string> holders_of(const StreamName& spool) const;

 private:
  /// The first events of a spool's partition that one data directory was sent.
  struct Shipment {
    StreamName spool;
    std::string node;
    std::string id;
    Position first;

    /// One that has merely left has handed over what it had, or has come back already.
    [[nodiscard]] bool holder_has_left(const Topology& topology) const {
      return topology.find(node) == nullptr && !topology.forgotten.contains(id);
    }

    friend auto fields(Shipment& it) { return std::tie(it.spool, it.node, it.id, it.first); }
  };

  void save(const std::string& key);
  void pass_on_from_drained(const Topology& topology);
  void rewind_lost();

  const ClusterView& cluster_;
  Ref<protocol::Store> store_;
  std::function<void()> on_loaded_;
  bool loaded_ = false;
  std::map<std::string, Shipment> shipments_;
  Backoff backoff_ = Backoff::between_actors();
};

}  // namespace weir
