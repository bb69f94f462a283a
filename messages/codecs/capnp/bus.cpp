#include "messages/codecs/capnp/bus.hpp"

#include <capnp/dynamic.h>

#include <cmath>

#include "messages/base/lookup.hpp"
#include "messages/codecs/capnp/rpc.hpp"
#include "messages/schemas/wire.hpp"

namespace weir::wire {
namespace {

static_assert(static_cast<int>(EventType::custom) == static_cast<int>(schema::BusEvent::CUSTOM));

using Body = decltype(BusEvent::body);
using capnp::DynamicStruct;

void put(capnp::List<capnp::Text>::Builder out, const std::vector<std::string>& texts) {
  for (unsigned i = 0; i < out.size(); ++i) out.set(i, texts[i].c_str());
}

std::vector<std::string> get(capnp::List<capnp::Text>::Reader in) {
  return map_each(in, [](capnp::Text::Reader text) { return std::string(text.cStr()); });
}

void put(schema::Named::Builder out, const Named& it) { out.setName(it.name.c_str()); }

Named get(schema::Named::Reader in) { return {in.getName().cStr()}; }

void put(schema::Cleanup::Builder out, const Cleanup& it) {
  out.setMember(it.member.c_str());
  out.setId(it.id.c_str());
}

Cleanup get(schema::Cleanup::Reader in) { return {in.getMember().cStr(), in.getId().cStr()}; }

void put(schema::Custom::Builder out, const Custom& it) {
  out.setType(it.type.c_str());
  out.setKey(it.key.c_str());
  out.setData(wire::data(it.data));
}

Custom get(schema::Custom::Reader in) {
  return {in.getType().cStr(), in.getKey().cStr(), std::string(view(in.getData()))};
}

void put(schema::Member::Builder out, const Member& it) {
  out.setName(it.name.c_str());
  out.setId(it.id.c_str());
  out.setIncarnation(it.incarnation.c_str());
  out.setService(it.service.c_str());
  out.setCluster(it.cluster.c_str());
  out.setSite(it.site.c_str());
  out.setHost(it.host.c_str());
  fill(out.initPorts(size_of(it.ports)), it.ports, [](auto to, const Port& port) {
    to.setName(port.name.c_str());
    to.setNumber(port.number);
  });
  out.setVersion(it.version.c_str());
  put(out.initRoles(size_of(it.roles)), it.roles);
  put(out.initPipes(size_of(it.pipes)), it.pipes);
  put(out.initQueues(size_of(it.queues)), it.queues);
  put(out.initStreams(size_of(it.streams)), it.streams);
  out.setManaged(it.managed);
  out.setConfig(it.config.c_str());
  out.setArtifact(it.artifact.c_str());
  out.setRefusedArtifact(it.refused_artifact.c_str());
  out.setRefusal(it.refusal.c_str());
  out.setApmCopies(it.apm_copies);
  put(out.initApmUnmerged(size_of(it.apm_unmerged)), it.apm_unmerged);
  out.setState(static_cast<schema::MemberState>(it.state));
  out.setSince(to_nanoseconds(it.since));
  out.setNumber(it.number);
  out.setDraining(it.draining);
  out.setReplaces(it.replaces.c_str());
  out.setApmCopy(it.apm_copy);
  out.setApmSince(to_nanoseconds(it.apm_since));
  out.setApmHasGap(it.apm_has_gap);
}

Member get(schema::Member::Reader in) {
  const auto port = [](auto one) { return Port{one.getName().cStr(), one.getNumber()}; };
  const bool is_known_state = in.getState() <= schema::MemberState::TERMINATED;
  return {{in.getName().cStr(),
           in.getId().cStr(),
           in.getIncarnation().cStr(),
           in.getService().cStr(),
           in.getCluster().cStr(),
           in.getSite().cStr(),
           in.getHost().cStr(),
           map_each(in.getPorts(), port),
           in.getVersion().cStr(),
           get(in.getRoles()),
           get(in.getPipes()),
           get(in.getQueues()),
           get(in.getStreams()),
           in.getManaged(),
           in.getConfig().cStr(),
           in.getArtifact().cStr(),
           in.getRefusedArtifact().cStr(),
           in.getRefusal().cStr(),
           in.getApmCopies(),
           get(in.getApmUnmerged())},
          is_known_state ? static_cast<MemberState>(in.getState()) : MemberState::suspended,
          from_nanoseconds(in.getSince()),
          in.getNumber(),
          in.getDraining(),
          in.getReplaces().cStr(),
          in.getApmCopy(),
          from_nanoseconds(in.getApmSince()),
          in.getApmHasGap()};
}

void put(schema::Home::Builder out, const Home& it) {
  out.setStream(it.stream.c_str());
  out.setPrimary(it.primary.c_str());
  out.setPrimaryId(it.primary_id.c_str());
  put(out.initMirrors(size_of(it.mirrors)), it.mirrors);
  put(out.initSources(size_of(it.sources)), it.sources);
  out.setEpoch(it.epoch);
  out.setRevision(it.revision);
  out.setSince(to_nanoseconds(it.since));
  out.setRetired(it.retired);
  out.setGuarded(it.guarded);
  fill(out.initInSync(size_of(it.in_sync)), it.in_sync, [](auto to, const Copy& copy) {
    to.setNode(copy.node.c_str());
    to.setId(copy.id.c_str());
  });
  fill(out.initHistory(size_of(it.history)), it.history, [](auto to, const Promotion& move) {
    to.setTime(to_nanoseconds(move.time));
    to.setFrom(move.from.c_str());
    to.setTo(move.to.c_str());
    to.setReason(move.reason.c_str());
    to.setWhole(move.whole);
  });
}

Home get(schema::Home::Reader in) {
  const auto copy = [](auto one) { return Copy{one.getNode().cStr(), one.getId().cStr()}; };
  const auto promotion = [](auto one) {
    return Promotion{from_nanoseconds(one.getTime()), one.getFrom().cStr(), one.getTo().cStr(),
                     one.getReason().cStr(), one.getWhole()};
  };
  return {in.getStream().cStr(),
          in.getPrimary().cStr(),
          in.getPrimaryId().cStr(),
          get(in.getMirrors()),
          get(in.getSources()),
          in.getEpoch(),
          in.getRevision(),
          from_nanoseconds(in.getSince()),
          in.getRetired(),
          in.getGuarded(),
          map_each(in.getInSync(), copy),
          map_each(in.getHistory(), promotion)};
}

void put(schema::Tenant::Builder out, const Tenant& it) {
  out.setName(it.name.c_str());
  fill(out.initTokens(size_of(it.tokens)), it.tokens, [](auto to, const Token& token) {
    to.setName(token.name.c_str());
    to.setDigest(token.digest.c_str());
    put(to.initRights(size_of(token.rights)), token.rights);
  });
  put(out.initStreams(size_of(it.streams)), it.streams);
  put(out.initDomains(size_of(it.domains)), it.domains);
  out.setBytesPerSecond(it.quota.bytes_per_second);
  out.setDiskBytes(it.quota.disk_bytes);
  out.setMaxStreams(it.quota.streams);
  put(out.initRevoked(size_of(it.revoked)), it.revoked);
}

Tenant get(schema::Tenant::Reader in) {
  const auto token = [](auto one) {
    return Token{one.getName().cStr(), one.getDigest().cStr(), get(one.getRights())};
  };
  return {in.getName().cStr(),
          map_each(in.getTokens(), token),
          get(in.getStreams()),
          get(in.getDomains()),
          {in.getBytesPerSecond(), in.getDiskBytes(), in.getMaxStreams()},
          get(in.getRevoked())};
}

void put(schema::Artifact::Builder out, const Artifact& it) {
  out.setId(it.id.c_str());
  out.setHash(it.hash.c_str());
  out.setSite(it.site.c_str());
  out.setCluster(it.cluster.c_str());
  out.setMember(it.member.c_str());
  out.setBrokersOwn(it.brokers_own);
  out.setSealed(wire::data(it.sealed));
}

Artifact get(schema::Artifact::Reader in) {
  return {in.getId().cStr(),
          in.getHash().cStr(),
          in.getSite().cStr(),
          in.getCluster().cStr(),
          in.getMember().cStr(),
          in.getBrokersOwn(),
          std::string(view(in.getSealed()))};
}

void put(schema::HealthStats::Builder out, const HealthStats& it) {
  const auto put_trend = [](auto to, const Trend& trend) {
    to.setAverage(trend.average);
    to.setGradient(trend.gradient);
    to.setSecondDerivative(trend.second_derivative);
  };
  out.setCluster(it.cluster.c_str());
  out.setMember(it.member.c_str());
  out.setSamples(it.samples);
  put_trend(out.initLoad(), it.load);
  put_trend(out.initMemory(), it.memory);
  put_trend(out.initInFlight(), it.in_flight);
}

HealthStats get(schema::HealthStats::Reader in) {
  const auto trend = [](auto one) {
    return Trend{one.getAverage(), one.getGradient(), one.getSecondDerivative()};
  };
  return {in.getCluster().cStr(), in.getMember().cStr(), in.getSamples(),
          trend(in.getLoad()),    trend(in.getMemory()), trend(in.getInFlight())};
}

void put(schema::Ping::Builder out, const Ping& it) {
  out.setMember(it.member.c_str());
  out.setLoad(it.vitals.load);
  out.setMemory(it.vitals.memory);
  out.setInFlight(it.vitals.in_flight);
}

Ping get(schema::Ping::Reader in) {
  // One wild sample from outside must not spoil a cluster's figures.
  const auto tame = [](double it) { return std::isfinite(it) ? std::clamp(it, 0.0, 1e12) : 0; };
  return {in.getMember().cStr(),
          {tame(in.getLoad()), tame(in.getMemory()), tame(in.getInFlight())}};
}

/// The keys are left out, since each value has its own.
void put_values(auto out, const auto& map) {
  fill(out, map, [](auto to, const auto& entry) { put(to, entry.second); });
}

void put(schema::Tenants::Builder out, const Tenants& tenants) {
  put_values(out.initTenants(size_of(tenants)), tenants);
}

Tenants get(schema::Tenants::Reader in) {
  Tenants tenants;
  for (const auto tenant : in.getTenants()) tenants.emplace(tenant.getName(), get(tenant));
  return tenants;
}

void put(schema::Topology::Builder body, const Topology& topology) {
  put_values(body.initHomes(size_of(topology.homes)), topology.homes);
  using Sites = std::map<std::string, std::vector<const Member*>>;
  std::map<std::string, std::map<std::string, Sites>> services;
  for (const auto& [name, member] : topology.members) {
    services[member.service][member.cluster][member.site].push_back(&member);
  }
  const auto write_site = [](schema::Topology::Partition::Builder out, const auto& site) {
    out.setSite(site.first);
    fill(out.initMembers(size_of(site.second)), site.second,
         [](auto to, const Member* member) { put(to, *member); });
  };
  const auto write_cluster = [&](schema::Topology::Cluster::Builder out, const auto& cluster) {
    out.setName(cluster.first);
    fill(out.initPartitions(size_of(cluster.second)), cluster.second, write_site);
  };
  fill(body.initServices(size_of(services)), services, [&](auto out, const auto& service) {
    out.setName(service.first);
    fill(out.initClusters(size_of(service.second)), service.second, write_cluster);
  });
}

Topology get(schema::Topology::Reader in) {
  Topology topology;
  for (const auto home : in.getHomes()) topology.homes.emplace(home.getStream(), get(home));
  for (const auto service : in.getServices()) {
    for (const auto cluster : service.getClusters()) {
      for (const auto partition : cluster.getPartitions()) {
        for (const auto member : partition.getMembers())
          topology.members.emplace(member.getName(), get(member));
      }
    }
  }
  return topology;
}

/// Calls `visit` with the reader or builder of whichever struct `body` is.
template <class Dynamic, class Visitor>
auto visit_body(Dynamic body, Visitor visit) {
  switch (body.getSchema().getProto().getId()) {
    case capnp::typeId<schema::Named>(): return visit(body.template as<schema::Named>());
    case capnp::typeId<schema::Member>(): return visit(body.template as<schema::Member>());
    case capnp::typeId<schema::Home>(): return visit(body.template as<schema::Home>());
    case capnp::typeId<schema::Tenant>(): return visit(body.template as<schema::Tenant>());
    case capnp::typeId<schema::Artifact>(): return visit(body.template as<schema::Artifact>());
    case capnp::typeId<schema::Cleanup>(): return visit(body.template as<schema::Cleanup>());
    case capnp::typeId<schema::HealthStats>():
      return visit(body.template as<schema::HealthStats>());
    case capnp::typeId<schema::Topology>(): return visit(body.template as<schema::Topology>());
    case capnp::typeId<schema::Tenants>(): return visit(body.template as<schema::Tenants>());
    case capnp::typeId<schema::Ping>(): return visit(body.template as<schema::Ping>());
    default: return visit(body.template as<schema::Custom>());
  }
}

capnp::StructSchema::FieldSubset event_types() {
  return capnp::Schema::from<schema::BusEvent>().getUnionFields();
}

}  // namespace

void write(schema::BusEvent::Builder out, const BusEvent& event) {
  out.setTime(to_nanoseconds(event.time));
  const auto field = event_types()[static_cast<unsigned>(event.type)];
  visit_body(capnp::toDynamic(out).init(field).as<DynamicStruct>(),
             [&](auto body) { put(body, event.as<decltype(get(body.asReader()))>()); });
}

Result<BusEvent> read(schema::BusEvent::Reader in) {
  const auto type = static_cast<unsigned>(in.which());
  if (type >= event_types().size()) {
    return fail(Code::invalid, "this release does not know that type of event");
  }
  const auto body = capnp::toDynamic(in).get(event_types()[type]).as<DynamicStruct>();
  return BusEvent{static_cast<EventType>(type),
                  visit_body(body, [](auto reader) { return Body(get(reader)); }),
                  from_nanoseconds(in.getTime())};
}

void write(capnp::List<schema::Bus::Place>::Builder out, const TopicPositions& positions) {
  fill(out, positions, [](auto to, const auto& entry) {
    to.setTopic(entry.first);
    write(to.initPosition(), entry.second);
  });
}

TopicPositions read(capnp::List<schema::Bus::Place>::Reader in) {
  TopicPositions positions;
  for (const auto place : in) positions[place.getTopic()] = read(place.getPosition());
  return positions;
}

void write(schema::Bus::News::Builder out, const News& news) {
  out.initNext().setTopic(news.topic);
  write(out.getNext().initPosition(), news.next);
  out.setSnapshot(news.snapshot);
  out.setMissed(news.missed);
  fill(out.initEvents(size_of(news.events)), news.events,
       [](auto to, const BusEvent& event) { write(to, event); });
}

News read(schema::Bus::News::Reader in) {
  News news{in.getNext().getTopic(), read(in.getNext().getPosition()), in.getSnapshot(),
            in.getMissed()};
  for (const auto given : in.getEvents()) {
    if (auto event = read(given)) news.events.push_back(std::move(*event));
  }
  return news;
}

}  // namespace weir::wire
