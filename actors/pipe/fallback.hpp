#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/pipe/suspicion.hpp"
#include "messages/base/backoff.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

struct FallbackPolicy {
  Duration first_wait = 100ms;
  Duration longest_wait = 5s;
  uint64_t max_attempts = 0;  ///< 0 for no limit.
  bool keeps = true;          ///< Whether what it gives up on becomes a dead letter.
};

/// Decides what one forwarder sends next, and what to do when that fails.
///
/// While all goes well, deliveries are pipelined. After a failure it waits for those in flight and
/// goes on one at a time, so order is kept. A failing destination is tried again with back-off. A
/// rejected delivery is halved until the bad event is alone.
///
/// A failure that leaves a `Doubt` is halved too. The event that then fails alone is a suspect, and
/// later events are sent ahead of it, one at a time, as witnesses. It is given up on only if they
/// go through while it keeps failing.
class Fallback {
 public:
  struct Send {
    uint64_t ticket = 0;
    Delivery delivery;  ///< Empty for a request without events.
  };

  explicit Fallback(FallbackPolicy policy)
      : policy_(policy), backoff_(policy.first_wait, policy.longest_wait) {}

  Fallback(const Fallback&) = delete;
  Fallback& operator=(const Fallback&) = delete;
  /// Clients need not go on waiting for what it has sent.
  ~Fallback() { attempt_.abandon(); }

  void add(Delivery delivery, Reply<std::vector<Undelivered>> done);
  /// Until the next `add`, it has all the witnesses that it will get.
  void expect_no_more() { full_ = true; }
  void on_outcome(uint64_t ticket, const Result<>& outcome, Instant now, Random& random);

  /// What is to be sent now, under `attempt()`.
  std::vector<Send> take_due(Instant now);
  [[nodiscard]] const Attempt& attempt() const { return attempt_; }

  /// When `take_due` will have something, if it is waiting for a time.
  [[nodiscard]] std::optional<Instant> resumes_at() const { return resumes_at_; }
  [[nodiscard]] size_t waiting() const { return jobs_.size(); }

 private:
  struct Job {
    Reply<std::vector<Undelivered>> done;
    std::vector<Undelivered> undelivered;
    size_t pieces = 1;
    uint64_t failures = 0;  ///< In a row.
  };

  struct Piece {
    uint64_t job = 0;
    Delivery delivery;
    Suspicion suspicion;
    std::optional<Error> error;
  };

  using Pieces = std::list<Piece>;

  void recover(Instant now, Random& random);
  /// These say whether to wait before the next try.
  bool judge_first(const Error& error, Random& random);
  bool judge_kind(const Error& error);
  bool judge_event(const Error& error, Random& random);
  void call_witness(Random& random);
  void on_witness(const Result<>& outcome, Instant now, Random& random);
  void note_success(Pieces::iterator piece);
  void halve_first();
  /// Puts the piece's first `count` events into one of their own, in front of it.
  Pieces::iterator split(Pieces::iterator piece, uint64_t count);
  void give_up(Pieces::iterator piece, const Error& error);
  void drop_some(Pieces::iterator piece, uint64_t count);
  void remove(Pieces::iterator piece);

  FallbackPolicy policy_;
  Backoff backoff_;
  Backoff restart_backoff_ = Backoff::between_actors();
  std::map<uint64_t, Job> jobs_;
  Pieces pieces_;
  std::map<uint64_t, Pieces::iterator> in_flight_;
  size_t unsent_ = 0;  ///< How many pieces, at the end, have not been sent under this attempt.
  uint64_t next_number_ = 0;
  Attempt attempt_;
  /// A piece of this attempt has failed, and the others in flight are awaited.
  bool failed_ = false;
  /// Pieces go out one at a time, from a failure until a whole delivery succeeds.
  bool careful_ = false;
  std::optional<Instant> resumes_at_;
  Instant not_before_;  ///< As the destination has advised.

  uint64_t successes_ = 0;
  /// What goes out next in place of the first piece. The list's end is a request without events.
  std::optional<Pieces::iterator> witness_;
  uint64_t failed_witnesses_ = 0;  ///< Since the first piece last went through.
  bool full_ = false;
  /// The kinds and encodings that the destination was found to have no service for.
  std::set<std::pair<EventKind, std::string>> unserved_;
};

}  // namespace weir
