#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/codecs/capnp/bus.hpp"
#include "messages/schemas/wire.hpp"
#include "nodes/rpc/inbox.hpp"
#include "nodes/rpc/services.hpp"

namespace weir::rpc {
namespace {

constexpr size_t most_items = 1024;
constexpr size_t most_polls = 8;

/// Outside, a snapshot of the topology or the tenants is one event, and has nothing that is gone.
void present(News& news) {
  if (!news.snapshot) return;
  BusState bus_state;
  bus_state.apply(news);
  const Timestamp time = news.events.empty() ? Timestamp() : news.events.back().time;
  if (news.topic == topics::topology)
    news.events = {{EventType::complete_topology, bus_state.topology(), time}};
  if (news.topic == topics::tenant)
    news.events = {{EventType::complete_tenant, bus_state.tenants(), time}};
  std::erase_if(news.events,
                [](const BusEvent& event) { return event.type == EventType::topic_removed; });
}

class BusService final : public schema::Bus::Server {
 public:
  explicit BusService(SessionPtr session) : session_(std::move(session)) {}

 private:
  kj::Promise<void> poll(PollContext context) override {
    const auto request = poll_of(context.getParams());
    if (!request) return refuse(context, request.error());
    const Attempt life;
    auto news = ask<std::vector<News>>([&](auto done) {
      mesh().broker_client.call_while(calls::poll, life, std::move(done), *request);
    });
    ++polls_;
    return news
        .attach(kj::defer([this, life] {
          life.abandon();
          --polls_;
        }))
        .then([this, context](Result<std::vector<News>> all) mutable -> kj::Promise<void> {
          // Here too, since it may have waited since before a revocation.
          const auto pass = may(Right::consume);
          if (!pass || !all) return refuse(context, pass ? all.error() : pass.error());
          for (News& one : *all) {
            present(one);
            if (one.topic == topics::tenant && !pass->admin) one.events.clear();
          }
          wire::fill(context.getResults().initNews(wire::size_of(*all)), *all,
                     [](auto to, const News& one) { wire::write(to, one); });
          return kj::READY_NOW;
        });
  }

  [[nodiscard]] Result<Poll> poll_of(PollParams::Reader in) const {
    WEIR_LET(pass, may(Right::consume));
    if (in.getPatterns().size() > most_items || in.getKnown().size() > most_items ||
        polls_ >= most_polls) {
      return fail(Code::invalid, "too many patterns, positions or polls at once");
    }
    Poll request{.known = wire::read(in.getKnown()), .wait = in.getWaitMs() * 1ms};
    const auto bus_state = mesh().bus_state.get();
    for (const auto given : in.getPatterns()) {
      const std::string& pattern = request.patterns.emplace_back(wire::view(given).substr(0, 256));
      const std::string topic = pattern.substr(0, pattern.find('/'));
      if (topic == topics::tenant && !pass.admin)
        return fail(Code::denied, "the topic 'tenant' needs the right 'admin'");
      if (topic.find('*') == std::string::npos && mesh().progress.get()->informed &&
          !bus_state->has_topic(topic)) {
        return fail(Code::not_found, fmt::format("there is no topic {}; {}", quote(topic),
                                                 suggest(topic, bus_state->topics())));
      }
    }
    return request;
  }

  kj::Promise<void> publish(PublishContext context) override {
    const std::string topic = context.getParams().getTopic();
    const auto events = events_of(context.getParams().getEvents());
    if (!events) return refuse(context, events.error());
    const auto is_bare_ping = [](const BusEvent& event) {
      return event.type == EventType::ping && event.as<Ping>().member.empty();
    };
    const bool only_pings =
        topic == topics::ping && std::all_of(events->begin(), events->end(), is_bare_ping);
    if (const auto allowed = may(only_pings ? std::nullopt : std::optional(Right::publish));
        !allowed) {
      return refuse(context, allowed.error());
    }
    // A token that can only publish is for hosts that are not trusted to be members.
    if (const auto allowed =
            only_pings || find_builtin_topic(topic) == nullptr ? Pass() : may(Right::consume);
        !allowed) {
      return refuse(context, allowed.error());
    }
    return conclude(context, ask([&](Reply<> done) {
                      mesh().broker_client.call(calls::publish, std::move(done), topic, *events,
                                                true);
                    }));
  }

  static Result<BusEvents> events_of(capnp::List<schema::BusEvent>::Reader in) {
    if (in.size() > most_items || in.totalSize().wordCount * sizeof(capnp::word) > 1 * mib) {
      return fail(Code::invalid,
                  fmt::format("a call may publish {} events of 1MiB together", most_items));
    }
    BusEvents events;
    for (const auto given : in) {
      WEIR_LET(event, wire::read(given));
      events.push_back(std::move(event));
    }
    return events;
  }

  kj::Promise<void> artifact(ArtifactContext context) override {
    if (const auto allowed =
            may(Right::publish).and_then([&](const Pass&) { return may(Right::consume); });
        !allowed) {
      return refuse(context, allowed.error());
    }
    const auto bus_state = mesh().bus_state.get();
    const auto topology = mesh().topology.get();
    const Member* member = topology->find(wire::view(context.getParams().getMember()));
    if (member != nullptr && member->is_node())
      return refuse(context, {Code::denied, "nodes' configs are not handed out"});
    const Artifact* wanted = member == nullptr ? nullptr : bus_state->artifact_for(*member);
    if (wanted == nullptr) return kj::READY_NOW;
    const auto content = mesh().mesh_identity.get()->decrypt(*wanted);
    if (!content) return refuse(context, content.error());
    context.getResults().setId(wanted->id);
    context.getResults().setContent(wire::data(*content));
    return kj::READY_NOW;
  }

  /// The bus is the operator's, and shows every tenant's streams.
  [[nodiscard]] Result<Pass> may(std::optional<Right> right) const {
    WEIR_LET(pass, session_->may(right));
    if (pass.tenant == default_tenant) return pass;
    return fail(Code::denied,
                fmt::format("the bus is not open to tokens of tenant {}", quote(pass.tenant)));
  }

  [[nodiscard]] Mesh& mesh() const { return *session_->node.mesh; }

  SessionPtr session_;
  size_t polls_ = 0;
};

}  // namespace

schema::Bus::Client make_bus(SessionPtr session) {
  return kj::heap<BusService>(std::move(session));
}

}  // namespace weir::rpc
