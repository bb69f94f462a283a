#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "actors/io/reactor.hpp"
#include "actors/io/socket_stream.hpp"
#include "actors/runtime/outbox.hpp"
#include "messages/base/file.hpp"
#include "messages/codecs/text/lines.hpp"
#include "messages/protocols/ingest.hpp"

namespace weir {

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

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

 private:
  using Connection = TcpPort::Connection;

  void accept();
  void await_data(uint64_t id, Reactor::Event event = Reactor::Event::readable);
  void on_obstacle(uint64_t id, SocketStream::Obstacle obstacle);
  void pump();
  void read(uint64_t id);
  void take_lines(uint64_t id, std::string_view input, LineSplitter::Rest rest);
  void close(uint64_t id, LineSplitter::Rest rest);
  void seal(uint64_t key, TcpPort::Shard& shard);
  /// Whether all unfinished lines together take more memory than one event may.
  [[nodiscard]] bool crowded() const;
  [[nodiscard]] bool all_stored() const;
  bool may_continue_line(uint64_t id);
  void review_long_lines();

  Settings settings_;
  TcpPort& port_;
  std::deque<Outbox<TcpPort::Unstored>> outboxes_;
  std::deque<uint64_t> readable_;
  std::string buffer_;
  uint64_t unstored_events_ = 0;
  bool pump_scheduled_ = false;
  bool seal_due_ = false;
  bool closed_ = false;

  /// When long unfinished lines take too much memory, one connection at a time may add to its own.
  std::optional<uint64_t> long_line_turn_;
  size_t turn_bytes_ = 0;  ///< The length of its line when that last grew by much.
  Instant turn_grew_at_;
  std::deque<uint64_t> awaiting_turn_;
  Alarm turn_alarm_{*this, [this] { review_long_lines(); }};
};

}  // namespace weir
