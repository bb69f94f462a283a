#include "actors/pipe/fallback.hpp"

namespace weir {
namespace {

/// The first canaries are the events right behind the suspect. Further ones are picked from all
/// that waits, since the suspect may be the first of a long run of bad events.
constexpr uint64_t near_canaries = 3;

/// An event must run out of time or room this often before it is suspected of being the cause.
constexpr uint64_t tries_when_short_of_room = 20;

/// An event of this size may well be over a limit that an empty request is under.
constexpr uint64_t large_event_bytes = 1 * mib;
constexpr uint64_t large_event_bytes_when_full = 64 * kib;

uint64_t count_of(const Delivery& delivery) { return measure(delivery).events; }

}  // namespace

void Fallback::add(Delivery delivery, Reply<std::vector<Undelivered>> done) {
  const uint64_t bytes = measure(delivery).bytes;
  Piece& piece = piece_for(Type(type_of(delivery)), bytes);
  Job& job = jobs_[piece.job];
  for (Slice& slice : delivery) {
    slice.part = static_cast<uint32_t>(job.parts.size());
    piece.delivery.push_back(std::move(slice));
  }
  job.parts.push_back({std::move(done)});
  job.bytes += bytes;
  full_ = false;
}

// Without joining, a slow destination would get a backlog in requests as small as it came in.
Fallback::Piece& Fallback::piece_for(Type type, uint64_t bytes) {
  const auto last = std::find_if(pieces_.rbegin(), pieces_.rend(), [&](const Piece& piece) {
    return !concurrency_.by_type || piece.type == type;
  });
  if (concurrency_.most_in_flight > 0 && last != pieces_.rend()) {
    const Job& job = jobs_.at(last->job);
    if (job.joinable && job.bytes + bytes <= concurrency_.batch_bytes) return *last;
  }
  ++unsent_;
  return pieces_.emplace_back(Piece{next_number_++, std::move(type)});
}

uint64_t Fallback::limit() const {
  return one_at_a_time_ ? 1 : concurrency_.most_in_flight == 0 ? UINT64_MAX : limit_.value();
}

std::vector<Fallback::Send> Fallback::take_due(Instant now) {
  std::vector<Send> due;
  if (failed_ || (resumes_at_ && now < *resumes_at_)) return due;
  resumes_at_.reset();
  if (in_flight_.size() >= limit()) return due;
  if (canary_) return {start(*canary_, now)};
  auto next = unsent_ == pieces_.size() ? pieces_.begin()
                                        : std::prev(pieces_.end(), static_cast<ptrdiff_t>(unsent_));
  std::optional<Pieces::iterator> passed_over;
  while (next != pieces_.end() && in_flight_.size() < limit()) {
    const auto piece = next++;
    if (must_wait_its_turn(*piece)) {
      passed_over = passed_over.value_or(piece);
      continue;
    }
    --unsent_;
    std::erase_if(piece->delivery, [](const Slice& slice) { return slice.attempt.abandoned(); });
    if (piece->delivery.empty()) {
      remove(piece);
      continue;
    }
    if (passed_over) pieces_.splice(*passed_over, pieces_, piece);
    piece->error.reset();
    due.push_back(start(piece, now));
  }
  return due;
}

bool Fallback::must_wait_its_turn(const Piece& piece) const {
  return concurrency_.serial_kinds.test(static_cast<size_t>(piece.type.first)) &&
         std::ranges::any_of(in_flight_,
                             [&](const auto& one) { return one.second.piece->type == piece.type; });
}

Fallback::Send Fallback::start(Pieces::iterator piece, Instant now) {
  in_flight_[next_number_] = {piece, now};
  if (piece == pieces_.end()) return {next_number_++};
  jobs_.at(piece->job).joinable = false;
  return {next_number_++, piece->delivery};
}

void Fallback::on_outcome(uint64_t ticket, const Result<>& outcome, Instant now, Random& random) {
  const auto [piece, sent] = in_flight_.extract(ticket).mapped();
  if (!outcome) not_before_ = std::max(not_before_, now + outcome.error().advice.wait);
  if (canary_) return on_canary(outcome, now, random);
  if (was_taken(outcome)) {
    limit_.on_success(sent, now, in_flight_.size() + 1);
    // Among the halves of a rejected delivery, more failures are likely.
    if (!failed_ && jobs_.at(piece->job).pieces == 1) one_at_a_time_ = false;
    failed_canaries_ = 0;
    std::for_each(pieces_.begin(), piece,
                  [](Piece& earlier) { earlier.evidence.note_overtaken(); });
    settle_taken(piece, outcome);
  } else {
    const Error& error = outcome.error();
    const bool refused = error.code != Code::interrupted && error.code != Code::invalid;
    if (!std::exchange(failed_, true) && refused) limit_.on_refusal(now);
    piece->error = error;
    if (error.advice.final) give_up(piece, error);
  }
  if (failed_ && in_flight_.empty()) recover(now, random);
}

void Fallback::settle_taken(Pieces::iterator piece, const Result<>& outcome) {
  ++successes_;
  backoff_.reset();
  restart_backoff_.reset();
  if (piece == pieces_.end()) return;
  Job& job = jobs_.at(piece->job);
  job.failures = 0;
  unserved_.erase(piece->type);
  // Which events it has discarded is not known, so they can only be counted.
  uint64_t discarded = outcome ? 0 : outcome.error().advice.discarded;
  for (Slice& slice : piece->delivery) {
    slice.end = slice.begin + static_cast<uint32_t>(std::min<uint64_t>(discarded, slice.count()));
    discarded -= slice.count();
    if (slice.count() > 0) job.parts.at(slice.part).undelivered.push_back({slice});
  }
  remove(piece);
}

void Fallback::recover(Instant now, Random& random) {
  failed_ = false;
  one_at_a_time_ = true;
  attempt_ = Attempt();
  if (const auto error =
          pieces_.empty() ? std::nullopt : std::exchange(pieces_.front().error, {})) {
    if (error->code == Code::interrupted) {
      resumes_at_ = now + restart_backoff_.next(random);
    } else if (triage_first(*error, random)) {
      resumes_at_ = now + backoff_.next(random);
    }
  }
  if (not_before_ > resumes_at_.value_or(now)) resumes_at_ = not_before_;
  unsent_ = pieces_.size();
}

bool Fallback::triage_first(const Error& error, Random& random) {
  Piece& first = pieces_.front();
  const LikelyCause cause = error.advice.likely_cause;
  const bool limited = policy_.max_attempts > 0;
  const bool alone = count_of(first.delivery) == 1;
  // With few tries, doubt would end in giving up on all, so it is better to look for the bad event.
  const bool rejected = error.code == Code::invalid || (limited && cause == LikelyCause::content);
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
  if (cause == LikelyCause::none) return true;
  if (cause == LikelyCause::size && (!alone || failures < tries_when_short_of_room)) {
    if (!alone && failures > 2) halve_first();
    return true;
  }
  first.evidence.note_failure(successes_, alone || cause == LikelyCause::kind);
  if (cause == LikelyCause::kind) return triage_kind(error);
  // A destination that is short of time or room always gets its pause.
  if (alone) return triage_event(error, random) || (cause == LikelyCause::size && !canary_);
  // Most failures without a cause pass by themselves.
  if (cause == LikelyCause::unknown && failures == 1 && !first.evidence.others_passed())
    return true;
  halve_first();
  return false;
}

bool Fallback::triage_kind(const Error& error) {
  const Piece& first = pieces_.front();
  if (unserved_.contains(first.type) || first.evidence.proven(LikelyCause::kind)) {
    unserved_.insert(first.type);
    give_up(pieces_.begin(), error);
    return false;
  }
  if (!first.evidence.needs_canary()) return !first.evidence.others_passed();
  // Each other kind has its turn, since the destination may lack several. So has an empty request,
  // if no other kind can come, or one has gone already.
  std::map<Type, Pieces::iterator> others;
  for (auto piece = pieces_.begin(); piece != pieces_.end(); ++piece)
    others.try_emplace(piece->type, piece);
  others.erase(first.type);
  const size_t turns = others.size() + (full_ || first.evidence.overtaken() ? 1 : 0);
  if (turns == 0) return true;
  const size_t turn = failed_canaries_ % turns;
  canary_ = turn == others.size() ? pieces_.end()
                                  : std::next(others.begin(), static_cast<ptrdiff_t>(turn))->second;
  return false;
}

bool Fallback::triage_event(const Error& error, Random& random) {
  const Piece& first = pieces_.front();
  const LikelyCause cause = error.advice.likely_cause;
  const bool all_tried = std::ranges::all_of(
      pieces_, [](const Piece& piece) { return piece.evidence.failed_alone(); });
  if (first.evidence.proven(cause) ||
      (all_tried && first.evidence.proven_without_more_canaries(pieces_.size() == 1))) {
    give_up(pieces_.begin(), error);
    backoff_.reset();
    return false;
  }
  if (!first.evidence.needs_canary()) return !first.evidence.others_passed();
  // A few large events fill a lane, and then no canary can come.
  const bool large =
      measure(first.delivery).bytes >= (full_ ? large_event_bytes_when_full : large_event_bytes);
  // Whoever refuses our key refuses an empty request too. But a server that is in trouble, or wants
  // another format, may well take it.
  const bool empty_tells = cause == LikelyCause::content
                               ? first.evidence.others_passed()
                               : cause == LikelyCause::unknown && all_tried && large;
  if (empty_tells && (pieces_.size() == 1 || failed_canaries_ % 4 == near_canaries)) {
    canary_ = pieces_.end();
  } else if (pieces_.size() > 1) {
    choose_canary(random);
  }
  // It goes at once, so that an outage is unlikely to end between the two and upset their order.
  return !canary_;
}

void Fallback::choose_canary(Random& random) {
  auto piece = std::ranges::find_if(
      pieces_, [](const Piece& other) { return !other.evidence.failed_alone(); });
  if (piece == pieces_.end() || failed_canaries_ >= near_canaries) {
    const bool newest = failed_canaries_ % 2 == 1;
    const uint64_t back = newest ? 0 : random.below(pieces_.size() - 1);
    piece = std::prev(pieces_.end(), static_cast<ptrdiff_t>(back + 1));
    if (const uint64_t count = count_of(piece->delivery); newest && count > 1)
      split(piece, count - 1);
  }
  canary_ = count_of(piece->delivery) > 1 ? split(piece, 1) : piece;
}

void Fallback::on_canary(const Result<>& outcome, Instant now, Random& random) {
  const Pieces::iterator piece = std::exchange(canary_, {}).value();
  const bool real = piece != pieces_.end();
  attempt_ = Attempt();
  if (was_taken(outcome)) {
    settle_taken(piece, outcome);
  } else if (real && outcome.error().code == Code::invalid && count_of(piece->delivery) == 1) {
    give_up(piece, outcome.error());
  } else {
    if (real && outcome.error().advice.likely_cause != LikelyCause::none)
      piece->evidence.note_failure(successes_, count_of(piece->delivery) == 1);
    pieces_.front().evidence.note_failed_canary();
    ++failed_canaries_;
    resumes_at_ = now + backoff_.next(random);
  }
  if (not_before_ > resumes_at_.value_or(now)) resumes_at_ = not_before_;
  unsent_ = pieces_.size();
}

void Fallback::halve_first() { split(pieces_.begin(), count_of(pieces_.front().delivery) / 2); }

Fallback::Pieces::iterator Fallback::split(Pieces::iterator piece, uint64_t count) {
  Piece front{piece->job, piece->type, {}, piece->evidence};
  for (Slice& slice : piece->delivery) {
    const auto taken = static_cast<uint32_t>(std::min<uint64_t>(count, slice.count()));
    if (taken == 0) break;
    front.delivery.push_back(slice);
    slice.begin = front.delivery.back().end = slice.begin + taken;
    count -= taken;
  }
  std::erase_if(piece->delivery, [](const Slice& slice) { return slice.count() == 0; });
  Job& job = jobs_.at(front.job);
  ++job.pieces;
  job.joinable = false;
  return pieces_.insert(piece, std::move(front));
}

void Fallback::give_up(Pieces::iterator piece, const Error& error) {
  const auto reason = policy_.keeps
                          ? std::make_shared<const std::string>(error.message.substr(0, 1 * kib))
                          : nullptr;
  for (const Slice& slice : piece->delivery)
    jobs_.at(piece->job).parts.at(slice.part).undelivered.push_back({slice, reason});
  remove(piece);
}

void Fallback::remove(Pieces::iterator piece) {
  const auto job = jobs_.find(piece->job);
  pieces_.erase(piece);
  if (--job->second.pieces > 0) return;
  for (Job::Part& part : job->second.parts) part.done(std::move(part.undelivered));
  jobs_.erase(job);
}

}  // namespace weir
