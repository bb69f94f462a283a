#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "actors/runtime/tap.hpp"
#include "messages/base/time.hpp"

namespace weir {

/// The seam through which actors learn the time. Thread-safe.
class Clock {
 public:
  virtual ~Clock() = default;
  [[nodiscard]] virtual Instant now() const = 0;
  [[nodiscard]] virtual Timestamp wall() const = 0;
};

enum class ActorState : uint8_t { starting, running, paused, restarting, failed, stopped };

std::string_view name_of(ActorState state);

struct Flow {
  uint64_t events = 0;
  uint64_t bytes = 0;

  Flow& operator+=(Flow more) { return *this = {events + more.events, bytes + more.bytes}; }
  Flow& operator-=(Flow less) { return *this = {events - less.events, bytes - less.bytes}; }
};

/// What every actor reports, under the same names. Counters run on across restarts.
struct ActorStatus {
  std::string path;
  std::string kind;
  std::string plugin;
  std::vector<uint32_t> place;  ///< Its index below each ancestor, which orders the tree.
  ActorState state = ActorState::starting;
  uint64_t restarts = 0;
  Flow in;
  Flow out;
  Flow backlog;            ///< Taken in, and not yet passed on or acknowledged.
  Flow rate;               ///< Going out, a second, over the last few.
  uint64_t discarded = 0;  ///< Events that it filtered, refused or gave up on.
  uint64_t errors = 0;
  std::string problem;  ///< Why it is stuck now, if it is.
  std::string last_error;
  std::string note;  ///< What an operator should know, though the actor goes on.
};

/// An actor's status, kept outside it so that it can be read while the actor hangs. Thread-safe.
class Probe {
 public:
  Probe(std::string path, const Clock& clock);

  void describe(std::string kind, std::string plugin, std::vector<uint32_t> place);
  void set_state(ActorState state);
  void count_crash(const Error& reason);

  void took(Flow flow);
  void passed(Flow flow);
  void discarded(uint64_t events);
  void set_backlog(Flow flow);

  /// Something went wrong, and the actor goes on. Logged, at a limited rate.
  void error(const Error& error);

  /// As `error`, and the actor counts as stuck until `unstuck`.
  void stuck(const Error& error);
  void unstuck();

  /// Shows in `status` until the next note, which may be empty.
  void note(std::string text);

  /// It is stuck no longer, though nothing was mended. `how` is logged at a limited rate.
  /// With an empty `how`, nothing is.
  void gave_up(std::string_view how);

  /// Lets taps see events. One with a `topic` sees only those shown under it.
  void show(const PayloadPtr& events, uint32_t begin, uint32_t end, std::string_view topic = {});
  void show(const PayloadPtr& events) { show(events, 0, events->count()); }
  std::shared_ptr<Tap> attach_tap(std::string topic = {});
  [[nodiscard]] bool is_tapped() const {
    const std::lock_guard lock(mutex_);
    return !taps_.empty();
  }

  [[nodiscard]] ActorStatus status() const;

 private:
  struct Second {
    int64_t number = 0;
    Flow flow;
  };

  [[nodiscard]] int64_t this_second() const;

  const Clock& clock_;
  mutable std::mutex mutex_;
  ActorStatus status_;
  std::array<Second, 4> seconds_;
  Instant quiet_until_;
  Instant giving_up_quiet_until_;
  bool announced_stuck_ = false;
  std::vector<std::pair<std::string, std::weak_ptr<Tap>>> taps_;
};

inline Flow flow_of(const Payload& events) { return {events.count(), events.bytes().size()}; }

}  // namespace weir
