#include "nodes/alerts/shift.hpp"

#include "messages/model/alerts_stream.hpp"
#include "nodes/alerts/notices.hpp"
#include "nodes/alerts/rota.hpp"

namespace weir::alerts {
namespace {

constexpr Duration resend_interval = 1min;
constexpr Duration append_retry_interval = 2s;
/// Long enough for two scrapes, which a rate needs.
constexpr Duration longest_settling = 2min;
constexpr uint64_t most_unsent_bytes = 16 * mib;

/// Returns how many events it has dropped.
uint64_t make_room(std::vector<UnsentEvents>& unsent) {
  uint64_t bytes = 0;
  for (const UnsentEvents& parcel : unsent) bytes += parcel.payload.size();
  uint64_t dropped = 0;
  for (; bytes > most_unsent_bytes; unsent.erase(unsent.begin())) {
    bytes -= unsent.front().payload.size();
    if (const auto events = Payload::parse(unsent.front().payload)) dropped += (*events)->count();
  }
  return dropped;
}

}  // namespace

Shift::Shift(const Actor& actor, const Workplace& node, GroupPtr group, Copy& copy,
             std::function<void()> on_step)
    : Part(actor),
      node_(node),
      group_(std::move(group)),
      copy_(copy),
      on_step_(std::move(on_step)),
      own_(group_->is_own ? std::make_shared<OwnMetrics>(*group_) : nullptr) {}

void Shift::start() {
  const Timestamp wall = actor_.runtime().wall();
  copy_.state.name = group_->name;
  copy_.state.tenant = group_->tenant;
  due_ = latest_turn(*group_, wall);
  // It makes up for a turn that has fallen between two nodes.
  if (!is_recent() || due_ <= copy_.state.evaluated_at) due_ += group_->interval;
  if (is_recent() || copy_.state.matters())
    resolves_from_ = actor_.now() + std::min(wall - copy_.state.evaluated_at, longest_settling);
  resend();
  proceed();
}

bool Shift::is_recent() const {
  return actor_.runtime().wall() - copy_.state.evaluated_at <= longest_outage + group_->interval;
}

void Shift::set_standbys(std::vector<std::string> nodes) {
  if (nodes.size() > most_standbys) nodes.resize(most_standbys);
  if (nodes == standbys_) return;
  standbys_ = std::move(nodes);
  must_share_ = copy_.state.matters();
  after(Duration(), [this] { proceed(); });
}

template <class T, class Handler>
Reply<T> Shift::step(Handler handler) {
  is_busy_ = true;
  return reply<T>([this, handler = std::move(handler)](Result<T> outcome) mutable {
    is_busy_ = false;
    handler(std::move(outcome));
    review_problem();
    proceed();
    on_step_();
  });
}

void Shift::proceed() {
  if (is_busy_ || is_replaced_) return;
  const Timestamp wall = actor_.runtime().wall();
  const bool has_unsent = !copy_.state.unsent.empty();
  // The clock may have been set back.
  due_ = std::min(due_, latest_turn(*group_, wall) + group_->interval);
  if (must_share_) return share(copy_.state, [] {});
  if (has_unsent && actor_.now() >= append_at_) return append();
  if (wall >= due_) return evaluate();
  after(std::min(due_ - wall, has_unsent ? append_retry_interval : resend_interval),
        [this, timer = ++timers_] {
          if (timer == timers_) proceed();
        });
}

void Shift::evaluate() {
  const Timestamp wall = actor_.runtime().wall();
  const Timestamp turn = latest_turn(*group_, wall);
  due_ = turn + group_->interval;
  const auto settings = node_.settings.get();
  // A node's metrics are of the moment at which it is asked.
  const Timestamp time =
      group_->is_own ? std::chrono::floor<std::chrono::milliseconds>(wall) : turn;
  // This node's clock may be a little behind that of the last one.
  if (const Duration behind = copy_.state.evaluated_at - time; behind >= 0s && behind < 1min)
    return proceed();
  node_.evaluate({group_,
                  copy_.state,
                  {time, settings->origin, actor_.now() < resolves_from_},
                  own_,
                  settings->stores_own_metrics},
                 step<JobOutcome>([this](Result<JobOutcome> outcome) {
                   note_ = outcome ? outcome->note : outcome.error().message;
                   if (outcome) on_evaluated(std::move(outcome->state));
                 }));
}

void Shift::on_evaluated(GroupState next) {
  const std::vector<PayloadPtr> changes = events_of_changes(next, node_.settings.get()->origin);
  for (const PayloadPtr& events : changes) {
    next.unsent.push_back({producer_, next_sequence_, std::string(events->bytes())});
    next_sequence_ += events->count();
  }
  if (const uint64_t dropped = make_room(next.unsent); dropped > 0) {
    actor_.probe().discarded(dropped);
    actor_.probe().error({Code::full, fmt::format("dropped {} events for _alerts", dropped)});
  }
  share(std::move(next), [this, is_news = !changes.empty()] {
    const bool is_first = !std::exchange(has_evaluated_, true);
    if (is_news || is_first) notify();
  });
}

void Shift::share(GroupState next, Task then, bool is_retry) {
  // A group without alerts costs neither a call nor an fsync.
  const bool matters = std::exchange(must_share_, false) || next.matters() || copy_.state.matters();
  next.changed_at = std::max(actor_.runtime().wall(), next.changed_at + Duration(1));
  const auto held = std::make_shared<GroupState>(std::move(next));
  auto commit = [this, held, matters, is_retry,
                 then = std::move(then)](const auto& outcomes) mutable {
    const auto is_stale = [](const Result<>& one) {
      return !one && one.error().code == Code::stale;
    };
    if (outcomes && std::ranges::any_of(*outcomes, is_stale)) is_replaced_ = true;
    if (is_replaced_) return;
    // A node that was frozen finds its links closed, and must not take that for a standby's death.
    if (!is_retry && !held->unsent.empty() && outcomes && !first_failure(*outcomes))
      return share(std::move(*held), std::move(then), true);
    copy_.state = std::move(*held);
    copy_.is_unmerged = true;
    // The store makes it durable before any event that follows. Alerts do not wait for a bad disk.
    if (matters) node_.save(group_->key, copy_.state);
    then();
  };
  call_each(actor_, node_.calls, matters ? standbys_ : std::vector<std::string>(), keep_call,
            step<Gather<>::Outcomes>(std::move(commit)), group_->key, *held);
}

void Shift::append() {
  const UnsentEvents& parcel = copy_.state.unsent.front();
  const PayloadPtr events = Payload::parse(parcel.payload).value();
  const std::array run{
      Run{parcel.producer, parcel.first_sequence, events->count(), events->count()}};
  is_appending_ = true;
  const auto on_appended = [this, events](const Result<>& stored) {
    is_appending_ = false;
    append_problem_ = stored ? "" : "cannot write to _alerts: " + stored.error().message;
    if (!stored) append_at_ = actor_.now() + append_retry_interval;
    if (!stored) return;
    actor_.probe().passed(flow_of(*events));
    copy_.state.unsent.erase(copy_.state.unsent.begin());
    copy_.state.changed_at += Duration(1);
    node_.save(group_->key, copy_.state);
    must_share_ = true;
  };
  node_.store.tell(&protocol::Store::append,
                   {{std::string(alerts_stream)}, seal_batch(default_tenant, run, *events), events},
                   Attempt(), impatient(actor_, step<void>(on_appended)));
}

void Shift::notify() {
  const auto settings = node_.settings.get();
  if (settings->notifiers.empty() || !is_recent()) return;
  // As Prometheus does it: three resends may be lost.
  const Duration validity = 4 * std::clamp<Duration>(group_->interval, resend_interval, 24h);
  const std::vector<std::string> bodies =
      alertmanager_bodies(copy_.state, settings->origin, actor_.runtime().wall() + validity);
  if (bodies.empty()) return;
  for (const Ref<Notifier>& notifier : settings->notifiers)
    notifier.tell(&Notifier::notify, {group_->key, bodies, actor_.now() + validity});
}

/// By a timer of its own, so that alerts do not run out at Alertmanager while queries are slow.
void Shift::resend() {
  if (is_replaced_) return;
  notify();
  after(resend_interval, [this] { resend(); });
}

void Shift::review_problem() {
  problem_ = append_problem_;
  for (const Rule& rule : group_->rules) {
    const auto state = copy_.state.rules.find(rule.id);
    if (!problem_.empty() || !has_evaluated_ || state == copy_.state.rules.end()) return;
    if (!state->second.error.empty())
      problem_ = fmt::format("rule {} of group {}: {}", quote(rule.name), quote(group_->name),
                             state->second.error);
  }
}

}  // namespace weir::alerts
