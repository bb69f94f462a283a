#include "actors/io/port.hpp"

#include <sys/socket.h>

#include <map>
#include <mutex>

#include "actors/io/arrival_budget.hpp"
#include "actors/io/socket_stream.hpp"
#include "messages/base/log.hpp"

namespace weir {
namespace {

/// Other threads free memory without saying so.
constexpr Duration waiting_interval = 5ms;
constexpr Duration shedding_interval = 250ms;
constexpr Duration handshake_timeout = 20s;

}  // namespace

/// What the connections of one port share. A connection may take its lock while it holds its own,
/// so never the other way round.
struct ListeningPort::Shared : std::enable_shared_from_this<Shared> {
  Shared(Reactor& loop, SessionMaker maker, const MemoryBudget& memory)
      : reactor(loop),
        make_session(std::move(maker)),
        arrived(memory.arrived.window(memory.arrived.limit())),
        arriving(memory.arriving) {}

  static Instant now() { return Instant::clock::now(); }

  /// Sees to those that wait or stall, after `delay` at the latest. The caller holds the lock.
  void review_within(Duration delay);
  void review();

  Reactor& reactor;
  const SessionMaker make_session;
  const Credit arrived;

  std::mutex mutex;
  std::map<uint64_t, std::shared_ptr<Socket>> open;
  ArrivalBudget arriving;
  Reactor::Timer review_timer{reactor};
  std::optional<Instant> review_due;
  Instant shed_at;
};

class ListeningPort::Socket final : public Connection, public std::enable_shared_from_this<Socket> {
 public:
  Socket(uint64_t id, Descriptor socket, std::string peer, PortSettings settings,
         std::shared_ptr<Shared> port)
      : id_(id),
        socket_(std::move(socket)),
        stream_(socket_.get(), settings.tls),
        peer_(std::move(peer)),
        settings_(std::move(settings)),
        port_(std::move(port)) {}

  /// The way in for every task. A fault in a session costs only its own connection.
  template <class Work>
  void run(Work&& work) {
    const std::lock_guard lock(mutex_);
    try {
      if (socket_) work();
      while (socket_ && on_written_ && outgoing_.empty()) std::exchange(on_written_, {})();
    } catch (const std::exception& exception) {
      log::error("the connection from {} failed: {}", peer_, exception.what());
      close();
    }
  }

  void start() {
    session_ = port_->make_session(*this);
    if (settings_.tls) {
      after(std::min(handshake_timeout, settings_.idle_timeout), [this] {
        if (stream_.in_handshake()) close();
      });
    }
    session_->start();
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
    limit_at_ = Shared::now() + timeout;
    limit_.set(timeout, step([this] {
                 if (Shared::now() < limit_at_) return;
                 // One that waits for memory is not idle.
                 waits_for_memory() ? limit_wait(settings_.idle_timeout) : close();
               }));
  }

  void after(Duration delay, Task task) override { pause_.set(delay, step(std::move(task))); }

  void close_gently() override {
    ::shutdown(socket_.get(), SHUT_WR);
    release();
    hold(0);
    limit_wait(5s);
    discard();
  }

  void close() override {
    if (socket_) port_->reactor.forget(socket_.get());
    socket_ = {};
    release();
    const std::lock_guard lock(port_->mutex);
    port_->open.erase(id_);
  }

  void hold(uint64_t bytes) override {
    held_bytes_ = bytes;
    if (!socket_) return;
    const std::lock_guard lock(port_->mutex);
    port_->arriving.hold(id_, bytes + stream_.held_bytes() + outgoing_.size(), Shared::now());
    if (!port_->arriving.is_idle()) port_->review_within(shedding_interval);
  }

  std::shared_ptr<Credit::Grant> complete(uint64_t bytes) override {
    auto grant = std::make_shared<Credit::Grant>(port_->arrived.take(bytes));
    release();
    return grant;
  }

  void receive() {
    if (!on_read_ || (keeps_ && !claim_memory())) return;
    const std::span<char> room = read_buffer();
    const SocketStream::Moved got = stream_.read(room);
    if (got.bytes == 0 && !got.is_over()) {
      hold(held_bytes_);
      return await_input(got.obstacle);
    }
    count_progress(got.bytes);
    std::exchange(on_read_, {})({room.data(), got.bytes});
  }

  void shed() {
    // It is the node that is slow.
    if (on_read_ && !waits_for_memory() && stream_.unread_bytes() >= ArrivalBudget::progress_bytes)
      return;
    const bool only_closing_helps = stream_.in_handshake() || !outgoing_.empty() ||
                                    (stream_.held_bytes() > 0 && session_->is_acknowledged());
    if (only_closing_helps) return close();
    if (!on_read_ || held_bytes_ <= ArrivalBudget::own_bytes) return;
    on_read_ = {};
    release();
    session_->shed();
  }

 private:
  /// A task for the loop that does not keep the connection.
  Task step(Task work) {
    return [weak = weak_from_this(), work = std::move(work)]() mutable {
      if (const auto self = weak.lock()) self->run(work);
    };
  }

  std::function<void(Task)> poster() override {
    return [weak = weak_from_this()](Task task) {
      if (const auto self = weak.lock()) self->port_->reactor.post(self->step(std::move(task)));
    };
  }

  void release() {
    const std::lock_guard lock(port_->mutex);
    port_->arriving.release(id_);
    if (port_->arriving.has_waiting()) port_->review_within(0s);
  }

  void count_progress(size_t bytes) {
    const std::lock_guard lock(port_->mutex);
    port_->arriving.moved(id_, bytes, Shared::now());
  }

  [[nodiscard]] bool waits_for_memory() const {
    const std::lock_guard lock(port_->mutex);
    return port_->arriving.is_waiting(id_);
  }

  /// Whether it may read now. If not, it waits in line.
  bool claim_memory() {
    const std::lock_guard lock(port_->mutex);
    if (port_->arrived.available() > 0 &&
        (port_->arriving.has_room_for(id_) ||
         held_bytes_ + stream_.unread_bytes() <= ArrivalBudget::own_bytes))
      return true;
    port_->arriving.wait(id_);
    port_->review_within(waiting_interval);
    return false;
  }

  void start_reading(UniqueFunction<void(std::string_view)> then, bool keeps) {
    on_read_ = std::move(then);
    keeps_ = keeps;
    await_input(stream_.before_reading());
  }

  void await_input(SocketStream::Obstacle obstacle) {
    if (socket_) stream_.await(port_->reactor, obstacle, step([this] { receive(); }));
  }

  void send() {
    while (socket_ && written_bytes_ < outgoing_.size()) {
      const SocketStream::Moved put =
          stream_.write(std::string_view(outgoing_).substr(written_bytes_));
      if (put.is_over()) return close();
      if (put.bytes == 0) {
        hold(held_bytes_);
        return stream_.await(port_->reactor, put.obstacle, step([this] { send(); }));
      }
      written_bytes_ += put.bytes;
      count_progress(put.bytes);
    }
    std::string().swap(outgoing_);
  }

  void discard() {
    skip([this](std::string_view bytes) { bytes.empty() ? close() : discard(); });
  }

  uint64_t id_;
  std::mutex mutex_;
  Descriptor socket_;
  SocketStream stream_;
  std::string peer_;
  PortSettings settings_;
  std::shared_ptr<Shared> port_;
  Reactor::Timer limit_{port_->reactor};
  Instant limit_at_;
  Reactor::Timer pause_{port_->reactor};
  UniqueFunction<void(std::string_view)> on_read_;
  bool keeps_ = true;
  std::string outgoing_;
  size_t written_bytes_ = 0;
  Task on_written_;
  uint64_t held_bytes_ = 0;
  std::unique_ptr<Session> session_;
};

void ListeningPort::Shared::review_within(Duration delay) {
  if (review_due && *review_due <= now() + delay) return;
  review_due = now() + delay;
  review_timer.set(delay, [weak = weak_from_this()] {
    if (const auto self = weak.lock()) self->review();
  });
}

void ListeningPort::Shared::review() {
  std::unique_lock lock(mutex);
  const auto visit = [&](uint64_t id, void (Socket::*method)()) {
    const auto found = open.find(id);
    if (found == open.end()) return;
    std::shared_ptr socket = found->second;
    lock.unlock();
    socket->run([&] { (*socket.*method)(); });
    socket.reset();
    lock.lock();
  };
  review_due.reset();
  if (now() >= shed_at) {
    shed_at = now() + shedding_interval;
    for (const uint64_t id : arriving.stalled(now())) visit(id, &Socket::shed);
  }
  while (arrived.available() > 0) {
    const auto id = arriving.next_reader(now());
    if (!id) break;
    visit(*id, &Socket::receive);
  }
  if (!arriving.is_idle())
    review_within(arriving.has_waiting() ? waiting_interval : shedding_interval);
}

ListeningPort::ListeningPort(Reactor& reactor, Descriptor listener,
                             const std::function<PortSettings()>& settings,
                             SessionMaker make_session, const MemoryBudget& memory)
    : shared_(std::make_shared<Shared>(reactor, std::move(make_session), memory)) {
  const auto add = [this, settings, id = uint64_t{0}](Descriptor accepted,
                                                      const Address& peer) mutable {
    const auto socket =
        std::make_shared<Socket>(++id, std::move(accepted), peer.text(), settings(), shared_);
    std::unique_lock lock(shared_->mutex);
    shared_->open[id] = socket;
    lock.unlock();
    socket->run([&] { socket->start(); });
  };
  acceptor_.emplace(reactor, std::move(listener), add, [this, settings] {
    const uint64_t most = settings().max_connections;
    const std::lock_guard lock(shared_->mutex);
    return shared_->open.size() < most;
  });
}

ListeningPort::~ListeningPort() {
  acceptor_.reset();
  std::unique_lock lock(shared_->mutex);
  const auto open = std::exchange(shared_->open, {});
  lock.unlock();
  for (const auto& entry : open) entry.second->run([&] { entry.second->close(); });
}

}  // namespace weir
