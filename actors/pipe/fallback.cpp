#include "actors/pipe/fallback.hpp"

#include <algorithm>

#include "actors/pipe/dispatch.hpp"

namespace weir {
namespace {

/// So many witnesses are taken in order. Further ones are picked from all that waits, since the
/// suspect may be the first of a long run of bad events.
constexpr uint64_t near_witnesses = 3;

/// Only an event that has run out of time or room so often is suspected of being the cause.
constexpr uint64_t tries_when_short_of_room = 20;

/// An event of this size may well be over a limit that an empty request is under.
constexpr uint64_t large_event_bytes = 1 * mib;
constexpr uint64_t large_event_bytes_when_full = 64 * kib;

std::pair<EventKind, std::string> owned_sort_of(const Delivery& delivery) {
  return std::pair<EventKind, std::string>(sort_of(delivery));
}

uint64_t count_of(const Delivery& delivery) {
  uint64_t count = 0;
  for (const Slice& slice : delivery) count += slice.count();
  return count;
}

}  // namespace

void Fallback::add(Delivery delivery, Reply<std::vector<Undelivered>> done) {
  jobs_[next_number_].done = std::move(done);
  pieces_.push_back({next_number_++, std::move(delivery)});
  ++unsent_;
  full_ = false;
}

std::vector<Fallback::Send> Fallback::take_due(Instant now) {
  std::vector<Send> due;
  if (failed_ || (resumes_at_ && now < *resumes_at_)) return due;
  resumes_at_.reset();
  if (careful_ && !in_flight_.empty()) return due;
  if (witness_) {
    in_flight_[next_number_] = *witness_;
    due.push_back(
        {next_number_++, *witness_ == pieces_.end() ? Delivery() : (*witness_)->delivery});
    return due;
  }
  auto piece = unsent_ == pieces_.size()
                   ? pieces_.begin()
                   : std::prev(pieces_.end(), static_cast<ptrdiff_t>(unsent_));
  while (piece != pieces_.end() && (!careful_ || due.empty())) {
    --unsent_;
    std::erase_if(piece->delivery, [](const Slice& slice) { return slice.attempt.abandoned(); });
    if (piece->delivery.empty()) {
      remove(piece++);
      continue;
    }
    piece->error.reset();
    in_flight_[next_number_] = piece;
    due.push_back({next_number_++, piece++->delivery});
  }
  return due;
}

void Fallback::on_outcome(uint64_t ticket, const Result<>& outcome, Instant now, Random& random) {
  const Pieces::iterator piece = in_flight_.extract(ticket).mapped();
  if (!outcome) not_before_ = std::max(not_before_, now + outcome.error().advice.wait);
  if (witness_) return on_witness(outcome, now, random);
  if (outcome) {
    // Stays careful among the halves of a rejected delivery, where more failures are likely.
    if (!failed_ && jobs_.at(piece->job).pieces == 1) careful_ = false;
    failed_witnesses_ = 0;
    note_success(piece);
    remove(piece);
  } else {
    const Advice& advice = (piece->error = outcome.error())->advice;
    failed_ = true;
    if (advice.discarded > 0) {
      note_success(piece);
      drop_some(piece, advice.discarded);
    } else if (advice.final) {
      give_up(piece, outcome.error());
    }
  }
  if (failed_ && in_flight_.empty()) recover(now, random);
}

void Fallback::note_success(Pieces::iterator piece) {
  ++successes_;
  backoff_.reset();
  restart_backoff_.reset();
  if (piece == pieces_.end()) return;
  jobs_.at(piece->job).failures = 0;
  if (!unserved_.empty()) unserved_.erase(owned_sort_of(piece->delivery));
}

void Fallback::recover(Instant now, Random& random) {
  failed_ = false;
  careful_ = true;
  attempt_ = Attempt();
  if (const auto error =
          pieces_.empty() ? std::nullopt : std::exchange(pieces_.front().error, {})) {
    if (error->code == Code::interrupted) {
      resumes_at_ = now + restart_backoff_.next(random);
    } else if (judge_first(*error, random)) {
      resumes_at_ = now + backoff_.next(random);
    }
  }
  if (not_before_ > resumes_at_.value_or(now)) resumes_at_ = not_before_;
  unsent_ = pieces_.size();
}

bool Fallback::judge_first(const Error& error, Random& random) {
  Piece& first = pieces_.front();
  const Doubt doubt = error.advice.doubt;
  const bool limited = policy_.max_attempts > 0;
  const bool alone = count_of(first.delivery) == 1;
  // With few tries, doubt would end in giving up on all, so it is better to look for the bad event.
  const bool rejected = error.code == Code::invalid || (limited && doubt == Doubt::content);
  if (rejected && !alone) {
    halve_first();
    return false;
  }
  const uint64_t failures = rejected ? 0 : ++jobs_.at(first.job).failures;
  if (rejected || (limited && failures >= policy_.max_attempts)) {
    give_up(pieces_.begin(), error);
    backoff_.reset();
    return false;
  }
  if (doubt == Doubt::none) return true;
  if (doubt == Doubt::size && (!alone || failures < tries_when_short_of_room)) {
    if (!alone && failures > 2) halve_first();
    return true;
  }
  first.suspicion.note_failure(successes_, alone || doubt == Doubt::kind);
  if (doubt == Doubt::kind) return judge_kind(error);
  // A destination that is short of time or room always gets its pause.
  if (alone) return judge_event(error, random) || (doubt == Doubt::size && !witness_);
  // Most failures without a cause pass by themselves.
  if (doubt == Doubt::unknown && failures == 1 && !first.suspicion.others_passed()) return true;
  halve_first();
  return false;
}

bool Fallback::judge_kind(const Error& error) {
  const Piece& first = pieces_.front();
  const auto sort = owned_sort_of(first.delivery);
  if (unserved_.contains(sort) || first.suspicion.proven(Doubt::kind)) {
    unserved_.insert(sort);
    give_up(pieces_.begin(), error);
    return false;
  }
  if (!first.suspicion.needs_witness()) return !first.suspicion.others_passed();
  // Each other kind has its turn, since the destination may lack several.
  std::map<Sort, Pieces::iterator> others;
  for (auto piece = pieces_.begin(); piece != pieces_.end(); ++piece)
    others.try_emplace(sort_of(piece->delivery), piece);
  others.erase(sort_of(first.delivery));
  const size_t turns = others.size() + (full_ ? 1 : 0);
  if (turns == 0) return true;
  const size_t turn = failed_witnesses_ % turns;
  witness_ = turn == others.size()
                 ? pieces_.end()
                 : std::next(others.begin(), static_cast<ptrdiff_t>(turn))->second;
  return false;
}

bool Fallback::judge_event(const Error& error, Random& random) {
  const Piece& first = pieces_.front();
  const Doubt doubt = error.advice.doubt;
  const bool all_tried = std::ranges::all_of(
      pieces_, [](const Piece& piece) { return piece.suspicion.failed_alone(); });
  if (first.suspicion.proven(doubt) ||
      (all_tried && first.suspicion.proven_without_more_witnesses(pieces_.size() == 1))) {
    give_up(pieces_.begin(), error);
    backoff_.reset();
    return false;
  }
  if (!first.suspicion.needs_witness()) return !first.suspicion.others_passed();
  // A few large events fill a lane, and then no witness can come.
  const bool large =
      measure(first.delivery).bytes >= (full_ ? large_event_bytes_when_full : large_event_bytes);
  // Whoever refuses our key refuses an empty request too. But a server that is in trouble, or wants
  // another format, may well take it.
  const bool empty_tells = doubt == Doubt::content ? first.suspicion.others_passed()
                                                   : doubt == Doubt::unknown && all_tried && large;
  if (empty_tells && (pieces_.size() == 1 || failed_witnesses_ % 4 == near_witnesses)) {
    witness_ = pieces_.end();
  } else if (pieces_.size() > 1) {
    call_witness(random);
  }
  // It goes at once, so that an outage is unlikely to end between the two and upset their order.
  return !witness_;
}

void Fallback::call_witness(Random& random) {
  auto piece = std::ranges::find_if(
      pieces_, [](const Piece& other) { return !other.suspicion.failed_alone(); });
  if (piece == pieces_.end() || failed_witnesses_ >= near_witnesses) {
    const bool newest = failed_witnesses_ % 2 == 1;
    const uint64_t back = newest ? 0 : random.below(pieces_.size() - 1);
    piece = std::prev(pieces_.end(), static_cast<ptrdiff_t>(back + 1));
    if (const uint64_t count = count_of(piece->delivery); newest && count > 1)
      split(piece, count - 1);
  }
  witness_ = count_of(piece->delivery) > 1 ? split(piece, 1) : piece;
}

void Fallback::on_witness(const Result<>& outcome, Instant now, Random& random) {
  const Pieces::iterator piece = std::exchange(witness_, {}).value();
  const bool real = piece != pieces_.end();
  attempt_ = Attempt();
  if (outcome || outcome.error().advice.discarded > 0) {
    note_success(piece);
    if (real) drop_some(piece, outcome ? 0 : outcome.error().advice.discarded);
  } else if (real && outcome.error().code == Code::invalid && count_of(piece->delivery) == 1) {
    give_up(piece, outcome.error());
  } else {
    if (real && outcome.error().advice.doubt != Doubt::none)
      piece->suspicion.note_failure(successes_, count_of(piece->delivery) == 1);
    pieces_.front().suspicion.note_failed_witness();
    ++failed_witnesses_;
    resumes_at_ = now + backoff_.next(random);
  }
  if (not_before_ > resumes_at_.value_or(now)) resumes_at_ = not_before_;
  unsent_ = pieces_.size();
}

void Fallback::halve_first() { split(pieces_.begin(), count_of(pieces_.front().delivery) / 2); }

Fallback::Pieces::iterator Fallback::split(Pieces::iterator piece, uint64_t count) {
  Piece front{piece->job, {}, piece->suspicion};
  for (Slice& slice : piece->delivery) {
    const auto taken = static_cast<uint32_t>(std::min<uint64_t>(count, slice.count()));
    if (taken == 0) break;
    front.delivery.push_back(slice);
    slice.begin = front.delivery.back().end = slice.begin + taken;
    count -= taken;
  }
  std::erase_if(piece->delivery, [](const Slice& slice) { return slice.count() == 0; });
  ++jobs_.at(front.job).pieces;
  return pieces_.insert(piece, std::move(front));
}

void Fallback::give_up(Pieces::iterator piece, const Error& error) {
  const auto reason = policy_.keeps
                          ? std::make_shared<const std::string>(error.message.substr(0, 1 * kib))
                          : nullptr;
  for (Slice& slice : piece->delivery) {
    jobs_.at(piece->job).undelivered.push_back({std::move(slice), reason});
  }
  remove(piece);
}

/// Which events they were is not known, so they can only be counted.
void Fallback::drop_some(Pieces::iterator piece, uint64_t count) {
  for (Slice& slice : piece->delivery) {
    slice.end = slice.begin + static_cast<uint32_t>(std::min<uint64_t>(count, slice.count()));
    count -= slice.count();
    if (slice.count() > 0) jobs_.at(piece->job).undelivered.push_back({std::move(slice)});
  }
  remove(piece);
}

void Fallback::remove(Pieces::iterator piece) {
  const auto job = jobs_.find(piece->job);
  pieces_.erase(piece);
  if (--job->second.pieces > 0) return;
  job->second.done(std::move(job->second.undelivered));
  jobs_.erase(job);
}

}  // namespace weir
