#include "sim/bench/otlp_sink.hpp"

#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include "messages/codecs/otlp/otlp.hpp"

namespace weir::bench {

std::string OtlpSink::forwarder() const {
  return over_http_ ? fmt::format("{{type: otlp, url: 'http://{}'}}", address_.text())
                    : fmt::format("{{type: otlp, addresses: ['{}']}}", address_.text());
}

std::vector<std::string> OtlpSink::collector_command(const Scratch& scratch,
                                                     std::string_view signal,
                                                     std::string_view receiver,
                                                     std::string_view options) const {
  const std::string config = scratch.path() + "/peer.yaml";
  // Weir does not compress what it sends here either.
  must(replace_file(config, fmt::format(R"(
extensions: {{file_storage: {{directory: '{0}/data', create_directory: true, fsync: true}}}}
receivers: {{{2}: {3}}}
exporters:
  {4}:
    endpoint: 'http://{5}'
    tls: {{insecure: true}}
    compression: none
    sending_queue: {{storage: file_storage, block_on_overflow: true, batch: {{}}}}
service:
  extensions: [file_storage]
  telemetry: {{metrics: {{level: none}}}}
  pipelines: {{{1}: {{receivers: [{2}], exporters: [{4}]}}}}
)",
                                        scratch.path(), signal, receiver, options,
                                        over_http_ ? "otlp_http" : "otlp_grpc", address_.text())));
  return {installed("otelcol-contrib"), "--config", config};
}

void OtlpSink::await(uint64_t count) const {
  for (uint64_t before = 0; before < count; before = records_)
    wait_until([&] { return records_ > before; }, "the records");
  if (records_ != count) throw std::runtime_error("the destination has more than was sent");
}

void OtlpSink::count(std::string_view request) {
  std::this_thread::sleep_for(delay_);
  bytes += request.size();
  uint64_t count = 0;
  for (const proto::Field& resource : proto::fields_of(request)) {
    for (const proto::Field& scope : proto::fields_of(resource.bytes)) {
      if (scope.number != 2) continue;
      proto::for_each(scope.bytes, [&](const proto::Field& one) { count += one.number == 2; });
    }
  }
  records_ += count;
}

void OtlpSink::in_a_thread(Task task) {
  const std::lock_guard lock(mutex_);
  threads_.emplace_back(std::move(task));
}

void OtlpSink::take(const std::shared_ptr<GrpcServerCall>& call) {
  call->read(Reply<GrpcMessage>([this, call](Result<GrpcMessage> request) {
    Task answer = [this, call, request = std::move(request)] {
      if (request && *request) count(**request);
      call->answer("");
    };
    delay_ == 0s ? answer() : in_a_thread(std::move(answer));
  }));
}

/// Until the client hangs up. It reads only requests that state their length.
void OtlpSink::serve_http(const Descriptor& socket) {
  constexpr std::string_view answer = "HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n";
  std::string head;
  std::string body;
  for (char c = 0; ::recv(socket.get(), &c, 1, 0) == 1;) {
    if (!(head += c).ends_with("\r\n\r\n")) continue;
    body.resize(sum_after(std::exchange(head, {}), "Content-Length: "));
    if (::recv(socket.get(), body.data(), body.size(), MSG_WAITALL) != std::ssize(body)) return;
    count(body);
    ::send(socket.get(), answer.data(), answer.size(), MSG_NOSIGNAL);
  }
}

void OtlpSink::accept(const std::stop_token& stop) {
  for (pollfd ready{listener_.get(), POLLIN}; !stop.stop_requested();) {
    if (::poll(&ready, 1, 20) <= 0) continue;
    Descriptor socket(::accept4(ready.fd, nullptr, nullptr, over_http_ ? 0 : SOCK_NONBLOCK));
    over_http_ ? in_a_thread([this, own = std::move(socket)] { serve_http(own); })
               : server_->serve(std::move(socket));
  }
}

}  // namespace weir::bench
