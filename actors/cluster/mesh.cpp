#include "actors/cluster/mesh.hpp"

#include <fmt/core.h>

#include "actors/cluster/placement.hpp"
#include "actors/cluster/remote_streams.hpp"
#include "actors/ingest/access.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/text.hpp"

namespace weir {

Mesh::Mesh(Directory& directory, std::shared_ptr<Stores> stores, MeshSetup setup)
    : access(std::make_shared<Access>()),
      setup_(std::move(setup)),
      stores_(std::move(stores)),
      links_(directory.ref<protocol::Links>("/cluster/links")),
      site_gateway_(directory.ref<protocol::SiteGateway>("/cluster/site_gateway")) {
  profile.set(setup_.self);
}

bool Mesh::is_far(const std::string& node) const {
  const auto known = topology.get();
  return known->find(node) != nullptr && known->find(node)->site != setup_.self.site;
}

void Mesh::add_handler(const std::string& method, Handler handler) {
  const std::lock_guard lock(mutex_);
  handlers_[method] = std::move(handler);
}

void Mesh::dispatch(const Caller& caller, const std::string& method, std::string_view request,
                    Reply<std::string> done) const {
  std::unique_lock lock(mutex_);
  const auto found = handlers_.find(method);
  const Handler handler = found == handlers_.end() ? nullptr : found->second;
  lock.unlock();
  if (method.starts_with("broker.") && (!handler || !leads())) {
    return done(fail(Code::unavailable, fmt::format("{} is not the broker", name())));
  }
  if (!handler) {
    return done(
        fail(Code::unavailable, fmt::format("{} does not serve {}", name(), quote(method))));
  }
  handler(caller, request, std::move(done));
}

void Mesh::send(const std::string& node, const std::string& method, std::string request,
                Attempt attempt, Reply<std::string> done) const {
  if (node.empty() && !exists()) {
    return done(fail(Code::not_found, "this node has no broker: give it that role, or --join"));
  }
  if (node.empty()) return done(fail(Code::unavailable, "no broker has been found yet"));
  if (node == name())
    return dispatch({node, attempt}, method, request, attempt.guard(std::move(done)));
  links_.tell(&protocol::Links::call, node, method, std::move(request), attempt,
              attempt.guard(std::move(done)));
}

Ref<protocol::Streams> Mesh::streams_at(const std::string& node, const StreamName& stream) const {
  if (node == name()) return stores_->of(stream);
  return remote_streams(*this, node);
}

StreamName Mesh::entrance(StreamName stream) const {
  if (stores_->is_replicated(stream)) return {stream.name, stream.tenant, Tier::spool};
  const bool keeps = setup_.self.has_role("collector") &&
                     placement::queue_owners(*topology.get(), stream, name()).empty();
  stream.tier =
      stores_->queue_tier(stream).value_or(keeps || !exists() ? Tier::local : Tier::spool);
  return stream;
}

Result<std::string> Mesh::open(const Artifact& artifact) const {
  const auto held = mesh_identity.get();
  for (const std::string& key : held->keys) {
    if (auto content = decrypt(key, artifact.sealed)) return std::move(*content);
  }
  return fail(Code::unavailable, "none of this node's keys opens the artifact");
}

void Mesh::learn_homes(const BusEvents& events) {
  homes.update([&](Homes& all) {
    for (const BusEvent& event : events) {
      if (const auto* home = std::get_if<Home>(&event.body)) keep_later(all, *home);
    }
  });
}

BusEvents Mesh::home_events() const {
  BusEvents events;
  const auto all = homes.get();
  for (const auto& [name, home] : *all) events.push_back({EventType::stream_assigned, home});
  return events;
}

void Mesh::learn(const BusState& known) {
  learn_homes(known.snapshot(topics::topology));
  Tenants all = known.tenants();
  TenantQuotas quotas;
  for (const auto& [name, tenant] : all) quotas[name] = tenant.quota;
  if (quotas != *stores_->quotas.get()) {
    stores_->quotas.set(std::move(quotas));
    stores_->disk().tell(&protocol::Store::reconfigure);
  }
  tenants.set(std::move(all));
  topology.set(known.topology());
  bus_state.set(known);
}

}  // namespace weir
