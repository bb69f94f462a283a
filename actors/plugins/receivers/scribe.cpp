#include "actors/plugins/receivers/scribe.hpp"

#include "actors/io/framed_session.hpp"
#include "actors/plugins/receivers/request_server.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/scribe/scribe.hpp"

namespace weir {
namespace {

/// Each costs a payload, and a few bytes on the wire.
constexpr size_t most_categories_a_call = 10'000;

class ScribeServer final : public RequestServer {
 public:
  ScribeServer(Context& context, Settings settings, std::shared_ptr<RetainedPort> port,
               std::vector<std::string> queues)
      : RequestServer(context, std::move(settings)),
        port_(std::move(port)),
        queues_(std::move(queues)) {
    port_->settings.set(this->settings().port);
  }

  void handle(const FramesPtr& sent, Reply<std::string> done) {
    auto call = sent->fault ? fail(*sent->fault) : scribe::read_call(sent->frames.front().bytes);
    auto loads =
        call.and_then([&](const scribe::Call& read) { return sort(read.entries, sent->peer); });
    if (!loads) {
      note_refusal(sent->peer, loads.error());
      return done(fail(Code::invalid, loads.error().message));
    }
    Reply<> stored = reply([this, sent, header = call->header,
                            done = std::move(done)](const Result<>& outcome) mutable {
      if (!outcome) note_refusal(sent->peer, outcome.error());
      // Such a caller hears nothing, so its connection must try again for it.
      if (!outcome && header.oneway) return done(fail(Code::unavailable, outcome.error().message));
      done(scribe::answer(header, outcome ? scribe::Outcome::ok : scribe::Outcome::try_later));
    });
    const Result<> room = check_room();
    room ? store(std::move(*loads), sent->peer, std::move(stored)) : stored(room);
  }

 private:
  [[nodiscard]] Result<std::vector<Admission::Load>> sort(const std::vector<scribe::Entry>& entries,
                                                          const std::string& peer) const {
    std::map<std::pair<const PipeBinding*, std::string>, RequestEvents> incomings;
    const Timestamp arrival = runtime().wall();
    for (const scribe::Entry& entry : entries) {
      AttributeList attributes;
      attributes.add("peer", peer).add("category", entry.category.substr(0, 1 * kib));
      const auto named = check_name("stream", entry.category);
      if (!named)
        attributes.add(unparsed_attribute,
                       std::string_view("its category cannot be a stream's name"));
      const auto add = [&](const PipeBinding& binding, std::string_view stream) {
        incomings.try_emplace({&binding, std::string(stream)}, arrival, settings().max_event_bytes)
            .first->second.add_in_pieces(
                {EventKind::log, arrival, attributes.view(), entry.message});
      };
      const PipeBinding* writer = nullptr;
      for (const auto& binding : settings().bindings) {
        const auto names_it = [&](const Setting& pattern) {
          return pattern.text == entry.category || (fits(pattern.text, entry.category) &&
                                                    (binding->pipe.queue.name == entry.category ||
                                                     !contains(queues_, entry.category)));
        };
        if (!named || std::ranges::none_of(binding->pipe.gatherer["categories"].items, names_it))
          continue;
        if (writer == nullptr) add(*(writer = binding.get()), entry.category);
        if (!binding->pipe.senders.empty() && binding->pipe.queue.name != entry.category)
          add(*binding, binding->pipe.queue.name);
      }
      // Scribe has no way to refuse one entry, so it is kept in the first pipe's queue.
      if (writer == nullptr)
        add(*settings().bindings.front(), settings().bindings.front()->pipe.queue.name);
      if (incomings.size() > most_categories_a_call)
        return fail(Code::invalid, "it has too many categories");
    }
    std::vector<Admission::Load> loads;
    loads.reserve(incomings.size());
    for (auto& [key, incoming] : incomings)
      loads.push_back({key.first, {key.second}, incoming.take()});
    return loads;
  }

  std::shared_ptr<RetainedPort> port_;
  /// Those of pipes, whose filters and tokens a wildcard must not let a caller pass by.
  std::vector<std::string> queues_;
};

Result<ActorSpec> make_scribe_server(const ServerPlan& plan, Wiring& wiring) {
  WEIR_LET(settings, RequestServer::Settings::of(plan, wiring, false));
  const FramedProtocol protocol{
      [](uint64_t max_bytes) { return std::make_unique<ThriftFraming>(max_bytes); },
      [server = server_of<ScribeServer>(plan, wiring)](FramesPtr frames, Reply<std::string> done) {
        server.tell(&ScribeServer::handle, std::move(frames), std::move(done));
      },
      true};
  WEIR_LET(port, RetainedPort::of(plan, wiring, settings.port, sessions_of(protocol)));
  std::vector<std::string> queues;
  for (const PipeConfig& pipe : wiring.config().pipes) {
    if (!pipe.in_place) queues.push_back(pipe.queue.name);
  }
  return ActorSpec{.fingerprint = settings.fingerprint + join(queues, " "),
                   .factory = factory_of<ScribeServer>(settings, port, queues)};
}

}  // namespace

Plugin scribe_gatherer() {
  std::vector<Option> options = port_options("16MiB", "Of a call.", "never");
  options.push_back(
      {.name = "categories",
       .summary = "Those that become streams. `*` stands for any characters, but never matches "
                  "another pipe's queue. Others go to this pipe's queue.",
       .arity = Option::Arity::list,
       .fallback = "['*']"});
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
