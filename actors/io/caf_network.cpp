// Links on CAF's middleman. One broker owns every connection. BASP is left out: its dials block,
// and neither its buffers nor its messages have a limit.

#include <caf/actor_system.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/io/broker.hpp>
#include <caf/io/middleman.hpp>
#include <caf/send.hpp>
#include <sys/socket.h>

#include <thread>

#include "actors/io/channel.hpp"
#include "actors/io/network.hpp"
#include "actors/io/socket.hpp"
#include "actors/runtime/caf_system.hpp"
#include "actors/runtime/ordering.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

class Switchboard;

/// Work for the middleman's thread.
struct Errand {
  std::shared_ptr<UniqueFunction<void(Switchboard&)>> run;
};

}  // namespace
}  // namespace weir

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(weir::Errand)

namespace weir {
namespace {

constexpr Duration connect_timeout = 2s;
constexpr size_t read_bytes = 64 * kib;

/// The way to the broker, for links and dials that may outlive it.
class Door {
 public:
  void post(UniqueFunction<void(Switchboard&)> run) {
    const std::lock_guard lock(mutex_);
    if (!broker_) return;
    Errand errand{std::make_shared<decltype(run)>(std::move(run))};
    ordering::hand_over(errand.run.get());
    caf::anon_send(broker_, std::move(errand));
  }

  caf::actor exchange(caf::actor broker) {
    const std::lock_guard lock(mutex_);
    return std::exchange(broker_, std::move(broker));
  }

 private:
  std::recursive_mutex mutex_;
  caf::actor broker_;
};

/// One connection. But for the counters, it is the middleman's thread's alone.
struct LinkSocket {
  LinkSocket(const std::optional<TlsContext>& tls, bool dialled) : channel(tls, dialled) {}

  void hand_on() {
    if (!listener.on_message) return;
    for (std::string& message : std::exchange(arrived, {})) listener.on_message(std::move(message));
    if (broken) std::exchange(listener, {}).on_break(*broken);
  }

  Channel channel;
  std::optional<caf::io::connection_handle> handle;
  Link::Listener listener;
  std::vector<std::string> arrived;
  std::optional<Error> broken;

  std::atomic<uint64_t> posted_bytes = 0;
  std::atomic<uint64_t> buffered_bytes = 0;
  std::atomic<uint64_t> received_bytes = 0;
};

using ConnectionPtr = std::shared_ptr<LinkSocket>;

class Switchboard {
 public:
  Switchboard(caf::io::broker& broker, std::shared_ptr<Door> door,
              std::function<std::optional<TlsContext>()> tls)
      : broker_(broker), door_(std::move(door)), tls_(std::move(tls)) {}

  void listen_on(Descriptor listener) { broker_.add_doorman(listener.release()); }
  void set_acceptor(Network::Acceptor acceptor) { acceptor_ = std::move(acceptor); }

  void on_accepted(caf::io::connection_handle handle);

  void on_dialled(const ConnectionPtr& connection, Result<Descriptor> socket) {
    if (connection->broken) return;
    if (!socket) return cut(*connection, socket.error());
    attach(connection, broker_.add_scribe(socket->release()));
  }

  void on_data(const caf::io::new_data_msg& data) {
    const ConnectionPtr connection = find(data.handle);
    if (!connection || connection->broken) return;
    connection->received_bytes += data.buf.size();
    auto messages = connection->channel.receive({data.buf.data(), data.buf.size()});
    if (!messages) return cut(*connection, messages.error());
    flush(*connection);
    std::move(messages->begin(), messages->end(), std::back_inserter(connection->arrived));
    connection->hand_on();
  }

  void on_written(const caf::io::data_transferred_msg& written) {
    if (const auto connection = find(written.handle))
      connection->buffered_bytes = written.remaining;
  }

  void on_closed(caf::io::connection_handle handle) {
    const auto closed = connections_.extract(handle);
    if (!closed) return;
    closed.mapped()->handle.reset();
    const bool unheard = closed.mapped()->received_bytes == 0 && !tls_();
    cut(*closed.mapped(),
        {Code::unavailable,
         unheard ? "it closed the connection at once; if it uses TLS, this node needs a certificate"
                 : "the connection was closed"});
  }

  void flush(LinkSocket& connection) {
    if (!connection.handle || connection.broken) return;
    std::vector<char>& buffer = broker_.wr_buf(*connection.handle);
    const size_t before = buffer.size();
    connection.channel.take_output(buffer);
    if (buffer.size() == before) return;
    connection.buffered_bytes += buffer.size() - before;
    broker_.flush(*connection.handle);
  }

  /// The socket's end comes back as `on_closed`.
  void cut(LinkSocket& connection, const Error& cause) {
    if (connection.broken) return;
    connection.broken = cause;
    if (connection.handle) {
      const auto socket = static_cast<int>(connection.handle->id());
      // A TLS alert tells the peer why, and would not leave CAF's buffers in time.
      std::vector<char> alert;
      connection.channel.take_output(alert);
      if (cause.code == Code::denied) ::send(socket, alert.data(), alert.size(), MSG_NOSIGNAL);
      ::shutdown(socket, SHUT_RDWR);
    }
    connection.hand_on();
  }

 private:
  [[nodiscard]] ConnectionPtr find(caf::io::connection_handle handle) const {
    const auto found = connections_.find(handle);
    return found == connections_.end() ? nullptr : found->second;
  }

  void attach(const ConnectionPtr& connection, caf::io::connection_handle handle) {
    connection->handle = handle;
    connections_[handle] = connection;
    broker_.configure_read(handle, caf::io::receive_policy::at_most(read_bytes));
    broker_.ack_writes(handle, true);
    flush(*connection);
  }

  caf::io::broker& broker_;
  std::shared_ptr<Door> door_;
  std::function<std::optional<TlsContext>()> tls_;
  Network::Acceptor acceptor_;
  std::unordered_map<caf::io::connection_handle, ConnectionPtr> connections_;
};

class TcpLink final : public Link {
 public:
  TcpLink(std::shared_ptr<Door> door, ConnectionPtr connection)
      : door_(std::move(door)), connection_(std::move(connection)) {}
  TcpLink(const TcpLink&) = delete;
  TcpLink& operator=(const TcpLink&) = delete;

  ~TcpLink() override {
    door_->post([connection = connection_](Switchboard& board) {
      connection->listener = {};
      board.cut(*connection, {Code::unavailable, "closed"});
    });
  }

  void listen(Listener listener) override {
    door_->post([connection = connection_, listener = std::move(listener)](Switchboard&) {
      connection->listener = listener;
      connection->hand_on();
    });
  }

  void send(std::string message) override {
    connection_->posted_bytes += message.size();
    door_->post([connection = connection_, message = std::move(message)](Switchboard& board) {
      if (!connection->broken) connection->channel.send(message);
      board.flush(*connection);
      connection->posted_bytes -= message.size();
    });
  }

  [[nodiscard]] uint64_t unsent_bytes() const override {
    return connection_->posted_bytes + connection_->buffered_bytes;
  }
  [[nodiscard]] uint64_t received_bytes() const override { return connection_->received_bytes; }

 private:
  std::shared_ptr<Door> door_;
  ConnectionPtr connection_;
};

void Switchboard::on_accepted(caf::io::connection_handle handle) {
  const auto connection = std::make_shared<LinkSocket>(tls_(), false);
  attach(connection, handle);
  auto link = std::make_shared<TcpLink>(door_, connection);
  if (acceptor_) acceptor_(std::move(link), broker_.remote_addr(handle));
}

caf::behavior run_switchboard(caf::io::broker* self, const std::shared_ptr<Switchboard>& board) {
  self->set_default_handler(caf::drop);
  return {
      [board](const Errand& errand) {
        ordering::take_over(errand.run.get());
        (*errand.run)(*board);
      },
      [board](const caf::io::new_connection_msg& accepted) { board->on_accepted(accepted.handle); },
      [board](const caf::io::new_data_msg& data) { board->on_data(data); },
      [board](const caf::io::data_transferred_msg& written) { board->on_written(written); },
      [board](const caf::io::connection_closed_msg& closed) { board->on_closed(closed.handle); },
  };
}

Result<Descriptor> connect_within_reach(const Address& address, bool has_tls) {
  WEIR_LET(candidates, resolve(address));
  if (!has_tls && !candidates.front().is_loopback()) {
    return fail(Code::denied, address.text() + " is beyond loopback, which needs mutual TLS");
  }
  return connect_to(address, connect_timeout);
}

class TcpNetwork final : public Network {
 public:
  TcpNetwork(Runtime& runtime, NetworkSettings settings) : settings_(std::move(settings)) {
    ordering::hand_over(door_.get());
    // CAF dereferences null when it spawns a function without arguments.
    door_->exchange(system_of(runtime).middleman().spawn_broker(
        [tls = settings_.tls](caf::io::broker* self, const std::shared_ptr<Door>& door) {
          ordering::take_over(door.get());
          return run_switchboard(self, std::make_shared<Switchboard>(*self, door, tls));
        },
        door_));
  }
  TcpNetwork(const TcpNetwork&) = delete;
  TcpNetwork& operator=(const TcpNetwork&) = delete;
  ~TcpNetwork() override { TcpNetwork::close(); }

  void close() override {
    if (const caf::actor broker = door_->exchange({}))
      caf::anon_send_exit(broker, caf::exit_reason::kill);
  }

  void accept(Acceptor acceptor) override {
    door_->post([acceptor = std::move(acceptor),
                 listener = std::move(settings_.listener)](Switchboard& board) mutable {
      board.set_acceptor(std::move(acceptor));
      if (listener) board.listen_on(std::move(listener));
    });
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
  std::shared_ptr<Link> dial_at(std::function<Address()> find_address) {
    const std::optional<TlsContext> tls = settings_.tls();
    const auto connection = std::make_shared<LinkSocket>(tls, true);
    // A thread each, so that a slow name server or a black hole delays no other dial.
    std::thread([door = door_, connection, find_address = std::move(find_address),
                 has_tls = tls.has_value()] {
      door->post(
          [connection, socket = connect_within_reach(find_address(), has_tls)](
              Switchboard& board) mutable { board.on_dialled(connection, std::move(socket)); });
    }).detach();
    return std::make_shared<TcpLink>(door_, connection);
  }

  NetworkSettings settings_;
  std::shared_ptr<Door> door_ = std::make_shared<Door>();
};

}  // namespace

std::unique_ptr<Network> make_network(Runtime& runtime, NetworkSettings settings) {
  return std::make_unique<TcpNetwork>(runtime, std::move(settings));
}

}  // namespace weir
