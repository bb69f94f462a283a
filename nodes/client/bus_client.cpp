#include "nodes/client/bus_client.hpp"

#include "messages/codecs/capnp/bus.hpp"
#include "messages/schemas/wire.hpp"
#include "nodes/client/connection.hpp"
#include "nodes/client/loop_thread.hpp"

namespace weir::client {
namespace {

constexpr Duration silence_limit = 2500ms;

}  // namespace

class BusClient::Impl {
 public:
  explicit Impl(const ConnectionOptions& options) : plan_(options) {}
  ~Impl() {
    loop_.run([&](kj::AsyncIoContext&) { disconnect(); });
  }

  Result<> with_bus(const std::function<Result<>(Connection&, schema::Bus::Client&)>& step) {
    Result<> outcome;
    loop_.run([&](kj::AsyncIoContext& io) {
      outcome = connect(io).and_then([&] { return step(*connection_, *bus_); });
      if (outcome || !is_retryable(outcome.error())) return;
      disconnect();
      std::ignore = plan_.failed(outcome.error(), std::chrono::steady_clock::now());
    });
    return outcome;
  }

 private:
  Result<> connect(kj::AsyncIoContext& io) {
    if (bus_) return {};
    WEIR_LET(dialled, Connection::dial(io, plan_.address(), plan_.credentials()));
    connection_ = std::move(dialled);
    auto request = connection_->node().busRequest();
    WEIR_LET(response, connection_->call(request, silence_limit));
    bus_.emplace(response.getBus());
    return {};
  }

  void disconnect() {
    bus_.reset();
    connection_.reset();
  }

  RetryPlan plan_;
  std::unique_ptr<Connection> connection_;
  std::optional<schema::Bus::Client> bus_;
  LoopThread loop_;
};

BusClient::BusClient(const ConnectionOptions& options, std::vector<std::string> patterns)
    : impl_(std::make_unique<Impl>(options)), patterns_(std::move(patterns)) {}
BusClient::~BusClient() = default;

Result<std::vector<News>> BusClient::poll(Duration wait) {
  std::vector<News> all;
  WEIR_TRY(impl_->with_bus([&](Connection& connection, schema::Bus::Client& bus) -> Result<> {
    auto request = bus.pollRequest();
    auto patterns = request.initPatterns(wire::size_of(patterns_));
    for (unsigned i = 0; i < patterns.size(); ++i) patterns.set(i, patterns_[i]);
    wire::write(request.initKnown(wire::size_of(positions_)), positions_);
    request.setWaitMs(static_cast<uint32_t>(wait / 1ms));
    WEIR_LET(response, connection.call(request, wait + silence_limit));
    for (const auto news : response.getNews()) all.push_back(wire::read(news));
    return {};
  }));
  for (const News& news : all) positions_[news.topic] = news.next;
  return all;
}

Result<> BusClient::publish(const std::string& topic, const BusEvent& event) {
  return impl_->with_bus([&](Connection& connection, schema::Bus::Client& bus) -> Result<> {
    auto request = bus.publishRequest();
    request.setTopic(topic);
    wire::write(request.initEvents(1)[0], event);
    WEIR_TRY(connection.call(request, silence_limit));
    return {};
  });
}

Result<std::pair<std::string, std::string>> BusClient::artifact(const std::string& member) {
  std::pair<std::string, std::string> found;
  WEIR_TRY(impl_->with_bus([&](Connection& connection, schema::Bus::Client& bus) -> Result<> {
    auto request = bus.artifactRequest();
    request.setMember(member);
    WEIR_LET(response, connection.call(request, silence_limit));
    found = {response.getId(), std::string(wire::view(response.getContent()))};
    return {};
  }));
  return found;
}

uint16_t cluster_port_of(const Address& address) {
  auto io = kj::setupAsyncIo();
  for (const bool tls : {false, true}) {
    const auto port = Connection::ask_cluster_port(io, address, tls);
    if (port) return *port;
    if (port.error().code != Code::denied) break;
  }
  return static_cast<uint16_t>(address.port + 1);
}

}  // namespace weir::client
