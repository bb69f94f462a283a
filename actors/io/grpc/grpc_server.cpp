#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "actors/io/grpc/grpc_loop.hpp"
#include "actors/io/http/http_server.hpp"

namespace weir {
namespace {

constexpr int calls_a_connection = 128;

/// Only pending operations own it, so that a server can stop whatever its handlers still hold.
class ServedExchange final : public GrpcDuplex {
 public:
  using GrpcDuplex::GrpcDuplex;

  grpc::GenericServerContext context;
  grpc::GenericServerAsyncReaderWriter stream{&context};

  [[nodiscard]] std::string metadata(const char* key) const {
    const auto found = context.client_metadata().find(key);
    return found == context.client_metadata().end()
               ? ""
               : std::string(found->second.data(), found->second.size());
  }

 private:
  grpc::internal::AsyncReaderInterface<grpc::ByteBuffer>& reader() override { return stream; }
  grpc::internal::AsyncWriterInterface<grpc::ByteBuffer>& writer() override { return stream; }
};

class ServedCall final : public GrpcServerCall {
 public:
  ServedCall(std::shared_ptr<GrpcLoop> loop, const std::shared_ptr<ServedExchange>& exchange)
      : loop_(std::move(loop)), exchange_(exchange) {
    method = exchange->context.method();
    host = exchange->context.host();
    peer = exchange->context.peer();
    peer.erase(0, peer.find(':') + 1);
    token = http::bearer_in(exchange->metadata("authorization"));
    if (token.empty()) token = exchange->metadata("authentication");
  }
  ServedCall(const ServedCall&) = delete;
  ServedCall& operator=(const ServedCall&) = delete;
  ~ServedCall() override {
    ServedCall::finish({GrpcCode::unavailable, "interrupted by a restart"});
  }

  void read(Reply<GrpcMessage> done) override {
    const auto held = loop_->lock();
    const auto exchange = exchange_.lock();
    exchange ? exchange->read(std::move(done)) : done(GrpcMessage());
  }

  void write(std::string message, Reply<> done) override {
    const auto held = loop_->lock();
    if (const auto exchange = exchange_.lock())
      exchange->write(std::move(message), std::move(done));
  }

  void finish(GrpcStatus status) override {
    const auto held = loop_->lock();
    const auto exchange = std::exchange(exchange_, {}).lock();
    if (!exchange) return;
    const grpc::Status sent(static_cast<grpc::StatusCode>(status.code), status.message,
                            status.retry_after ? status.encoded() : "");
    exchange->enqueue([&stream = exchange->stream, sent](void* tag) { stream.Finish(sent, tag); });
  }

  void answer(std::string message) override {
    const auto held = loop_->lock();
    const auto exchange = std::exchange(exchange_, {}).lock();
    if (!exchange) return;
    exchange->enqueue([&stream = exchange->stream, buffer = buffer_of(std::move(message))](
                          void* tag) { stream.WriteAndFinish(buffer, {}, grpc::Status::OK, tag); });
  }

 private:
  std::shared_ptr<GrpcLoop> loop_;
  std::weak_ptr<ServedExchange> exchange_;
};

std::shared_ptr<grpc::ServerCredentials> credentials_of(const std::optional<PemTexts>& tls) {
  if (!tls) return grpc::InsecureServerCredentials();
  grpc::SslServerCredentialsOptions options(
      tls->ca.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                      : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->ca;
  options.pem_key_cert_pairs.push_back({tls->key, tls->cert});
  return grpc::SslServerCredentials(options);
}

class Server final : public GrpcServer {
 public:
  Server(const Settings& settings, Handler handler) : handler_(std::move(handler)) {
    const auto idle_ms = static_cast<int>(std::min<int64_t>(settings.idle_timeout / 1ms, INT_MAX));
    grpc::ServerBuilder builder;
    builder.RegisterAsyncGenericService(&service_);
    builder.SetMaxReceiveMessageSize(static_cast<int>(settings.max_message_bytes));
    // A last resort: callers are turned away long before, with an answer that they repeat on.
    builder.SetResourceQuota(
        grpc::ResourceQuota().Resize(std::max(256 * mib, 8 * settings.max_message_bytes)));
    // The library would inflate a message without any limit.
    builder.AddChannelArgument(GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, 0);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONCURRENT_STREAMS, calls_a_connection);
    builder.AddChannelArgument(GRPC_ARG_MAX_CONNECTION_IDLE_MS, idle_ms);
    builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, std::min(idle_ms, 20'000));
    // A peer that has vanished with a stream open would keep its connection for ever.
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS, std::clamp(idle_ms, 10'000, 3'600'000));
    builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_PERMIT_WITHOUT_CALLS, 1);
    builder.AddChannelArgument(GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 1000);
    builder.AddChannelArgument(GRPC_ARG_ENABLE_CHANNELZ, 0);
    acceptor_ = builder.experimental().AddExternalConnectionAcceptor(
        grpc::ServerBuilder::experimental_type::ExternalConnectionType::FROM_FD,
        credentials_of(settings.tls));
    auto queue = builder.AddCompletionQueue();
    queue_ = queue.get();
    server_ = builder.BuildAndStart();
    require(server_ != nullptr, "gRPC starts with a certificate that OpenSSL has taken");
    loop_ = std::make_shared<GrpcLoop>(std::move(queue));
    const auto held = loop_->lock();
    await_call();
  }

  ~Server() override {
    // Time for the answers that have been given to go out.
    server_->Shutdown(std::chrono::system_clock::now() + 100ms);
    loop_->close();
  }

  void serve(Descriptor connection) override {
    grpc::experimental::ExternalConnectionAcceptor::NewConnectionParameters parameters;
    parameters.fd = connection.release();
    acceptor_->HandleNewConnection(&parameters);
  }

 private:
  void await_call() {
    const auto exchange = std::make_shared<ServedExchange>(*loop_);
    void* on_done = GrpcLoop::tag([exchange](bool) {});
    exchange->context.AsyncNotifyWhenDone(on_done);
    auto on_call = [this, exchange, on_done](bool ok) {
      // A call that never began never reports its end.
      if (!ok) return delete static_cast<GrpcLoop::Completion*>(on_done);
      if (!loop_->closed()) await_call();
      handler_(std::make_shared<ServedCall>(loop_, exchange));
    };
    service_.RequestCall(&exchange->context, &exchange->stream, queue_, queue_,
                         GrpcLoop::tag(on_call));
  }

  Handler handler_;
  grpc::AsyncGenericService service_;
  std::shared_ptr<GrpcLoop> loop_;
  grpc::ServerCompletionQueue* queue_ = nullptr;
  std::unique_ptr<grpc::experimental::ExternalConnectionAcceptor> acceptor_;
  std::unique_ptr<grpc::Server> server_;
};

}  // namespace

std::unique_ptr<GrpcServer> GrpcServer::start(const Settings& settings, Handler handler) {
  GrpcLoop::prepare_library();
  return std::make_unique<Server>(settings, std::move(handler));
}

}  // namespace weir
