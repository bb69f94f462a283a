#include "actors/control/controller.hpp"

#include "actors/cluster/mesh_record.hpp"
#include "actors/control/homes.hpp"
#include "actors/control/orders.hpp"
#include "messages/base/log.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// An outside instance holds none of Weir's data, so one that stays silent is not kept for ever.
constexpr Duration instance_expiry = 1h;

/// What operators have set up, as opposed to what is under way.
bool outlives_its_broker(const BusEvent& event) {
  const auto* artifact = std::get_if<Artifact>(&event.body);
  return artifact == nullptr ? event.topic() != topics::notifier : artifact->member.empty();
}

}  // namespace

void Controller::boot(Reply<> done) {
  subscriber_.poll();
  mesh_->topology.follow(*this, [this] { assign_homes(); });
  mesh_->homes.follow(*this, [this] { assign_homes(); });
  mesh_->transport.follow(*this, [this] { assign_homes(); });
  assign_homes();
  after(1min, [this] { expire_instances(); });
  done({});
}

void Controller::change(Change change, Reply<> done) {
  bus_.tell(
      &protocol::Bus::edit, topics::topology, Author::controller,
      [change = std::move(change), now = runtime().wall(),
       self = mesh_->name()](const BusState& bus_state) mutable -> Result<BusEvents> {
        Lifecycle lifecycle(bus_state.topology(), now);
        WEIR_TRY(change(lifecycle));
        BusEvents events = lifecycle.take();
        for (const BusEvent& event : events) {
          const auto* member = std::get_if<Member>(&event.body);
          if (member == nullptr || member->name == self || event.type >= EventType::member_updated)
            continue;
          log::info("member {} is {}", member->name, name_of(member->state));
        }
        return events;
      },
      std::move(done));
}

// A change that fails needs no retry: members and the summarizer repeat what the topology lacks.
void Controller::on_event(const BusEvent& event) {
  change(
      [event](Lifecycle& lifecycle) {
        if (event.type == EventType::member_fault) {
          lifecycle.on_fault(event.as<Member>());
        } else {
          lifecycle.on_status(event.type, event.as<Member>());
        }
        return Result<>();
      },
      {});
}

void Controller::assign_homes() {
  const auto plan = mesh_->transport.get();
  const auto known = mesh_->homes.get();
  if (!mesh_->leads() || (plan->merges.empty() && known->empty())) return;
  bus_.tell(
      &protocol::Bus::edit, topics::topology, Author::controller,
      [plan, known, now = runtime().wall()](const BusState& bus_state) {
        return decide_homes(bus_state.topology(), *known, *plan, now);
      },
      reply([this](const Result<>& stored) {
        if (!stored) return reassign_.ring_by(now() + backoff_.next(runtime().random()));
        backoff_.reset();
      }));
}

void Controller::inherit_topics(std::map<std::string, BusEvents> copies, Reply<> done) {
  const Gather<> all(converting<Gather<>::Outcomes>(std::move(done), first_failure_where_found));
  for (auto& copy : copies) {
    bus_.tell(
        &protocol::Bus::edit, copy.first, Author::manager,
        [copy](const BusState& bus_state) { return bus_state.newer(copy.first, copy.second); },
        all.reply());
  }
}

bool Controller::shares_mesh(const Application& application) {
  const BrokerContact own = *mesh_->broker.get();
  const BrokerContact& theirs = application.mesh_identity.broker;
  if (theirs.mesh.empty()) return false;
  if (theirs.mesh == own.mesh || theirs.id == own.id) return true;
  const bool newborn = own.mesh == own.incarnation;
  const bool succeeds =
      theirs.id != application.id && own.term == 0 &&
      (theirs.address == own.address || (newborn && (theirs.name == own.name || own.joins)));
  if (!succeeds) {
    log::warning("{} comes from the mesh of broker {}, whose tenants and configs it gives up",
                 application.name, theirs.name);
    return false;
  }
  log::info("taking over the mesh of broker {}, as {} knows it", theirs.name, application.name);
  mesh_->broker.update([&](BrokerContact& contact) {
    contact.mesh = theirs.mesh;
    contact.term = theirs.term + 1;
  });
  return true;
}

void Controller::Heritage::take(const BusState& copy, const std::string& own_name,
                                Lifecycle& lifecycle) {
  const BusEvents events = copy.snapshot(topics::topology);
  // An older copy would bring back members that have left since.
  if (events.empty() || events.back().time <= time) return;
  time = events.back().time;
  const Topology outdated = std::exchange(topology, copy.topology());
  topology.members.erase(own_name);
  lifecycle.inherit(topology, outdated);
}

void Controller::admit(const Application& application, bool predates, Reply<> done) {
  auto admission = [heritage = heritage_, own_name = mesh_->name(), name = application.name,
                    id = application.id,
                    copy = predates ? MeshRecord{.events = application.heritage}.bus_state()
                                    : BusState()](Lifecycle& lifecycle) -> Result<> {
    if (name != own_name) WEIR_TRY(lifecycle.check_admission(name, id));
    heritage->take(copy, own_name, lifecycle);
    if (name == own_name) lifecycle.drop_aliases(name, id);
    return {};
  };
  change(std::move(admission),
         reply([this, done = std::move(done)](const Result<>& stored) mutable {
           // The copy was taken and not stored, so it must count when it is offered again.
           if (!stored && stored.error().code != Code::denied)
             heritage_ = std::make_shared<Heritage>();
           done(stored);
         }));
}

void Controller::join(Application application, Reply<MeshIdentity> done) {
  const bool kin = shares_mesh(application);
  const BrokerContact own = *mesh_->broker.get();
  const bool predates = kin && application.mesh_identity.broker.id != own.id;
  mesh_->mesh_identity.update([&](MeshIdentity& mesh_identity) {
    mesh_identity.broker = own;
    for (const std::string& key :
         kin ? application.mesh_identity.keys : std::vector<std::string>()) {
      if (!contains(mesh_identity.keys, key)) mesh_identity.keys.push_back(key);
    }
  });
  // The applicant replaces its copy with the broker's, so it is answered only once that has it all.
  const Gather<> all(converting<Gather<>::Outcomes>(
      std::move(done),
      [mesh_identity =
           *mesh_->mesh_identity.get()](const Gather<>::Outcomes& each) -> Result<MeshIdentity> {
        WEIR_TRY(first_failure(each));
        return mesh_identity;
      }));
  admit(application, predates, all.reply());
  if (!kin) return;
  mesh_->learn_homes(application.heritage);
  std::erase_if(application.heritage, std::not_fn(outlives_its_broker));
  // Users' topics follow once the list of them is there.
  Reply<> listed = reply(
      [this, copies = predates ? application.topic_copies : decltype(application.topic_copies)(),
       inherited = all.reply()](const Result<>& stored) mutable {
        stored ? inherit_topics(std::move(copies), std::move(inherited)) : inherited(stored);
      });
  for (const char* topic : {topics::tenant, topics::notifier, topics::catalog}) {
    bus_.tell(
        &protocol::Bus::edit, topic, Author::manager,
        [topic, heritage = application.heritage](const BusState& bus_state) {
          return topic == std::string_view(topics::tenant) ? inherit_tenants(bus_state, heritage)
                                                           : bus_state.newer(topic, heritage);
        },
        topic == std::string_view(topics::catalog) ? std::exchange(listed, {}) : all.reply());
  }
}

void Controller::expire_instances() {
  after(1min, [this] { expire_instances(); });
  if (!mesh_->leads()) return;
  const auto topology = mesh_->topology.get();
  for (const auto& [name, member] : topology->members) {
    const bool absent = member.state == MemberState::created ||
                        (!member.is_node() && member.state == MemberState::suspended);
    if (!absent || runtime().wall() - member.since < instance_expiry) continue;
    change([gone = name](Lifecycle& lifecycle) { return lifecycle.forget(gone); }, {});
  }
}

}  // namespace weir
