#pragma once

#include "actors/cluster/mesh.hpp"
#include "actors/cluster/status_reporter.hpp"
#include "messages/base/backoff.hpp"

namespace weir {

/// A node's presence on the bus. It joins the broker, keeps the node's copy of the topics up to
/// date and on disk, pings, and reports the node's status.
class Membership final : public Actor {
 public:
  Membership(Context& context, MeshPtr mesh)
      : Actor(context), mesh_(std::move(mesh)), bus_state_(*mesh_->bus_state.get()) {}
  ~Membership() override;

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

 private:
  void join();
  void poll();
  void on_news(const std::vector<News>& all);
  void lose_broker(const Error& cause);
  void tick();
  void ping();
  void report();
  void list_streams();
  void save();

  /// A reply that counts only while the present stay with the broker lasts. An error ends that.
  template <class T, class Handler>
  Reply<T> while_joined(Handler handler);

  MeshPtr mesh_;
  BusState bus_state_;
  TopicPositions positions_;
  StatusReporter status_reporter_;

  Attempt stay_;
  bool joining_ = false;
  bool joined_ = false;
  Backoff backoff_{20ms, 500ms};
  Alarm rejoin_{*this, [this] { join(); }};
  unsigned unanswered_pings_ = 0;

  bool unsaved_ = true;
  bool saving_ = false;
  Instant streams_listed_at_;
};

}  // namespace weir
