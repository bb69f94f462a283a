#pragma once

#include <algorithm>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/pipe/concurrency_limit.hpp"
#include "actors/pipe/dispatch.hpp"
#include "actors/pipe/failure_evidence.hpp"
#include "messages/base/backoff.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

struct FallbackPolicy {
  Duration first_wait = 100ms;
  Duration longest_wait = 5s;
  uint64_t max_attempts = 0;  ///< 0 for no limit.
  bool keeps = true;          ///< Whether what it gives up on becomes a dead letter.
};

/// How a forwarder's deliveries may overlap.
struct Concurrency {
  /// For a forwarder that sends requests, and has no `in_flight` to say otherwise.
  static Concurrency adaptive(std::initializer_list<EventKind> serial = {}) {
    Concurrency made{64};
    for (const EventKind kind : serial) made.serial_kinds.set(static_cast<size_t>(kind));
    return made;
  }

  /// The ceiling of a limit that adapts. With 0 there is no limit, and the client keeps the order.
  uint64_t most_in_flight = 0;
  /// Of these kinds, each encoding has one delivery in flight, and so stays in order.
  KindSet serial_kinds;
  /// Deliveries that wait for the limit are joined, up to this size.
  uint64_t batch_bytes = 0;
  bool by_type = false;  ///< As in `AcceptedKinds`.
};

/// Decides what one forwarder sends next, and what to do when that fails.
///
/// While all goes well, deliveries overlap as far as `Concurrency` allows. After a failure it waits
/// for those in flight, repeats only the ones that failed, and goes on one at a time. A failing
/// destination is tried again with back-off. A rejected delivery is halved until the bad event is
/// alone.
///
/// A failure that has a `LikelyCause` is halved too. The event that then fails alone is a
/// suspect, and later events are sent ahead of it, one at a time, as canaries. It is given up on
/// only if they go through while it keeps failing.
class Fallback {
 public:
  struct Send {
    uint64_t ticket = 0;
    Delivery delivery;  ///< Empty for a request without events.
  };

  explicit Fallback(FallbackPolicy policy, Concurrency concurrency = {})
      : policy_(policy),
        concurrency_(concurrency),
        backoff_(policy.first_wait, policy.longest_wait) {}

  /// Clients need not send what they still have of it.
  ~Fallback() { attempt_.abandon(); }

  void add(Delivery delivery, Reply<std::vector<Undelivered>> done);
  /// Until the next `add`, it has all the canaries that it will get.
  void expect_no_more() { full_ = true; }
  void on_outcome(uint64_t ticket, const Result<>& outcome, Instant now, Random& random);

  /// What is to be sent now, under `attempt()`.
  std::vector<Send> take_due(Instant now);
  [[nodiscard]] const Attempt& attempt() const { return attempt_; }

  /// When `take_due` will have something, if it is waiting for a time.
  [[nodiscard]] std::optional<Instant> resumes_at() const { return resumes_at_; }
  [[nodiscard]] size_t waiting() const { return jobs_.size(); }
  [[nodiscard]] size_t in_flight() const { return in_flight_.size(); }
  /// How many deliveries may be in flight now.
  [[nodiscard]] uint64_t limit() const;

  /// Whether the destination has taken the request, though perhaps not each of its events.
  static bool was_taken(const Result<>& outcome) {
    return outcome || outcome.error().advice.discarded > 0;
  }

 private:
  using Type = std::pair<EventKind, std::string>;

  /// One delivery, or several that were joined.
  struct Job {
    struct Part {
      Reply<std::vector<Undelivered>> done;
      std::vector<Undelivered> undelivered;
    };

    std::vector<Part> parts;  ///< By `Slice::part`.
    uint64_t bytes = 0;
    bool joinable = true;  ///< Until any of it is sent or split off.
    size_t pieces = 1;
    uint64_t failures = 0;  ///< In a row.
  };

  struct Piece {
    uint64_t job = 0;
    Type type;  ///< Of its first event.
    Delivery delivery;
    FailureEvidence evidence;
    std::optional<Error> error;
  };

  using Pieces = std::list<Piece>;

  struct Request {
    Pieces::iterator piece;
    Instant sent;
  };

  /// The waiting piece that a delivery can join, or else a new one.
  Piece& piece_for(Type type, uint64_t bytes);
  [[nodiscard]] bool must_wait_its_turn(const Piece& piece) const;
  Send start(Pieces::iterator piece, Instant now);
  void recover(Instant now, Random& random);
  /// These say whether to wait before the next try.
  bool triage_first(const Error& error, Random& random);
  bool triage_kind(const Error& error);
  bool triage_event(const Error& error, Random& random);
  void choose_canary(Random& random);
  void on_canary(const Result<>& outcome, Instant now, Random& random);
  void settle_taken(Pieces::iterator piece, const Result<>& outcome);
  void halve_first();
  /// Puts the piece's first `count` events into one of their own, in front of it.
  Pieces::iterator split(Pieces::iterator piece, uint64_t count);
  void give_up(Pieces::iterator piece, const Error& error);
  void remove(Pieces::iterator piece);

  FallbackPolicy policy_;
  Concurrency concurrency_;
  ConcurrencyLimit limit_{std::max<uint64_t>(concurrency_.most_in_flight, 1)};
  Backoff backoff_;
  Backoff restart_backoff_ = Backoff::between_actors();
  std::map<uint64_t, Job> jobs_;
  Pieces pieces_;
  std::map<uint64_t, Request> in_flight_;
  size_t unsent_ = 0;  ///< How many pieces, at the end, have not been sent under this attempt.
  uint64_t next_number_ = 0;
  Attempt attempt_;
  /// A piece of this attempt has failed, and the others in flight are awaited.
  bool failed_ = false;
  /// Pieces go out one at a time, from a failure until a whole delivery succeeds.
  bool one_at_a_time_ = false;
  std::optional<Instant> resumes_at_;
  Instant not_before_;  ///< As the destination has advised.

  uint64_t successes_ = 0;
  /// What goes out next in place of the first piece. The list's end is a request without events.
  std::optional<Pieces::iterator> canary_;
  uint64_t failed_canaries_ = 0;  ///< Since the first piece last went through.
  bool full_ = false;
  /// The kinds and encodings that the destination was found to have no service for.
  std::set<Type> unserved_;
};

}  // namespace weir
