#include <fmt/core.h>

#include <thread>

#include "messages/codecs/text/url.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/harness.hpp"
#include "sim/bench/log_lines.hpp"
#include "sim/bench/web_client.hpp"

namespace weir::bench {
namespace {

constexpr const char* search_config = R"(pipes:
  app:
    gatherer: {{type: http, listen: "{}", parser: [{{type: json, body: message}}, timestamp]}}
    queue: {{max_size: 16MiB}}
    senders:
      search: {{forwarders: [apm]}}
)";

struct LogServer {
  const Process& process;
  std::string insert_url;
  Address queries;
  std::string folder;  ///< Of the copy that is searched.
};

struct LogClient : WebClient {
  explicit LogClient(const LogServer& server)
      : url("http://" + server.queries.text() + "/select/logsql/query") {}

  std::string ask(const std::string& query) {
    return post(url, "query=" + url_encoded("_time:1d " + query), {form});
  }

  std::string url;
};

uint64_t total_in(const std::string& answer) { return sum_after(answer, R"("n":")"); }
uint64_t rows_in(const std::string& answer) { return std::ranges::count(answer, '\n'); }

void time_queries(LogClient& client, const LogLines& lines, int runs, Figures& figures) {
  const auto time = [&](const std::string& title, const std::string& query, auto is_right) {
    std::vector<double> milliseconds;
    for (int run = 0; run < runs; ++run) {
      const Instant began = now();
      const std::string answer = client.ask(query);
      milliseconds.push_back(to_seconds(now() - began) * 1e3);
      if (!is_right(answer)) throw std::runtime_error(query + " has a wrong answer: " + answer);
    }
    figures.emplace_back(title + ", ms", quantile(milliseconds, 0.5));
  };
  const auto is = [](auto figure, uint64_t wanted) {
    return [=](const std::string& answer) { return figure(answer) == wanted; };
  };
  time("A word that one line has", LogLines::needle, is(rows_in, 1));
  time("A trace id", "trace_id:=" + lines.trace_id, is(rows_in, LogLines::lines_a_trace));
  time("The newest 100 errors", "level:=error | sort by (_time desc) limit 100", is(rows_in, 100));
  time("Counting a word", "failed | stats count() n", is(total_in, lines.with_word));
  time("Counting a regular expression", R"(~"onnect" | stats count() n)",
       is(total_in, lines.with_piece));
  time("Errors by service", "level:=error | stats by (service) count() n",
       [&](const std::string& answer) {
         return std::ranges::all_of(lines.errors_by_service, [&](const auto& one) {
           return answer.find(fmt::format(R"("{}","n":"{}")", one.first, one.second)) !=
                  std::string::npos;
         });
       });
}

Figures measure_server(const LogServer& server, const Sources& sources, uint64_t count, int runs) {
  LogLines lines(sources, count);
  LogClient client(server);
  for (std::string body; !(body = lines.next_body()).empty();)
    client.post(server.insert_url, body, {"Content-Type: application/x-ndjson"});
  wait_until(
      [&] {
        std::this_thread::sleep_for(200ms);
        return total_in(client.ask("* | stats count() n")) == count;
      },
      "every line to be found");
  // Merges and flushes belong to the cost.
  std::this_thread::sleep_for(10s);
  const auto bytes = static_cast<double>(lines.bytes);
  Figures figures{
      {"Ingest, MB/CPU-s", bytes / 1e6 / server.process.cpu_seconds()},
      {"Disk, % of the input", 100 * static_cast<double>(bytes_in(server.folder)) / bytes}};
  time_queries(client, lines, runs, figures);
  figures.emplace_back("Peak MiB", server.process.peak_memory_bytes() / mib);
  return figures;
}

Figures measure_weir(const Sources& sources, uint64_t count, int runs) {
  const Scratch scratch;
  const Address in = free_address();
  const NodeProcess node(scratch, fmt::format(search_config, in.text()));
  return measure_server(
      {node, "http://" + in.text(), node.http_address(), scratch.path() + "/data/apm"}, sources,
      count, runs);
}

Figures measure_victoria_logs(const Sources& sources, uint64_t count, int runs) {
  const std::string program = installed("victoria-logs");
  if (program.empty()) return {};
  const Scratch scratch;
  const Address address = free_address();
  const std::string folder = scratch.path() + "/data";
  const Process process(
      scratch, {program, "-storageDataPath=" + folder, "-httpListenAddr=" + address.text()});
  connect_to(address);
  const std::string insert = "http://" + address.text() +
                             "/insert/jsonline?_msg_field=message&_time_field=time&"
                             "_stream_fields=service,host";
  return measure_server({process, insert, address, folder}, sources, count, runs);
}

}  // namespace

void measure_search(const Sources& sources, uint64_t lines, int runs) {
  print_side_by_side("Search",
                     {{"VictoriaLogs", measure_victoria_logs(sources, lines, runs)},
                      {"Weir", measure_weir(sources, lines, runs)},
                      {"Weir, ten times the lines", measure_weir(sources, 10 * lines, runs)}},
                     1);
}

}  // namespace weir::bench
