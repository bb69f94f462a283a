#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <utility>

#include "messages/protocols/link.hpp"
#include "sim/simulator/world.hpp"

namespace weir::sim {

/// One end of a simulated link. Messages take a random time, and keep their order.
class Wire final : public Link {
 public:
  using Ends = std::pair<std::shared_ptr<Wire>, std::shared_ptr<Wire>>;

  static Ends connect(World& world);

  explicit Wire(World& world) : world_(world) {}

  Wire(const Wire&) = delete;
  Wire& operator=(const Wire&) = delete;
  ~Wire() override;

  void listen(Listener listener) override;
  void send(std::string message) override;
  [[nodiscard]] uint64_t unsent_bytes() const override { return unsent_bytes_; }
  [[nodiscard]] uint64_t received_bytes() const override { return received_bytes_; }

  /// While `passable` is false, what this end sends is held up, as TCP would go on trying.
  void set_route(std::function<bool()> passable) { passable_ = std::move(passable); }

  /// `toll` is told the size of each message that this end sends, and says how much longer it
  /// takes.
  void set_toll(std::function<Duration(size_t bytes)> toll) { toll_ = std::move(toll); }

  /// Loses what is on its way in both directions. Each end hears of it in its own time.
  void cut();

 private:
  void deliver_after(Duration delay);
  void deliver();
  void hand_on();

  World& world_;
  std::weak_ptr<Wire> self_;
  std::weak_ptr<Wire> other_;
  Listener listener_;
  std::function<bool()> passable_ = [] { return true; };
  std::function<Duration(size_t)> toll_ = [](size_t) { return Duration(); };
  std::deque<std::pair<Instant, std::string>> unsent_;  ///< With the time of their arrival.
  std::vector<std::string> unread_;
  uint64_t unsent_bytes_ = 0;
  uint64_t received_bytes_ = 0;
  bool break_told_ = false;
  bool broken_ = false;
};

}  // namespace weir::sim
