#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/capnp/bus.hpp"
#include "messages/schemas/wire.hpp"
#include "nodes/rpc/services.hpp"

namespace weir::rpc {
namespace {

constexpr size_t most_items = 1024;
constexpr size_t most_polls = 8;

/// Clients get a snapshot of the topology or the tenants as one event, and no removals in any.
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
    auto news = session_->ask<std::vector<News>>(
        [&](auto done) { node().broker.call_while(calls::poll, life, std::move(done), *request); });
    ++polls_;
    return news
        .attach(kj::defer([this, life] {
          life.abandon();
          --polls_;
        }))
        .then([this, context](Result<std::vector<News>> all) mutable -> kj::Promise<void> {
          // Here too, since it may have waited since before a revocation.
          const auto principal = may(Right::consume);
          if (!principal || !all)
            return refuse(context, principal ? all.error() : principal.error());
          for (News& one : *all) {
            present(one);
            if (one.topic == topics::tenant && !principal->admin) one.events.clear();
          }
          wire::fill(context.getResults().initNews(wire::size_of(*all)), *all,
                     [](auto to, const News& one) { wire::write(to, one); });
          return kj::READY_NOW;
        });
  }

  [[nodiscard]] Result<Poll> poll_of(PollParams::Reader in) const {
    WEIR_LET(principal, may(Right::consume));
    if (in.getPatterns().size() > most_items || in.getKnown().size() > most_items ||
        polls_ >= most_polls)
      return fail(Code::invalid, "too many patterns, positions or polls at once");
    Poll request{.known = wire::read(in.getKnown()), .wait = in.getWaitMs() * 1ms};
    const auto bus_state = node().bus_state.get();
    for (const auto given : in.getPatterns()) {
      const std::string& pattern = request.patterns.emplace_back(wire::view(given).substr(0, 256));
      const std::string topic = pattern.substr(0, pattern.find('/'));
      if (topic == topics::tenant && !principal.admin)
        return fail(Code::denied, "the topic 'tenant' needs the right 'admin'");
      if (topic.find('*') == std::string::npos && node().progress.get()->informed &&
          !bus_state->has_topic(topic))
        return fail(no_such("topic", topic, bus_state->topics()));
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
    WEIR_OR_REFUSE(context, may(only_pings ? std::nullopt : std::optional(Right::publish)));
    // A token that can only publish is for hosts that are not trusted to be members.
    if (!only_pings && find_builtin_topic(topic) != nullptr)
      WEIR_OR_REFUSE(context, may(Right::consume));
    return conclude(context, session_->ask([&](Reply<> done) {
      node().broker.call(calls::publish, std::move(done), topic, *events, true);
    }));
  }

  static Result<BusEvents> events_of(capnp::List<schema::BusEvent>::Reader in) {
    if (in.size() > most_items || in.totalSize().wordCount * sizeof(capnp::word) > 1 * mib)
      return fail(Code::invalid, "a call may publish {} events of 1MiB together", most_items);
    BusEvents events;
    for (const auto given : in) {
      WEIR_LET(event, wire::read(given));
      events.push_back(std::move(event));
    }
    return events;
  }

  kj::Promise<void> artifact(ArtifactContext context) override {
    WEIR_OR_REFUSE(context, may(Right::publish));
    WEIR_OR_REFUSE(context, may(Right::consume));
    const auto bus_state = node().bus_state.get();
    const auto topology = node().streams.cluster.topology.get();
    const Member* member = topology->find(wire::view(context.getParams().getMember()));
    if (member != nullptr && member->is_node())
      return refuse(context, {Code::denied, "nodes' configs are not handed out"});
    const Artifact* wanted = member == nullptr ? nullptr : bus_state->artifact_for(*member);
    if (wanted == nullptr) return kj::READY_NOW;
    const auto content = node().mesh_identity.get()->decrypt(*wanted);
    if (!content) return refuse(context, content.error());
    context.getResults().setId(wanted->id);
    context.getResults().setContent(wire::data(*content));
    return kj::READY_NOW;
  }

  /// The bus is the operator's, and shows every tenant's streams.
  [[nodiscard]] Result<Principal> may(std::optional<Right> right) const {
    WEIR_LET(principal, session_->may(right));
    if (principal.tenant == default_tenant) return principal;
    return fail(Code::denied, "the bus is not open to tokens of tenant {}",
                quote(principal.tenant));
  }

  [[nodiscard]] const rpc::Server::Settings& node() const { return session_->node; }

  SessionPtr session_;
  size_t polls_ = 0;
};

}  // namespace

schema::Bus::Client make_bus(SessionPtr session) {
  return kj::heap<BusService>(std::move(session));
}

}  // namespace weir::rpc
