// Structured logs, which each program must take apart and put together again.

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>

#include "messages/base/text.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/otlp_sink.hpp"
#include "sim/bench/throughput.hpp"

namespace weir::bench {
namespace {

/// Sends JSON lines, until the file "out" has as many. Its first must show the change.
Sample time_change(const Scratch& scratch, const Process& process, const Address& address,
                   std::string_view json) {
  const File socket = connect_to(address);
  const File out = must(File::open(scratch.path() + "/out", O_RDONLY | O_CREAT));
  std::string buffer(1 * mib, '\0');
  std::string first;
  int64_t owed = std::ranges::count(json, '\n');
  const auto has_all = [&] {
    for (ssize_t got = 0; (got = ::read(out.descriptor(), buffer.data(), buffer.size())) > 0;) {
      if (first.empty()) first = buffer.substr(0, buffer.find('\n'));
      owed -= std::count(buffer.begin(), buffer.begin() + got, '\n');
    }
    return owed == 0;
  };
  const Sample sample = timed(scratch, process, [&] {
    must(socket.write(json));
    wait_until(has_all, "the output");
  });
  if (!fits(R"(*"service":"cart"*)", first)) throw std::runtime_error("unchanged: " + first);
  return sample;
}

Sample change_in_weir(std::string_view json) {
  const Scratch scratch;
  const Address address = free_address();
  const NodeProcess node(scratch, fmt::format(R"(
pipes:
  relay:
    gatherer:
      type: tcp
      listen: '{}'
      parser: {{type: json, body: message}}
      filters: [{{type: set, attributes: {{service: cart}}}}]
    senders: {{out: {{forwarders: [{{type: file, path: '{}/out', format: json}}]}}}}
)",
                                              address.text(), scratch.path()));
  return time_change(scratch, node, address, json);
}

Sample change_in_fluent_bit(std::string_view json) {
  const Scratch scratch;
  const Address address = free_address();
  const Process peer(scratch, fluent_bit_with(scratch, fmt::format(R"([INPUT]
  name tcp
  listen 127.0.0.1
  port {}
  format json
  chunk_size 256
  buffer_size 1024
  storage.type filesystem
[FILTER]
  name modify
  match *
  set service cart
[OUTPUT]
  name file
  match *
  format plain
  path {}
  file out
)",
                                                                   address.port, scratch.path())));
  return time_change(scratch, peer, address, json);
}

/// A pod's log file, which appears below a scratch directory once its reader has started.
class PodLog {
 public:
  explicit PodLog(std::string_view json) {
    for (; !json.empty(); ++count_) {
      text += fmt::format("2026-09-21T14:{:02}:{:02}.{:09}Z stdout F {}\n", count_ / 60'000 % 60,
                          count_ / 1000 % 60, count_ % 1000 * 1'000'000 + count_ * 7919 % 1'000'000,
                          take_until(json, '\n'));
    }
    must(replace_file(home_.path() + "/0.log", text));
  }

  [[nodiscard]] static std::string pattern(const Scratch& scratch) {
    return scratch.path() + "/var/log/pods/*/*/*.log";
  }

  [[nodiscard]] Sample time(const Scratch& scratch, const Process& reader,
                            const OtlpSink& sink) const {
    const std::string folder =
        scratch.path() + "/var/log/pods/shop_web-5d9c_49cc7c1f-d370-4f3c-a1b2-0123456789ab/web";
    must(make_directories(folder));
    std::this_thread::sleep_for(1s);
    return timed(scratch, reader, [&] {
      std::filesystem::create_hard_link(home_.path() + "/0.log", folder + "/0.log");
      sink.await(count_);
    });
  }

  std::string text;

 private:
  Scratch home_;
  uint64_t count_ = 0;
};

Sample tail_in_weir(const PodLog& log) {
  const Scratch scratch;
  const OtlpSink sink(true);
  const NodeProcess node(scratch, fmt::format(R"(
pipes:
  pods:
    gatherer: {{type: file, paths: ['{}'], parser: [container, {{type: json, body: message}}]}}
    senders: {{out: {{forwarders: [{}]}}}}
)",
                                              PodLog::pattern(scratch), sink.forwarder()));
  return log.time(scratch, node, sink);
}

Sample tail_in_fluent_bit(const PodLog& log) {
  const Scratch scratch;
  const OtlpSink sink(true);
  const Process peer(scratch,
                     fluent_bit_with(scratch, fmt::format(R"([INPUT]
  name tail
  path {}
  path_key file
  db {}/data/tail.db
  multiline.parser cri
  read_from_head on
  refresh_interval 1
  buffer_chunk_size 256k
  buffer_max_size 1M
  storage.type filesystem
[FILTER]
  name parser
  match *
  key_name log
  parser json
  reserve_data on
[OUTPUT]
  name opentelemetry
  match *
  port {}
  logs_body_key $message
  logs_body_key_attributes on
  log_response_payload off
)",
                                                          PodLog::pattern(scratch), scratch.path(),
                                                          sink.address().port)));
  return log.time(scratch, peer, sink);
}

Sample tail_in_collector(const PodLog& log) {
  const Scratch scratch;
  const OtlpSink sink(true);
  const std::string options = fmt::format(
      "{{include: ['{}'], start_at: beginning, include_file_path: true, storage: file_storage, "
      "operators: [{{type: container, add_metadata_from_filepath: false}}, {{type: json_parser}}, "
      "{{type: move, from: attributes.message, to: body}}]}}",
      PodLog::pattern(scratch));
  const Process peer(scratch, sink.collector_command(scratch, "logs", "file_log", options));
  return log.time(scratch, peer, sink);
}

}  // namespace

void measure_parsing(const std::string& corpus, int runs) {
  const std::string json = as_json_lines(corpus);
  compare("JSON in, one field set, JSON out",
          {{"Weir", "", [&] { return change_in_weir(json); }},
           {"Fluent Bit", "fluent-bit", [&] { return change_in_fluent_bit(json); }}},
          json, runs);
  const PodLog log(json);
  compare("A container's JSON, out as OTLP",
          {{"Weir", "", [&] { return tail_in_weir(log); }},
           {"Fluent Bit", "fluent-bit", [&] { return tail_in_fluent_bit(log); }},
           {"OpenTelemetry Collector", "otelcol-contrib", [&] { return tail_in_collector(log); }}},
          log.text, runs);
}

}  // namespace weir::bench
