#include "actors/io/port.hpp"

// clang-format off
#include <utility>  // Boost 1.74 uses it without including it.
// clang-format on

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <map>
#include <mutex>
#include <thread>

#include "actors/io/arrival_budget.hpp"
#include "actors/io/served_socket.hpp"
#include "actors/io/socket.hpp"
#include "messages/base/log.hpp"

namespace weir {
namespace {

namespace asio = boost::asio;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;

using Obstacle = ServedSocket::Obstacle;

constexpr size_t read_buffer_bytes = 256 * kib;
/// Other threads free memory without saying so.
constexpr Duration waiting_interval = 5ms;
constexpr Duration shedding_interval = 250ms;
constexpr Duration handshake_timeout = 20s;

/// Lets replies find their way back for as long as the port runs, and no longer.
struct Home {
  std::mutex mutex;
  asio::io_context* io = nullptr;
};

class Socket;

/// What the connections of one port share.
class Crowd {
 public:
  Crowd(asio::io_context& io, const MemoryBudget& memory)
      : arriving(memory.arriving),
        arrived(memory.arrived.window(memory.arrived.limit())),
        timer_(io) {}

  static Instant now() { return Instant::clock::now(); }

  /// Sees to those that wait or stall, after `delay` at the latest.
  void review_within(Duration delay);

  std::map<uint64_t, std::shared_ptr<Socket>> open;
  ArrivalBudget arriving;
  Credit arrived;
  std::string buffer;  ///< For every read, so that a connection needs none.
  std::shared_ptr<Home> home = std::make_shared<Home>();

 private:
  void review();

  asio::steady_timer timer_;
  std::optional<Instant> due_;
  Instant shed_at_;
};

class Socket final : public Connection, public std::enable_shared_from_this<Socket> {
 public:
  Socket(uint64_t id, tcp::socket socket, std::string peer, PortSettings settings, Crowd& crowd)
      : id_(id),
        socket_(std::move(socket)),
        served_(socket_.native_handle(), settings.tls),
        peer_(std::move(peer)),
        settings_(std::move(settings)),
        crowd_(crowd) {}

  void start(const ListeningPort::SessionMaker& make_session) {
    session_ = make_session(*this);
    if (settings_.tls) {
      after(std::min(handshake_timeout, settings_.idle_timeout), [this] {
        if (served_.in_handshake()) close();
      });
    }
    run([this] { session_->start(); });
  }

  [[nodiscard]] const std::string& peer() const override { return peer_; }
  [[nodiscard]] const PortSettings& settings() const override { return settings_; }

  void read(UniqueFunction<void(std::string_view)> then) override {
    start_reading(std::move(then), true);
  }

  void skip(UniqueFunction<void(std::string_view)> then) override {
    start_reading(std::move(then), false);
  }

  void write(std::string bytes, Task then) override {
    outgoing_ = std::move(bytes);
    written_bytes_ = 0;
    on_written_ = std::move(then);
    send();
  }

  void limit_wait(Duration timeout) override {
    limit_.expires_after(timeout);
    limit_.async_wait([self = shared_from_this()](ErrorCode cancelled) {
      if (cancelled) return;
      // One that waits for memory is not idle.
      self->crowd_.arriving.is_waiting(self->id_) ? self->limit_wait(self->settings_.idle_timeout)
                                                  : self->close();
    });
  }

  void after(Duration delay, Task task) override {
    pause_.expires_after(delay);
    pause_.async_wait(
        [self = shared_from_this(), task = std::move(task)](ErrorCode cancelled) mutable {
          if (!cancelled) self->run(task);
        });
  }

  void close_gently() override {
    ErrorCode ignored;
    socket_.shutdown(tcp::socket::shutdown_send, ignored);
    release();
    hold(0);
    limit_wait(5s);
    discard();
  }

  void close() override {
    ErrorCode ignored;
    socket_.close(ignored);
    limit_.cancel();
    pause_.cancel();
    release();
    crowd_.open.erase(id_);
  }

  void hold(uint64_t bytes) override {
    held_bytes_ = bytes;
    if (!socket_.is_open()) return;
    crowd_.arriving.hold(id_, bytes + served_.held_bytes() + outgoing_.size(), Crowd::now());
    if (!crowd_.arriving.is_idle()) crowd_.review_within(shedding_interval);
  }

  std::shared_ptr<Credit::Grant> complete(uint64_t bytes) override {
    release();
    return std::make_shared<Credit::Grant>(crowd_.arrived.take(bytes));
  }

  void resume() {
    run([this] { receive(); });
  }

  void shed() {
    const bool only_closing_helps = served_.in_handshake() || !outgoing_.empty() ||
                                    (served_.held_bytes() > 0 && session_->is_acknowledged());
    if (only_closing_helps) return close();
    if (!on_read_ || held_bytes_ <= ArrivalBudget::own_bytes) return;
    on_read_ = {};
    release();
    run([this] { session_->shed(); });
  }

 private:
  void release() {
    crowd_.arriving.release(id_);
    if (crowd_.arriving.has_waiting()) crowd_.review_within(0s);
  }

  void start_reading(UniqueFunction<void(std::string_view)> then, bool keeps) {
    on_read_ = std::move(then);
    keeps_ = keeps;
    // What TLS has taken from the kernel, the kernel does not announce.
    await_input(served_.held_bytes() > 0 ? Obstacle::none : Obstacle::until_readable);
  }

  void await_input(Obstacle obstacle) {
    if (std::exchange(awaits_input_, true)) return;
    when_past(obstacle, [this] {
      awaits_input_ = false;
      receive();
    });
  }

  template <class Work>
  void when_past(Obstacle obstacle, Work work) {
    auto then = [self = shared_from_this(), work = std::move(work)](ErrorCode = {}) mutable {
      self->run(work);
    };
    if (obstacle == Obstacle::none) return asio::post(socket_.get_executor(), std::move(then));
    socket_.async_wait(
        obstacle == Obstacle::until_readable ? tcp::socket::wait_read : tcp::socket::wait_write,
        std::move(then));
  }

  [[nodiscard]] bool may_read() const {
    if (!keeps_) return true;
    return crowd_.arrived.available() > 0 &&
           (crowd_.arriving.has_room_for(id_) ||
            held_bytes_ + served_.unread_bytes() <= ArrivalBudget::own_bytes);
  }

  void receive() {
    if (!on_read_) return;
    if (!may_read()) {
      crowd_.arriving.wait(id_);
      return crowd_.review_within(waiting_interval);
    }
    crowd_.buffer.resize(read_buffer_bytes);
    const auto [got, obstacle] = served_.read(crowd_.buffer);
    if (obstacle == Obstacle::until_readable || obstacle == Obstacle::until_writable) {
      hold(held_bytes_);
      return await_input(obstacle);
    }
    crowd_.arriving.moved(id_, got, Crowd::now());
    std::exchange(on_read_, {})(std::string_view(crowd_.buffer).substr(0, got));
  }

  void send() {
    while (written_bytes_ < outgoing_.size()) {
      const auto [sent, obstacle] =
          served_.write(std::string_view(outgoing_).substr(written_bytes_));
      if (obstacle == Obstacle::ended || obstacle == Obstacle::failed) return close();
      if (obstacle != Obstacle::none) {
        hold(held_bytes_);
        return when_past(obstacle, [this] { send(); });
      }
      written_bytes_ += sent;
      crowd_.arriving.moved(id_, sent, Crowd::now());
    }
    std::string().swap(outgoing_);
    when_past(Obstacle::none, std::move(on_written_));
  }

  std::function<void(Task)> poster() override {
    return [home = crowd_.home, weak = weak_from_this()](Task task) {
      const std::lock_guard lock(home->mutex);
      if (home->io == nullptr) return;
      asio::post(*home->io, [weak, task = std::move(task)]() mutable {
        if (const auto self = weak.lock()) self->run(task);
      });
    };
  }

  /// A fault in a session costs only its own connection.
  template <class Work>
  void run(Work&& work) {
    try {
      if (socket_.is_open()) work();
    } catch (const std::exception& exception) {
      log::error("the connection from {} failed: {}", peer_, exception.what());
      close();
    }
  }

  void discard() {
    skip([this](std::string_view bytes) { bytes.empty() ? close() : discard(); });
  }

  uint64_t id_;
  tcp::socket socket_;
  ServedSocket served_;
  asio::steady_timer limit_{socket_.get_executor()};
  asio::steady_timer pause_{socket_.get_executor()};
  std::string peer_;
  PortSettings settings_;
  Crowd& crowd_;
  UniqueFunction<void(std::string_view)> on_read_;
  bool keeps_ = true;
  bool awaits_input_ = false;
  std::string outgoing_;
  size_t written_bytes_ = 0;
  Task on_written_;
  uint64_t held_bytes_ = 0;
  std::unique_ptr<Session> session_;
};

void Crowd::review_within(Duration delay) {
  if (due_ && *due_ <= now() + delay) return;
  due_ = now() + delay;
  timer_.expires_after(delay);
  timer_.async_wait([this](ErrorCode cancelled) {
    if (!cancelled) review();
  });
}

void Crowd::review() {
  due_.reset();
  if (now() >= shed_at_) {
    shed_at_ = now() + shedding_interval;
    for (const uint64_t id : arriving.stalled(now())) std::shared_ptr(open.at(id))->shed();
  }
  while (arrived.available() > 0) {
    const auto id = arriving.next_reader(now());
    if (!id) break;
    std::shared_ptr(open.at(*id))->resume();
  }
  if (!arriving.is_idle())
    review_within(arriving.has_waiting() ? waiting_interval : shedding_interval);
}

}  // namespace

class ListeningPort::Impl {
 public:
  Impl(Descriptor listener, std::function<PortSettings()> settings, SessionMaker make_session,
       const MemoryBudget& memory)
      : settings_(std::move(settings)),
        make_session_(std::move(make_session)),
        crowd_(io_, memory) {
    SocketAddress own;
    ::getsockname(listener.get(), own.get(), &own.size);
    acceptor_.assign(own.storage.ss_family == AF_INET6 ? tcp::v6() : tcp::v4(), listener.release());
    crowd_.home->io = &io_;
    accept();
    thread_ = std::thread([this] {
      pthread_setname_np(pthread_self(), "port");
      io_.run();
    });
  }
  Impl(const Impl&) = delete;
  Impl& operator=(const Impl&) = delete;

  ~Impl() {
    io_.stop();
    thread_.join();
    const std::lock_guard lock(crowd_.home->mutex);
    crowd_.home->io = nullptr;
  }

 private:
  void accept() {
    if (crowd_.open.size() >= settings_().max_connections) return accept_later();
    acceptor_.async_accept([this](ErrorCode error, tcp::socket socket) {
      if (error) return accept_later();
      ::fcntl(socket.native_handle(), F_SETFD, FD_CLOEXEC);
      socket.non_blocking(true, error);
      if (error) return accept_later();
      SocketAddress peer;
      ::getpeername(socket.native_handle(), peer.get(), &peer.size);
      const auto connection = std::make_shared<Socket>(next_id_, std::move(socket),
                                                       peer.numeric().text(), settings_(), crowd_);
      crowd_.open[next_id_++] = connection;
      connection->start(make_session_);
      accept();
    });
  }

  void accept_later() {
    pause_.expires_after(50ms);
    pause_.async_wait([this](ErrorCode) { accept(); });
  }

  std::function<PortSettings()> settings_;
  SessionMaker make_session_;
  asio::io_context io_{1};
  Crowd crowd_;
  uint64_t next_id_ = 0;
  tcp::acceptor acceptor_{io_};
  asio::steady_timer pause_{io_};
  std::thread thread_;
};

ListeningPort::ListeningPort(Descriptor listener, std::function<PortSettings()> settings,
                             SessionMaker make_session, const MemoryBudget& memory)
    : impl_(std::make_unique<Impl>(std::move(listener), std::move(settings),
                                   std::move(make_session), memory)) {}

ListeningPort::~ListeningPort() = default;

}  // namespace weir
