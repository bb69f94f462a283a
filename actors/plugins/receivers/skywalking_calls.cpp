#include "actors/plugins/receivers/grpc_endpoints.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

using Mode = skywalking::Method::Mode;

/// How far one stream is read ahead of the store.
constexpr uint64_t call_window_bytes = 512 * kib;
constexpr uint64_t message_overhead_bytes = 1 * kib;
constexpr Duration proxy_timeout = 5s;
constexpr Duration upload_timeout = 10min;

class StoredCall : public std::enable_shared_from_this<StoredCall> {
 public:
  StoredCall(const skywalking::Method& method, std::shared_ptr<InboundCall> call)
      : call_(std::move(call)), conversation_(method.encoding, method.mode) {}

  void read() {
    if (reading_ || ended_ || unstored_bytes_ >= call_window_bytes) return;
    reading_ = true;
    call_->read([self = shared_from_this()](const GrpcMessage& message) { self->take(message); });
  }

 private:
  void take(const GrpcMessage& message) {
    reading_ = false;
    RequestEvents events = call_->ingress().new_events();
    if (message) fault_ = conversation_.take(*message, events);
    ended_ = ended_ || !message || !fault_;
    held_ = {};
    auto held = call_->ingress().hold(conversation_.held_bytes());
    // Without memory for a set of meters, it is stored in parts.
    if (ended_ || !held) conversation_.finish(events);
    if (!ended_ && held) held_ = std::move(*held);
    // The rest of the stream is still taken, since agents send nothing twice.
    if (events.rejected() > 0) rejection_ = events.reason();
    if (events.size() > 0 || events.rejected() > 0) {
      const uint64_t bytes = events.size() + message_overhead_bytes;
      unstored_bytes_ += bytes;
      call_->store(events, [self = shared_from_this(), bytes](bool stored) {
        self->unstored_bytes_ -= bytes;
        self->ended_ = self->ended_ || !stored;
        self->advance();
      });
    }
    advance();
  }

  void advance() {
    read();
    if (!ended_ || unstored_bytes_ > 0) return;
    if (!fault_) return call_->refuse(fault_.error());
    rejection_.empty() ? call_->stream().answer("") : call_->refuse({Code::invalid, rejection_});
  }

  std::shared_ptr<InboundCall> call_;
  skywalking::CallDecoder conversation_;
  Credit::Grant held_;
  Result<> fault_;
  std::string rejection_;
  uint64_t unstored_bytes_ = 0;
  bool reading_ = false;
  bool ended_ = false;
};

class ProxiedCall : public std::enable_shared_from_this<ProxiedCall> {
 public:
  ProxiedCall(std::shared_ptr<InboundCall> call, std::shared_ptr<GrpcClientCall> upstream,
              bool uploads)
      : call_(std::move(call)), upstream_(std::move(upstream)), uploads_(uploads) {}

  void start() {
    relay_request();
    if (upstream_) relay_response();
  }

 private:
  void relay_request() {
    call_->read([self = shared_from_this()](GrpcMessage message) {
      self->ended_ = !message;
      if (!self->upstream_) return self->answer_empty();
      if (!message) return self->upstream_->end_writing();
      auto held = self->call_->ingress().hold(message->size());
      if (!held) return self->call_->refuse(held.error());
      self->upstream_->write(std::move(*message),
                             self->call_->reply([self, held = std::move(*held)](const Result<>&) {
                               self->relay_request();
                             }));
    });
  }

  void relay_response() {
    upstream_->read(
        call_->reply<GrpcMessage>([self = shared_from_this()](Result<GrpcMessage> message) {
          if (!message || !*message)
            return self->upstream_->finish(self->call_->reply<GrpcStatus>(
                [self](const auto& status) { self->conclude(status); }));
          self->answered_ = true;
          self->call_->stream().write(std::move(**message),
                                      self->call_->reply([self](const Result<>& sent) {
                                        if (sent) self->relay_response();
                                      }));
        }));
  }

  void conclude(const Result<GrpcStatus>& status) {
    constexpr std::array outages{GrpcCode::unavailable, GrpcCode::deadline_exceeded,
                                 GrpcCode::cancelled, GrpcCode::permission_denied,
                                 GrpcCode::unauthenticated};
    if (status && (answered_ || !contains(outages, status->code)))
      return call_->stream().finish(*status);
    if (uploads_)
      return call_->refuse(
          {Code::unavailable, "the back end did not take the upload: " +
                                  (status ? status->text() : status.error().message)});
    if (status)
      call_->ingress().probe().error(
          {Code::unavailable,
           "gave an agent an empty answer, since its back end says " + status->text()});
    call_->stream().answer("");
  }

  void answer_empty() {
    if (!std::exchange(answered_, true)) call_->stream().write("", {});
    ended_ ? call_->stream().finish({}) : relay_request();
  }

  std::shared_ptr<InboundCall> call_;
  std::shared_ptr<GrpcClientCall> upstream_;
  bool uploads_;  ///< An empty answer would say that its data has arrived.
  bool answered_ = false;
  bool ended_ = false;
};

}  // namespace

void serve_skywalking_call(const skywalking::Method& method,
                           const std::optional<Ref<GrpcClient>>& upstream,
                           const std::shared_ptr<InboundCall>& call) {
  if (!method.encoding.empty()) return std::make_shared<StoredCall>(method, call)->read();
  const auto start = [call, uploads = method.mode == Mode::proxied_stream](
                         const Result<std::shared_ptr<GrpcClientCall>>& opened) {
    if (!opened && uploads) return call->refuse(opened.error().within("cannot pass the upload on"));
    std::make_shared<ProxiedCall>(call, opened.value_or(nullptr), uploads)->start();
  };
  if (!upstream || call->tenant() != default_tenant)
    return start(fail(Code::unavailable, "the caller has no back end here"));
  // An older agent's path goes on as the current one.
  const bool packaged = method.path.find('.') != std::string::npos;
  upstream->tell(&GrpcClient::open,
                 packaged ? method.path : "/skywalking.v3." + method.path.substr(1),
                 method.mode == Mode::proxied ? proxy_timeout : upload_timeout,
                 call->reply<std::shared_ptr<GrpcClientCall>>(start));
}

}  // namespace weir
