#include "actors/plugins/receivers/tcp_server.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "actors/io/socket.hpp"

namespace weir {
namespace {

/// An unfinished line above this size is long.
constexpr size_t short_line_bytes = 4 * kib;

/// How long a connection whose line hardly grows may keep others from their long lines.
constexpr Duration longest_turn = 10s;

/// Reads before other messages, such as acknowledgements, get their turn.
constexpr int reads_per_turn = 4;

}  // namespace

void TcpServer::boot(Reply<> done) {
  for (const auto& [path, window] : settings_.receivers) {
    const auto send = [receiver = runtime().directory().ref<protocol::Receiver>(path)](
                          const TcpPort::Unstored& item, const Attempt& attempt, Reply<> stored) {
      receiver.tell(&protocol::Receiver::submit, item.submission, attempt, std::move(stored));
    };
    const auto retire = [this](const TcpPort::Unstored& item) {
      if (item.grant.use_count() > 1) return;
      probe().passed(flow_of(*item.submission.events.front()));
      unstored_events_ -=
          std::min<uint64_t>(unstored_events_, item.submission.events.front()->count());
    };
    outboxes_
        .emplace_back(
            *this, send, retire,
            [this] {
              seal_due_ = true;
              pump();
            },
            window)
        .send_due();
  }
  for (const auto& [id, connection] : port_.connections) readable_.push_back(id);
  accept();
  pump();
  done({});
}

void TcpServer::accept() {
  while (!closed_) {
    SocketAddress peer;
    // Being at `max_connections` is reported like being out of descriptors.
    errno = EMFILE;
    Descriptor socket(
        port_.connections.size() < settings_.max_connections
            ? ::accept4(port_.listener.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC)
            : -1);
    if (!socket && errno == EAGAIN) {
      return settings_.reactor->when(Reactor::Event::readable, port_.listener.get(),
                                     later([this] { accept(); }));
    }
    if (!socket && errno == ECONNABORTED) continue;
    if (!socket) {
      // Callers wait in the kernel's queue meanwhile, and lose nothing.
      probe().error(os_error(
          fmt::format("cannot accept more than {} connections", port_.connections.size())));
      return after(100ms, [this] { accept(); });
    }
    SocketStream stream(socket.get(), settings_.tls);
    Connection connection{std::move(socket),
                          std::move(stream),
                          peer.numeric().text(),
                          {},
                          {settings_.max_event_bytes, LineSplitter::Overlong::refuse}};
    connection.attributes.add("peer", connection.peer);
    port_.connections.emplace(port_.next_connection, std::move(connection));
    await_data(port_.next_connection++);
  }
}

void TcpServer::await_data(uint64_t id, Reactor::Event event) {
  settings_.reactor->when(event, port_.connections.at(id).socket.get(), later([this, id] {
                            readable_.push_back(id);
                            pump();
                          }));
}

void TcpServer::pump() {
  const auto can_read = [&] {
    return !closed_ && !readable_.empty() && port_.credit.available() > 0;
  };
  for (int reads = 0; reads < reads_per_turn && can_read(); ++reads) {
    const uint64_t id = readable_.front();
    readable_.pop_front();
    if (port_.connections.contains(id) && may_continue_line(id)) read(id);
  }
  // Small amounts gather for as long as the store is busy with the last.
  const bool more = can_read();
  if (all_stored() || (seal_due_ && !more)) {
    seal_due_ = false;
    for (auto& [key, shard] : port_.shards) seal(key, shard);
  }
  probe().set_backlog({unstored_events_, port_.credit.used()});
  if (!more || std::exchange(pump_scheduled_, true)) return;
  defer([this] {
    pump_scheduled_ = false;
    pump();
  });
}

void TcpServer::read(uint64_t id) {
  Connection& connection = port_.connections.at(id);
  const bool long_line = connection.partial.size() > short_line_bytes;
  const size_t kept = long_line ? 0 : connection.partial.size();
  const size_t wanted =
      crowded() && !long_line ? short_line_bytes + 1 - kept : Payload::target_bytes;
  if (buffer_.empty()) buffer_.resize(short_line_bytes + Payload::target_bytes);
  connection.partial.copy(buffer_.data(), kept);
  const auto [got, obstacle] = connection.stream.read({&buffer_[kept], wanted});
  if (got == 0) return on_obstacle(id, obstacle);
  const std::string_view input(buffer_.data(), kept + got);
  if (long_line) {
    port_.partial_bytes += input.size();
    connection.partial.append(input);
  }
  take_lines(id, long_line ? connection.partial : input, LineSplitter::Rest::wait);
  readable_.push_back(id);
}

void TcpServer::on_obstacle(uint64_t id, SocketStream::Obstacle obstacle) {
  using Obstacle = SocketStream::Obstacle;
  if (obstacle == Obstacle::until_readable) return await_data(id);
  if (obstacle == Obstacle::until_writable) return await_data(id, Reactor::Event::writable);
  if (const Connection& connection = port_.connections.at(id);
      !connection.stream.tls_failure().empty()) {
    probe().error({Code::denied, fmt::format("TLS with {} failed: {}", connection.peer,
                                             connection.stream.tls_failure())});
  }
  close(id, obstacle == Obstacle::ended ? LineSplitter::Rest::finish : LineSplitter::Rest::force);
}

void TcpServer::take_lines(uint64_t id, std::string_view input, LineSplitter::Rest rest) {
  Connection& connection = port_.connections.at(id);
  const uint64_t key = id % settings_.partitions;
  TcpPort::Shard& shard = port_.shards[key];
  shard.last_connection = id;
  const Event like{EventKind::log, runtime().wall(), connection.attributes.view()};
  const size_t consumed = connection.splitter.split(input, rest, like, shard.builder);
  if (consumed > 0 || input.data() != connection.partial.data()) {
    port_.partial_bytes -= connection.partial.size();
    std::string(input.substr(consumed)).swap(connection.partial);
    port_.partial_bytes += connection.partial.size();
  }
  connection.partial_grant = runtime().memory().intake.take(connection.partial.size());
  if (const uint64_t refused = connection.splitter.take_refused().size(); refused > 0) {
    probe().discarded(refused);
    probe().error({Code::invalid,
                   fmt::format("a line from {} is too large and was refused: the size limit is {} "
                               "(node.max_event_size)",
                               connection.peer, format_size(settings_.max_event_bytes))});
  }
  // Reads end mid-line, so insisting on the full size would double every other batch.
  if (shard.builder.full() || shard.builder.size() > Payload::target_bytes * 3 / 4) {
    seal(key, shard);
  }
  if (long_line_turn_ == id && connection.partial.size() <= short_line_bytes) review_long_lines();
}

void TcpServer::close(uint64_t id, LineSplitter::Rest rest) {
  take_lines(id, port_.connections.at(id).partial, rest);
  port_.partial_bytes -= port_.connections.at(id).partial.size();
  port_.connections.erase(id);
  if (long_line_turn_ == id) review_long_lines();
}

void TcpServer::seal(uint64_t key, TcpPort::Shard& shard) {
  if (shard.builder.empty()) return;
  if (shard.producer == Id()) shard.producer = runtime().random().id();
  const PayloadPtr events = shard.builder.finish();
  const TcpPort::Unstored item{
      {.events = {events},
       .producer = shard.producer,
       .first_sequence = shard.next_sequence,
       .partition = key,
       .connection = shard.last_connection,
       .alone = true},
      std::make_shared<Credit::Grant>(port_.credit.take(events->memory_bytes()))};
  shard.next_sequence += events->count();
  unstored_events_ += events->count();
  probe().took(flow_of(*events));
  probe().show(events);
  for (auto& outbox : outboxes_) outbox.push(item, events->memory_bytes());
}

bool TcpServer::all_stored() const {
  return std::ranges::all_of(outboxes_, [](const auto& outbox) { return outbox.empty(); });
}

bool TcpServer::crowded() const { return port_.partial_bytes > settings_.max_event_bytes; }

bool TcpServer::may_continue_line(uint64_t id) {
  if (!crowded() || port_.connections.at(id).partial.size() <= short_line_bytes) return true;
  if (!long_line_turn_) {
    long_line_turn_ = id;
    turn_bytes_ = port_.connections.at(id).partial.size();
    turn_grew_at_ = now();
  }
  if (long_line_turn_ == id) return true;
  awaiting_turn_.push_back(id);
  turn_alarm_.ring_by(now() + 1s);
  return false;
}

void TcpServer::review_long_lines() {
  const auto holder =
      long_line_turn_ ? port_.connections.find(*long_line_turn_) : port_.connections.end();
  const bool holding =
      holder != port_.connections.end() && holder->second.partial.size() > short_line_bytes;
  if (holding && holder->second.partial.size() > turn_bytes_ + short_line_bytes) {
    turn_bytes_ = holder->second.partial.size();
    turn_grew_at_ = now();
  }
  const bool stalled = holding && now() - turn_grew_at_ > longest_turn &&
                       port_.credit.available() > 0 &&
                       holder->second.stream.unread_bytes() < short_line_bytes;
  if (holding && crowded() && !stalled) return turn_alarm_.ring_by(now() + 1s);
  long_line_turn_.reset();
  if (stalled && !awaiting_turn_.empty()) {
    probe().error({Code::invalid, fmt::format("{} stalled in a long line, which was cut there",
                                              holder->second.peer)});
    take_lines(holder->first, holder->second.partial, LineSplitter::Rest::force);
  }
  // From each end by turns, so that a crowd of stalled ones does not keep a newcomer waiting.
  readable_.insert(readable_.end(), awaiting_turn_.rbegin(), awaiting_turn_.rend());
  awaiting_turn_.clear();
  defer([this] { pump(); });
}

void TcpServer::drain(Instant deadline, Reply<> done) {
  // What clients have sent already is worth waiting for; one that never stops is not.
  context().cell().set_paused(false);
  const Instant stop_reading = now() + (deadline - now()) / 3;
  accept();
  for (const auto& [id, connection] : port_.connections) readable_.push_back(id);
  pump();
  const auto busy = [this, stop_reading] {
    if (!closed_ && (readable_.empty() || now() >= stop_reading)) {
      closed_ = true;
      while (!port_.connections.empty()) {
        close(port_.connections.begin()->first, LineSplitter::Rest::force);
      }
      for (auto& [key, shard] : port_.shards) seal(key, shard);
    }
    return !closed_ || !all_stored();
  };
  finish_while(busy, 1s, deadline, std::move(done));
}

Details TcpServer::inspect() const {
  return {{"connections", std::to_string(port_.connections.size())},
          {"unfinished lines", format_size(port_.partial_bytes)},
          {"receivers", std::to_string(outboxes_.size())}};
}

}  // namespace weir
