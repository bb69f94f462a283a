#include "actors/plugins/forwarders/tcp_client.hpp"

#include <fmt/core.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include <array>
#include <cerrno>

#include "actors/io/lookup.hpp"

namespace weir {
namespace {

constexpr Duration connect_timeout = 10s;
constexpr Duration confirm_interval = 5ms;
constexpr Duration quiet_time = 50ms;
constexpr Duration stall_time = 5s;
constexpr Duration watch_interval = 1s;
constexpr Duration certificate_check_time = 2s;
constexpr size_t encrypted_at_once = 64 * kib;

/// More than a peer's kernel buffers for a program that has never read.
constexpr uint64_t unread_bytes = 2 * mib;
/// What is kept of that while memory is short: the size that such a buffer starts with.
constexpr uint64_t least_kept_bytes = 128 * kib;

}  // namespace

void TcpClient::write(Lines lines, Attempt attempt, Reply<> done) {
  if (attempt.abandoned()) return;
  const Flow flow{lines.count, lines.bytes};
  probe().took(flow);
  // That the peer hung up while there was nothing to send is no failure.
  if (idle() && state_ == State::connected && !check_peer()) fail_all({});
  if (idle()) progress_at_ = now();
  probe().set_backlog(backlog_ += flow);
  unsent_.push_back({std::move(lines), std::move(attempt), std::move(done)});
  if (state_ == State::closed) return connect();
  pump();
}

void TcpClient::connect() {
  state_ = State::connecting;
  auto resolved =
      reply<std::vector<SocketAddress>>([this](Result<std::vector<SocketAddress>> found) {
        if (!found) return fail_all(found.error());
        untried_.assign(found->rbegin(), found->rend());
        try_next_address({});
      });
  resolve_in_background(address_, std::move(resolved));
}

void TcpClient::try_next_address(const Error& last) {
  ++connection_;
  if (untried_.empty()) return fail_all(last);
  auto started = start_connecting(untried_.back());
  untried_.pop_back();
  if (!started) return try_next_address(started.error());
  socket_ = std::move(*started);
  when_writable(&TcpClient::on_connected);
  after(connect_timeout, [this, connection = connection_] {
    if (connection != connection_ || state_ != State::connecting) return;
    try_next_address(
        {Code::unavailable, fmt::format("cannot connect to {}: no answer", address_.text())});
  });
}

void TcpClient::when_writable(void (TcpClient::*step)()) {
  reactor_.when(Reactor::Event::writable, socket_.get(),
                later([this, step, connection = connection_] {
                  if (connection == connection_) (this->*step)();
                }));
}

void TcpClient::on_connected() {
  errno = socket_error(socket_.get());
  if (errno != 0) return try_next_address(os_error("cannot connect to " + address_.text()));
  SocketAddress own;
  SocketAddress peer;
  if (::getpeername(socket_.get(), peer.get(), &peer.size) != 0) {
    return when_writable(&TcpClient::on_connected);
  }
  // Dialling a closed local port can connect a socket to itself, which would swallow the events.
  if (::getsockname(socket_.get(), own.get(), &own.size) == 0 && own.numeric() == peer.numeric()) {
    errno = ECONNREFUSED;
    return try_next_address(os_error("cannot connect to " + address_.text()));
  }
  state_ = State::connected;
  sent_bytes_ = taken_bytes_ = 0;
  progress_at_ = now();
  if (tls_context_) tls_.emplace(*tls_context_, address_.host);
  if (owed_) {
    Write& again =
        unsent_.emplace_front(Write{.done = Reply<>([](const Result<>&) {}), .repeat = true});
    for (const Kept& kept : kept_) again.lines.blocks.emplace_back(kept.lines);
  }
  pump();
}

void TcpClient::pump() {
  if (state_ == State::closed && owed_) return connect();
  if (state_ != State::connected) return;
  if (idle()) {
    if (kept_.empty()) return;
    return check_peer() ? alarm_.ring_by(now() + watch_interval) : fail_all({});
  }
  if (const auto sound = check_peer().and_then([&] { return send(); }); !sound) {
    return fail_all(sound.error());
  }
  confirm();
  if (now() - progress_at_ > timeout_) {
    owed_ = !kept_.empty();
    return fail_all({Code::unavailable, fmt::format("{} has taken no data for {}", address_.text(),
                                                    format_duration(timeout_))});
  }
  const bool stalled = now() - progress_at_ > stall_time;
  if (stalled) {
    probe().stuck(
        {Code::unavailable, fmt::format("{} is connected, but takes no data", address_.text())});
  }
  alarm_.ring_by(now() + (idle() ? watch_interval : stalled ? 200ms : confirm_interval));
}

Failure TcpClient::lost() {
  // A peer that had closed the connection in order gives EPIPE, and has read all that it took.
  owed_ = owed_ || (errno != 0 && errno != EPIPE && !kept_.empty());
  return fail(os_error("lost the connection to " + address_.text()));
}

Result<> TcpClient::decrypt(std::string_view bytes) {
  const bool was_established = tls_->established();
  std::string ignored;
  if (const Result<> read = tls_->receive(bytes, ignored); !read) {
    owed_ = !kept_.empty();
    return fail(read.error().within(address_.text()));
  }
  // In TLS 1.3 the server checks us after our handshake has ended. Then most send a ticket.
  doubted_until_ = was_established ? now() : now() + certificate_check_time;
  return {};
}

Result<> TcpClient::check_peer() {
  std::array<char, 16 * kib> bytes{};
  ssize_t got = ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
  // Twice, since a TLS peer says goodbye before it hangs up.
  for (int turn = 0; turn < 2 && got > 0 && tls_; ++turn) {
    WEIR_TRY(decrypt({bytes.data(), static_cast<size_t>(got)}));
    if (turn == 0) got = ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
  }
  if (got > 0 || (got < 0 && errno == EAGAIN)) return {};
  if (got == 0 && tls_ && !tls_->established())
    return fail(Code::unavailable, address_.text() + " hung up; does that port use TLS?");
  // A peer may close its sending side and go on reading. One that is gone answers data with a
  // reset.
  if (got == 0) errno = socket_error(socket_.get());
  if (errno == 0 && !idle()) return {};
  return lost();
}

Result<size_t> TcpClient::put(std::string_view bytes, int flags) {
  const ssize_t taken = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | flags);
  if (taken < 0 && errno != EAGAIN) return lost();
  const auto count = static_cast<size_t>(std::max<ssize_t>(taken, 0));
  sent_bytes_ += count;
  if (count < bytes.size()) when_writable(&TcpClient::pump);
  return count;
}

Result<bool> TcpClient::put_encrypted() {
  if (tls_) tls_->take_output(encrypted_);
  if (encrypted_.empty()) return true;
  WEIR_LET(count, put(encrypted_, 0));
  return encrypted_.erase(0, count).empty();
}

Result<> TcpClient::send() {
  // From the front, since each one that is dropped may abandon those behind it.
  for (Write& write : unsent_) {
    if (write.started || !write.attempt.abandoned()) continue;
    probe().set_backlog(backlog_ -= {write.lines.count, write.lines.bytes});
    write.done = {};
  }
  std::erase_if(unsent_, [](const Write& write) { return !write.done; });
  WEIR_LET(open, put_encrypted());
  if (!open || (tls_ && !tls_->established())) return {};
  while (!unsent_.empty()) {
    Write& next = unsent_.front();
    for (next.started = true; next.next_block < next.lines.blocks.size();) {
      const std::string_view rest = next.lines.blocks[next.next_block].substr(next.block_offset);
      if (rest.empty()) {
        ++next.next_block;
        next.block_offset = 0;
      } else if (tls_) {
        WEIR_TRY(tls_->send(rest.substr(0, encrypted_at_once)));
        next.block_offset += std::min(rest.size(), encrypted_at_once);
        WEIR_LET(all_out, put_encrypted());
        if (!all_out) return {};
      } else {
        WEIR_LET(count, put(rest, next.next_block + 1 < next.lines.blocks.size() ? MSG_MORE : 0));
        next.block_offset += count;
        if (count < rest.size()) return {};
      }
    }
    next.end = sent_bytes_;
    unconfirmed_.push_back(std::move(next));
    unsent_.pop_front();
  }
  return {};
}

void TcpClient::confirm() {
  int untaken = 0;
  if (::ioctl(socket_.get(), SIOCOUTQ, &untaken) != 0) return;
  if (const uint64_t taken = sent_bytes_ - static_cast<uint64_t>(untaken); taken > taken_bytes_) {
    taken_bytes_ = taken;
    progress_at_ = now();
    probe().unstuck();
  }
  for (Write& write : unconfirmed_) {
    if (write.end > taken_bytes_) break;
    if (!write.taken_at) write.taken_at = now();
  }
  if (now() < doubted_until_) return;
  const bool flowing = untaken == 0 && unsent_.empty();
  while (!unconfirmed_.empty() && unconfirmed_.front().taken_at) {
    Write& oldest = unconfirmed_.front();
    const bool read = taken_bytes_ - oldest.end >= unread_bytes;
    if (!read && !(flowing && now() - *oldest.taken_at >= quiet_time)) break;
    // A repeat is not kept in turn, or a peer that always ends with a reset would get it for ever.
    if (read || oldest.repeat) {
      kept_.clear();
      kept_bytes_ = 0;
      owed_ = false;
    } else {
      keep(oldest.lines);
    }
    const Flow flow{oldest.lines.count, oldest.lines.bytes};
    probe().passed(flow);
    probe().set_backlog(backlog_ -= flow);
    oldest.done({});
    unconfirmed_.pop_front();
  }
}

void TcpClient::keep(const Lines& lines) {
  const Credit& budget = runtime().memory().delivery;
  std::string text;
  for (const std::string_view block : lines.blocks) text += block;
  kept_bytes_ += text.size();
  Credit::Grant grant = budget.take(text.size() + sizeof(Kept));
  kept_.push_back({std::move(text), std::move(grant)});
  const uint64_t most = budget.used() < budget.limit() / 2 ? unread_bytes : least_kept_bytes;
  while (kept_bytes_ > most) {
    std::string& oldest = kept_.front().lines;
    const size_t excess_end = oldest.rfind('\n', kept_bytes_ - most - 1);
    if (excess_end == std::string::npos) break;
    kept_bytes_ -= excess_end + 1;
    oldest = oldest.substr(excess_end + 1);
    kept_.front().grant = budget.take(oldest.size() + sizeof(Kept));
    if (oldest.empty()) kept_.pop_front();
  }
}

void TcpClient::fail_all(const Error& error) {
  for (auto* writes : {&unconfirmed_, &unsent_}) {
    for (Write& write : std::exchange(*writes, {})) {
      write.done(fail(Code::unavailable, error.message));
    }
  }
  // A reset, so that the peer does not take half a line for the last one.
  const linger at_once{1, 0};
  if (socket_) ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
  socket_ = {};
  tls_.reset();
  encrypted_.clear();
  state_ = State::closed;
  ++connection_;
  probe().set_backlog(backlog_ = {});
  if (!owed_) {
    kept_.clear();
    kept_bytes_ = 0;
    return probe().unstuck();
  }
  probe().stuck({Code::unavailable,
                 address_.text() + " went away with lines unread, which wait to be sent again"});
  alarm_.ring_by(now() + watch_interval);
}

Details TcpClient::inspect() const {
  return {{"address", address_.text()},
          {"connected", state_ == State::connected ? "yes" : "no"},
          {"writes unconfirmed", std::to_string(unsent_.size() + unconfirmed_.size())}};
}

}  // namespace weir
