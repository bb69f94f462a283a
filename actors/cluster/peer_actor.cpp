#include "actors/cluster/peer_actor.hpp"

#include "messages/base/text.hpp"

namespace weir {

template <class Step>
void PeerActor::advance(Step step) {
  if (ended_) return;
  Result<> sound = step();
  if (sound) return;
  ended_ = true;
  if (sound.error().code == Code::unavailable && peer_.awaits_verdict()) {
    sound.error().message =
        "it asks for tokens, so give this node one of its admin tokens with "
        "--token-file, or give both certificates";
  }
  settings_.report(fail(sound.error()));
}

void PeerActor::boot(Reply<> done) {
  settings_.link->listen(
      {callback(
           [this](const std::string& message) { advance([&] { return on_message(message); }); }),
       callback([this](const Error& cause) { advance([&] { return Result<>(fail(cause)); }); })});
  done({});
}

void PeerActor::call(std::string method, std::string request, Attempt attempt,
                     Reply<std::string> done) {
  if (!ended_ && peer_.hello() != nullptr)
    return peer_.call(method, std::move(request), attempt, std::move(done));
  if (waiting_bytes_ > Peer::most_unsent_bytes) {
    return done(fail(Code::unavailable, "there is no link with {} yet", settings_.expected));
  }
  waiting_bytes_ += request.size() + 1 * kib;
  waiting_.push_back({std::move(method), std::move(request), std::move(attempt), std::move(done)});
}

void PeerActor::serve(const Caller& caller, uint64_t number, const std::string& method,
                      std::string_view request) {
  auto done = caller.attempt.guard(reply<std::string>([this, number](Result<std::string> outcome) {
    if (ended_) return;
    probe().passed({1, outcome ? outcome->size() : 0});
    peer_.answer(number, std::move(outcome));
  }));
  if (!caller.attempt.abandoned())
    settings_.server.dispatch(caller, method, request, std::move(done));
}

Result<> PeerActor::on_message(const std::string& message) {
  const bool greeted = peer_.hello() != nullptr;
  probe().took({1, message.size()});
  WEIR_TRY(peer_.on_message(message));
  if (greeted ? peer_.has_tokens() == reported_.has_tokens : peer_.hello() == nullptr) return {};
  WEIR_TRY(check_identity(*peer_.hello()));
  report_status();
  for (Waiting& next : std::exchange(waiting_, {}))
    peer_.call(next.method, std::move(next.request), next.attempt, std::move(next.done));
  return {};
}

Result<> PeerActor::check_identity(const Hello& hello) const {
  if (hello.name == settings_.own.name && hello.incarnation != settings_.own.incarnation) {
    return fail(Code::denied, "it has the same name as this node, {}; give each its own --name",
                quote(hello.name));
  }
  if (settings_.expected.empty() || hello.name == settings_.expected) return {};
  return fail(Code::unavailable, "the node there is {}", quote(hello.name));
}

void PeerActor::set_terms(PeerTerms terms) {
  advance([&] { return peer_.set_terms(std::move(terms)); });
}

void PeerActor::tick() {
  // Ticks that have piled up behind other work are no measure of the peer's silence.
  if (now() < next_tick_) return;
  next_tick_ = now() + Peer::heartbeat / 2;
  advance([&] { return peer_.tick().map([&] { report_status(); }); });
}

void PeerActor::report_status() {
  const Hello* hello = peer_.hello();
  if (hello == nullptr) return;
  const PeerStatus status{hello->name,          hello->id,
                          hello->incarnation,   peer_.has_tokens(),
                          peer_.unsent_bytes(), peer_.sent_bytes_a_second()};
  if (std::exchange(reported_, status) != status) settings_.report(status);
}

}  // namespace weir
