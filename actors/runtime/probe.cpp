#include "actors/runtime/probe.hpp"

#include "messages/base/log.hpp"

namespace weir {
namespace {

constexpr Duration log_pause = 5s;

}  // namespace

std::string_view name_of(ActorState state) {
  constexpr auto names = std::to_array<std::string_view>(
      {"starting", "running", "paused", "restarting", "failed", "stopped"});
  return names.at(static_cast<size_t>(state));
}

Probe::Probe(std::string path, const Clock& clock) : clock_(clock), status_{std::move(path)} {}

void Probe::describe(std::string kind, std::string plugin, std::vector<uint32_t> place) {
  const std::lock_guard lock(mutex_);
  status_.kind = std::move(kind);
  status_.plugin = std::move(plugin);
  status_.place = std::move(place);
}

void Probe::set_state(ActorState state) {
  const std::lock_guard lock(mutex_);
  status_.state = state;
  if (state == ActorState::running) return;
  status_.backlog = {};
  status_.problem.clear();
}

void Probe::count_crash(const Error& reason) {
  const std::lock_guard lock(mutex_);
  ++status_.restarts;
  ++status_.errors;
  status_.last_error = reason.message;
}

void Probe::took(Flow flow) {
  const std::lock_guard lock(mutex_);
  status_.in += flow;
}

int64_t Probe::this_second() const {
  return std::chrono::duration_cast<std::chrono::seconds>(clock_.now().time_since_epoch()).count();
}

void Probe::passed(Flow flow) {
  const int64_t number = this_second();
  const std::lock_guard lock(mutex_);
  status_.out += flow;
  Second& second = seconds_.at(static_cast<size_t>(number) % seconds_.size());
  if (second.number != number) second = {number};
  second.flow += flow;
}

void Probe::discarded(uint64_t events) {
  const std::lock_guard lock(mutex_);
  status_.discarded += events;
}

void Probe::set_backlog(Flow flow) {
  const std::lock_guard lock(mutex_);
  status_.backlog = flow;
}

void Probe::error(const Error& error) {
  std::unique_lock lock(mutex_);
  ++status_.errors;
  const bool news = status_.last_error != error.message;
  status_.last_error = error.message;
  // A new message may follow sooner than a repeat.
  const Instant now = clock_.now();
  if (now < quiet_until_ - (news ? log_pause - 1s : 0s)) return;
  quiet_until_ = now + log_pause;
  announced_stuck_ = !status_.problem.empty();
  lock.unlock();
  log::warning("{}: {}", status_.path, error.message);
}

void Probe::stuck(const Error& error) {
  {
    const std::lock_guard lock(mutex_);
    status_.problem = error.message;
  }
  this->error(error);
}

void Probe::unstuck() {
  std::unique_lock lock(mutex_);
  status_.problem.clear();
  if (!std::exchange(announced_stuck_, false)) return;
  lock.unlock();
  log::info("{}: working again", status_.path);
}

void Probe::note(std::string text) {
  const std::lock_guard lock(mutex_);
  status_.note = std::move(text);
}

void Probe::gave_up(std::string_view how) {
  std::unique_lock lock(mutex_);
  status_.problem.clear();
  if (how.empty() || clock_.now() < giving_up_quiet_until_) return;
  giving_up_quiet_until_ = clock_.now() + log_pause;
  const std::string cause = status_.last_error;
  lock.unlock();
  log::warning("{}: {}: {}", status_.path, how, cause);
}

void Probe::show(const PayloadPtr& events, uint32_t begin, uint32_t end, std::string_view topic) {
  const std::lock_guard lock(mutex_);
  if (begin == end) return;
  std::erase_if(taps_, [&](const auto& attached) {
    const auto tap = attached.second.lock();
    if (tap && attached.first == topic) tap->offer(events, begin, end);
    return !tap || tap->has_lapsed();
  });
}

std::shared_ptr<Tap> Probe::attach_tap(std::string topic) {
  auto tap = std::make_shared<Tap>();
  const std::lock_guard lock(mutex_);
  std::erase_if(taps_, [](const auto& attached) { return attached.second.expired(); });
  taps_.emplace_back(std::move(topic), tap);
  return tap;
}

ActorStatus Probe::status() const {
  const int64_t number = this_second();
  const std::lock_guard lock(mutex_);
  ActorStatus status = status_;
  const auto whole_seconds = static_cast<int64_t>(seconds_.size()) - 1;
  for (const Second& second : seconds_) {
    if (second.number < number && second.number >= number - whole_seconds) {
      status.rate += second.flow;
    }
  }
  status.rate = {(status.rate.events + 1) / whole_seconds, status.rate.bytes / whole_seconds};
  return status;
}

}  // namespace weir
