#pragma once

#include "actors/ingest/ingress.hpp"
#include "actors/io/grpc/grpc.hpp"

namespace weir {

/// One gRPC call, as its endpoint serves it. All its handlers run on one worker, in order.
class InboundCall : public std::enable_shared_from_this<InboundCall> {
 public:
  InboundCall(IngressPtr ingress, std::shared_ptr<GrpcServerCall> stream, Targets targets)
      : ingress_(std::move(ingress)), stream_(std::move(stream)), targets_(std::move(targets)) {}

  [[nodiscard]] Ingress& ingress() const { return *ingress_; }
  [[nodiscard]] GrpcServerCall& stream() const { return *stream_; }

  /// Whether the client may call now. If so, its tenant is known afterwards.
  Result<> admit();
  [[nodiscard]] const std::string& tenant() const { return tenant_; }

  /// `then` gets the next message, inflated. If that fails, it is told that there is no more.
  void read(UniqueFunction<void(GrpcMessage)> then);
  /// `then` is told whether the events were stored. If not, the call has been refused.
  void store(RequestEvents& events, UniqueFunction<void(bool)> then);
  void store_and_answer(RequestEvents& events, std::string answer);

  /// With the status that tells a client whether to try again.
  void refuse(const Error& cause);

  /// A reply that is handled on the call's worker. If that crashes, the call is refused.
  template <class T = void, class Handler>
  Reply<T> reply(Handler handler) {
    return Reply<T>(
        [self = shared_from_this(), handler = std::move(handler)](Result<T> outcome) mutable {
          self->post([handler = std::move(handler), outcome = std::move(outcome)]() mutable {
            handler(std::move(outcome));
          });
        });
  }

  /// Its result is told the size of the message as it was sent, or 0 if there is none.
  std::function<Reply<uint64_t>()> before_read;

 private:
  void post(Task task);
  void submit(RequestEvents& events, Reply<> done);
  void refuse_write(const Error& cause);
  void end_with(GrpcStatus status);

  IngressPtr ingress_;
  std::shared_ptr<GrpcServerCall> stream_;
  Targets targets_;
  Ingress::Client client_{Credential::of(stream_->token), stream_->host, stream_->peer};
  std::string tenant_;
  size_t worker_ = ingress_->node().workers->pick();
  std::atomic<bool> refused_ = false;
};

}  // namespace weir
