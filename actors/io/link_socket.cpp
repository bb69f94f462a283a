#include "actors/io/link_socket.hpp"

#include "messages/base/bytes.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

/// Until a peer has said who it is, it gets no more memory than that takes.
constexpr uint64_t largest_hello_bytes = 16 * kib;
constexpr uint64_t largest_message_bytes = 256 * mib;
/// How much a message gets on the word of its size alone.
constexpr size_t most_reserved_bytes = 4 * mib;
constexpr std::string_view tls_handshake_start = "\x16\x03";
constexpr std::string_view tls_alert_start = "\x15\x03";

}  // namespace

Task LinkSocket::step(void (LinkSocket::*method)()) {
  return [weak = weak_from_this(), method] {
    const auto self = weak.lock();
    if (!self) return;
    const std::lock_guard lock(self->mutex_);
    if (self->stream_) (*self.*method)();
  };
}

void LinkSocket::attach(Result<Descriptor> socket, bool dialled) {
  const std::lock_guard lock(mutex_);
  if (broken_) return;
  if (!socket) return cut(socket.error());
  socket_ = std::move(*socket);
  stream_ =
      dialled ? SocketStream::dialled(socket_.get(), tls_, "") : SocketStream(socket_.get(), tls_);
  start_reading();
}

void LinkSocket::listen(Listener listener) {
  const std::lock_guard lock(mutex_);
  if (broken_) return listener.on_break(*broken_);
  listener_ = std::move(listener);
  start_reading();
}

/// Until there is a listener, the kernel keeps what comes.
void LinkSocket::start_reading() {
  if (stream_ && listener_.on_message) reactor_.post(step(&LinkSocket::read));
}

void LinkSocket::read() {
  const std::span<char> room = read_buffer();
  const SocketStream::Moved got = stream_->read(room);
  received_bytes_ = stream_->received_bytes();
  if (got.is_over()) return cut(cause_of_end());
  if (const Result<> sound = take({room.data(), got.bytes}); !sound) return cut(sound.error());
  stream_->await(reactor_, got.bytes > 0 ? stream_->before_reading() : got.obstacle,
                 step(&LinkSocket::read));
  // The connection may only now be ready for what waits.
  write();
}

Result<> LinkSocket::take(std::string_view bytes) {
  while (true) {
    const size_t missing = incoming_size_.value_or(sizeof(uint32_t)) - incoming_.size();
    incoming_.append(bytes.substr(0, missing));
    if (bytes.size() < missing) return {};
    bytes.remove_prefix(missing);
    std::string whole = std::exchange(incoming_, {});
    if (std::exchange(incoming_size_, std::nullopt)) {
      greeted_ = true;
      listener_.on_message(std::move(whole));
      continue;
    }
    const size_t size = ByteReader(whole).fixed<uint32_t>();
    if (size > (greeted_ ? largest_message_bytes : largest_hello_bytes)) {
      const bool tls = whole.starts_with(tls_handshake_start) || whole.starts_with(tls_alert_start);
      return fail(Code::denied, tls && !greeted_
                                    ? "it uses TLS, and this node has no certificate"
                                    : "it does not speak as a Weir node's cluster port");
    }
    incoming_size_ = size;
    incoming_.reserve(std::min(size, most_reserved_bytes));
  }
}

void LinkSocket::send(std::string message) {
  std::string framed;
  framed.reserve(sizeof(uint32_t) + message.size());
  put_fixed(framed, static_cast<uint32_t>(message.size()));
  framed += message;
  const std::lock_guard lock(mutex_);
  if (broken_) return;
  unsent_bytes_ += framed.size();
  outgoing_.push_back(std::move(framed));
  if (stream_) write();
}

void LinkSocket::resume_writing() {
  write_blocked_ = false;
  write();
}

void LinkSocket::write() {
  while (!write_blocked_ && !outgoing_.empty() && !stream_->in_handshake()) {
    const SocketStream::Moved put =
        stream_->write(std::string_view(outgoing_.front()).substr(written_bytes_));
    write_blocked_ = put.bytes == 0;
    // A failure is left for the read to find, since a TLS alert may be there that tells why.
    if (write_blocked_ && !put.is_over())
      stream_->await(reactor_, SocketStream::Obstacle::until_writable,
                     step(&LinkSocket::resume_writing));
    unsent_bytes_ -= put.bytes;
    if ((written_bytes_ += put.bytes) < outgoing_.front().size()) continue;
    outgoing_.pop_front();
    written_bytes_ = 0;
  }
}

Error LinkSocket::cause_of_end() const {
  const std::string& cause = stream_->tls_failure();
  if (cause.empty()) {
    return {Code::unavailable,
            received_bytes_ == 0 && !tls_
                ? "it closed the connection at once; if it uses TLS, this node needs a certificate"
                : "the connection was closed"};
  }
  if (const std::string fault = stream_->certificate_fault(); !fault.empty())
    return {Code::denied, "its certificate is not trusted by this node's authority (ca): " + fault};
  if (cause.find("alert") != std::string::npos)
    return {Code::denied, "it refused this node's certificate: " + cause};
  if (cause == "wrong version number")
    return {Code::denied, "it does not use TLS, and this node does"};
  return {Code::denied, stream_->describe_tls_failure()};
}

void LinkSocket::cut(const Error& cause) {
  broken_ = cause;
  stream_.reset();
  if (socket_) reactor_.forget(socket_.get());
  socket_ = {};
  outgoing_.clear();
  if (listener_.on_break) std::exchange(listener_, {}).on_break(cause);
}

void LinkSocket::close() {
  const std::lock_guard lock(mutex_);
  listener_ = {};
  cut({Code::unavailable, "the connection was closed"});
}

}  // namespace weir
