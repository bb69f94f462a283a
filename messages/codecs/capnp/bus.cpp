#include "messages/codecs/capnp/bus.hpp"

#include <capnp/dynamic.h>

#include <cmath>

#include "messages/codecs/capnp/rpc.hpp"
#include "messages/schemas/wire.hpp"

namespace weir::wire {
namespace {

static_assert(static_cast<int>(EventType::custom) == static_cast<int>(schema::BusEvent::CUSTOM));

using Texts = std::vector<std::string>;
using Body = decltype(BusEvent::body);

void write_texts(capnp::List<capnp::Text>::Builder out, const Texts& texts) {
  for (unsigned i = 0; i < out.size(); ++i) out.set(i, texts[i]);
}

Texts read_texts(capnp::List<capnp::Text>::Reader in) {
  Texts texts;
  for (const auto text : in) texts.emplace_back(text);
  return texts;
}

void write_member(schema::Member::Builder out, const Member& member) {
  out.setName(member.name);
  out.setId(member.id);
  out.setIncarnation(member.incarnation);
  out.setService(member.service);
  out.setCluster(member.cluster);
  out.setSite(member.site);
  out.setHost(member.host);
  fill(out.initPorts(size_of(member.ports)), member.ports, [](auto to, const Port& port) {
    to.setName(port.name);
    to.setNumber(port.number);
  });
  out.setVersion(member.version);
  write_texts(out.initRoles(size_of(member.roles)), member.roles);
  write_texts(out.initPipes(size_of(member.pipes)), member.pipes);
  write_texts(out.initQueues(size_of(member.queues)), member.queues);
  write_texts(out.initStreams(size_of(member.streams)), member.streams);
  out.setManaged(member.managed);
  out.setConfig(member.config);
  out.setArtifact(member.artifact);
  out.setRefusedArtifact(member.refused_artifact);
  out.setRefusal(member.refusal);
  out.setState(static_cast<schema::MemberState>(member.state));
  out.setSince(to_nanoseconds(member.since));
  out.setNumber(member.number);
  out.setDraining(member.draining);
  out.setReplaces(member.replaces);
}

Member read_member(schema::Member::Reader in) {
  std::vector<Port> ports;
  for (const auto port : in.getPorts()) ports.push_back({port.getName(), port.getNumber()});
  const bool known_state = in.getState() <= schema::MemberState::TERMINATED;
  return {
      {in.getName(), in.getId(), in.getIncarnation(), in.getService(), in.getCluster(),
       in.getSite(), in.getHost(), std::move(ports), in.getVersion(), read_texts(in.getRoles()),
       read_texts(in.getPipes()), read_texts(in.getQueues()), read_texts(in.getStreams()),
       in.getManaged(), in.getConfig(), in.getArtifact(), in.getRefusedArtifact(), in.getRefusal()},
      known_state ? static_cast<MemberState>(in.getState()) : MemberState::suspended,
      from_nanoseconds(in.getSince()),
      in.getNumber(),
      in.getDraining(),
      in.getReplaces()};
}

void write_tenant(schema::Tenant::Builder out, const Tenant& tenant) {
  out.setName(tenant.name);
  fill(out.initTokens(size_of(tenant.tokens)), tenant.tokens, [](auto to, const Token& token) {
    to.setName(token.name);
    to.setDigest(token.digest);
    write_texts(to.initRights(size_of(token.rights)), token.rights);
  });
  write_texts(out.initStreams(size_of(tenant.streams)), tenant.streams);
  write_texts(out.initDomains(size_of(tenant.domains)), tenant.domains);
  out.setBytesPerSecond(tenant.quota.bytes_per_second);
  out.setDiskBytes(tenant.quota.disk_bytes);
  out.setMaxStreams(tenant.quota.streams);
  write_texts(out.initRevoked(size_of(tenant.revoked)), tenant.revoked);
}

Tenant read_tenant(schema::Tenant::Reader in) {
  std::vector<Token> tokens;
  for (const auto token : in.getTokens()) {
    tokens.push_back({token.getName(), token.getDigest(), read_texts(token.getRights())});
  }
  return {in.getName(),
          std::move(tokens),
          read_texts(in.getStreams()),
          read_texts(in.getDomains()),
          {in.getBytesPerSecond(), in.getDiskBytes(), in.getMaxStreams()},
          read_texts(in.getRevoked())};
}

void write_trend(schema::HealthStats::Trend::Builder out, const Trend& trend) {
  out.setAverage(trend.average);
  out.setGradient(trend.gradient);
  out.setSecondDerivative(trend.second_derivative);
}

Trend read_trend(schema::HealthStats::Trend::Reader in) {
  return {in.getAverage(), in.getGradient(), in.getSecondDerivative()};
}

/// One wild sample from outside must not spoil a cluster's figures.
double read_vital(double value) { return std::isfinite(value) ? std::clamp(value, 0.0, 1e12) : 0; }

void write_home(schema::Home::Builder out, const Home& home) {
  out.setStream(home.stream);
  out.setPrimary(home.primary);
  out.setPrimaryId(home.primary_id);
  write_texts(out.initMirrors(size_of(home.mirrors)), home.mirrors);
  write_texts(out.initSources(size_of(home.sources)), home.sources);
  out.setEpoch(home.epoch);
  out.setRevision(home.revision);
  out.setSince(to_nanoseconds(home.since));
  out.setRetired(home.retired);
}

Home read_home(schema::Home::Reader in) {
  return {in.getStream(),
          in.getPrimary(),
          in.getPrimaryId(),
          read_texts(in.getMirrors()),
          read_texts(in.getSources()),
          in.getEpoch(),
          in.getRevision(),
          from_nanoseconds(in.getSince()),
          in.getRetired()};
}

struct BodyWriter {
  capnp::DynamicValue::Builder body;

  void operator()(const Named& named) { body.as<schema::Named>().setName(named.name); }
  void operator()(const Member& member) { write_member(body.as<schema::Member>(), member); }
  void operator()(const Tenant& tenant) { write_tenant(body.as<schema::Tenant>(), tenant); }

  void operator()(const Home& home) { write_home(body.as<schema::Home>(), home); }

  void operator()(const Tenants& tenants) {
    fill(body.as<schema::Tenants>().initTenants(size_of(tenants)), tenants,
         [](auto to, const auto& entry) { write_tenant(to, entry.second); });
  }

  void operator()(const Topology& topology) {
    fill(body.as<schema::Topology>().initHomes(size_of(topology.homes)), topology.homes,
         [](auto to, const auto& entry) { write_home(to, entry.second); });
    using Sites = std::map<std::string, std::vector<const Member*>>;
    std::map<std::string, std::map<std::string, Sites>> services;
    for (const auto& [name, member] : topology.members) {
      services[member.service][member.cluster][member.site].push_back(&member);
    }
    const auto write_site = [](schema::Topology::Partition::Builder out, const auto& site) {
      out.setSite(site.first);
      fill(out.initMembers(size_of(site.second)), site.second,
           [](auto to, const Member* member) { write_member(to, *member); });
    };
    const auto write_cluster = [&](schema::Topology::Cluster::Builder out, const auto& cluster) {
      out.setName(cluster.first);
      fill(out.initPartitions(size_of(cluster.second)), cluster.second, write_site);
    };
    fill(body.as<schema::Topology>().initServices(size_of(services)), services,
         [&](auto out, const auto& service) {
           out.setName(service.first);
           fill(out.initClusters(size_of(service.second)), service.second, write_cluster);
         });
  }

  void operator()(const Artifact& artifact) {
    auto out = body.as<schema::Artifact>();
    out.setId(artifact.id);
    out.setHash(artifact.hash);
    out.setSite(artifact.site);
    out.setCluster(artifact.cluster);
    out.setMember(artifact.member);
    out.setBrokersOwn(artifact.brokers_own);
    out.setSealed(wire::data(artifact.sealed));
  }

  void operator()(const Cleanup& cleanup) {
    auto out = body.as<schema::Cleanup>();
    out.setMember(cleanup.member);
    out.setId(cleanup.id);
  }

  void operator()(const HealthStats& stats) {
    auto out = body.as<schema::HealthStats>();
    out.setCluster(stats.cluster);
    out.setMember(stats.member);
    out.setSamples(stats.samples);
    write_trend(out.initLoad(), stats.load);
    write_trend(out.initMemory(), stats.memory);
    write_trend(out.initInFlight(), stats.in_flight);
  }

  void operator()(const Ping& ping) {
    auto out = body.as<schema::Ping>();
    out.setMember(ping.member);
    out.setLoad(ping.vitals.load);
    out.setMemory(ping.vitals.memory);
    out.setInFlight(ping.vitals.in_flight);
  }

  void operator()(const Custom& custom) {
    auto out = body.as<schema::Custom>();
    out.setType(custom.type);
    out.setKey(custom.key);
    out.setData(wire::data(custom.data));
  }
};

Topology read_topology(schema::Topology::Reader in) {
  Topology topology;
  for (const auto home : in.getHomes()) topology.homes.emplace(home.getStream(), read_home(home));
  for (const auto service : in.getServices()) {
    for (const auto cluster : service.getClusters()) {
      for (const auto partition : cluster.getPartitions()) {
        for (const auto member : partition.getMembers()) {
          topology.members.emplace(member.getName(), read_member(member));
        }
      }
    }
  }
  return topology;
}

Body read_body(capnp::DynamicStruct::Reader body) {
  switch (body.getSchema().getProto().getId()) {
    case capnp::typeId<schema::Named>(): return Named{body.as<schema::Named>().getName()};
    case capnp::typeId<schema::Member>(): return read_member(body.as<schema::Member>());
    case capnp::typeId<schema::Home>(): return read_home(body.as<schema::Home>());
    case capnp::typeId<schema::Topology>(): return read_topology(body.as<schema::Topology>());
    case capnp::typeId<schema::Tenant>(): return read_tenant(body.as<schema::Tenant>());
    case capnp::typeId<schema::Tenants>(): {
      Tenants tenants;
      for (const auto in : body.as<schema::Tenants>().getTenants()) {
        tenants.emplace(in.getName(), read_tenant(in));
      }
      return tenants;
    }
    case capnp::typeId<schema::Artifact>(): {
      const auto in = body.as<schema::Artifact>();
      return Artifact{in.getId(),
                      in.getHash(),
                      in.getSite(),
                      in.getCluster(),
                      in.getMember(),
                      in.getBrokersOwn(),
                      std::string(view(in.getSealed()))};
    }
    case capnp::typeId<schema::Cleanup>(): {
      const auto in = body.as<schema::Cleanup>();
      return Cleanup{in.getMember(), in.getId()};
    }
    case capnp::typeId<schema::HealthStats>(): {
      const auto in = body.as<schema::HealthStats>();
      return HealthStats{in.getCluster(),
                         in.getMember(),
                         in.getSamples(),
                         read_trend(in.getLoad()),
                         read_trend(in.getMemory()),
                         read_trend(in.getInFlight())};
    }
    case capnp::typeId<schema::Ping>(): {
      const auto in = body.as<schema::Ping>();
      return Ping{
          in.getMember(),
          {read_vital(in.getLoad()), read_vital(in.getMemory()), read_vital(in.getInFlight())}};
    }
    default: {
      const auto in = body.as<schema::Custom>();
      return Custom{in.getType(), in.getKey(), std::string(view(in.getData()))};
    }
  }
}

capnp::StructSchema::FieldSubset event_types() {
  return capnp::Schema::from<schema::BusEvent>().getUnionFields();
}

}  // namespace

void write(schema::BusEvent::Builder out, const BusEvent& event) {
  out.setTime(to_nanoseconds(event.time));
  const auto field = event_types()[static_cast<unsigned>(event.type)];
  std::visit(BodyWriter{capnp::toDynamic(out).init(field)}, event.body);
}

Result<BusEvent> read(schema::BusEvent::Reader in) {
  const auto type = static_cast<unsigned>(in.which());
  if (type >= event_types().size()) {
    return fail(Code::invalid, "this release does not know that type of event");
  }
  const auto body = capnp::toDynamic(in).get(event_types()[type]).as<capnp::DynamicStruct>();
  return BusEvent{static_cast<EventType>(type), read_body(body), from_nanoseconds(in.getTime())};
}

void write(capnp::List<schema::BusEvent>::Builder out, const BusEvents& events) {
  fill(out, events, [](auto to, const BusEvent& event) { write(to, event); });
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
  write(out.initEvents(size_of(news.events)), news.events);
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
