#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

/// Weir's C++ client: a producer and a consumer that reconnect and carry on by themselves.
namespace weir::client {

/// All that the client throws.
class Error : public std::runtime_error {
 public:
  Error(const std::string& message, bool retryable)
      : runtime_error(message), retryable_(retryable) {}

  /// True if the client ran out of patience, and false if what was asked can never succeed.
  [[nodiscard]] bool retryable() const { return retryable_; }

 private:
  bool retryable_;
};

/// The events have gone to another member of the group. The consumer can go on.
class LeaseLost : public Error {
 public:
  explicit LeaseLost(const std::string& message) : Error(message, true) {}
};

enum class Kind : uint8_t { log, metric, span, tree, record };

using Time = std::chrono::time_point<std::chrono::system_clock, std::chrono::nanoseconds>;
using Value = std::variant<std::string, int64_t, double, bool>;
using Attributes = std::vector<std::pair<std::string, Value>>;

struct Event {
  std::string_view body;
  Attributes attributes = {};
  std::optional<Time> time = {};  ///< Now, to the millisecond, if not given.
  Kind kind = Kind::log;
};

/// What `WEIR_NODE`, `WEIR_TOKEN` and `WEIR_CA` say. Without the first, 127.0.0.1:7400.
std::vector<std::string> default_nodes();
std::string default_token();
std::string default_ca();

struct ConnectionOptions {
  /// HOST:PORT of one or more nodes, tried in turn.
  std::vector<std::string> nodes = default_nodes();

  /// How long to go on retrying without any success. For ever if not given.
  std::optional<std::chrono::milliseconds> give_up_after = {};

  /// Told the cause whenever something is to be retried. Called on a thread of the client's.
  std::function<void(const std::string& cause)> on_retry = {};

  std::string token = default_token();

  /// A PEM file of authorities. With it the client uses TLS, and checks the node's certificate.
  std::string ca = default_ca();

  /// Use TLS also without `ca`, and then trust the system's authorities.
  bool tls = false;
};

struct ProducerOptions {
  std::string stream;
  ConnectionOptions connection = {};

  /// `send` blocks while this much is unacknowledged.
  size_t buffer_bytes = size_t{8} << 20U;
};

/// Publishes events in order, each stored once however often it has to be sent. Thread-safe. All
/// producers of a process share one background thread.
class Producer {
 public:
  /// Connects in the background.
  explicit Producer(ProducerOptions options);
  Producer(Producer&& other) noexcept;
  Producer& operator=(Producer&& other) noexcept;

  /// Does not wait: events that `flush` has not covered may or may not be stored.
  ~Producer();

  /// Copies the event and returns. Throws for an event that is known to be over the node's size
  /// limit, which leaves the producer usable, and once the producer has given up.
  void send(const Event& event);
  void send(std::string_view body) { send(Event{body}); }

  /// As `send`, but where that would wait, it leaves the event out and returns false.
  bool try_send(const Event& event);

  /// Waits until everything sent so far is on the node's disk. Throws if the producer has given up,
  /// and once after events were left out for their size.
  void flush();

  /// As `flush`, but returns false once this much time has passed.
  bool flush(std::chrono::milliseconds patience);

  /// How many events are on the node's disk. They are the first that were sent.
  [[nodiscard]] uint64_t acknowledged() const;

  /// How many were accepted and will never be acknowledged: those that turned out to be over the
  /// node's size limit, and all that were waiting when the producer gave up.
  [[nodiscard]] uint64_t left_out() const;

  /// The node's size limit. Waits for the first connection.
  [[nodiscard]] size_t max_event_size() const;

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

struct ConsumerOptions {
  std::string stream;
  ConnectionOptions connection = {};

  /// Keeps the position in the mesh under this name. Without `from`, consumers of one group share
  /// the stream: each event goes to one of them, and to another if that one does not commit it.
  std::string group = {};

  /// "earliest", "latest", an offset, an RFC 3339 time, or a time ago such as "-10m". If empty, the
  /// group's position, else the earliest.
  std::string from = {};

  /// Whether to wait for new events, or to end at what is stored now.
  bool follow = true;
  /// "local", "merged" or "mirror". If empty, the merged stream if there is one, from the nearest
  /// copy.
  std::string tier = {};
  /// A time or a time ago. It ends at the first batch that was stored at or after it.
  std::string until = {};
  /// About the most that one `poll` returns, and exactly the most records; 0 for any number.
  size_t batch_bytes = size_t{2} << 20U;
  size_t batch_records = 0;
  /// A member that does not poll for this long loses what it has not committed.
  std::chrono::milliseconds lease = std::chrono::seconds(30);
};

/// An event as read. Its views are valid until the next `poll`.
struct Record {
  uint32_t partition = 0;
  uint64_t epoch = 0;
  uint64_t offset = 0;
  Time time;
  Kind kind = Kind::log;
  std::string_view body;
  std::string_view encoded_attributes;  ///< Opaque; `attributes` reads it.

  [[nodiscard]] Attributes attributes() const;
};

/// Offsets `first` up to `end`, which cannot be read.
struct Gap {
  uint32_t partition = 0;
  uint64_t first = 0;
  uint64_t end = 0;
  bool damaged = false;  ///< Lost to damage, rather than purged by retention.
};

struct Polled {
  std::vector<Record> records;
  std::vector<Gap> gaps;
  bool ended = false;  ///< Without `follow`: there is nothing more.
};

/// Reads a stream at its own pace, each partition in order, with no gap or repeat across
/// reconnects. For one thread at a time.
class Consumer {
 public:
  explicit Consumer(ConsumerOptions options);
  Consumer(Consumer&& other) noexcept;
  Consumer& operator=(Consumer&& other) noexcept;
  ~Consumer();

  /// The next events, but no more than `max_records`; none if `wait` passes first. A connection
  /// attempt may take it past `wait`.
  const Polled& poll(std::chrono::milliseconds wait, size_t max_records = SIZE_MAX);

  /// Stores the group's position, just after all that `poll` has returned. Throws `LeaseLost` if
  /// some of that has since gone to another member.
  void commit();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace weir::client
