#pragma once

#include <atomic>

#include "actors/cluster/node_host.hpp"
#include "actors/store/stores.hpp"
#include "config/config.hpp"
#include "messages/model/control/bus_state.hpp"
#include "messages/protocols/calls.hpp"
#include "messages/protocols/link.hpp"

namespace weir {

struct Access;

namespace protocol {

/// The actor that owns a node's links.
class Links {
 public:
  virtual ~Links() = default;
  virtual void call(std::string node, std::string method, std::string request, Attempt attempt,
                    Reply<std::string> done) = 0;
  /// Makes a link to a `--join` address, and answers with the name of the node there.
  virtual void meet(Address seed, Reply<std::string> done) = 0;
};

/// The actor that reads from nodes at other sites.
class SiteGateway {
 public:
  virtual ~SiteGateway() = default;
  virtual void read(std::string node, Read request, Duration wait, Attempt attempt,
                    Reply<Chunk> done) = 0;
  /// The same, on the node that the site's reads of that stream go through.
  virtual void read_for_site(std::string node, Read request, Duration wait, Attempt attempt,
                             Reply<Chunk> done) = 0;
};

}  // namespace protocol

struct MeshSetup {
  Profile self;  ///< The id and the incarnation are filled in.
  std::vector<Address> seeds;
  /// Both are null for an engine that runs on its own, with no cluster actors.
  Network* network = nullptr;
  NodeHost* host = nullptr;
};

/// How far a node has come with what the broker asks of it.
struct NodeProgress {
  bool informed = false;    ///< It has had the bus's snapshots since it started.
  bool configured = false;  ///< It runs the config that it should, or has refused it.
  bool leaving = false;
  bool handed_over = false;

  bool operator==(const NodeProgress&) const = default;
};

/// What a node knows of its mesh, and its way to call other nodes by name. Thread-safe.
class Mesh {
 public:
  /// Who is calling, and for how long the answer is wanted.
  struct Caller {
    std::string node;
    Attempt attempt;
  };

  Mesh(Directory& directory, std::shared_ptr<Stores> stores, MeshSetup setup);

  [[nodiscard]] const MeshSetup& setup() const { return setup_; }
  [[nodiscard]] const std::string& name() const { return setup_.self.name; }
  /// False for a node that is no broker and joins none.
  [[nodiscard]] bool exists() const {
    return setup_.network != nullptr && (!setup_.seeds.empty() || setup_.self.has_role("broker"));
  }
  /// Whether it has the broker's actors: a mirror has them too, for when it is promoted.
  [[nodiscard]] bool may_lead() const {
    return setup_.self.has_role("broker") || setup_.self.has_role("mirror");
  }
  [[nodiscard]] bool leads() const { return broker.get()->name == name(); }
  [[nodiscard]] Stores& stores() const { return *stores_; }
  [[nodiscard]] NodeHost& host() const { return *setup_.host; }
  [[nodiscard]] const Ref<protocol::Links>& links() const { return links_; }

  [[nodiscard]] const Ref<protocol::SiteGateway>& site_gateway() const { return site_gateway_; }
  /// Whether the node is at another site.
  [[nodiscard]] bool is_far(const std::string& node) const;

  /// Calls to one node arrive in order. A broken link is `Code::unavailable`, and then the call may
  /// or may not have run. After a call fails, later ones of its attempt do not.
  template <class Answer, class... Parameters>
  void call(const std::string& node, Call<Answer(Parameters...)> method, Attempt attempt,
            std::type_identity_t<Reply<Answer>> done,
            const std::type_identity_t<Parameters>&... arguments) const {
    std::string request;
    (Packing<Parameters>::put(request, arguments), ...);
    send(node, method.name, std::move(request), std::move(attempt),
         converting<std::string>(std::move(done), [](const std::string& bytes) -> Result<Answer> {
           if constexpr (std::is_void_v<Answer>) {
             return {};
           } else {
             return unpack<Answer>(bytes);
           }
         }));
  }

  /// For a call that waits at the other end: abandoning `life` ends the wait, and a failure leaves
  /// `life` as it is.
  template <class Method, class Done, class... Arguments>
  void call_while(const std::string& node, Method method, const Attempt& life, Done done,
                  const Arguments&... arguments) const {
    call(node, method, life.branch(), std::move(done), arguments...);
  }

  template <class Method, class Done, class... Arguments>
  void call_broker(Method method, Done done, const Arguments&... arguments) const {
    call(broker.get()->name, method, Attempt(), std::move(done), arguments...);
  }

  /// `handler` gets the caller, the reply and the arguments. It runs on any thread, and must not
  /// block.
  template <class Answer, class... Parameters, class Handler>
  void serve(Call<Answer(Parameters...)> method, Handler handler) {
    add_handler(method.name, [handler](const Caller& caller, std::string_view request,
                                       Reply<std::string> done) {
      auto arguments = unpack<std::tuple<Parameters...>>(request);
      if (!arguments) return done(fail(arguments.error()));
      auto answer = converting<Answer>(std::move(done), [](const auto&... value) {
        return (std::string() + ... + pack(value));
      });
      std::apply(
          [&](Parameters&... each) { handler(caller, std::move(answer), std::move(each)...); },
          *arguments);
    });
  }

  /// Serves a call with a message to an actor, whose parameters are the call's and then the reply.
  template <class Method, class Protocol, class Message>
  void route(Method method, Ref<Protocol> actor, Message message) {
    serve(method, [actor, message](const Caller&, auto done, auto... arguments) {
      actor.tell(message, std::move(arguments)..., std::move(done));
    });
  }

  void dispatch(const Caller& caller, const std::string& method, std::string_view request,
                Reply<std::string> done) const;

  /// The store that has `stream` on any node, this one included.
  [[nodiscard]] Ref<protocol::Streams> streams_at(const std::string& node,
                                                  const StreamName& stream) const;

  /// Where events that are published here go first.
  [[nodiscard]] StreamName entrance(StreamName stream) const;

  /// Decrypts an artifact.
  [[nodiscard]] Result<std::string> open(const Artifact& artifact) const;

  /// Keeps those of the homes in `events` that are later than the known ones.
  void learn_homes(const BusEvents& events);
  [[nodiscard]] BusEvents home_events() const;

  /// Replaces the copy of the bus's state, and what is derived from it.
  void learn(const BusState& known);

  const std::shared_ptr<Access> access;
  Watched<Profile> profile;
  Watched<NodeProgress> progress;
  Watched<BusState> bus_state;
  Watched<Topology> topology;
  Watched<Tenants> tenants;
  /// The latest that this node has heard of, from the broker or from any other node.
  Watched<Homes> homes;
  Watched<TransportPlan> transport;
  /// Groups' commits that were answered without a mirror that was down or behind.
  std::atomic<uint64_t> unmirrored_commits = 0;
  /// The mesh whose state `bus_state` is.
  Watched<MeshIdentity> mesh_identity;
  /// Whom this node takes for the broker, and whether that answers.
  Watched<BrokerContact> broker;
  std::atomic<bool> broker_live = false;
  /// The text of this node's `--config`.
  Watched<std::optional<std::string>> own_config;
  /// The node whose pipe last opened each cursor here from afar.
  Watched<std::map<CursorName, std::string>> readers;
  /// Publishes that await their answer.
  const std::shared_ptr<std::atomic<int64_t>> requests_in_flight =
      std::make_shared<std::atomic<int64_t>>(0);

 private:
  using Handler = std::function<void(const Caller&, std::string_view, Reply<std::string>)>;

  void add_handler(const std::string& method, Handler handler);
  void send(const std::string& node, const std::string& method, std::string request,
            Attempt attempt, Reply<std::string> done) const;

  MeshSetup setup_;
  std::shared_ptr<Stores> stores_;
  Ref<protocol::Links> links_;
  Ref<protocol::SiteGateway> site_gateway_;
  mutable std::mutex mutex_;
  std::map<std::string, Handler> handlers_;
};

using MeshPtr = std::shared_ptr<Mesh>;

}  // namespace weir
