#include "actors/plugins/receivers/skywalking_calls.hpp"

#include "messages/base/text.hpp"

namespace weir {
namespace {

using Mode = skywalking::Method::Mode;

/// How far one stream is read ahead of the store.
constexpr uint64_t call_window_bytes = 512 * kib;
constexpr uint64_t message_overhead_bytes = 1 * kib;
constexpr Duration proxy_timeout = 5s;
constexpr Duration upload_timeout = 10min;

class Queued : public std::enable_shared_from_this<Queued> {
 public:
  Queued(const skywalking::Method& method, std::shared_ptr<GrpcVisit> visit)
      : visit_(std::move(visit)), conversation_(method.encoding, method.mode) {}

  void read() {
    if (reading_ || ended_ || unstored_bytes_ >= call_window_bytes) return;
    reading_ = true;
    visit_->read([self = shared_from_this()](const GrpcMessage& message) { self->take(message); });
  }

 private:
  void take(const GrpcMessage& message) {
    reading_ = false;
    RequestEvents incoming = visit_->server().new_incoming();
    if (message) fault_ = conversation_.take(*message, incoming);
    ended_ = ended_ || !message || !fault_;
    held_ = {};
    auto held = visit_->server().hold(conversation_.held_bytes());
    // Without memory for a set of meters, it is stored in parts.
    if (ended_ || !held) conversation_.finish(incoming);
    if (!ended_ && held) held_ = std::move(*held);
    // The rest of the stream is still taken, since agents send nothing twice.
    if (incoming.rejected() > 0) rejection_ = incoming.reason();
    if (incoming.size() > 0 || incoming.rejected() > 0) {
      const uint64_t bytes = incoming.size() + message_overhead_bytes;
      unstored_bytes_ += bytes;
      visit_->store(incoming, [self = shared_from_this(), bytes](bool stored) {
        self->unstored_bytes_ -= bytes;
        self->ended_ = self->ended_ || !stored;
        self->go_on();
      });
    }
    go_on();
  }

  void go_on() {
    read();
    if (!ended_ || unstored_bytes_ > 0) return;
    if (!fault_) return visit_->refuse(fault_.error());
    rejection_.empty() ? visit_->answer("") : visit_->refuse({Code::invalid, rejection_});
  }

  std::shared_ptr<GrpcVisit> visit_;
  skywalking::Conversation conversation_;
  Credit::Grant held_;
  Result<> fault_;
  std::string rejection_;
  uint64_t unstored_bytes_ = 0;
  bool reading_ = false;
  bool ended_ = false;
};

class Proxied : public std::enable_shared_from_this<Proxied> {
 public:
  Proxied(std::shared_ptr<GrpcVisit> visit, std::shared_ptr<GrpcClientCall> upstream, bool uploads)
      : visit_(std::move(visit)),
        server_(visit_->server()),
        upstream_(std::move(upstream)),
        uploads_(uploads) {}

  void start() {
    pass_up();
    if (upstream_) pass_down();
  }

 private:
  void pass_up() {
    visit_->read([self = shared_from_this()](GrpcMessage message) {
      self->ended_ = !message;
      if (!self->upstream_) return self->stand_in();
      if (!message) return self->upstream_->end_writing();
      auto held = self->server_.hold(message->size());
      if (!held) return self->visit_->refuse(held.error());
      self->upstream_->write(std::move(*message),
                             self->server_.reply([self, held = std::move(*held)](const Result<>&) {
                               self->pass_up();
                             }));
    });
  }

  void pass_down() {
    upstream_->read(
        server_.reply<GrpcMessage>([self = shared_from_this()](Result<GrpcMessage> message) {
          if (!message || !*message)
            return self->upstream_->finish(self->server_.reply<GrpcStatus>(
                [self](const auto& status) { self->conclude(status); }));
          self->answered_ = true;
          self->visit_->call().write(std::move(**message),
                                     self->server_.reply([self](const Result<>& sent) {
                                       if (sent) self->pass_down();
                                     }));
        }));
  }

  void conclude(const Result<GrpcStatus>& status) {
    constexpr std::array outages{GrpcCode::unavailable, GrpcCode::deadline_exceeded,
                                 GrpcCode::cancelled, GrpcCode::permission_denied,
                                 GrpcCode::unauthenticated};
    if (status && (answered_ || !contains(outages, status->code)))
      return visit_->call().finish(*status);
    if (uploads_)
      return visit_->refuse(
          {Code::unavailable, "the back end did not take the upload: " +
                                  (status ? status->text() : status.error().message)});
    if (status)
      server_.probe().error(
          {Code::unavailable,
           "gave an agent an empty answer, since its back end says " + status->text()});
    visit_->answer("");
  }

  void stand_in() {
    if (!std::exchange(answered_, true)) visit_->call().write("", {});
    ended_ ? visit_->call().finish({}) : pass_up();
  }

  std::shared_ptr<GrpcVisit> visit_;
  RequestServer& server_;
  std::shared_ptr<GrpcClientCall> upstream_;
  bool uploads_;  ///< An empty answer would say that its data has arrived.
  bool answered_ = false;
  bool ended_ = false;
};

}  // namespace

void queue_call(const skywalking::Method& method, const std::shared_ptr<GrpcVisit>& visit) {
  std::make_shared<Queued>(method, visit)->read();
}

void proxy_call(const skywalking::Method& method, const std::optional<Ref<GrpcClient>>& upstream,
                const std::shared_ptr<GrpcVisit>& visit) {
  const auto start = [visit, uploads = method.mode == Mode::proxied_stream](
                         const Result<std::shared_ptr<GrpcClientCall>>& call) {
    if (!call && uploads) return visit->refuse(call.error().within("cannot pass the upload on"));
    std::make_shared<Proxied>(visit, call.value_or(nullptr), uploads)->start();
  };
  if (!upstream || visit->tenant() != std::string(default_tenant))
    return start(fail(Code::unavailable, "the caller has no back end here"));
  // An older agent's path goes on as the current one.
  const bool packaged = method.path.find('.') != std::string::npos;
  upstream->tell(&GrpcClient::open,
                 packaged ? method.path : "/skywalking.v3." + method.path.substr(1),
                 method.mode == Mode::proxied ? proxy_timeout : upload_timeout,
                 visit->server().reply<std::shared_ptr<GrpcClientCall>>(start));
}

}  // namespace weir
