#include <fmt/core.h>

#include <atomic>
#include <cmath>
#include <future>

#include "messages/base/text.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/otlp_sink.hpp"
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

/// As an SDK does, it tries again while the node is busy.
void export_spans(GrpcDialler::Channel& channel, const std::string& request) {
  wait_until(
      [&] {
        const auto call = channel.call(std::string(traces.method), 30s, {});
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

std::vector<std::string> make_load() {
  const auto first_start = static_cast<uint64_t>(to_nanoseconds(std::chrono::system_clock::now()));
  std::vector<std::string> load(requests);
  for (size_t i = 0; i < load.size(); ++i) load[i] = make_request(i, first_start);
  return load;
}

/// Into APM, if there is no sink.
Sample pass_spans(const std::vector<std::string>& load, const OtlpSink* sink) {
  const Scratch scratch;
  const Address address = free_address();
  const NodeProcess node(
      scratch, fmt::format("servers: {{in: {{type: grpc, listen: '{}'}}}}\n"
                           "pipes: {{spans: {{gatherer: {{type: otlp, server: in}}, senders: "
                           "{{out: {{forwarders: [{}]}}}}}}}}",
                           address.text(), sink == nullptr ? "apm" : sink->forwarder()));
  const uint64_t spans = load.size() * spans_a_request;
  const Sample sample = timed(scratch, node, [&] {
    export_all(load, address);
    if (sink != nullptr) return sink->await(spans);
    await_metric(node, "weir_sender_delivered_events_total", spans);
    if (sum_after(get(node, "/api/transactions?by=service"), "\"count\":") != spans)
      throw std::runtime_error("the report has another count than was sent");
  });
  await_metric(node, "weir_sender_delivered_events_total", spans);
  if (sink != nullptr) sink->await(spans);
  return sample;
}

Sample pass_spans_through_collector(const std::vector<std::string>& load, const OtlpSink& sink) {
  const Scratch scratch;
  const Address address = free_address();
  const Process peer(
      scratch, sink.collector_command(
                   scratch, "traces", "otlp",
                   fmt::format("{{protocols: {{grpc: {{endpoint: '{}'}}}}}}", address.text())));
  connect_to(address);
  return timed(scratch, peer, [&] {
    export_all(load, address);
    sink.await(load.size() * spans_a_request);
  });
}

}  // namespace

void measure_slow(int runs) {
  const std::vector<std::string> load = make_load();
  fmt::print("\n| To a destination that takes 200 ms | MB/s | peak MiB |\n|---|--:|--:|\n");
  for (const bool over_http : {false, true}) {
    std::vector<Sample> samples(static_cast<size_t>(runs));
    double bytes = 0;
    for (Sample& sample : samples) {
      const OtlpSink sink(over_http, 200ms);
      sample = pass_spans(load, &sink);
      bytes = static_cast<double>(sink.bytes);
    }
    fmt::print("| Spans over OTLP/{} | {:.0f} | {:.0f} |\n", over_http ? "HTTP" : "gRPC",
               bytes / 1e6 / median(samples, &Sample::seconds),
               median(samples, &Sample::peak_bytes) / mib);
  }
}

void measure_otlp(int runs) {
  const std::vector<std::string> load = make_load();
  fmt::print(
      "\n| Spans of {} bytes, {} a request | spans/s | spans/CPU-s | peak MiB "
      "|\n|---|--:|--:|--:|\n",
      load.front().size() / spans_a_request, spans_a_request);
  const auto row = [&](std::string_view name, const std::vector<Sample>& samples) {
    const auto rate = [&](double Sample::*seconds) {
      return std::round(requests * spans_a_request / median(samples, seconds) / 1e3) * 1e3;
    };
    fmt::print("| {} | {:.0f} | {:.0f} | {:.0f} |\n", name, rate(&Sample::seconds),
               rate(&Sample::cpu_seconds), median(samples, &Sample::peak_bytes) / mib);
  };
  take_turns({{"OTLP/gRPC, disk queue, OTLP/gRPC", "",
               [&] {
                 const OtlpSink sink;
                 return pass_spans(load, &sink);
               }},
              {"The OpenTelemetry Collector, the same", "otelcol-contrib",
               [&] { return pass_spans_through_collector(load, OtlpSink()); }},
              {"OTLP/gRPC, disk queue, APM", "", [&] { return pass_spans(load, nullptr); }}},
             runs, row);
}

}  // namespace weir::bench
