#include "actors/plugins/receivers/inbound_call.hpp"

#include "messages/codecs/compression.hpp"

namespace weir {
namespace {

/// The library does not pass on whether a message is compressed. No request of these protocols can
/// begin as gzip, zlib or zstd does.
std::optional<Compression> compression_of(std::string_view message) {
  if (message.starts_with("\x28\xB5\x2F\xFD")) return Compression::zstd;
  const bool is_zlib = message.size() > 1 && message[0] == '\x78' &&
                       (0x7800 + static_cast<uint8_t>(message[1])) % 31 == 0;
  return is_zlib || message.starts_with("\x1F\x8B") ? std::optional(Compression::gzip)
                                                    : std::nullopt;
}

}  // namespace

Result<> InboundCall::admit() {
  WEIR_LET(writes, ingress_->admit(client_, targets_));
  tenant_ = writes.front().stream.tenant;
  return {};
}

void InboundCall::post(Task task) {
  ingress_->node().workers->run(worker_, std::move(task),
                                Reply<>([self = shared_from_this()](const Result<>& ran) {
                                  if (!ran) self->refuse(ran.error());
                                }));
}

void InboundCall::read(UniqueFunction<void(GrpcMessage)> then) {
  stream_->read(reply<GrpcMessage>([self = shared_from_this(), arrived = before_read(),
                                    then = std::move(then)](Result<GrpcMessage> read) mutable {
    arrived(read && *read ? (*read)->size() : 0);
    // Or it would pass for the end of the call, which is answered with success.
    if (!read) self->refuse(read.error());
    GrpcMessage message = read && !self->refused_ ? std::move(*read) : std::nullopt;
    const auto format = message ? compression_of(*message) : std::nullopt;
    if (!format) return then(std::move(message));
    auto inflated =
        inflate(*format, std::move(*message), self->ingress_->rules().max_request_bytes);
    if (inflated) return then(std::move(*inflated));
    const bool too_large = inflated.error().code == Code::full;
    self->end_with({too_large ? GrpcCode::resource_exhausted : GrpcCode::invalid_argument,
                    inflated.error().message + (too_large ? " (max_size)" : "")});
    then(std::nullopt);
  }));
}

void InboundCall::submit(RequestEvents& events, Reply<> done) {
  if (events.overflowed())
    return end_with({GrpcCode::resource_exhausted, RequestEvents::overflow_reason});
  ingress_->store(client_, targets_, events, std::move(done));
}

void InboundCall::store(RequestEvents& events, UniqueFunction<void(bool)> then) {
  submit(events,
         reply([self = shared_from_this(), then = std::move(then)](const Result<>& stored) mutable {
           if (!stored) self->refuse_write(stored.error());
           then(stored.has_value());
         }));
}

void InboundCall::store_and_answer(RequestEvents& events, std::string answer) {
  submit(events,
         Reply<>([self = shared_from_this(), answer = std::move(answer)](const Result<>& stored) {
           // The worker spares the store's thread the write. The answer goes out even if it has
           // crashed.
           self->ingress_->node().workers->run(
               self->worker_, [] {}, Reply<>([=](const Result<>& /*ran*/) {
                 stored ? self->stream_->answer(answer) : self->refuse_write(stored.error());
               }));
         }));
}

/// Clients throw away what is refused for good, so the node's own trouble is always "unavailable".
void InboundCall::refuse_write(const Error& cause) {
  refuse(cause.remedy() == Remedy::retry ? cause : Error{Code::unavailable, cause.message});
}

void InboundCall::refuse(const Error& cause) {
  if (cause.code == Code::denied)
    return end_with(
        {stream_->token.empty() ? GrpcCode::unauthenticated : GrpcCode::permission_denied,
         cause.message});
  end_with(cause.code == Code::invalid ? GrpcStatus{GrpcCode::invalid_argument, cause.message}
                                       : GrpcStatus{GrpcCode::unavailable, cause.message, 1s});
}

void InboundCall::end_with(GrpcStatus status) {
  if (refused_.exchange(true)) return;
  ingress_->note_refusal(client_.peer, {Code::invalid, status.message});
  stream_->finish(std::move(status));
}

}  // namespace weir
