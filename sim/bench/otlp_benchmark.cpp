#include <fmt/core.h>
#include <poll.h>
#include <sys/socket.h>

#include <atomic>
#include <cmath>
#include <future>
#include <thread>

#include "actors/io/grpc/grpc.hpp"
#include "actors/io/socket.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/throughput.hpp"

namespace weir::bench {
namespace {

constexpr uint64_t spans_a_request = 512;
constexpr size_t requests = 2000;
constexpr size_t callers = 4;
constexpr const otlp::Signal& traces = otlp::signals[2];

/// A web service's, with ids that do not compress.
std::string span_json(uint64_t number, uint64_t first_start) {
  const auto random = [&](uint64_t salt) { return checksum(std::to_string(number), salt); };
  const uint64_t start = first_start + number * 10'000 + random(1) % 1'000'000;
  return fmt::format(
      R"({{"traceId":"{:016x}{:016x}","spanId":"{:016x}","parentSpanId":"{:016x}","kind":2,
      "name":"GET /api/v1/orders/{{id}}","startTimeUnixNano":{},"endTimeUnixNano":{},"attributes":[
      {{"key":"http.request.method","value":{{"stringValue":"GET"}}}},
      {{"key":"url.path","value":{{"stringValue":"/api/v1/orders/{}"}}}},
      {{"key":"http.response.status_code","value":{{"intValue":{}}}}},
      {{"key":"client.address","value":{{"stringValue":"10.1.{}.{}"}}}},
      {{"key":"user.id","value":{{"stringValue":"user-{}"}}}}],"status":{{"code":1}}}})",
      random(2), random(3), random(4), random(5), start, start + random(6) % 90'000'000,
      random(7) % 1'000'000, random(8) % 50 == 0 ? 500 : 200, random(9) % 256, random(10) % 256,
      random(11) % 10'000);
}

std::string make_request(uint64_t index, uint64_t first_start) {
  std::vector<std::string> spans;
  spans.reserve(spans_a_request);
  for (uint64_t i = 0; i < spans_a_request; ++i)
    spans.push_back(span_json(index * spans_a_request + i, first_start));
  return must(proto::from_json(
      fmt::format(R"({{"resourceSpans":[{{"resource":{{"attributes":[{{"key":"service.name","value":
                  {{"stringValue":"shop-{}"}}}}]}},"scopeSpans":[{{"spans":[{}]}}]}}]}})",
                  index % 8, join(spans, ",")),
      traces.request()));
}

uint64_t count_spans(std::string_view request) {
  uint64_t count = 0;
  for (const proto::Field& resource : proto::fields_of(request)) {
    for (const proto::Field& scope : proto::fields_of(resource.bytes)) {
      if (scope.number != 2) continue;
      proto::for_each(scope.bytes, [&](const proto::Field& span) { count += span.number == 2; });
    }
  }
  return count;
}

/// An OTLP server that only counts.
class Sink {
 public:
  const Address address = free_address();
  std::atomic<uint64_t> spans = 0;

 private:
  void take(const std::shared_ptr<GrpcServerCall>& call) {
    call->read(Reply<GrpcMessage>([this, call](const Result<GrpcMessage>& request) {
      if (request && *request) spans += count_spans(**request);
      call->answer("");
    }));
  }

  void accept(const std::stop_token& stop) {
    for (pollfd ready{listener_.get(), POLLIN}; !stop.stop_requested();) {
      if (::poll(&ready, 1, 20) > 0)
        server_->serve(Descriptor(::accept4(ready.fd, nullptr, nullptr, SOCK_NONBLOCK)));
    }
  }

  Descriptor listener_ = must(listen_on(address));
  std::unique_ptr<GrpcServer> server_ =
      GrpcServer::start({64 * mib, 1h}, [this](const auto& call) { take(call); });
  std::jthread acceptor_{[this](const std::stop_token& stop) { accept(stop); }};
};

/// As an SDK does, it tries again while the node is busy.
void export_spans(GrpcDialler::Channel& channel, const std::string& request) {
  wait_until(
      [&] {
        const auto call = channel.call(std::string(traces.method), 30s);
        const auto ended = std::make_shared<std::promise<bool>>();
        call->write(request, {});
        call->end_writing();
        call->read(Reply<GrpcMessage>([call, ended](const auto& /*answer*/) {
          call->finish(Reply<GrpcStatus>([ended](const Result<GrpcStatus>& status) {
            ended->set_value(status && status->code == GrpcCode::ok);
          }));
        }));
        return ended->get_future().get();
      },
      "an export");
}

void export_all(const std::vector<std::string>& load, const Address& address) {
  const auto dialler = GrpcDialler::start({});
  const auto channel = dialler->dial(address, address);
  std::atomic<size_t> next = 0;
  std::array<std::future<void>, callers> running;
  for (std::future<void>& caller : running) {
    caller = std::async(std::launch::async, [&] {
      for (size_t i = next++; i < load.size(); i = next++) export_spans(*channel, load[i]);
    });
  }
  for (std::future<void>& caller : running) caller.get();
}

Sample pass_spans(const std::vector<std::string>& load, bool into_apm) {
  const Scratch scratch;
  const Sink sink;
  const Address address = free_address();
  const std::string forwarder =
      into_apm ? "apm" : fmt::format("{{type: otlp, addresses: ['{}']}}", sink.address.text());
  const NodeProcess node(
      scratch, fmt::format("servers: {{in: {{type: grpc, listen: '{}'}}}}\n"
                           "pipes: {{spans: {{gatherer: {{type: otlp, server: in}}, senders: "
                           "{{out: {{forwarders: [{}]}}}}}}}}",
                           address.text(), forwarder));
  const uint64_t spans = load.size() * spans_a_request;
  return timed(scratch, node, [&] {
    export_all(load, address);
    if (!into_apm) return wait_until([&] { return sink.spans == spans; }, "the spans");
    await_metric(node, "weir_sender_delivered_events_total", spans);
    if (sum_after(get(node, "/api/transactions?by=service"), "\"count\":") != spans)
      throw std::runtime_error("the report has another count than was sent");
  });
}

}  // namespace

void measure_otlp(int runs) {
  const auto first_start = static_cast<uint64_t>(to_nanoseconds(std::chrono::system_clock::now()));
  std::vector<std::string> load(requests);
  for (size_t i = 0; i < load.size(); ++i) load[i] = make_request(i, first_start);
  fmt::print(
      "\n| Spans of {} bytes, {} a request | spans/s | spans/CPU-s | peak MiB "
      "|\n|---|--:|--:|--:|\n",
      load.front().size() / spans_a_request, spans_a_request);
  for (const bool into_apm : {false, true}) {
    std::vector<Sample> samples(static_cast<size_t>(runs));
    std::ranges::generate(samples, [&] { return pass_spans(load, into_apm); });
    const auto rate = [&](double Sample::*seconds) {
      return std::round(requests * spans_a_request / median(samples, seconds) / 1e3) * 1e3;
    };
    fmt::print("| OTLP/gRPC, disk queue, {} | {:.0f} | {:.0f} | {:.0f} |\n",
               into_apm ? "APM" : "OTLP/gRPC", rate(&Sample::seconds), rate(&Sample::cpu_seconds),
               median(samples, &Sample::peak_bytes) / mib);
  }
}

}  // namespace weir::bench
