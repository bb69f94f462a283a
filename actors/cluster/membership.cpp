#include "actors/cluster/membership.hpp"

#include "actors/cluster/recollection.hpp"
#include "messages/common/log.hpp"

namespace weir {
namespace {

constexpr Duration ping_interval = 1s;
constexpr unsigned most_unanswered_pings = 2;
constexpr Duration poll_wait = 30s;

Conduct::Phase phase_of(const Standing& standing) {
  if (standing.handed_over) return Conduct::Phase::done;
  if (standing.leaving) return Conduct::Phase::draining;
  return standing.configured ? Conduct::Phase::active : Conduct::Phase::starting;
}

}  // namespace

template <class T, class Handler>
Reply<T> Membership::while_joined(Handler handler) {
  return reply<T>([this, stay = stay_, handler = std::move(handler)](const Result<T>& outcome) {
    if (stay.abandoned()) return;
    if (!outcome) return lose_broker(outcome.error());
    handler(outcome);
  });
}

Membership::~Membership() {
  stay_.abandon();
  mesh_->broker_live = false;
}

void Membership::boot(Reply<> done) {
  mesh_->broker.follow(*this, [this] { join(); });
  mesh_->profile.follow(*this, [this] { report(); });
  mesh_->standing.follow(*this, [this] { report(); });
  const auto keep = [this] {
    unsaved_ = true;
    save();
  };
  mesh_->charter.follow(*this, keep);
  mesh_->homes.follow(*this, keep);
  mesh_->access->peers_with_tokens.follow(*this, keep);
  mesh_->stores().inventory.follow(*this, [this] {
    if (now() >= streams_listed_at_ + ping_interval / 10) list_streams();
  });
  join();
  tick();
  done({});
}

Details Membership::inspect() const {
  Details details{{"joined", joined_ ? "yes" : "no"}};
  for (const auto& [topic, position] : positions_) {
    details.emplace_back("next of " + topic, std::to_string(position.offset));
  }
  return details;
}

void Membership::join() {
  if (joined_ || joining_ || mesh_->broker.get()->name.empty()) return;
  joining_ = true;
  const Profile& self = mesh_->setup().self;
  mesh_->call_broker(calls::join, while_joined<Charter>([this](const Result<Charter>& charter) {
                       joining_ = false;
                       joined_ = true;
                       unanswered_pings_ = 0;
                       if (charter->broker.name != mesh_->name()) {
                         const BrokerContact before = mesh_->charter.get()->broker;
                         if (before.mesh != charter->broker.mesh && before.id != charter->broker.id)
                           mesh_->homes.set({});
                         mesh_->broker.set(charter->broker);
                         mesh_->charter.set(*charter);
                       }
                       poll();
                     }),
                     Application{self.name, self.id, *mesh_->charter.get(), kept_events(board_),
                                 topic_copies_in(board_)});
}

void Membership::poll() {
  const auto broker = mesh_->broker.get();
  std::vector<std::string> patterns = Recollection::topics();
  for (const std::string& topic :
       mesh_->setup().self.has_role("mirror") ? board_.topics() : std::vector<std::string>()) {
    if (find_builtin_topic(topic) == nullptr) patterns.push_back(topic);
  }
  // The first poll of a stay does not wait, since its answer shows that the bus works.
  const Duration wait = mesh_->broker_live ? poll_wait : 0s;
  mesh_->call_while(broker->name, calls::poll, stay_,
                    while_joined<std::vector<News>>([this](const auto& all) { on_news(*all); }),
                    Poll{std::move(patterns), positions_, wait, broker->incarnation});
}

void Membership::on_news(const std::vector<News>& all) {
  if (!mesh_->broker_live.exchange(true)) {
    backoff_.reset();
    probe().unstuck();
    if (const auto broker = mesh_->broker.get(); broker->name != mesh_->name()) {
      log::info("joined the mesh of broker {} at {}", broker->name, broker->address.text());
    }
    ping();
  }

  for (const News& news : all) {
    board_.apply(news);
    positions_[news.topic] = news.next;
    probe().took({news.events.size(), 0});
  }
  if (!all.empty()) {
    mesh_->learn(board_);
    // At once: a node that restarts while the broker is down has nothing else to go by.
    unsaved_ = true;
    save();
  }
  mesh_->standing.update([](Standing& standing) { standing.informed = true; });
  report();
  poll();
}

void Membership::lose_broker(const Error& cause) {
  std::exchange(stay_, Attempt()).abandon();
  joined_ = joining_ = false;
  mesh_->broker_live = false;
  // A node's own store says for itself what is wrong with it.
  if (cause.code != Code::interrupted && !mesh_->leads()) {
    probe().stuck(cause.within(cause.code == Code::denied ? "the broker refuses this node"
                                                          : "the broker is out of reach"));
  }
  rejoin_.ring_by(now() + backoff_.next(runtime().random()));
}

void Membership::tick() {
  after(ping_interval, [this] { tick(); });
  if (joined_ && unanswered_pings_ >= most_unanswered_pings) {
    lose_broker({Code::unavailable, "it has not answered a ping for 2s"});
  }
  // A new broker learns the old keys as members come back, and joining again fetches them.
  const Artifact* wanted =
      mesh_->profile.get()->refusal.empty() ? nullptr : board_.artifact_for(*mesh_->profile.get());
  if (joined_ && wanted != nullptr && !mesh_->open(*wanted)) lose_broker({Code::interrupted, ""});
  // Pings go by name, so this node's would keep its namesake listed for ever.
  const auto topology = mesh_->topology.get();
  const Member* listed = topology->find(mesh_->name());
  if (mesh_->broker_live && is_at_work(listed) && listed->id != mesh_->setup().self.id)
    lose_broker({Code::denied, "another member has its name"});
  list_streams();
  ping();
  report();
  save();
}

void Membership::ping() {
  if (!joined_) return;
  ++unanswered_pings_;
  Vitals vitals = mesh_->host().vitals();
  vitals.in_flight = static_cast<double>(*mesh_->requests_in_flight);
  mesh_->call_broker(
      calls::publish, while_joined<void>([this](const Result<>&) { unanswered_pings_ = 0; }),
      topics::ping, BusEvents{{EventType::ping, Ping{mesh_->name(), vitals}}}, false);
}

void Membership::report() {
  if (!mesh_->broker_live) return;
  const Conduct::Phase phase = phase_of(*mesh_->standing.get());
  const auto topology = mesh_->topology.get();
  if (phase == Conduct::Phase::done && topology->find(mesh_->name()) == nullptr) {
    // If it is started again, it must know that it has left.
    if (unsaved_ || saving_) return;
    log::info("drained");
    return mesh_->host().exit({});
  }
  if (const auto status = conduct_.report(*mesh_->profile.get(), phase, *topology, now())) {
    probe().passed({1, 0});
    mesh_->call_broker(calls::publish, while_joined<void>([](const Result<>&) {}), topics::status,
                       BusEvents{*status}, false);
  }
}

void Membership::list_streams() {
  streams_listed_at_ = now();
  std::vector<std::string> names;
  const auto inventory = mesh_->stores().inventory.get();
  for (const StreamName& stream : *inventory) {
    if (stream.tier == Tier::local) names.push_back(stream.text());
  }
  if (names == mesh_->profile.get()->streams) return;
  mesh_->profile.update([&](Profile& profile) { profile.streams = std::move(names); });
}

void Membership::save() {
  if (!unsaved_ || saving_) return;
  unsaved_ = false;
  saving_ = true;
  const Recollection kept{mesh_->setup().self.id,  *mesh_->charter.get(),
                          kept_events(board_),     mesh_->home_events(),
                          topic_copies_in(board_), *mesh_->access->peers_with_tokens.get()};
  mesh_->stores().disk().tell(&protocol::Store::append, kept.to_append(), Attempt(),
                              reply([this](const Result<>& stored) {
                                saving_ = false;
                                unsaved_ = unsaved_ || !stored;
                                if (!stored) return;
                                save();
                                report();
                              }));
}

}  // namespace weir
