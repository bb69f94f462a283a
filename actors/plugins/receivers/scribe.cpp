#include "messages/codecs/scribe/scribe.hpp"

#include "actors/io/framed_session.hpp"
#include "actors/plugins/receivers/request_server.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// Each costs a payload, and a few bytes on the wire.
constexpr size_t most_categories_a_call = 10'000;

/// Finds the streams for a call's messages, by their categories.
struct ScribeRouter {
  [[nodiscard]] bool takes(const PipeConfig& pipe, std::string_view category) const {
    return std::ranges::any_of(pipe.gatherer["categories"].items, [&](const Setting& pattern) {
      return pattern.text == category ||
             (fits(pattern.text, category) &&
              (pipe.queue.name == category || !contains(queues, category)));
    });
  }

  [[nodiscard]] Result<std::vector<Ingress::Write>> route(const Ingress& ingress,
                                                          const std::vector<scribe::Entry>& entries,
                                                          const std::string& peer) const {
    std::map<std::pair<const PipeBinding*, std::string>, RequestEvents> sorted;
    const Timestamp arrival = ingress.runtime().wall();
    for (const scribe::Entry& entry : entries) {
      AttributeList attributes;
      attributes.add("peer", peer).add("category", entry.category.substr(0, 1 * kib));
      const auto named = check_name("stream", entry.category);
      if (!named)
        attributes.add(unparsed_attribute,
                       std::string_view("its category cannot be a stream's name"));
      const auto add = [&](const PipeBinding& binding, std::string_view stream) {
        sorted
            .try_emplace({&binding, std::string(stream)}, arrival, ingress.rules().max_event_bytes)
            .first->second.add_in_pieces(
                {EventKind::log, arrival, attributes.view(), entry.message});
      };
      bool taken = false;
      for (const auto& binding : bindings) {
        if (!named || !takes(binding->pipe, entry.category)) continue;
        if (!std::exchange(taken, true)) add(*binding, entry.category);
        if (!binding->pipe.senders.empty() && binding->pipe.queue.name != entry.category)
          add(*binding, binding->pipe.queue.name);
      }
      // Scribe has no way to refuse one entry, so it is kept in the first pipe's queue.
      if (!taken) add(*bindings.front(), bindings.front()->pipe.queue.name);
      if (sorted.size() > most_categories_a_call)
        return fail(Code::invalid, "it has too many categories");
    }
    std::vector<Ingress::Write> writes;
    writes.reserve(sorted.size());
    for (auto& [key, events] : sorted)
      writes.push_back({key.first->target, {key.second}, events.take()});
    return writes;
  }

  PipeBindings bindings;
  Targets targets;
  /// Those of pipes, whose filters and tokens a wildcard must not let a caller pass by.
  std::vector<std::string> queues;
};

void serve_scribe_call(const IngressPtr& ingress, const std::shared_ptr<const ScribeRouter>& router,
                       const FramesPtr& sent, Reply<std::string> done) {
  auto call = sent->fault ? fail(*sent->fault) : scribe::read_call(sent->frames.front().bytes);
  auto writes = call.and_then(
      [&](const scribe::Call& read) { return router->route(*ingress, read.entries, sent->peer); });
  if (!writes) {
    ingress->note_refusal(sent->peer, writes.error());
    return done(fail(Code::invalid, writes.error().message));
  }
  Reply<> answer([ingress, peer = sent->peer, header = call->header,
                  done = std::move(done)](const Result<>& stored) mutable {
    if (!stored) ingress->note_refusal(peer, stored.error());
    // Such a caller hears nothing, so its connection must try again for it.
    if (!stored && header.oneway) return done(fail(Code::unavailable, stored.error().message));
    done(scribe::answer(header, stored ? scribe::Outcome::ok : scribe::Outcome::try_later));
  });
  const Result<> room = ingress->check_room(router->targets);
  room ? ingress->submit(std::move(*writes), sent->peer, std::move(answer)) : answer(room);
}

class ScribeServer final : public RequestServer {
 public:
  ScribeServer(Context& context, Settings settings, std::shared_ptr<const ScribeRouter> router)
      : RequestServer(context, std::move(settings)), router_(std::move(router)) {}

  void handle(const FramesPtr& sent, Reply<std::string> done) {
    const uint64_t bytes = sent->fault ? 0 : sent->frames.front().bytes.size();
    decode(bytes, serve_scribe_call, router_, sent, std::move(done));
  }

 private:
  std::shared_ptr<const ScribeRouter> router_;
};

Result<ActorSpec> make_scribe_server(const ServerPlan& plan, Wiring& wiring) {
  const FramedProtocol protocol{
      [](uint64_t max_bytes) { return std::make_unique<ThriftFraming>(max_bytes); },
      handler_of(plan, wiring, &ScribeServer::handle), true};
  WEIR_LET(settings, RequestServer::Settings::of(plan, wiring, false, sessions_of(protocol)));
  const auto router = std::make_shared<ScribeRouter>(ScribeRouter{plan.bindings, settings.targets});
  for (const PipeConfig& pipe : wiring.config().pipes) {
    if (!pipe.in_place) router->queues.push_back(pipe.queue.name);
  }
  return ActorSpec{.fingerprint = settings.fingerprint + join(router->queues, " "),
                   .factory = factory_of<ScribeServer>(settings, router)};
}

}  // namespace

Plugin scribe_gatherer() {
  std::vector<Option> options = port_options("16MiB", "Of a call.", "never");
  options.push_back(
      text_option("categories",
                  "Those that become streams. `*` stands for any characters, but never matches "
                  "another pipe's queue. Others go to this pipe's queue.",
                  "['*']")
          .list());
  return {{.role = PluginRole::gatherer,
           .name = "scribe",
           .summary = "Takes Scribe's `Log` calls, and stores each message in the stream that its "
                      "category names. If the pipe has senders, its queue gets a copy.",
           .options = std::move(options),
           .kinds = {"log"}},
          GathererMaker([](const GathererPlan& plan, Wiring& wiring) {
            return receive_from("scribe", plan, wiring, {}, make_scribe_server);
          })};
}

}  // namespace weir
