#include "actors/plugins/forwarders/call_group.hpp"

namespace weir {
namespace {

/// A delivery that was given up on never comes again to clear its keys.
constexpr size_t most_accepted_keys = 500'000;

}  // namespace

bool CallGroup::was_accepted(uint64_t key) {
  const std::lock_guard lock(accepted_->mutex);
  if (!accepted_->keys.contains(key)) return false;
  arrived_.push_back(key);
  return true;
}

void CallGroup::run(CallGroup group, size_t at_once, Reply<> done) {
  // Each call in flight holds it, so it ends with the last.
  const std::shared_ptr<CallGroup> shared(new CallGroup(std::move(group)),
                                          [done = std::move(done)](CallGroup* ended) mutable {
                                            done(std::unique_ptr<CallGroup>(ended)->finish());
                                          });
  for (size_t i = 0; i < at_once; ++i) send_next(shared);
}

void CallGroup::send_next(const std::shared_ptr<CallGroup>& group) {
  std::unique_lock lock(group->accepted_->mutex);
  if (!group->outcome_ || group->next_ == group->calls_.size()) return;
  Call& call = group->calls_[group->next_++];
  lock.unlock();
  group->client_.tell(&GrpcClient::send, std::move(call.request), group->attempt_,
                      Reply<std::string>([group, &call](const Result<std::string>& answer) {
                        group->note(call, answer);
                        send_next(group);
                      }));
}

void CallGroup::note(const Call& call, const Result<std::string>& answer) {
  const std::lock_guard lock(accepted_->mutex);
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

Result<> CallGroup::finish() {
  const std::lock_guard lock(accepted_->mutex);
  std::unordered_set<uint64_t>& keys = accepted_->keys;
  if (!outcome_) {
    if (keys.size() > most_accepted_keys) keys.clear();
    keys.insert(arrived_.begin(), arrived_.end());
    return outcome_;
  }
  for (size_t i = 0; i < arrived_.size() && !keys.empty(); ++i) keys.erase(arrived_[i]);
  return discards_;
}

}  // namespace weir
