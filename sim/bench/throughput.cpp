#include "sim/bench/throughput.hpp"

#include <fmt/core.h>
#include <weir/client.hpp>

#include <cmath>
#include <filesystem>

namespace weir::bench {

Sample timed(const Scratch& scratch, const Process& process, const std::function<void()>& work) {
  const double cpu_before = process.cpu_seconds();
  const Instant began = now();
  work();
  return {to_seconds(now() - began), process.cpu_seconds() - cpu_before,
          static_cast<double>(process.peak_memory_bytes()),
          static_cast<double>(bytes_in(scratch.path() + "/data"))};
}

void await_output(const Scratch& scratch, size_t bytes) {
  std::error_code ignored;
  wait_until([&] { return std::filesystem::file_size(scratch.path() + "/out", ignored) == bytes; },
             "the output");
}

Sample time_relay(const Scratch& scratch, const Process& process, const Address& address,
                  std::string_view lines, size_t expected_bytes) {
  const File socket = connect_to(address);
  return timed(scratch, process, [&] {
    must(socket.write(lines));
    await_output(scratch, expected_bytes);
  });
}

std::string pipe_to_file(const Scratch& scratch, const std::string& gatherer,
                         const std::string& filters) {
  return fmt::format(
      "pipes:\n  relay:\n    gatherer: {}\n    senders:\n      out: {{filters: {}, forwarders: "
      "[{{type: file, path: '{}/out'}}]}}\n",
      gatherer, filters, scratch.path());
}

Sample relay(std::string_view lines, const std::string& filters, const std::string& options,
             std::string_view kept) {
  const Scratch scratch;
  const Address address = free_address();
  const std::string gatherer =
      fmt::format("{{type: tcp, listen: '{}', {}}}", address.text(), options);
  const NodeProcess node(scratch, pipe_to_file(scratch, gatherer, filters));
  return time_relay(scratch, node, address, lines, (kept.empty() ? lines : kept).size());
}

void publish_all(const NodeProcess& node, std::string_view lines, const std::string& stream) {
  client::Producer producer({stream, {{node.address().text()}, 30s}});
  for (size_t end = 0; (end = lines.find('\n')) != std::string_view::npos;
       lines.remove_prefix(end + 1)) {
    producer.send(lines.substr(0, end));
  }
  producer.flush();
}

Sample publish(std::string_view lines) {
  const Scratch scratch;
  const NodeProcess node(scratch, "");
  return timed(scratch, node, [&] { publish_all(node, lines); });
}

std::vector<std::string> fluent_bit_with(const Scratch& scratch, const std::string& sections,
                                         const std::string& sync) {
  const std::string config = scratch.path() + "/peer.conf";
  std::filesystem::create_directory(scratch.path() + "/data");
  must(replace_file(scratch.path() + "/parsers.conf", "[PARSER]\n  name json\n  format json\n"));
  must(replace_file(config, fmt::format(R"([SERVICE]
  storage.sync {0}
  storage.checksum on
  storage.path {1}/data
  parsers_file {1}/parsers.conf
  flush 0.2
{2})",
                                        sync, scratch.path(), sections)));
  return {installed("fluent-bit"), "-q", "-c", config};
}

std::vector<std::string> fluent_bit_command(const Scratch& scratch, const std::string& input,
                                            const Address& address, const std::string& key,
                                            const std::string& sync) {
  return fluent_bit_with(scratch,
                         fmt::format(R"([INPUT]
  name {}
  listen 127.0.0.1
  port {}
  storage.type filesystem
[OUTPUT]
  name file
  match *
  format template
  template {{{}}}
  path {}
  file out
)",
                                     input, address.port, key, scratch.path()),
                         sync);
}

void take_turns(const std::vector<Contestant>& all, int runs,
                const std::function<void(std::string_view, const std::vector<Sample>&)>& print) {
  std::vector<std::vector<Sample>> samples(all.size());
  for (int run = 0; run < runs; ++run) {
    for (size_t i = 0; i < all.size(); ++i) {
      if (all[i].program.empty() || !installed(all[i].program).empty())
        samples[i].push_back(all[i].run());
    }
  }
  for (size_t i = 0; i < all.size(); ++i) {
    samples[i].empty() ? fmt::print("| {}: no {} is on the path |\n", all[i].name, all[i].program)
                       : print(all[i].name, samples[i]);
  }
}

void compare(std::string_view title, const std::vector<Contestant>& all, std::string_view lines,
             int runs) {
  print_throughput_heading(title);
  take_turns(all, runs, [&](std::string_view name, const std::vector<Sample>& samples) {
    print_throughput(name, lines, samples);
  });
}

void print_throughput_heading(std::string_view title) {
  fmt::print(
      "\n| {:<32} |  MB/s |  events/s | MB/CPU-s | peak MiB |  disk |\n|---|--:|--:|--:|--:|--:|\n",
      title);
}

void print_throughput(std::string_view name, std::string_view lines,
                      const std::vector<Sample>& samples, size_t sent_bytes) {
  const double megabytes = static_cast<double>(sent_bytes > 0 ? sent_bytes : lines.size()) / 1e6;
  const auto events = static_cast<double>(std::ranges::count(lines, '\n'));
  const double seconds = median(samples, &Sample::seconds);
  fmt::print("| {:<32} | {:>5.0f} | {:>9.0f} | {:>8.0f} | {:>8.0f} | {:>4.1f}% |\n", name,
             megabytes / seconds, std::round(events / seconds / 1e3) * 1e3,
             megabytes / median(samples, &Sample::cpu_seconds),
             median(samples, &Sample::peak_bytes) / mib,
             median(samples, &Sample::disk_bytes) / megabytes / 1e4);
  std::fflush(stdout);
}

}  // namespace weir::bench
