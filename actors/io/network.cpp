#include "actors/io/network.hpp"

#include <mutex>

#include "actors/io/acceptor.hpp"
#include "actors/io/dial.hpp"
#include "actors/io/link_socket.hpp"

namespace weir {
namespace {

constexpr Duration link_dial_timeout = 2s;

class TcpNetwork final : public Network {
 public:
  TcpNetwork(Reactor& reactor, BlockingPool& pool, NetworkSettings settings)
      : reactor_(reactor), pool_(pool), settings_(std::move(settings)) {}
  ~TcpNetwork() override { TcpNetwork::close(); }

  void close() override {
    std::unique_lock lock(mutex_);
    closed_ = true;
    acceptor_ = nullptr;
    const auto sockets = std::exchange(sockets_, {});
    auto port = std::move(port_);
    lock.unlock();
    port.reset();
    for (const auto& weak : sockets) {
      if (const auto socket = weak.lock()) socket->close();
    }
  }

  void accept(Acceptor acceptor) override {
    const std::lock_guard lock(mutex_);
    if (closed_) return;
    acceptor_ = std::move(acceptor);
    if (port_) return;
    port_ = std::make_unique<SocketAcceptor>(
        reactor_, std::move(settings_.listener),
        [this](Descriptor socket, const Address& peer) { on_accepted(std::move(socket), peer); });
  }

  std::shared_ptr<Link> dial(const Address& address) override {
    return dial_at([address] { return address; });
  }

  std::shared_ptr<Link> dial_seed(const Address& seed) override {
    return dial_at([seed, port_of = settings_.cluster_port_of] {
      return Address{seed.host, port_of(seed)};
    });
  }

 private:
  std::shared_ptr<LinkSocket> add_socket() {
    auto link = std::make_shared<LinkSocket>(reactor_, settings_.tls());
    const std::lock_guard lock(mutex_);
    if (closed_) link->close();
    // Only before the list would grow, so that a crowd of callers costs no more than linear time.
    if (sockets_.size() == sockets_.capacity())
      std::erase_if(sockets_, std::mem_fn(&std::weak_ptr<LinkSocket>::expired));
    sockets_.push_back(link);
    return link;
  }

  void on_accepted(Descriptor socket, const Address& peer) {
    auto link = add_socket();
    link->attach(std::move(socket), false);
    const std::lock_guard lock(mutex_);
    if (acceptor_) acceptor_(std::move(link), peer.host);
  }

  std::shared_ptr<Link> dial_at(std::function<Address()> find_address) {
    auto link = add_socket();
    Reply<Descriptor> done([weak = std::weak_ptr(link)](Result<Descriptor> socket) {
      if (const auto wanted = weak.lock()) wanted->attach(std::move(socket), true);
    });
    pool_.post([&reactor = reactor_, find_address = std::move(find_address),
                has_tls = link->has_tls(), done = std::move(done)]() mutable {
      const Address address = find_address();
      auto candidates = resolve(address);
      if (!candidates) return done(fail(candidates.error()));
      if (!has_tls && !candidates->front().is_loopback()) {
        return done(
            fail(Code::denied, address.text() + " is beyond loopback, which needs mutual TLS"));
      }
      weir::dial(reactor, address, std::move(*candidates), link_dial_timeout, std::move(done));
    });
    return link;
  }

  Reactor& reactor_;
  BlockingPool& pool_;
  NetworkSettings settings_;
  std::mutex mutex_;
  Acceptor acceptor_;
  std::unique_ptr<SocketAcceptor> port_;
  std::vector<std::weak_ptr<LinkSocket>> sockets_;
  bool closed_ = false;
};

}  // namespace

std::unique_ptr<Network> make_network(Reactor& reactor, BlockingPool& pool,
                                      NetworkSettings settings) {
  return std::make_unique<TcpNetwork>(reactor, pool, std::move(settings));
}

}  // namespace weir
