#include <fmt/core.h>

#include <cmath>
#include <deque>
#include <filesystem>
#include <fstream>
#include <thread>

#include "messages/base/text.hpp"
#include "messages/codecs/text/url.hpp"
#include "messages/metrics/series.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/fleet_metrics.hpp"
#include "sim/bench/harness.hpp"
#include "sim/bench/web_client.hpp"

namespace weir::bench {
namespace {

constexpr const char* metrics_config = R"(apm: {{metrics: {{max_tenant_series: 2000000}}}}
pipes:
  metrics:
    gatherer: {{type: remote_write, listen: "{}"}}
    queue: {{max_size: 64MiB}}
    senders:
      store: {{forwarders: [apm]}}
)";

struct Load {
  size_t hosts = 0;
  size_t rounds = 0;
  int query_runs = 0;  ///< Without queries, the disk is not measured either.
  metrics::Millis end = metrics::to_millis(std::chrono::system_clock::now()) / 1000 * 1000 - 60'000;

  [[nodiscard]] uint64_t series() const { return hosts * FleetMetrics::series_a_host; }
  [[nodiscard]] metrics::Millis start() const {
    return end - static_cast<int64_t>(rounds) * FleetMetrics::interval_ms;
  }
};

struct MetricsServer {
  const Process& process;
  Address writes;
  Address queries;
  std::function<double(uint64_t samples)> bytes_a_sample;
  double tolerance = 1e-9;  ///< Of its answers.
};

/// The values in an answer, in order.
std::vector<double> values_in(const std::string& answer) {
  std::vector<double> values;
  for (size_t end = 0; (end = answer.find("\"]", end + 1)) != std::string::npos;) {
    const size_t begin = answer.rfind('"', end - 1) + 1;
    values.push_back(parse_number(answer.substr(begin, end - begin)).value_or(NAN));
  }
  return values;
}

class MetricsTrial {
 public:
  MetricsTrial(const MetricsServer& server, const Load& load) : server_(server), load_(load) {}

  /// `quantiles` are those that another server has given, or else they become this one's.
  Figures run(std::vector<double>& quantiles) {
    write();
    const auto samples = load_.series() * load_.rounds;
    Figures figures{
        {"Remote write, thousand samples/CPU-s",
         static_cast<double>(samples) / 1e3 / server_.process.cpu_seconds()},
        {"Peak memory for a series, bytes", server_.process.peak_memory_bytes() / load_.series()}};
    const double cpus = static_cast<double>(load_.hosts * FleetMetrics::cpus_a_host);
    expect("sum(count_over_time(node_cpu_seconds_total[7h]))",
           8 * cpus * static_cast<double>(load_.rounds));
    if (load_.query_runs == 0) return figures;
    const size_t steps = (load_.end - load_.start() - 600'000) / 60'000 + 1;
    // Each CPU's modes add up to one second a second.
    std::vector<double> rates(FleetMetrics::jobs * steps, cpus / FleetMetrics::jobs);
    figures.emplace_back("`sum by (job) (rate(x[5m]))`, ms",
                         time("sum by (job) (rate(node_cpu_seconds_total[5m]))", rates, 1e-3));
    figures.emplace_back(
        "`histogram_quantile`, ms",
        time(
            "histogram_quantile(0.9, sum by (le) (rate(http_request_duration_seconds_bucket[5m])))",
            quantiles, 0));
    figures.emplace_back("Bytes a sample", server_.bytes_a_sample(samples));
    return figures;
  }

 private:
  /// Four requests at a time, as four of Prometheus's shards would send them.
  void write() {
    std::deque<std::future<void>> sending;
    for (size_t left = load_.rounds * fleet_.requests_a_round(); left > 0; --left) {
      if (sending.size() == 4) {
        sending.front().get();
        sending.pop_front();
      }
      sending.push_back(std::async(std::launch::async, [this, body = fleet_.next_request()] {
        client_.post("http://" + server_.writes.text() + "/api/v1/write", body,
                     {"Content-Type: application/x-protobuf", "Content-Encoding: snappy",
                      "X-Prometheus-Remote-Write-Version: 0.1.0"});
      }));
    }
    for (std::future<void>& one : sending) one.get();
    // Flushes and merges belong to the cost, so it waits until the server rests.
    for (double before = 0; server_.process.cpu_seconds() - before > 0.25;) {
      before = server_.process.cpu_seconds();
      std::this_thread::sleep_for(5s);
    }
    expect("sum(node_cpu_seconds_total)", fleet_.cpu_seconds());
  }

  std::string ask(const std::string& route, const std::string& query, const std::string& times) {
    return client_.post(fmt::format("http://{}/api/v1/{}", server_.queries.text(), route),
                        fmt::format("nocache=1&query={}&{}", url_encoded(query), times),
                        {WebClient::form});
  }

  void check(const std::string& query, const std::string& answer, const std::vector<double>& wanted,
             double tolerance) const {
    const auto is_near = [&](double given, double right) {
      return std::abs(given - right) <= std::max(tolerance, server_.tolerance) * right;
    };
    if (wanted.empty() || !std::ranges::equal(values_in(answer), wanted, is_near))
      throw std::runtime_error(query + " has a wrong answer: " + answer.substr(0, 1000));
  }

  void expect(const std::string& query, double wanted) {
    check(query, ask("query", query, fmt::format("time={}", load_.end / 1000)), {wanted}, 0);
  }

  double time(const std::string& query, std::vector<double>& wanted, double tolerance) {
    std::vector<double> milliseconds;
    for (int run = 0; run < load_.query_runs; ++run) {
      const Instant began = now();
      const std::string answer =
          ask("query_range", query,
              fmt::format("start={}&end={}&step=60", load_.start() / 1000 + 600, load_.end / 1000));
      milliseconds.push_back(to_seconds(now() - began) * 1e3);
      if (wanted.empty()) wanted = values_in(answer);
      check(query, answer, wanted, tolerance);
    }
    return quantile(milliseconds, 0.5);
  }

  const MetricsServer& server_;
  const Load& load_;
  FleetMetrics fleet_{load_.hosts, load_.start()};
  WebClient client_;
};

Figures try_weir(const Load& load, std::vector<double>& quantiles) {
  const Scratch scratch;
  const Address in = free_address();
  const NodeProcess node(scratch, fmt::format(metrics_config, in.text()));
  const auto bytes_a_sample = [&](uint64_t samples) {
    return static_cast<double>(bytes_in(scratch.path() + "/data/apm", ".log")) /
           static_cast<double>(samples);
  };
  return MetricsTrial({node, in, node.http_address(), bytes_a_sample}, load).run(quantiles);
}

Figures try_prometheus(const Load& load, std::vector<double>& quantiles) {
  const std::string program = installed("prometheus");
  if (program.empty()) return {};
  const Scratch scratch;
  const Address address = free_address();
  const std::string folder = scratch.path() + "/data";
  const Process process(
      scratch, {program, "--config.file=/dev/null", "--storage.tsdb.path=" + folder,
                "--web.listen-address=" + address.text(), "--web.enable-remote-write-receiver"});
  connect_to(address);
  // Of its blocks alone, without the head and its log.
  const auto bytes_a_sample = [&](uint64_t /*samples*/) {
    double bytes = 0;
    double samples = 0;
    for (const auto& block : std::filesystem::directory_iterator(folder)) {
      std::string about;
      if (!std::getline(std::ifstream(block.path() / "meta.json"), about, '\0')) continue;
      bytes += static_cast<double>(bytes_in(block.path()));
      samples += static_cast<double>(sum_after(about, "\"numSamples\": "));
    }
    return bytes / samples;
  };
  return MetricsTrial({process, address, address, bytes_a_sample}, load).run(quantiles);
}

Figures try_victoria_metrics(const Load& load, std::vector<double>& quantiles) {
  const std::string program = installed("victoria-metrics");
  if (program.empty()) return {};
  const Scratch scratch;
  const Address address = free_address();
  const std::string folder = scratch.path() + "/data";
  const Process process(
      scratch, {program, "-storageDataPath=" + folder, "-httpListenAddr=" + address.text()});
  connect_to(address);
  const auto bytes_a_sample = [&](uint64_t samples) {
    return static_cast<double>(bytes_in(folder)) / static_cast<double>(samples);
  };
  // Its `rate` is defined a little differently.
  return MetricsTrial({process, address, address, bytes_a_sample, 0.02}, load).run(quantiles);
}

}  // namespace

void measure_metrics(int runs) {
  for (const Load& load : {Load{100, 730, runs}, Load{1000, 60}}) {
    std::vector<double> quantiles;
    print_side_by_side(fmt::format("{} series, {} scrapes", load.series(), load.rounds),
                       {{"Prometheus", try_prometheus(load, quantiles)},
                        {"VictoriaMetrics", try_victoria_metrics(load, quantiles)},
                        {"Weir", try_weir(load, quantiles)}},
                       2);
  }
}

}  // namespace weir::bench
