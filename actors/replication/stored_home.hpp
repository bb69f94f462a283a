#pragma once

#include "messages/model/control/topology.hpp"
#include "messages/protocols/etcd.hpp"

namespace weir {

/// Those that can be read.
Homes homes_in(const EtcdView& view);

/// A home as the base of a change in etcd.
class StoredHome {
 public:
  /// `known` is what the node has heard from anywhere, which may be later than what etcd has: after
  /// a forced promotion, or when etcd is new. Nothing then says who is in sync.
  StoredHome(const EtcdView& view, Home known);

  [[nodiscard]] const Home& home() const { return home_; }
  [[nodiscard]] bool is_in_etcd() const { return is_in_etcd_; }

  /// Answers with `next` as it was stored. `Code::stale` if another change came first.
  void replace(Home next, Reply<Home> done) const;

 private:
  std::shared_ptr<Etcd> etcd_;
  Etcd::Key key_;
  Home home_;
  bool is_in_etcd_ = false;
};

}  // namespace weir
