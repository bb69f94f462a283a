#include "actors/cluster/links.hpp"

#include <fmt/core.h>

#include <mutex>

#include "messages/base/text.hpp"

namespace weir {
namespace {

/// After a failed dial, calls fail at once for this long.
constexpr Duration redial_pause = 200ms;
constexpr size_t most_connections = 10'000;

}  // namespace

/// A call's reply, which either its link or the links actor may answer. Thread-safe.
class LinksActor::OpenCall {
 public:
  explicit OpenCall(Reply<std::string> done) : done_(std::move(done)) {}

  void answer(Result<std::string> outcome) {
    const std::lock_guard lock(mutex_);
    done_(std::move(outcome));
  }

 private:
  std::mutex mutex_;
  Reply<std::string> done_;
};

void LinksActor::Connection::close(const Error& cause) {
  for (const auto& weak : calls) {
    if (const auto call = weak.lock()) call->answer(fail(cause));
  }
  for (Reply<std::string>& done : meetings) done(fail(cause));
  process->stop();
}

LinksActor::~LinksActor() {
  for (auto& [number, connection] : connections_)
    connection.close({Code::interrupted, "interrupted by a restart"});
}

void LinksActor::boot(Reply<> done) {
  track(*this, &LinksActor::review_terms, settings_.access->peers, settings_.tenants,
        settings_.mesh_identity);
  settings_.network->accept(callback([this](std::shared_ptr<Link> link, const std::string& from) {
    if (connections_.size() < most_connections) add(std::move(link), {.place = from});
  }));
  done({});
}

void LinksActor::review_terms() {
  const Access& access = *settings_.access;
  const auto policy = access.peers.get();
  const auto tenants = settings_.tenants.get();
  PeerTerms terms{.secrets = access.admin_digests(*tenants)};
  terms.has_tokens =
      !policy->open && (policy->tokens || !access.own_digest.empty() || has_tokens(*tenants));
  terms.asks_proof =
      terms.has_tokens || policy->locked || (!policy->open && access.closed_by_peer());
  // Every member has been given the mesh's key, so the first token cuts none of them off.
  const auto mesh_identity = settings_.mesh_identity.get();
  terms.secrets.insert(terms.secrets.end(), mesh_identity->keys.begin(), mesh_identity->keys.end());
  if (std::exchange(terms_, terms) == terms) return;
  for (const auto& [number, connection] : connections_)
    connection.peer().tell(&PeerActor::set_terms, terms);
}

Details LinksActor::inspect() const {
  Details details;
  for (const auto& [number, connection] : connections_) {
    const std::optional<PeerStatus>& status = connection.status;
    details.emplace_back(fmt::format("{} {}", connection.dialled ? "to" : "from",
                                     status ? status->name : connection.place),
                         status
                             ? fmt::format("{}, incarnation {}, {} unsent", connection.place,
                                           status->incarnation, format_size(status->unsent_bytes))
                             : "connecting");
  }
  return details;
}

std::map<std::string, uint64_t> LinksActor::traffic() const {
  std::map<std::string, uint64_t> rates;
  for (const auto& [number, connection] : connections_) {
    if (connection.status) rates[connection.node] += connection.status->sent_bytes_a_second;
  }
  return rates;
}

LinksActor::Connection& LinksActor::add(std::shared_ptr<Link> link, Connection connection) {
  const uint64_t number = next_number_++;
  const Profile& self = settings_.self;
  Hello own{
      .name = self.name, .id = self.id, .incarnation = self.incarnation, .release = self.version};
  if (settings_.access->peers.get()->plain) own.challenge = runtime().random().id().hex();
  const auto report = callback([this, number](Result<PeerStatus> status) {
    status ? on_status(number, std::move(*status)) : drop(number, status.error());
  });
  connection.process = runtime().spawn(context().cell().shared_from_this(),
                                       factory_of<PeerActor>(PeerActor::Settings{
                                           std::move(link), own, connection.dialled,
                                           connection.node, terms_, settings_.server, report}));
  connection.peer().tell(&PeerActor::boot, {});
  context().watch(connection.process, [this, number](const Error& crash) {
    if (connections_.contains(number)) probe().error(crash.within("a link failed"));
    drop(number, {Code::unavailable, crash.message});
  });
  alarm_.ring_by(now() + Peer::heartbeat);
  return connections_[number] = std::move(connection);
}

LinksActor::Connection* LinksActor::connection_to(const std::string& node) {
  // Calls stay on one connection, which keeps them in order.
  if (const auto chosen = chosen_.find(node); chosen != chosen_.end())
    return &connections_.at(chosen->second);
  // A node that was refused for taking another's name must not get that one's calls.
  const auto topology = settings_.topology.get();
  const Member* listed = node == settings_.broker.get()->name ? nullptr : topology->find(node);
  const bool checks_id = listed != nullptr && listed->is_up();
  std::optional<uint64_t> best;
  for (const auto& [number, connection] : connections_) {
    const std::optional<PeerStatus>& status = connection.status;
    if (connection.node != node) continue;
    if (!connection.dialled && checks_id && (!status || status->id != listed->id)) continue;
    if (!best || status) best = number;
  }
  return best ? &connections_.at(chosen_[node] = *best) : nullptr;
}

Result<LinksActor::Connection*> LinksActor::dial(const std::string& node) {
  if (const auto failed = failed_dials_.find(node);
      failed != failed_dials_.end() && now() < failed->second.retry_at) {
    return fail(failed->second.cause);
  }
  const auto topology = settings_.topology.get();
  const auto broker = settings_.broker.get();
  const Member* listed = topology->find(node);
  if (node != broker->name && (listed == nullptr || !listed->is_node())) {
    return fail(Code::unavailable, "{} is not a node of the mesh", quote(node));
  }
  const Address address = node == broker->name ? broker->address : listed->address("cluster");
  add(settings_.network->dial(address), {.place = address.text(), .node = node, .dialled = true});
  return connection_to(node);
}

void LinksActor::call(std::string node, std::string method, std::string request, Attempt attempt,
                      Reply<std::string> done) {
  if (attempt.abandoned()) return;
  Result<Connection*> found = connection_to(node);
  if (*found == nullptr) found = dial(node);
  if (!found) return done(fail(found.error()));
  Connection* connection = *found;
  probe().passed({1, request.size()});
  const auto open = std::make_shared<OpenCall>(std::move(done));
  connection->calls.push_back(open);
  connection->peer().tell(&PeerActor::call, std::move(method), std::move(request),
                          std::move(attempt),
                          Reply<std::string>([open](Result<std::string> outcome) {
                            open->answer(std::move(outcome));
                          }));
}

void LinksActor::meet(Address seed, Reply<std::string> done) {
  const std::string place = seed.text();
  const auto known = std::ranges::find_if(
      connections_, [&](const auto& entry) { return entry.second.seed == place; });
  Connection& connection = known != connections_.end()
                               ? known->second
                               : add(settings_.network->dial_seed(seed),
                                     {.place = place, .seed = place, .dialled = true});
  if (connection.status) return done(connection.node);
  connection.meetings.push_back(std::move(done));
}

void LinksActor::on_status(uint64_t number, PeerStatus status) {
  const auto found = connections_.find(number);
  if (found == connections_.end()) return;
  Connection& connection = found->second;
  const bool has_tokens = status.has_tokens;
  connection.node = status.name;
  const auto before = std::exchange(connection.status, std::move(status));
  if (before && before->has_tokens == has_tokens) return;
  if (!before) failed_dials_.erase(connection.node);
  for (Reply<std::string>& done : std::exchange(connection.meetings, {})) done(connection.node);
  std::vector<std::string> names = *settings_.access->peers_with_tokens.get();
  if (contains(names, connection.node) == has_tokens) return;
  std::erase(names, connection.node);
  if (has_tokens) names.push_back(connection.node);
  settings_.access->peers_with_tokens.set(std::move(names));
  review_terms();
}

void LinksActor::drop(uint64_t number, const Error& cause) {
  auto dropped = connections_.extract(number);
  if (!dropped) return;
  Connection& connection = dropped.mapped();
  const std::string& node = connection.node;
  if (const auto chosen = chosen_.find(node); chosen != chosen_.end() && chosen->second == number)
    chosen_.erase(chosen);
  const std::string whom =
      node.empty() ? connection.place : fmt::format("{} at {}", node, connection.place);
  // Whatever the cause, a caller can only try again.
  const Error error{Code::unavailable, fmt::format("no link with {}: {}", whom, cause.message)};
  if (cause.code != Code::unavailable && !connection.dialled)
    probe().error(cause.within("refused a link from " + whom));
  if (connection.dialled && !node.empty()) failed_dials_[node] = {error, now() + redial_pause};
  connection.close(error);
}

void LinksActor::tick() {
  Flow unsent;
  for (auto& [number, connection] : connections_) {
    connection.peer().tell(&PeerActor::tick);
    std::erase_if(connection.calls, std::mem_fn(&std::weak_ptr<OpenCall>::expired));
    if (connection.status) unsent.bytes += connection.status->unsent_bytes;
  }
  std::erase_if(failed_dials_, [&](const auto& entry) { return entry.second.retry_at < now(); });
  probe().set_backlog(unsent);
  if (!connections_.empty()) alarm_.ring_by(now() + Peer::heartbeat);
}

}  // namespace weir
