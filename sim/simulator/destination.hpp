#pragma once

#include <map>
#include <string>
#include <vector>

#include "actors/pipe/forwarder.hpp"
#include "sim/simulator/workload.hpp"
#include "sim/simulator/world.hpp"

namespace weir::sim {

/// An outside system. It checks each event as it arrives, and can be made to misbehave.
class Destination {
 public:
  enum class Mood : uint8_t { well, down, flaky, hung };

  /// With `ordered`, each source's events of a kind must make their first appearance in order.
  Destination(World& world, std::string name, bool ordered)
      : world_(world), name_(std::move(name)), ordered_(ordered) {}

  void set_mood(Mood mood);
  void set_picky(bool picky) { picky_ = picky; }

  /// As over a stream: deliveries arrive in the order in which they are sent.
  void receive(const Delivery& delivery, const Attempt& attempt, Reply<> done);
  /// As a request, which takes its own time to arrive and cannot be called back.
  void request(const Delivery& delivery, Reply<> done);

  [[nodiscard]] bool has(const EventName& event) const;
  [[nodiscard]] uint64_t distinct() const { return distinct_; }
  [[nodiscard]] uint64_t repeats() const { return repeats_; }

 private:
  void keep(const Event& event);

  World& world_;
  std::string name_;
  bool ordered_;
  Mood mood_ = Mood::well;
  bool picky_ = false;
  std::vector<Reply<>> unanswered_;
  std::map<std::string, std::vector<bool>> seen_;
  std::map<std::pair<std::string, EventKind>, uint64_t> newest_;
  uint64_t distinct_ = 0;
  uint64_t repeats_ = 0;
};

}  // namespace weir::sim
