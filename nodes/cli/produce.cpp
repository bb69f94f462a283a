#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>

#include "messages/codecs/text/lines.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

struct Progress {
  uint64_t sent = 0;
  uint64_t refused = 0;
  ProgressLine line{"events acknowledged", !is_terminal(STDIN_FILENO)};

  /// Of a file, the share that has been read tells how many lines there will be.
  void show(const client::Producer& producer) {
    struct stat file {};
    const off_t read = ::lseek(STDIN_FILENO, 0, SEEK_CUR);
    const double share = read > 0 && ::fstat(STDIN_FILENO, &file) == 0 && file.st_size > 0
                             ? static_cast<double>(read) / static_cast<double>(file.st_size)
                             : 0;
    line.update(producer.acknowledged(),
                share > 0 ? static_cast<uint64_t>(static_cast<double>(sent) / share) : 0);
  }
};

/// Appends what standard input has to `buffer`. Returns false at its end.
Result<bool> read_some(std::string& buffer, client::Producer& producer, Progress& progress) {
  // While input pauses, a producer that has given up would otherwise go unnoticed.
  for (pollfd wanted{STDIN_FILENO, POLLIN, 0}; ::poll(&wanted, 1, 1000) == 0;) {
    producer.flush();
    progress.show(producer);
  }
  const size_t kept = buffer.size();
  buffer.resize(kept + Payload::target_bytes);
  const ssize_t got = ::read(STDIN_FILENO, &buffer[kept], Payload::target_bytes);
  if (got < 0 && errno != EINTR && errno != EAGAIN) {
    return fail(os_error("cannot read standard input"));
  }
  buffer.resize(kept + static_cast<size_t>(std::max<ssize_t>(got, 0)));
  return got != 0;
}

Result<> send_lines(client::Producer& producer, Progress& progress) {
  const size_t limit = producer.max_event_size();
  LineSplitter splitter(limit, LineSplitter::Overlong::refuse);
  ::fcntl(STDIN_FILENO, F_SETPIPE_SZ, static_cast<int>(Payload::target_bytes));
  std::string buffer;
  for (bool more = true; more;) {
    WEIR_LET(open, read_some(buffer, producer, progress));
    more = open;
    PayloadBuilder lines;
    buffer.erase(
        0, splitter.split(buffer, more ? LineSplitter::Rest::wait : LineSplitter::Rest::finish, {},
                          lines));
    for (const uint32_t before : splitter.take_refused()) {
      complain(fmt::format(
          "line {} is too large and was not sent: the size limit is {} (node.max_event_size)",
          progress.sent + before + ++progress.refused, format_size(limit)));
    }
    client::Event event{
        .time = std::chrono::floor<std::chrono::milliseconds>(std::chrono::system_clock::now())};
    lines.finish()->for_each([&](uint32_t /*index*/, const Event& line) {
      event.body = line.body;
      producer.send(event);
      ++progress.sent;
    });
    progress.show(producer);
  }
  return {};
}

}  // namespace

Result<int> run_produce(const Flags& flags) {
  WEIR_LET(connection, connection_of(flags, 30s));
  client::Producer producer({flags.stream, std::move(connection)});
  Progress progress;
  try {
    const Result<> read = send_lines(producer, progress);
    if (!read) complain(read.error().message);
    while (!producer.flush(200ms)) progress.show(producer);
    if (read && progress.refused == 0) return exit_done;
  } catch (const client::Error& error) {
    complain(error.what());
  }
  complain(fmt::format("{} events were acknowledged", producer.acknowledged()));
  return exit_failed;
}

}  // namespace weir::cli
