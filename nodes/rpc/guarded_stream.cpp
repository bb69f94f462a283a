#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include <memory>

#include "nodes/rpc/services.hpp"

namespace weir::rpc {
namespace {

constexpr size_t small_message_bytes = 16 * kib;

/// A large message must grow by this much in time, and sooner while others may wait for its credit.
constexpr size_t step_bytes = 128 * kib;
constexpr kj::Duration step_timeout = 60 * kj::SECONDS;
constexpr kj::Duration crowded_step_timeout = 2 * kj::SECONDS;
/// How long one that has credit may wait for more.
constexpr kj::Duration longest_wait_for_credit = 10 * kj::SECONDS;

using Body = kj::ArrayPtr<kj::byte>;

/// Gives the body's pages back, since the waiting messages have their own and would not reuse them.
kj::Exception abandon(Body body) {
  const auto page = static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  void* first = body.begin();
  if (size_t bytes = body.size(); std::align(page, page, first, bytes) != nullptr)
    ::madvise(first, bytes / page * page, MADV_DONTNEED);
  return {kj::Exception::Type::OVERLOADED, "", 0, kj::str("stalled")};
}

/// Cap'n Proto reads a message's body in one call, and touches its memory no sooner. The credit for
/// it doubles as it arrives, so a client that only claims a large message takes none from others.
class MeteredSocket final : public kj::AsyncIoStream {
 public:
  MeteredSocket(kj::AsyncIoStream& socket, const Session& session)
      : socket_(socket), session_(session) {}

  kj::Promise<size_t> tryRead(void* buffer, size_t least, size_t most) override {
    if (least <= small_message_bytes) return socket_.tryRead(buffer, least, most);
    // A client without a valid token gets no credit. Its hello may still be on its way to being
    // answered, though.
    const bool known = session_.node.authorizer.check(session_.credential).has_value();
    waits_for_token_ = known ? 0 : waits_for_token_ + 1;
    if (waits_for_token_ > 100) {
      return kj::Exception(kj::Exception::Type::DISCONNECTED, "", 0, kj::str("a token is needed"));
    }
    if (!known) return pause().then([=, this] { return tryRead(buffer, least, most); });
    return read_piece({static_cast<kj::byte*>(buffer), least}, 0,
                      session_.inbound.credit.available() > 0 ? small_message_bytes : 1 * kib);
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
  kj::Promise<void> pause() { return session_.timer.afterDelay(2 * kj::MILLISECONDS); }

  kj::Promise<size_t> fail_if_stalled(Body body, kj::Duration waited) {
    return session_.timer.afterDelay(crowded_step_timeout).then([=, this]() -> kj::Promise<size_t> {
      if (waited + crowded_step_timeout >= step_timeout || session_.inbound.credit.available() == 0)
        return abandon(body);
      return fail_if_stalled(body, waited + crowded_step_timeout);
    });
  }

  kj::Promise<size_t> read_piece(Body body, size_t have, size_t wanted) {
    const size_t step = std::min(wanted, step_bytes);
    return socket_.tryRead(body.begin() + have, step, step)
        .exclusiveJoin(fail_if_stalled(body, 0 * kj::SECONDS))
        .then([=, this](size_t got) -> kj::Promise<size_t> {
          if (got < step || have + got == body.size()) return have + got;
          return step < wanted ? read_piece(body, have + got, wanted - got)
                               : read_on(body, have + got);
        });
  }

  kj::Promise<size_t> read_on(Body body, size_t have, kj::Duration waited = 0 * kj::SECONDS) {
    InboundMemory& inbound = session_.inbound;
    std::unique_lock lock(inbound.mutex);
    const bool has_credit = inbound.credit.available() > 0;
    // Unfinished messages may have all the credit, so one at a time may finish beyond it.
    if (has_credit || inbound.overdraft.available() > 0) {
      const size_t wanted = std::min(body.size() - have, has_credit ? have : SIZE_MAX);
      auto grants =
          std::pair(inbound.credit.take(wanted), inbound.overdraft.take(has_credit ? 0 : 1));
      lock.unlock();
      return read_piece(body, have, wanted).attach(std::move(grants));
    }
    lock.unlock();
    if (have > small_message_bytes && waited > longest_wait_for_credit) return abandon(body);
    // It asks less and less often, so a crowd of stalled ones does not keep a newcomer waiting.
    const kj::Duration delay = kj::min(2 * kj::MILLISECONDS + waited / 8, crowded_step_timeout);
    return session_.timer.afterDelay(delay).then(
        [=, this] { return read_on(body, have, waited + delay); });
  }

  kj::AsyncIoStream& socket_;
  int waits_for_token_ = 0;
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
            session_.report({Code::invalid, fmt::format("closed the connection from {}: {}",
                                                        session_.peer, cause)});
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
