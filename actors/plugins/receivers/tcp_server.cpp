#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <deque>
#include <map>

#include "actors/io/acceptor.hpp"
#include "actors/io/socket.hpp"
#include "actors/io/socket_stream.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/receivers/pipe_binding.hpp"
#include "actors/runtime/outbox.hpp"
#include "messages/base/log.hpp"
#include "messages/codecs/text/lines.hpp"

namespace weir {
namespace {

constexpr uint64_t window_bytes = 4 * mib;
constexpr uint64_t default_max_connections = 10'000;

/// An unfinished line above this size is long.
constexpr size_t short_line_bytes = 4 * kib;

/// How long a connection whose line hardly grows may keep others from their long lines.
constexpr Duration longest_turn = 10s;

/// Reads before other messages, such as acknowledgements, get their turn.
constexpr int reads_per_turn = 4;

/// All that a TCP server must not lose: its sockets, and what it has read from them and not yet
/// stored. Plain TCP cannot ask for anything again, so this outlives crashes and reloads.
struct TcpPort {
  struct Connection {
    Descriptor socket;
    SocketStream stream;
    std::string peer;
    AttributeList attributes;
    LineSplitter splitter;
    std::string partial;  ///< The start of a line.
    Credit::Grant partial_grant;
  };

  /// The lines of the connections that go to one partition, numbered as one producer's.
  struct Shard {
    Id producer;
    uint64_t next_sequence = 0;
    PayloadBuilder builder;
    uint64_t last_connection = 0;
  };

  struct Unstored {
    Submission submission;
    std::shared_ptr<Credit::Grant> grant;  ///< One for all the pipes that it goes to.
  };

  /// What one receiver has yet to store. It follows the receiver to another port.
  using Backlog = ResendWindow<Unstored>;

  Descriptor listener;
  Credit credit;
  std::map<uint64_t, Connection> connections;
  uint64_t next_connection = 0;
  uint64_t partial_bytes = 0;
  std::map<uint64_t, Shard> shards;
};

/// Reads lines from every connection to one port, and submits them to each pipe that listens there.
/// It reads only against credit, so a pipe that is full pushes back through TCP.
class TcpServer final : public Actor {
 public:
  struct Settings {
    std::shared_ptr<TcpPort> port;
    Reactor* reactor = nullptr;
    std::map<std::string, std::shared_ptr<TcpPort::Backlog>> receivers;  ///< By path.
    uint32_t partitions = 1;
    uint64_t max_event_bytes = 0;
    uint64_t max_connections = 0;
    std::optional<TlsContext> tls;  ///< For new connections.
  };

  TcpServer(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)), port_(*settings_.port) {}

  void boot(Reply<> done) override {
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
                submit_due_ = true;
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

  void drain(Instant deadline, Reply<> done) override {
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
        for (auto& [key, shard] : port_.shards) submit(key, shard);
      }
      return !closed_ || !all_stored();
    };
    finish_while(busy, 1s, deadline, std::move(done));
  }

  [[nodiscard]] Details inspect() const override {
    return {{"connections", std::to_string(port_.connections.size())},
            {"unfinished lines", format_size(port_.partial_bytes)},
            {"receivers", std::to_string(outboxes_.size())}};
  }

 private:
  using Connection = TcpPort::Connection;
  using Obstacle = SocketStream::Obstacle;

  void accept() {
    while (!closed_) {
      auto next = port_.connections.size() < settings_.max_connections
                      ? accept_next(port_.listener.get())
                      : fail(Code::full, "cannot accept more than {} connections (max_connections)",
                             port_.connections.size());
      if (!next) {
        // Callers wait in the kernel's queue meanwhile, and lose nothing.
        probe().error(next.error());
        return after(accept_pause, [this] { accept(); });
      }
      auto& caller = *next;
      if (!caller) {
        return settings_.reactor->when(Reactor::Event::readable, port_.listener.get(),
                                       later([this] { accept(); }));
      }
      SocketStream stream(caller->socket.get(), settings_.tls);
      Connection connection{std::move(caller->socket),
                            std::move(stream),
                            caller->peer.text(),
                            {},
                            {settings_.max_event_bytes, LineSplitter::Overlong::refuse}};
      connection.attributes.add("peer", connection.peer);
      port_.connections.emplace(port_.next_connection, std::move(connection));
      await_data(port_.next_connection++, Obstacle::until_readable);
    }
  }

  void await_data(uint64_t id, Obstacle obstacle) {
    port_.connections.at(id).stream.await(*settings_.reactor, obstacle, later([this, id] {
      readable_.push_back(id);
      pump();
    }));
  }

  void on_obstacle(uint64_t id, Obstacle obstacle) {
    if (obstacle < Obstacle::ended) return await_data(id, obstacle);
    if (const Connection& connection = port_.connections.at(id);
        !connection.stream.tls_failure().empty()) {
      probe().error({Code::denied, fmt::format("TLS with {} failed: {}", connection.peer,
                                               connection.stream.tls_failure())});
    }
    close(id, obstacle == Obstacle::ended ? LineSplitter::Rest::finish : LineSplitter::Rest::force);
  }

  void pump() {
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
    if (all_stored() || (submit_due_ && !more)) {
      submit_due_ = false;
      for (auto& [key, shard] : port_.shards) submit(key, shard);
    }
    probe().set_backlog({unstored_events_, port_.credit.used()});
    if (!more || std::exchange(pump_scheduled_, true)) return;
    defer([this] {
      pump_scheduled_ = false;
      pump();
    });
  }

  void read(uint64_t id) {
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

  void take_lines(uint64_t id, std::string_view input, LineSplitter::Rest rest) {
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
      probe().error(
          {Code::invalid,
           fmt::format("a line from {} is too large and was refused: the size limit is {} "
                       "(node.max_event_size)",
                       connection.peer, format_size(settings_.max_event_bytes))});
    }
    // Reads end mid-line, so insisting on the full size would double every other batch.
    if (shard.builder.full() || shard.builder.size() > Payload::target_bytes * 3 / 4) {
      submit(key, shard);
    }
    if (long_line_turn_ == id && connection.partial.size() <= short_line_bytes) review_long_lines();
  }

  void close(uint64_t id, LineSplitter::Rest rest) {
    take_lines(id, port_.connections.at(id).partial, rest);
    port_.partial_bytes -= port_.connections.at(id).partial.size();
    port_.connections.erase(id);
    if (long_line_turn_ == id) review_long_lines();
  }

  void submit(uint64_t key, TcpPort::Shard& shard) {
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

  /// Whether all unfinished lines together take more memory than one event may.
  [[nodiscard]] bool crowded() const { return port_.partial_bytes > settings_.max_event_bytes; }

  [[nodiscard]] bool all_stored() const {
    return std::ranges::all_of(outboxes_, [](const auto& outbox) { return outbox.empty(); });
  }

  bool may_continue_line(uint64_t id) {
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

  void review_long_lines() {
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

  Settings settings_;
  TcpPort& port_;
  std::deque<Outbox<TcpPort::Unstored>> outboxes_;
  std::deque<uint64_t> readable_;
  std::string buffer_;
  uint64_t unstored_events_ = 0;
  bool pump_scheduled_ = false;
  bool submit_due_ = false;
  bool closed_ = false;

  /// When long unfinished lines take too much memory, one connection at a time may add to its own.
  std::optional<uint64_t> long_line_turn_;
  size_t turn_bytes_ = 0;  ///< The length of its line when that last grew by much.
  Instant turn_grew_at_;
  std::deque<uint64_t> awaiting_turn_;
  Alarm turn_alarm_{*this, [this] { review_long_lines(); }};
};

/// Lines that nobody is left to store are lost, and that is never silent.
std::shared_ptr<TcpPort::Backlog> make_backlog(const std::string& receiver) {
  return {new TcpPort::Backlog(), [receiver](TcpPort::Backlog* backlog) {
            uint64_t lines = 0;
            backlog->rewind();
            backlog->send_due([&](uint64_t /*ticket*/, const TcpPort::Unstored& item) {
              lines += item.submission.events.front()->count();
            });
            if (lines > 0) {
              log::error("{} is gone, with {} lines that were read for it and not stored", receiver,
                         lines);
            }
            delete backlog;
          }};
}

Result<ActorSpec> make_tcp_server(const ServerPlan& plan, Wiring& wiring) {
  const Address address = plan.options["listen"].address();
  WEIR_LET(tls, server_tls(plan.options));
  WEIR_LET(pem_texts, read_pem_files(plan.options));
  const auto listen = [&]() -> Result<std::shared_ptr<TcpPort>> {
    WEIR_LET(listener, listen_on(address));
    return std::make_shared<TcpPort>(TcpPort{
        std::move(listener), wiring.services().runtime.memory().intake.window(window_bytes)});
  };
  WEIR_LET(port, wiring.retain<TcpPort>("tcp:" + address.text(), listen));
  std::map<std::string, std::shared_ptr<TcpPort::Backlog>> receivers;
  uint32_t partitions = 1;
  std::string paths;
  for (const auto& binding : plan.bindings) {
    const auto make = [&] { return make_backlog(binding->path); };
    receivers[binding->path] =
        wiring.retain<TcpPort::Backlog>("tcp backlog:" + binding->path, make).value();
    partitions = std::max(partitions, binding->pipe.partitions);
    paths += binding->path + ' ';
  }
  const Setting& most = plan.options["max_connections"];
  const TcpServer::Settings settings{
      port,       wiring.services().reactor,       receivers,
      partitions, wiring.limits().max_event_bytes, most ? most.number : default_max_connections,
      tls};
  return ActorSpec{.fingerprint = fmt::format("{} {} {} {}", paths, partitions,
                                              settings.max_connections, fingerprint_of(pem_texts)),
                   .factory = factory_of<TcpServer>(settings),
                   .drains_on_change = false};  // That would close its connections.
}

}  // namespace

Plugin tcp_server() {
  return {{.role = PluginRole::server,
           .name = "tcp",
           .summary = "A port for lines. Every pipe on it gets every line.",
           .options = {address_option("listen", "Where to listen.", mandatory), server_tls_option(),
                       count_option("max_connections", "Further callers wait to be accepted.",
                                    std::to_string(default_max_connections), {1})}},
          ServerMaker(make_tcp_server)};
}

}  // namespace weir
