#include "nodes/rpc/guarded_stream.hpp"

#include <fmt/core.h>

namespace weir::rpc {
namespace {

constexpr size_t small_message_bytes = 16 * kib;

/// How long each piece of a large message may take, since others may be waiting for its credit.
constexpr kj::Duration message_timeout = 60 * kj::SECONDS;

/// Cap'n Proto reads a message's body in one call, and touches its memory no sooner. The credit for
/// it doubles as it arrives, so a client that only claims a large message takes none from others.
class MeteredSocket final : public kj::AsyncIoStream {
 public:
  MeteredSocket(kj::AsyncIoStream& socket, const Session& session)
      : socket_(socket), session_(session) {}

  kj::Promise<size_t> tryRead(void* buffer, size_t least, size_t most) override {
    if (least <= small_message_bytes) return socket_.tryRead(buffer, least, most);
    // A stranger gets no credit. Its hello may still be on its way to being answered, though.
    const bool known = session_.node.gate.check(session_.credential).has_value();
    waits_as_stranger_ = known ? 0 : waits_as_stranger_ + 1;
    if (waits_as_stranger_ > 100) {
      return kj::Exception(kj::Exception::Type::DISCONNECTED, "", 0, kj::str("a token is needed"));
    }
    if (!known) return pause().then([=, this] { return tryRead(buffer, least, most); });
    return read_piece({static_cast<kj::byte*>(buffer), least}, 0, small_message_bytes);
  }

  kj::Promise<void> write(const void* buffer, size_t size) override {
    return socket_.write(buffer, size);
  }
  kj::Promise<void> write(kj::ArrayPtr<const kj::ArrayPtr<const kj::byte>> pieces) override {
    return socket_.write(pieces);
  }
  kj::Promise<void> whenWriteDisconnected() override { return socket_.whenWriteDisconnected(); }
  void shutdownWrite() override { socket_.shutdownWrite(); }

 private:
  using Body = kj::ArrayPtr<kj::byte>;

  kj::Promise<void> pause() { return session_.timer.afterDelay(2 * kj::MILLISECONDS); }

  kj::Promise<size_t> read_piece(Body body, size_t have, size_t wanted) {
    return session_.timer
        .timeoutAfter(message_timeout, socket_.tryRead(body.begin() + have, wanted, wanted))
        .then([=, this](size_t got) -> kj::Promise<size_t> {
          if (got < wanted || have + got == body.size()) return have + got;
          return read_on(body, have + got);
        });
  }

  kj::Promise<size_t> read_on(Body body, size_t have) {
    const size_t rest = body.size() - have;
    if (session_.inbound.available() > 0) {
      const size_t wanted = std::min(rest, have);
      return read_piece(body, have, wanted).attach(session_.inbound.take(wanted));
    }
    // Unfinished messages may have all the credit, so one at a time may finish beyond it.
    if (session_.overdraft.available() == 0)
      return pause().then([=, this] { return read_on(body, have); });
    return read_piece(body, have, rest)
        .attach(session_.inbound.take(rest), session_.overdraft.take(1));
  }

  kj::AsyncIoStream& socket_;
  int waits_as_stranger_ = 0;
  const Session& session_;
};

class GuardedStream final : public capnp::MessageStream {
 public:
  GuardedStream(kj::AsyncIoStream& socket, const Session& session)
      : socket_(socket, session), inner_(socket_), session_(session) {}

  using Incoming = kj::Promise<kj::Maybe<capnp::MessageReaderAndFds>>;

  Incoming tryReadMessage(kj::ArrayPtr<kj::AutoCloseFd> descriptors, capnp::ReaderOptions options,
                          kj::ArrayPtr<capnp::word> scratch) override {
    // What a message may hold besides one event of the largest size.
    constexpr uint64_t allowance_bytes = 1 * mib;
    // It is checked against a message's header, before its body is allocated.
    options.traversalLimitInWords =
        (session_.node.max_event_bytes + allowance_bytes) / sizeof(capnp::word);
    return session_.when_writable([=, this]() -> Incoming {
      return inner_.tryReadMessage(descriptors, options, scratch)
          .catch_([this](kj::Exception&& exception) -> Incoming {
            if (exception.getType() == kj::Exception::Type::DISCONNECTED) {
              return std::move(exception);
            }
            const std::string cause = describe(exception);
            session_.node.probe.error(
                {Code::invalid,
                 fmt::format("closed the connection from {}: {}", session_.peer, cause)});
            return kj::Exception(kj::Exception::Type::FAILED, "", 0, kj::str(cause));
          });
    });
  }

  kj::Promise<void> writeMessage(
      kj::ArrayPtr<const int> descriptors,
      kj::ArrayPtr<const kj::ArrayPtr<const capnp::word>> segments) override {
    return inner_.writeMessage(descriptors, segments);
  }
  kj::Promise<void> writeMessages(
      kj::ArrayPtr<kj::ArrayPtr<const kj::ArrayPtr<const capnp::word>>> messages) override {
    return inner_.writeMessages(messages);
  }
  kj::Maybe<int> getSendBufferSize() override { return nullptr; }
  kj::Promise<void> end() override { return inner_.end(); }

 private:
  [[nodiscard]] std::string describe(const kj::Exception& exception) const {
    if (exception.getType() == kj::Exception::Type::OVERLOADED) {
      return "it stopped in the middle of a message";
    }
    if (std::string_view(exception.getDescription().cStr()).find("too large") ==
        std::string_view::npos) {
      return "malformed frame: it is not a Cap'n Proto message";
    }
    return fmt::format(
        "malformed or oversized frame: it claims more than the size limit of {} "
        "(node.max_event_size)",
        format_size(session_.node.max_event_bytes));
  }

  MeteredSocket socket_;
  capnp::AsyncIoMessageStream inner_;
  const Session& session_;
};

}  // namespace

kj::Own<capnp::MessageStream> guard(kj::AsyncIoStream& socket, const Session& session) {
  return kj::heap<GuardedStream>(socket, session);
}

}  // namespace weir::rpc
