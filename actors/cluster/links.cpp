#include "actors/cluster/links.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"

namespace weir {
namespace {

/// After a failed dial, calls fail at once for this long.
constexpr Duration redial_pause = 200ms;
constexpr size_t most_lines = 10'000;

}  // namespace

void LinksActor::boot(Reply<> done) {
  const auto again = [this] { review_terms(); };
  settings_.access->peers.follow(*this, again);
  settings_.tenants.follow(*this, again);
  settings_.mesh_identity.follow(*this, again);
  review_terms();
  settings_.network->accept(
      [this, mailbox = context().mailbox()](std::shared_ptr<Link> link, const std::string& from) {
        mailbox->post([this, link = std::move(link), from](Recipient&) {
          if (lines_.size() < most_lines) add(link, from, false);
        });
      });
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
  std::vector<std::pair<uint64_t, Error>> unproven;
  for (const auto& [number, line] : lines_) {
    if (const auto sound = line.peer->set_terms(terms); !sound)
      unproven.emplace_back(number, sound.error());
  }
  for (const auto& [number, cause] : unproven) drop(number, cause);
}

Details LinksActor::inspect() const {
  Details details;
  for (const auto& [number, line] : lines_) {
    const Hello* hello = line.peer->hello();
    details.emplace_back(
        fmt::format("{} {}", line.dialled ? "to" : "from",
                    hello == nullptr ? line.place : hello->name),
        hello == nullptr ? "connecting"
                         : fmt::format("{}, incarnation {}, {} unsent", line.place,
                                       hello->incarnation, format_size(line.peer->unsent_bytes())));
  }
  return details;
}

std::map<std::string, uint64_t> LinksActor::traffic() const {
  std::map<std::string, uint64_t> rates;
  for (const auto& [number, line] : lines_) {
    if (const Hello* hello = line.peer->hello())
      rates[hello->name] += line.peer->sent_bytes_a_second();
  }
  return rates;
}

LinksActor::Line& LinksActor::add(std::shared_ptr<Link> link, std::string place, bool dialled) {
  const uint64_t number = next_number_++;
  const auto mailbox = context().mailbox();
  link->listen({[this, mailbox, number](std::string message) {
                  mailbox->post([this, number, message = std::move(message)](Recipient&) {
                    on_message(number, message);
                  });
                },
                [this, mailbox, number](const Error& cause) {
                  mailbox->post([this, number, cause](Recipient&) { drop(number, cause); });
                }});
  const auto serve = [this, number](const Caller& caller, uint64_t call, const std::string& method,
                                    std::string_view request) {
    auto done =
        caller.attempt.guard(reply<std::string>([this, number, call](Result<std::string> outcome) {
          const auto line = lines_.find(number);
          if (line == lines_.end()) return;
          probe().passed({1, outcome ? outcome->size() : 0});
          line->second.peer->answer(call, std::move(outcome));
        }));
    if (!caller.attempt.abandoned())
      settings_.server.dispatch(caller, method, request, std::move(done));
  };
  const Profile& self = settings_.self;
  Hello own{
      .name = self.name, .id = self.id, .incarnation = self.incarnation, .release = self.version};
  if (settings_.access->peers.get()->plain) own.challenge = runtime().random().id().hex();
  alarm_.ring_by(now() + Peer::heartbeat);
  return lines_[number] = {
             .peer = std::make_unique<Peer>(std::move(link), own, serve, dialled, terms_),
             .place = std::move(place),
             .dialled = dialled};
}

LinksActor::Line* LinksActor::line_to(const std::string& node) {
  // Calls stay on one line, which keeps them in order.
  if (const auto chosen = chosen_.find(node); chosen != chosen_.end())
    return &lines_.at(chosen->second);
  // A node that was refused for taking another's name must not get that one's calls.
  const auto topology = settings_.topology.get();
  const Member* listed = node == settings_.broker.get()->name ? nullptr : topology->find(node);
  std::optional<uint64_t> best;
  for (const auto& [number, line] : lines_) {
    const Hello* hello = line.peer->hello();
    if (line.node != node) continue;
    if (!line.dialled && listed != nullptr && listed->is_up() && hello->id != listed->id) continue;
    if (!best || hello != nullptr) best = number;
  }
  return best ? &lines_.at(chosen_[node] = *best) : nullptr;
}

Result<LinksActor::Line*> LinksActor::dial(const std::string& node) {
  if (const auto setback = setbacks_.find(node);
      setback != setbacks_.end() && now() < setback->second.until) {
    return fail(setback->second.cause);
  }
  const auto topology = settings_.topology.get();
  const auto broker = settings_.broker.get();
  const Member* listed = topology->find(node);
  if (node != broker->name && (listed == nullptr || !listed->is_node())) {
    return fail(Code::unavailable, fmt::format("{} is not a node of the mesh", quote(node)));
  }
  const Address address = node == broker->name ? broker->address : listed->address("cluster");
  Line& line = add(settings_.network->dial(address), address.text(), true);
  line.node = node;
  return line_to(node);
}

void LinksActor::call(std::string node, std::string method, std::string request, Attempt attempt,
                      Reply<std::string> done) {
  if (attempt.abandoned()) return;
  Line* line = line_to(node);
  if (line == nullptr) {
    const auto dialled = dial(node);
    if (!dialled) return done(fail(dialled.error()));
    line = *dialled;
  }
  probe().passed({1, request.size()});
  if (line->peer->hello() != nullptr) {
    return line->peer->call(method, std::move(request), attempt, std::move(done));
  }
  if (line->waiting_bytes > Peer::most_unsent_bytes) {
    return done(fail(Code::unavailable, fmt::format("there is no link with {} yet", node)));
  }
  line->waiting_bytes += request.size() + 1 * kib;
  line->waiting.push_back(
      {std::move(method), std::move(request), std::move(attempt), std::move(done)});
}

void LinksActor::meet(Address seed, Reply<std::string> done) {
  const auto known = std::find_if(lines_.begin(), lines_.end(), [&](const auto& entry) {
    return entry.second.seed == seed.text();
  });
  Line& line = known != lines_.end() ? known->second
                                     : add(settings_.network->dial_seed(seed), seed.text(), true);
  line.seed = seed.text();
  if (const Hello* hello = line.peer->hello()) return done(hello->name);
  line.meetings.push_back(std::move(done));
}

void LinksActor::on_message(uint64_t number, const std::string& message) {
  const auto found = lines_.find(number);
  if (found == lines_.end()) return;
  Line& line = found->second;
  const bool greeted = line.peer->hello() != nullptr;
  probe().took({1, message.size()});
  Result<> sound = line.peer->on_message(message);
  const bool greets = !greeted && line.peer->hello() != nullptr;
  if (sound && greets) sound = on_hello(line);
  if (!sound) return drop(number, sound.error());
  if (!greets && line.has_tokens == line.peer->has_tokens()) return;
  line.has_tokens = line.peer->has_tokens();
  std::vector<std::string> names = *settings_.access->peers_with_tokens.get();
  if (contains(names, line.node) == line.has_tokens) return;
  std::erase(names, line.node);
  if (line.has_tokens) names.push_back(line.node);
  settings_.access->peers_with_tokens.set(std::move(names));
  review_terms();
}

Result<> LinksActor::on_hello(Line& line) {
  const Hello& hello = *line.peer->hello();
  if (hello.name == settings_.self.name && hello.incarnation != settings_.self.incarnation) {
    return fail(Code::denied,
                fmt::format("it has the same name as this node, {}; give each its own "
                            "--name",
                            quote(hello.name)));
  }
  if (!line.node.empty() && hello.name != line.node) {
    return fail(Code::unavailable, fmt::format("the node there is {}", quote(hello.name)));
  }
  line.node = hello.name;
  setbacks_.erase(hello.name);
  for (Reply<std::string>& done : std::exchange(line.meetings, {})) done(hello.name);
  for (Waiting& next : std::exchange(line.waiting, {})) {
    line.peer->call(next.method, std::move(next.request), next.attempt, std::move(next.done));
  }
  return {};
}

void LinksActor::drop(uint64_t number, const Error& cause) {
  auto dropped = lines_.extract(number);
  if (!dropped) return;
  Line& line = dropped.mapped();
  if (const auto chosen = chosen_.find(line.node);
      chosen != chosen_.end() && chosen->second == number) {
    chosen_.erase(chosen);
  }
  const std::string whom =
      line.node.empty() ? line.place : fmt::format("{} at {}", line.node, line.place);
  // Whatever the cause, a caller can only try again.
  const bool turned_away = cause.code == Code::unavailable && line.peer->awaits_verdict();
  const Error error{
      Code::unavailable,
      fmt::format("no link with {}: {}", whom,
                  turned_away ? "it asks for tokens, so give this node one of its admin tokens "
                                "with --token-file, or give both certificates"
                              : cause.message)};
  if (cause.code != Code::unavailable && !line.dialled) {
    probe().error(cause.within("refused a link from " + whom));
  }
  if (line.dialled && !line.node.empty()) setbacks_[line.node] = {error, now() + redial_pause};
  line.peer->close(error);
  for (Waiting& next : line.waiting) next.done(fail(error));
  for (Reply<std::string>& done : line.meetings) done(fail(error));
}

void LinksActor::tick() {
  std::vector<std::pair<uint64_t, Error>> silent;
  Flow unsent;
  for (const auto& [number, line] : lines_) {
    if (const auto alive = line.peer->tick(); !alive) silent.emplace_back(number, alive.error());
    unsent.bytes += line.peer->unsent_bytes();
  }
  for (const auto& [number, cause] : silent) drop(number, cause);
  std::erase_if(setbacks_, [&](const auto& entry) { return entry.second.until < now(); });
  probe().set_backlog(unsent);
  if (!lines_.empty()) alarm_.ring_by(now() + Peer::heartbeat);
}

}  // namespace weir
