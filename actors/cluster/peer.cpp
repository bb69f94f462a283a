#include "actors/cluster/peer.hpp"

#include <fmt/core.h>

#include "messages/base/crypto.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

constexpr std::string_view magic = "weir link\n";
constexpr unsigned most_silent_ticks = 4;
/// A dial may first have to look up a name and a port.
constexpr unsigned most_handshake_ticks = 8;

Error backed_up(const std::string& node) {
  return {Code::full, fmt::format("the link with {} is backed up", node)};
}

}  // namespace

struct Peer::Frame {
  enum class Kind : uint8_t {
    heartbeat,
    call,
    answer,
    end,  ///< Of an attempt: whatever still waits under it is called off.
    proof,
  };

  Kind kind = Kind::heartbeat;
  uint64_t number = 0;
  uint64_t attempt = 0;
  std::string method;
  std::string body;
  std::optional<Error> error;

  friend auto fields(Frame& it) {
    return std::tie(it.kind, it.number, it.attempt, it.method, it.body, it.error);
  }
};

Peer::Peer(std::shared_ptr<Link> link, Hello own, Server server, bool dialled, PeerTerms terms)
    : link_(std::move(link)),
      server_(std::move(server)),
      own_(std::move(own)),
      dialled_(dialled),
      terms_(std::move(terms)) {
  own_.asks_proof = terms_.asks_proof && !own_.challenge.empty();
  link_->send(std::string(magic) + pack(own_));
}

Peer::~Peer() {
  for (const auto& [number, incoming] : incoming_) incoming.attempt.abandon();
}

void Peer::send(const Frame& frame) {
  sent_since_tick_ = true;
  std::string message = pack(frame);
  bytes_since_tick_ += message.size();
  link_->send(std::move(message));
}

void Peer::call(const std::string& method, std::string request, const Attempt& attempt,
                Reply<std::string> done) {
  if (attempt.abandoned()) return;
  if (unsent_bytes() > most_unsent_bytes) return done(fail(backed_up(hello_.value().name)));
  const uint64_t number = next_number_++;
  const uint64_t attempt_number =
      attempt_numbers_.try_emplace(attempt.identity(), number).first->second;
  ++outgoing_.try_emplace(attempt_number, Outgoing{attempt}).first->second.calls;
  pending_[number] = {attempt_number, std::move(done)};
  send({Frame::Kind::call, number, attempt_number, method, std::move(request)});
}

void Peer::on_answer(Frame frame) {
  auto pending = pending_.extract(frame.number);
  if (!pending) return;
  const auto outgoing = outgoing_.find(pending.mapped().attempt);
  if (frame.error) outgoing->second.attempt.abandon();
  end_if_abandoned(outgoing->first, outgoing->second);
  if (--outgoing->second.calls == 0) {
    attempt_numbers_.erase(outgoing->second.attempt.identity());
    outgoing_.erase(outgoing);
  }
  pending.mapped().done(frame.error ? fail(*frame.error)
                                    : Result<std::string>(std::move(frame.body)));
}

void Peer::end_if_abandoned(uint64_t number, Outgoing& outgoing) {
  if (outgoing.attempt.abandoned() && !std::exchange(outgoing.end_sent, true)) {
    send({.kind = Frame::Kind::end, .attempt = number});
  }
}

void Peer::answer(uint64_t number, Result<std::string> outcome) {
  const auto served = serving_.extract(number);
  if (!served) return;
  const auto incoming = incoming_.find(served.mapped());
  if (outcome && !outcome->empty() && unsent_bytes() > most_unsent_bytes) {
    outcome = fail(backed_up(hello_.value().name));
  }
  if (!outcome) incoming->second.attempt.abandon();
  // One that failed is remembered until the caller knows, since more of its calls may be on the
  // way.
  const bool over = incoming->second.ended || !incoming->second.attempt.abandoned();
  if (--incoming->second.calls == 0 && over) incoming_.erase(incoming);
  if (!outcome)
    return send({.kind = Frame::Kind::answer, .number = number, .error = outcome.error()});
  send({.kind = Frame::Kind::answer, .number = number, .body = std::move(*outcome)});
}

Result<> Peer::on_hello(std::string_view message) {
  auto hello = unpack<Hello>(message.substr(std::min(magic.size(), message.size())));
  if (!message.starts_with(magic) || !hello || !check_name("node", hello->name)) {
    return fail(Code::denied, "it does not speak as a Weir node's cluster port");
  }
  if (hello->oldest_version > Hello::version || hello->newest_version < Hello::version) {
    return fail(
        Code::denied, "it runs release {}, with link versions {} to {}, and this node has {}",
        quote(hello->release), hello->oldest_version, hello->newest_version, Hello::version);
  }
  hello_ = std::move(*hello);
  silent_ticks_ = 0;
  if (exchanges_proof()) {
    if (dialled_) send_proof();
    return {};
  }
  WEIR_TRY(check_proof());
  greeted_ = true;
  return {};
}

bool Peer::exchanges_proof() const {
  return !own_.challenge.empty() && hello_ && !hello_->challenge.empty();
}

/// It fits one side of one link, so it can be neither replayed nor sent back.
std::string Peer::signature(const std::string& secret, bool by_dialler) const {
  const Hello& dialler = dialled_ ? own_ : hello_.value();
  const Hello& acceptor = dialled_ ? hello_.value() : own_;
  return keyed_digest(secret, pack(std::tuple(by_dialler, dialler.name, dialler.challenge,
                                              acceptor.name, acceptor.challenge)));
}

void Peer::send_proof() {
  Proof proof{terms_.has_tokens};
  for (const std::string& secret : terms_.secrets)
    proof.signatures.push_back(signature(secret, dialled_));
  send({.kind = Frame::Kind::proof, .body = pack(proof)});
}

Result<> Peer::check_proof() {
  const auto is_known = [&](const std::string& secret) {
    return contains(proof_.signatures, signature(secret, !dialled_));
  };
  proven_ = proven_ || std::ranges::any_of(terms_.secrets, is_known);
  if (proven_ || !terms_.asks_proof || own_.challenge.empty()) return {};
  return fail(Code::denied,
              exchanges_proof()
                  ? "this node asks for tokens, and that one has none of its admin tokens; start "
                    "that one with --token-file, or give both certificates"
                  : fmt::format("this node asks for tokens, and release {} can show only a "
                                "certificate; upgrade it",
                                quote(hello_.value().release)));
}

Result<> Peer::on_proof(std::string_view body) {
  WEIR_LET(proof, unpack<Proof>(body));
  proof_ = std::move(proof);
  WEIR_TRY(check_proof());
  if (!std::exchange(greeted_, true) && !dialled_) send_proof();
  return {};
}

Result<> Peer::set_terms(PeerTerms terms) {
  terms_ = std::move(terms);
  if (greeted_) WEIR_TRY(check_proof());
  if (exchanges_proof() && (greeted_ || dialled_)) send_proof();
  return {};
}

Result<> Peer::on_message(std::string_view message) {
  if (!hello_) return on_hello(message);
  WEIR_LET(frame, unpack<Frame>(message));
  if (frame.kind == Frame::Kind::proof) return on_proof(frame.body);
  if (!greeted_) return fail(Code::denied, "it spoke before it had shown its proof");
  if (frame.kind == Frame::Kind::answer) {
    on_answer(std::move(frame));
  } else if (frame.kind == Frame::Kind::call) {
    if (!serving_.emplace(frame.number, frame.attempt).second) {
      return fail(Code::damaged, "it used a call's number twice");
    }
    Incoming& incoming = incoming_[frame.attempt];
    ++incoming.calls;
    server_({hello_->name, incoming.attempt}, frame.number, frame.method, frame.body);
  } else if (const auto incoming = incoming_.find(frame.attempt);
             frame.kind == Frame::Kind::end && incoming != incoming_.end()) {
    incoming->second.attempt.abandon();
    incoming->second.ended = true;
    if (incoming->second.calls == 0) incoming_.erase(incoming);
  }
  return {};
}

Result<> Peer::tick() {
  const uint64_t latest = std::exchange(bytes_since_tick_, 0) * (1s / heartbeat);
  sent_bytes_a_second_ = (3 * sent_bytes_a_second_ + latest) / 4;
  const uint64_t received = link_->received_bytes();
  const bool heard = std::exchange(received_bytes_, received) != received;
  silent_ticks_ = heard && greeted_ ? 0 : silent_ticks_ + 1;
  if (silent_ticks_ >= (greeted_ ? most_silent_ticks : most_handshake_ticks)) {
    return fail(Code::unavailable, "no answer in " + format_duration(silent_ticks_ * heartbeat));
  }
  if (!greeted_) return {};
  for (auto& [number, outgoing] : outgoing_) end_if_abandoned(number, outgoing);
  if (!sent_since_tick_) send({});
  sent_since_tick_ = false;
  return {};
}

}  // namespace weir
