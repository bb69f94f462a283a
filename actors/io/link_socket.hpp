#pragma once

#include <atomic>
#include <deque>
#include <mutex>

#include "actors/io/socket_stream.hpp"
#include "messages/protocols/link.hpp"

namespace weir {

/// A link over a TCP connection. Each message has its size in front, and all go through mutual TLS
/// if there is a context. Whoever sends does the writing, as far as the socket takes it; the socket
/// loop writes the rest, and reads.
class LinkSocket final : public Link, public std::enable_shared_from_this<LinkSocket> {
 public:
  LinkSocket(Reactor& reactor, std::optional<TlsContext> tls)
      : reactor_(reactor), tls_(std::move(tls)) {}
  ~LinkSocket() override { close(); }

  /// Gives it its connection, or the reason why it has none.
  void attach(Result<Descriptor> socket, bool dialled);
  /// Ends it without a word to its listener.
  void close();
  [[nodiscard]] bool has_tls() const { return tls_.has_value(); }

  void listen(Listener listener) override;
  void send(std::string message) override;
  [[nodiscard]] uint64_t unsent_bytes() const override { return unsent_bytes_; }
  [[nodiscard]] uint64_t received_bytes() const override { return received_bytes_; }

 private:
  Task step(void (LinkSocket::*method)());
  void start_reading();
  void read();
  Result<> take(std::string_view bytes);
  void resume_writing();
  void write();
  [[nodiscard]] Error cause_of_end() const;
  void cut(const Error& cause);

  Reactor& reactor_;
  const std::optional<TlsContext> tls_;
  std::atomic<uint64_t> unsent_bytes_ = 0;
  std::atomic<uint64_t> received_bytes_ = 0;

  std::mutex mutex_;
  Descriptor socket_;
  std::optional<SocketStream> stream_;  ///< While it is connected.
  std::optional<Error> broken_;
  Listener listener_;

  std::deque<std::string> outgoing_;
  size_t written_bytes_ = 0;  ///< Of the first.
  bool write_blocked_ = false;
  std::string incoming_;                 ///< Of a size, or of the message behind it.
  std::optional<size_t> incoming_size_;  ///< Once the size is whole.
  bool greeted_ = false;
};

}  // namespace weir
