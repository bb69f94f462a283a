#pragma once

#include <functional>
#include <memory>
#include <string>

#include "messages/base/address.hpp"

namespace weir {

/// The seam between two machines: messages of opaque bytes, in order. When the link breaks, any
/// number of the last messages are lost. Destroying it closes it. Thread-safe.
class Link {
 public:
  /// Called on any thread, one call at a time.
  struct Listener {
    std::function<void(std::string message)> on_message;
    std::function<void(const Error& cause)> on_break;
  };

  virtual ~Link() = default;
  /// What has come before this is kept for it.
  virtual void listen(Listener listener) = 0;
  virtual void send(std::string message) = 0;

  [[nodiscard]] virtual uint64_t unsent_bytes() const = 0;
  /// Counts parts of messages too, so that a long one on a slow line does not pass for silence.
  [[nodiscard]] virtual uint64_t received_bytes() const = 0;
};

/// Makes a node's links. Nothing in it blocks. Thread-safe.
class Network {
 public:
  using Acceptor = std::function<void(std::shared_ptr<Link> link, const std::string& from)>;

  virtual ~Network() = default;

  /// Replaces the acceptor. Without one, whoever dials is turned away.
  virtual void accept(Acceptor acceptor) = 0;

  /// A link to a cluster port. It can be sent on at once, and breaks if the dial fails.
  virtual std::shared_ptr<Link> dial(const Address& address) = 0;
  /// The same for a node that is known by its RPC address, as in `--join`.
  virtual std::shared_ptr<Link> dial_seed(const Address& address) = 0;

  /// Ends every link, and all that is asked of it later does nothing.
  virtual void close() = 0;
};

}  // namespace weir
