#include "sim/fuzz/rpc_trial.hpp"

#include <capnp/rpc.capnp.h>
#include <capnp/serialize.h>
#include <poll.h>
#include <sys/socket.h>

#include "actors/io/socket.hpp"
#include "messages/base/log.hpp"
#include "messages/codecs/capnp/rpc.hpp"
#include "nodes/assembly/engine.hpp"
#include "nodes/assembly/frontend.hpp"
#include "persistence/kv/memory_store.hpp"

namespace weir::fuzz {
namespace {

/// The messages of a client that pipelines all its calls.
class Script {
 public:
  Script() {
    add([](auto message) { message.initBootstrap().setQuestionId(0); });
  }

  /// Calls the node, or else the first capability in the answer to the call number `target`.
  template <class Interface, class Parameters, class Fill>
  Script& call(uint32_t target, uint16_t method, Fill fill) {
    return add([&](auto message) {
      auto call = message.initCall();
      call.setQuestionId(++questions_);
      call.setInterfaceId(capnp::typeId<Interface>());
      call.setMethodId(method);
      auto answer = call.initTarget().initPromisedAnswer();
      answer.setQuestionId(target);
      if (target > 0) answer.initTransform(1)[0].setGetPointerField(0);
      fill(call.initParams().getContent().template initAs<Parameters>());
    });
  }

  Script& finish(uint32_t question) {
    return add([&](auto message) { message.initFinish().setQuestionId(question); });
  }

  std::string bytes;

 private:
  template <class Fill>
  Script& add(Fill fill) {
    capnp::MallocMessageBuilder message;
    fill(message.initRoot<capnp::rpc::Message>());
    const auto words = capnp::messageToFlatArray(message);
    bytes.append(words.asChars().begin(), words.asChars().size());
    return *this;
  }

  uint32_t questions_ = 0;
};

void insist(const Result<>& outcome) {
  if (!outcome) throw std::runtime_error(outcome.error().message);
}

/// A node without a mesh, whose stores are in memory.
class Edge {
 public:
  Edge() {
    log::set_threshold(log::Level::off);
    insist(config_.load());
    engine_ =
        Engine::open(*runtime_, std::make_shared<MemoryStore>(), std::make_shared<MemoryStore>(),
                     *config_.current(), {{.name = "trial"}}, nullptr, "")
            .value();
    frontend_.emplace(*runtime_, *engine_, config_);
    insist(config_.start(*engine_));
    Descriptor listener = listen_on({"127.0.0.1", 0}).value();
    ::getsockname(listener.get(), address_.get(), &address_.size);
    server_.emplace(reactor_, std::move(listener), frontend_->rpc_settings(64 * kib));
  }

  /// What the server answers until `is_enough` or it falls silent. Nothing if it does not hang up.
  std::optional<std::string> converse(std::string_view input, int patience_ms,
                                      const std::function<bool(const std::string&)>& is_enough) {
    const Descriptor socket(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));
    require(::connect(socket.get(), address_.get(), address_.size) == 0, "the server is listening");
    ::send(socket.get(), input.data(), input.size(), MSG_NOSIGNAL);
    std::string answers;
    bool closed = false;
    const auto read_within = [&](int wait_ms) {
      pollfd wanted{socket.get(), POLLIN, 0};
      int ready = 0;
      // libFuzzer's alarm interrupts it.
      while ((ready = ::poll(&wanted, 1, wait_ms)) < 0 && errno == EINTR) continue;
      if (ready <= 0) return false;
      std::array<char, 4096> buffer{};
      const ssize_t size = ::recv(socket.get(), buffer.data(), buffer.size(), 0);
      answers.append(buffer.data(), std::max<ssize_t>(size, 0));
      return !(closed = size <= 0);
    };
    while (!is_enough(answers) && read_within(patience_ms)) continue;
    ::shutdown(socket.get(), SHUT_WR);
    while (!closed && read_within(60'000)) continue;
    // A reset leaves no port waiting, of which a long run would use all.
    const linger reset{1, 0};
    ::setsockopt(socket.get(), SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    return closed ? std::optional(answers) : std::nullopt;
  }

  [[nodiscard]] bool has_crashed() const {
    return std::ranges::any_of(runtime_->directory().statuses(),
                               [](const ActorStatus& actor) { return actor.restarts > 0; });
  }

 private:
  const NodeOptions options_{.identity = {.name = "trial"},
                             .config_path = "/dev/null",
                             .rpc_address = {"127.0.0.1", 1},
                             .http_address = {"127.0.0.1", 2},
                             .cluster_address = {"127.0.0.1", 3}};
  Configurator config_{options_};

  SystemRandom random_;
  Reactor reactor_;
  std::unique_ptr<Runtime> runtime_ = make_runtime(1, MemoryBudget(16 * mib), random_);
  std::unique_ptr<Engine> engine_;
  SocketAddress address_;
  std::optional<Frontend> frontend_;
  std::optional<rpc::Server> server_;
};

}  // namespace

std::vector<std::string> rpc_samples(std::string_view frame) {
  using schema::Node;
  using schema::Publisher;
  using schema::Subscription;
  Script producer;
  producer.call<Node, Node::HelloParams>(0, 0, [](auto out) { out.setToken("token"); })
      .call<Node, Node::PublisherParams>(0, 1,
                                         [](auto out) {
                                           out.setStream("app");
                                           out.initProducer().setLow(7);
                                         })
      .call<Publisher, Publisher::PublishParams>(2, 0,
                                                 [&](auto out) { out.setFrame(wire::data(frame)); })
      .call<Publisher, Publisher::PublishParams>(2, 0,
                                                 [&](auto out) {
                                                   out.setFirstSequence(2);
                                                   wire::write(out.initEvents(2),
                                                               *decompress(frame, 1 * mib).value());
                                                 })
      .finish(1);
  Script consumer;
  consumer
      .call<Node, Node::SubscribeParams>(0, 2,
                                         [](auto out) {
                                           out.setStream("app");
                                           out.setGroup("g");
                                           out.setUnpack(true);
                                           out.initStart().setOffset(1);
                                           out.initKnown(1)[0].initLog();
                                           out.initMember().setLow(1);
                                         })
      .call<Subscription, Subscription::NextParams>(1, 0, [](auto out) { out.setMaxBytes(1000); })
      .call<Subscription, Subscription::CommitParams>(
          1, 1,
          [](auto out) {
            out.initPositions(1)[0].setOffset(1);
            out.initStretches(1)[0].initEnd().setOffset(2);
          })
      .call<Node, Node::ApmParams>(0, 6, [](auto out) {
        out.setReport("transactions");
        out.initParameters(1)[0].setName("since");
      });
  return {producer.bytes, consumer.bytes};
}

std::string try_rpc(std::string_view input) {
  // A static one would outlive what CAF keeps for this thread.
  thread_local Edge edge;
  static const std::string greeting =
      Script().call<schema::Node, schema::Node::HelloParams>(0, 0, [](auto) {}).bytes;
  if (!edge.converse(input, 1, [](const std::string&) { return false; }))
    return "the server hangs up after its client";
  const auto names_the_node = [](const std::string& answers) {
    return answers.find("trial") != std::string::npos;
  };
  if (!names_the_node(edge.converse(greeting, 60'000, names_the_node).value_or("")))
    return "the next client is served";
  return edge.has_crashed() ? "no actor crashes" : "";
}

}  // namespace weir::fuzz
