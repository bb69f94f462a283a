// The same lines through other programs, if they are installed.

#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <filesystem>

#include "config/substitute.hpp"
#include "messages/base/text.hpp"
#include "sim/bench/benchmarks.hpp"
#include "sim/bench/throughput.hpp"

namespace weir::bench {
namespace {

/// `config` has the scratch directory as {0}, and the port as {1}.
Sample relay_through(std::vector<std::string> command, std::string_view config,
                     std::string_view lines) {
  const Scratch scratch;
  const Address address = free_address();
  std::filesystem::create_directory(scratch.path() + "/data");
  command.push_back(scratch.path() + "/peer.conf");
  must(replace_file(command.back(),
                    fmt::format(fmt::runtime(config), scratch.path(), address.port)));
  return time_relay(scratch, Process(scratch, command), address, lines, lines.size());
}

Sample rsyslog(std::string_view lines) {
  return relay_through({installed("rsyslogd"), "-n", "-iNONE", "-f"}, R"conf(
global(workDirectory="{0}/data" parser.escapeControlCharactersOnReceive="off")
template(name="line" type="string" string="%rawmsg%\n")
ruleset(name="relay" queue.type="FixedArray" queue.size="200000" queue.dequeueBatchSize="4096"
        parser="rsyslog.rfc3164") {{
  action(type="omfile" template="line" file="{0}/out" ioBufferSize="256k")
}}
module(load="imptcp")
input(type="imptcp" ruleset="relay" address="127.0.0.1" port="{1}" supportOctetCountedFraming="off")
)conf",
                       lines);
}

Sample fluent_bit(std::string_view lines, const std::string& sync) {
  const Scratch scratch;
  const Address address = free_address();
  const Process peer(
      scratch,
      fluent_bit_command(scratch, "tcp\n  format none\n  chunk_size 256\n  buffer_size 1024",
                         address, "log", sync));
  return time_relay(scratch, peer, address, lines, lines.size());
}

/// Reads answers, each with `mark` once, until no more than `allowed` are owed.
void await_marks(const File& socket, char mark, int64_t& owed, int64_t allowed) {
  std::string buffer(256 * kib, '\0');
  while (owed > allowed) {
    const ssize_t got = ::recv(socket.descriptor(), buffer.data(), buffer.size(), 0);
    if (got <= 0) throw std::runtime_error("the broker has hung up");
    const std::string_view answers(buffer.data(), static_cast<size_t>(got));
    if (to_lower(answers).find("err") != std::string::npos)
      throw std::runtime_error("the broker has refused: " + quote(answers));
    owed -= std::ranges::count(answers, mark);
  }
}

/// Requests go 2,000 at a time, with two such windows in flight.
Sample time_broker(const Scratch& scratch, const Process& broker, const File& socket,
                   std::string_view lines, std::string_view request, char mark) {
  constexpr int64_t window = 2000;
  std::vector<std::pair<std::string, int64_t>> windows(1);
  for (const std::string& line : split(trim(lines), '\n')) {
    if (windows.back().second == window) windows.emplace_back();
    windows.back().first += fmt::format(fmt::runtime(request), line.size(), line);
    ++windows.back().second;
  }
  return timed(scratch, broker, [&] {
    int64_t owed = 0;
    for (const auto& [bytes, count] : windows) {
      must(socket.write(bytes));
      await_marks(socket, mark, owed += count, window);
    }
    await_marks(socket, mark, owed, 0);
  });
}

Sample redis(std::string_view lines) {
  const Scratch scratch;
  const Address address = free_address();
  std::filesystem::create_directory(scratch.path() + "/data");
  const Process broker(scratch, {installed("redis-server"), "--bind", address.host, "--port",
                                 std::to_string(address.port), "--dir", scratch.path() + "/data",
                                 "--save", "", "--appendonly", "yes", "--appendfsync", "always",
                                 "--auto-aof-rewrite-percentage", "0"});
  return time_broker(scratch, broker, connect_to(address), lines,
                     "*5\r\n$4\r\nXADD\r\n$5\r\nbench\r\n$1\r\n*\r\n$1\r\nb\r\n${}\r\n{}\r\n", '$');
}

Sample nats(std::string_view lines) {
  constexpr std::string_view stream = R"({"name":"b","subjects":["b"],"storage":"file"})";
  const Scratch scratch;
  const Address address = free_address();
  const Process broker(scratch, {installed("nats-server"), "--addr", address.host, "--port",
                                 std::to_string(address.port), "--jetstream", "--store_dir",
                                 scratch.path() + "/data"});
  const File socket = connect_to(address);
  must(socket.write(fmt::format(
      "CONNECT {{\"verbose\":false}}\r\nSUB a 1\r\nPUB $JS.API.STREAM.CREATE.b a {}\r\n{}\r\n",
      stream.size(), stream)));
  // The greeting has one line, and the answer two.
  int64_t owed = 3;
  await_marks(socket, '\n', owed, 0);
  return time_broker(scratch, broker, socket, lines, "PUB b a {}\r\n{}\r\n", '}');
}

}  // namespace

void measure_peers(const std::string& corpus, int runs) {
  compare(
      "TCP, queue, file",
      {{"Weir", "", [&] { return relay(corpus); }},
       {"rsyslog, in memory", "rsyslogd", [&] { return rsyslog(corpus); }},
       {"Fluent Bit, on disk", "fluent-bit", [&] { return fluent_bit(corpus, "normal"); }},
       {"Fluent Bit, on disk, synced", "fluent-bit", [&] { return fluent_bit(corpus, "full"); }}},
      corpus, runs);
  compare("Acknowledged publish",
          {{"Weir", "", [&] { return publish(corpus); }},
           {"NATS JetStream", "nats-server", [&] { return nats(corpus); }},
           {"Redis Streams, synced", "redis-server", [&] { return redis(corpus); }}},
          corpus, runs);
}

}  // namespace weir::bench
