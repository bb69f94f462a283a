#include "actors/io/framed_session.hpp"
#include "actors/plugins/receivers/request_server.hpp"
#include "messages/codecs/fluent/forward.hpp"

namespace weir {
namespace {

void serve_forward(const IngressPtr& ingress, const Targets& targets, const FramesPtr& sent,
                   Reply<std::string> done) {
  if (sent->fault) {
    ingress->note_refusal(sent->peer, *sent->fault);
    return done(fail(Code::invalid, sent->fault->message));
  }
  if (const Result<> room = ingress->check_room(targets); !room) return done(fail(room.error()));
  // The messages before a bad one are stored, since a client that asks for no acks sends none
  // again.
  Result<std::string> acks;
  RequestEvents events = ingress->new_events();
  const auto split = [&](const Frame& frame) {
    return fluent::split(frame.bytes, sent->peer, ingress->rules().max_request_bytes, events);
  };
  for (auto frame = sent->frames.begin(); acks && frame != sent->frames.end(); ++frame) {
    auto ack = split(*frame);
    if (events.overflowed()) {
      ack = fail(Code::invalid, RequestEvents::overflow_reason);
      events = ingress->new_events();
      std::for_each(sent->frames.begin(), frame, split);
    }
    if (!ack) ingress->note_refusal(sent->peer, ack.error());
    ack ? void(*acks += *ack) : void(acks = ack);
  }
  const std::vector<PayloadPtr> payloads = events.take();
  std::vector<Ingress::Write> writes;
  for (const TargetPtr& target : targets)
    writes.push_back({target, {target->queue.name}, payloads});
  ingress->submit(std::move(writes), sent->peer,
                  Reply<>([ingress, peer = sent->peer, acks = std::move(acks),
                           done = std::move(done)](const Result<>& stored) mutable {
                    if (stored) return done(std::move(acks));
                    ingress->probe().error(stored.error().within("holds a chunk from " + peer));
                    done(fail(Code::unavailable, stored.error().message));
                  }));
}

class FluentServer final : public RequestServer {
 public:
  /// The port outlives a reload, and asks `port_key` for each connection.
  FluentServer(Context& context, Settings settings, std::shared_ptr<Watched<std::string>> port_key,
               const std::string& key)
      : RequestServer(context, std::move(settings)), port_key_(std::move(port_key)) {
    port_key_->set(key);
  }

  void handle(const FramesPtr& sent, Reply<std::string> done) {
    uint64_t bytes = 0;
    for (const Frame& frame : sent->frames) bytes += frame.bytes.size();
    decode(bytes, serve_forward, settings().targets, sent, std::move(done));
  }

 private:
  std::shared_ptr<Watched<std::string>> port_key_;
};

Result<ActorSpec> make_fluent_server(const ServerPlan& plan, Wiring& wiring) {
  const std::string key = plan.options["shared_key"].text;
  for (const auto& binding : plan.bindings) {
    if (binding->pipe.gatherer["shared_key"].text != key)
      return fail(Code::invalid, "the pipes that share {} have different 'shared_key's", plan.name);
  }
  WEIR_LET(port_key, wiring.retain<Watched<std::string>>("key:" + plan.name, [&] {
    auto fresh = std::make_shared<Watched<std::string>>();
    fresh->set(key);
    return fresh;
  }));
  const FramedProtocol protocol{[current = port_key](uint64_t max_bytes) {
                                  return std::make_unique<fluent::ForwardFraming>(
                                      max_bytes, *current->get(), SystemRandom().id().hex());
                                },
                                handler_of(plan, wiring, &FluentServer::handle), true};
  WEIR_LET(settings, RequestServer::Settings::of(plan, wiring, false, sessions_of(protocol)));
  return ActorSpec{.fingerprint = settings.fingerprint,
                   .factory = factory_of<FluentServer>(settings, port_key, key)};
}

Result<> check_shared_key(std::string_view key) {
  return key.empty() ? fail(Code::invalid, "an empty key would let anyone in") : Result<>();
}

}  // namespace

Plugin fluent_gatherer() {
  std::vector<Option> options = port_options("16MiB", "Of a chunk, also after inflating.", "never");
  options.push_back(
      text_option("shared_key", "Clients must show that they have it.", {}, check_shared_key)
          .as_secret());
  return {{.role = PluginRole::gatherer,
           .name = "fluent",
           .summary = "Takes Forward, the protocol of Fluentd, Fluent Bit and Docker's `fluentd` "
                      "driver. Each record is a log, with the attribute `fluent.tag`.",
           .options = std::move(options),
           .kinds = {"log"}},
          GathererMaker([](const GathererPlan& plan, Wiring& wiring) {
            return receive_from("fluent", plan, wiring, {}, make_fluent_server);
          })};
}

}  // namespace weir
