#include "actors/control/manager.hpp"

#include "actors/control/orders.hpp"

namespace weir {

void Manager::boot(Reply<> done) {
  mesh_->topology.follow(*this, [this] { review(); });
  mesh_->own_config.follow(*this, [this] { keep_house(); });
  mesh_->mesh_identity.follow(*this, [this] { keep_house(); });
  keep_house();
  done({});
}

void Manager::review() {
  if (rollout_) rollout_->review();
  if (!tidy_cleanups(*mesh_->bus_state.get()).empty()) keep_house();
}

void Manager::keep_house() {
  if (!mesh_->leads() || mesh_->mesh_identity.get()->keys.empty()) return;
  std::optional<Artifact> file;
  if (const auto text = mesh_->own_config.get(); *text && mesh_->setup().self.has_role("broker")) {
    file = make_artifact(*mesh_, **text, runtime().random());
    file->brokers_own = true;
  }
  const bool first = !stale_trials_withdrawn_;
  bus_.tell(
      &protocol::Bus::edit, topics::notifier, Author::manager,
      [file, first](const BusState& bus_state) {
        BusEvents events = tidy_cleanups(bus_state);
        // They are those of a rollout that a crash cut short.
        for (BusEvent& event : first ? Rollout::withdraw_trials(bus_state) : BusEvents())
          events.push_back(std::move(event));
        const auto offered = bus_state.page(topics::notifier).find("file");
        if (file && (offered == bus_state.page(topics::notifier).end() ||
                     offered->second.as<Artifact>().hash != file->hash)) {
          events.push_back({EventType::artifact_updated, *file});
        }
        return events;
      },
      reply([this](const Result<>& stored) {
        if (!stored) return alarm_.ring_by(now() + backoff_.next(runtime().random()));
        backoff_.reset();
        stale_trials_withdrawn_ = true;
      }));
}

void Manager::remove_topic(const Order& order, Reply<> done) {
  // Its snapshot goes first, or a later topic of the same name would start with it.
  bus_.tell(
      &protocol::Bus::edit, order.subject, Author::manager,
      [order](const BusState& bus_state) -> Result<BusEvents> {
        WEIR_TRY(order_topics(bus_state, order));
        BusEvents events;
        for (const auto& [key, kept] : bus_state.page(order.subject))
          events.push_back({EventType::custom, Custom{kept.as<Custom>().type, key}});
        return events;
      },
      reply([this, order, done = std::move(done)](const Result<>& emptied) mutable {
        if (!emptied && emptied.error().code != Code::denied) return done(emptied);
        bus_.tell(
            &protocol::Bus::edit, topics::catalog, Author::manager,
            [order](const BusState& bus_state) { return order_topics(bus_state, order); },
            std::move(done));
      }));
}

void Manager::order(Order order, Reply<std::vector<Report>> done) {
  const std::string verb = order.verb;
  if (verb == "rollout") {
    if (!stale_trials_withdrawn_ || !mesh_->progress.get()->informed)
      return done(fail(Code::interrupted, "the broker is starting"));
    if (rollout_ && !rollout_->finished())
      return done(fail(Code::unavailable, "another rollout is under way"));
    rollout_ = std::make_unique<Rollout>(*this, mesh_, bus_, order, std::move(done));
    return rollout_->start();
  }
  if ((verb == "drain" || verb == "nodes forget") && order.subject == mesh_->name()) {
    return done(fail(
        Code::invalid,
        order.subject + " is the broker, which cannot be drained or forgotten; replace it first"));
  }
  Reply<> stored = converting<void>(std::move(done), [] { return std::vector<Report>(); });
  if (verb == "maintenance" || verb == "nodes forget") {
    return controller_.tell(
        &protocol::Controller::change,
        [order](Lifecycle& lifecycle) {
          return order.verb == "maintenance"
                     ? lifecycle.set_maintenance(order.subject, !order.options.contains("off"))
                     : lifecycle.forget(order.subject);
        },
        std::move(stored));
  }
  if (verb == "topics remove") return remove_topic(order, std::move(stored));
  const auto [topic, decide] = verb == "drain"        ? std::pair(topics::notifier, &order_drain)
                               : verb == "topics add" ? std::pair(topics::catalog, &order_topics)
                                                      : std::pair(topics::tenant, &order_tenants);
  bus_.tell(
      &protocol::Bus::edit, topic, Author::manager,
      [decide = decide, order = std::move(order)](const BusState& bus_state) {
        return decide(bus_state, order);
      },
      std::move(stored));
}

}  // namespace weir
