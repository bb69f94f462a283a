#include "actors/plugins/forwarders/call_round.hpp"

namespace weir {
namespace {

/// A delivery that was given up on never comes again to claim its keys.
constexpr size_t most_taken_keys = 100'000;

}  // namespace

bool CallRound::was_taken(uint64_t key) {
  const std::lock_guard lock(taken_->mutex);
  if (!taken_->keys.contains(key)) return false;
  arrived_.push_back(key);
  return true;
}

void CallRound::run(CallRound round, size_t at_once, Reply<> done) {
  // Each call in flight holds it, so it ends with the last.
  const std::shared_ptr<CallRound> shared(new CallRound(std::move(round)),
                                          [done = std::move(done)](CallRound* ended) mutable {
                                            done(std::unique_ptr<CallRound>(ended)->finish());
                                          });
  for (size_t i = 0; i < at_once; ++i) send_next(shared);
}

void CallRound::send_next(const std::shared_ptr<CallRound>& round) {
  std::unique_lock lock(round->taken_->mutex);
  if (!round->outcome_ || round->next_ == round->calls_.size()) return;
  Call& call = round->calls_[round->next_++];
  lock.unlock();
  round->client_.tell(&GrpcClient::send, std::move(call.request), round->attempt_,
                      Reply<std::string>([round, &call](const Result<std::string>& answer) {
                        round->note(call, answer);
                        send_next(round);
                      }));
}

void CallRound::note(const Call& call, const Result<std::string>& answer) {
  const std::lock_guard lock(taken_->mutex);
  if (!answer) {
    if (outcome_ || outcome_.error().code == Code::interrupted) outcome_ = fail(answer.error());
    return;
  }
  arrived_.insert(arrived_.end(), call.keys.begin(), call.keys.end());
  if (Result<> whole = call.check == nullptr ? Result<>() : call.check(*answer); !whole) {
    if (!discards_) whole.error().advice.discarded += discards_.error().advice.discarded;
    discards_ = std::move(whole);
  }
}

Result<> CallRound::finish() {
  const std::lock_guard lock(taken_->mutex);
  std::unordered_set<uint64_t>& keys = taken_->keys;
  if (!outcome_) {
    if (keys.size() > most_taken_keys) keys.clear();
    keys.insert(arrived_.begin(), arrived_.end());
    return outcome_;
  }
  for (size_t i = 0; i < arrived_.size() && !keys.empty(); ++i) keys.erase(arrived_[i]);
  return discards_;
}

}  // namespace weir
