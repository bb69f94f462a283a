// The part of Analyzer that passes on all that it has when its node leaves, and takes another's.

#include "actors/apm/analyzer.hpp"
#include "messages/model/control/apm_copies.hpp"
#include "messages/protocols/apm/handover.hpp"

namespace weir::apm {

bool Analyzer::has_stopped_counting() const {
  const auto progress = parts_.progress.get();
  return parts_.settings->has_moved || progress->handed_over ||
         (progress->leaving && handing_over_);
}

void Analyzer::hand_over(Reply<> done) {
  if (trouble_) return done(fail(*trouble_));
  handing_over_ = true;
  const auto topology = parts_.topology.get();
  const Member* successor = nullptr;
  for (const std::string& peer : peers()) {
    const Member* node = topology->find(peer);
    if (node != nullptr && !node->draining && (successor == nullptr || node->is_up()))
      successor = node;
  }
  flush(reply([this, name = successor == nullptr ? "" : successor->name,
               is_up = successor != nullptr && successor->is_up(),
               done = std::move(done)](const Result<>& flushed) mutable {
    if (!flushed) return done(flushed);
    parts_.writer.tell(&ReportWriter::outgoing, is_up,
                       reply<Store::Outgoing>([this, name, done = std::move(done)](
                                                  const Result<Store::Outgoing>& left) mutable {
                         if (!left) return done(fail(left.error()));
                         pass_on(*left, name, std::move(done));
                       }));
  }));
}

void Analyzer::pass_on(const Store::Outgoing& left, const std::string& successor, Reply<> done) {
  if (left.piece && !successor.empty()) {
    return send_piece(*left.piece, successor, converting<void>(std::move(done), []() -> Result<> {
      return fail(Code::interrupted, "there is more to hand over");
    }));
  }
  if (left.has_history) {
    return done(
        fail(Code::unavailable,
             successor.empty()
                 ? "no other analyzer can take its reports, logs, traces and metrics; "
                   "start one, or stop this node and give them up with 'nodes "
                   "forget'"
                 : successor + " is to take its reports, logs, traces and metrics, and is down"));
  }
  if (left.is_exporting)
    return done(fail(Code::unavailable, "ClickHouse or Cassandra has yet to get all that it has"));
  if (trouble_) return done(fail(*trouble_));
  if (has_set_aside_)
    return done(fail(Code::unavailable, "some events wait for an analyzer that was down"));
  if (successor.empty() || progresses_.empty()) return done({});
  for (auto& [log, progress] : progresses_) {
    progress.owned = false;
    open_.changed.insert(log);
  }
  Progresses counted = progresses_;
  counted.begin()->second.receipts = receipts_.all();
  hurry(reply([this, successor, counted = std::move(counted),
               done = std::move(done)](const Result<>& committed) mutable {
    if (!committed) return done(committed);
    const Gather<> all(converting<Gather<>::Outcomes>(std::move(done), first_failure));
    for (const auto& [log, progress] : counted)
      parts_.calls.call(successor, take_progress_call, {}, all.reply(), log, progress);
  }));
}

void Analyzer::send_piece(const Piece& piece, const std::string& successor, Reply<> done) {
  const bool has_rows =
      !piece.rows.empty() || std::ranges::any_of(piece.bundles, &Bundle::is_indexed);
  parts_.calls.call(successor, has_rows ? take_rows_call : take_piece_call, {},
                    reply([this, successor, id = piece.id, number = piece.number,
                           done = std::move(done)](const Result<>& taken) mutable {
                      if (!taken) return done(fail(taken.error().within(successor)));
                      parts_.writer.tell(&ReportWriter::forget_outgoing, id, number,
                                         std::move(done));
                    }),
                    piece);
}

void Analyzer::move_out() {
  hand_over(reply([this](const Result<>& told) {
    if (told) return probe().unstuck();
    const bool gets_on = told.error().code == Code::interrupted;
    if (!gets_on) probe().stuck(told.error().within("its pipes now run elsewhere"));
    after(gets_on ? 100ms : 1000ms, [this] { move_out(); });
  }));
}

/// Whoever it was meant for may or may not have it, which the claim of its id shows.
void Analyzer::take_back_piece() {
  if (parts_.progress.get()->leaving) return;
  handing_over_ = false;
  const auto again_if_failed = [this](const auto& outcome) {
    if (!outcome) taking_back_.ring_by(now() + 1s);
  };
  parts_.writer.tell(
      &ReportWriter::outgoing, false,
      reply<Store::Outgoing>([this, again_if_failed](const Result<Store::Outgoing>& left) {
        again_if_failed(left);
        if (left && left->piece)
          send_piece(*left->piece, parts_.calls.self(), reply(again_if_failed));
      }));
}

Result<> Analyzer::check_giver(const std::string& giver) const {
  if (trouble_) return fail(*trouble_);
  if (has_stopped_counting()) return fail(Code::unavailable, "it is leaving too");
  const auto topology = parts_.topology.get();
  const Member* other = topology->find(giver);
  if (other != nullptr && other->apm_copies > 1 &&
      !apm_copies::is_assigned(topology->find(parts_.calls.self())))
    return fail(Code::unavailable, "it does not know yet which copy of APM it keeps");
  if (is_in_another_copy(giver)) return fail(Code::unavailable, "it keeps another copy of APM");
  return {};
}

void Analyzer::take_piece(const std::string& giver, Piece piece, Reply<> done) {
  if (const Result<> allowed = check_giver(giver); !allowed) return done(allowed);
  if (parts_.progress.get()->leaving) return done(fail(Code::unavailable, "it is leaving too"));
  Progress& progress = progresses_[piece.id];
  if (!progress.owned) {
    claim(piece.id, {});
    return done(fail(Code::interrupted, "it asks who else may have had that"));
  }
  progress.used = runtime().wall();
  open_.changed.insert(piece.id);
  if (!add_range(progress.offsets, {piece.number, piece.number + 1}).empty()) {
    open_.pieces.push_back(std::move(piece));
    open_.folds = true;
  }
  hurry(std::move(done));
}

void Analyzer::take_progress(const std::string& giver, const Id& log, const Progress& counted,
                             Reply<> done) {
  if (const Result<> allowed = check_giver(giver); !allowed) return done(allowed);
  Progress& progress = progresses_[log];
  learn(progress, counted);
  progress.used = std::max(progress.used, counted.used);
  open_.changed.insert(log);
  hurry(std::move(done));
}

}  // namespace weir::apm
