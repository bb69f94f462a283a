#pragma once

#include "actors/cluster/mesh.hpp"

namespace weir {

namespace protocol {

class BrokerLocator {
 public:
  virtual ~BrokerLocator() = default;
  virtual void greet(Greeting theirs, Reply<Greeting> done) = 0;
  /// Makes a mirror the broker, in place of one that does not answer.
  virtual void promote(Reply<> done) = 0;
};

}  // namespace protocol

/// Whether `own` must stop in favour of `rival`, when two brokers find each other.
bool must_yield(const BrokerContact& own, const BrokerContact& rival);

/// Finds the broker, by asking the `--join` addresses whenever there is none that answers. On a
/// node with the broker's role it makes sure that there is no other, and then takes office.
class BrokerLocator final : public Actor, public protocol::BrokerLocator {
 public:
  BrokerLocator(Context& context, MeshPtr mesh) : Actor(context), mesh_(std::move(mesh)) {}

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override;
  void greet(Greeting theirs, Reply<Greeting> done) override;
  void promote(Reply<> done) override;

 private:
  void go_round();
  /// One at a time for each `key`, so that an address that never answers holds up only itself.
  void visit(const std::string& key, std::optional<Address> seed);
  void hear(const Greeting& theirs, bool by_seed);
  void take_office();
  [[nodiscard]] Greeting own_greeting(bool to_seed) const;

  MeshPtr mesh_;
  /// By its flags, or because it was promoted.
  bool has_role_ =
      mesh_->setup().self.has_role("broker") ||
      (mesh_->may_lead() &&
       (mesh_->leads() || (mesh_->mesh_identity.get()->broker.id == mesh_->setup().self.id &&
                           mesh_->mesh_identity.get()->broker.term > 0)));
  bool refused_ = false;
  std::set<std::string> told_;  ///< The nodes that have heard of this broker from itself.
  std::set<std::string> visiting_;
  std::map<std::string, std::string> seeds_said_;
};

}  // namespace weir
