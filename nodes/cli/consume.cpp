#include <sys/stat.h>
#include <unistd.h>

#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

constexpr Duration commit_interval = 200ms;

/// What goes down a pipe may well end up on the same terminal as a progress line.
bool writes_to_file() {
  struct stat output {};
  return ::fstat(STDOUT_FILENO, &output) == 0 && S_ISREG(output.st_mode);
}

void commit(client::Consumer& consumer) {
  try {
    consumer.commit();
  } catch (const client::LeaseLost& error) {
    complain(error.what());
  }
}

}  // namespace

Result<int> run_consume(const Flags& flags) {
  WEIR_LET(connection, connection_of(flags, flags.no_follow ? 10s : forever));
  client::ConsumerOptions options = flags.consumer;
  options.connection = connection;
  options.follow = !flags.no_follow;
  size_t limit = flags.limit;
  const bool commits = !options.group.empty();
  client::Consumer consumer(std::move(options));
  catch_interrupts();
  std::string out;
  bool uncommitted = true;
  bool damaged = false;
  Instant commit_at;
  ProgressLine progress("events written", writes_to_file());
  uint64_t written = 0;
  for (bool last = false; !last;) {
    const client::Polled& polled = consumer.poll(100ms, limit);
    limit -= polled.records.size();
    for (const client::Gap& gap : polled.gaps) {
      complain_of_gap(gap.partition, {gap.first, gap.end}, gap.damaged);
      damaged = damaged || gap.damaged;
    }
    out.clear();
    for (const client::Record& record : polled.records) {
      put_event_line(out, flags.json, {record.partition, {}, record.epoch, record.offset},
                     {static_cast<EventKind>(record.kind), record.time,
                      Attributes(record.encoded_attributes), record.body});
    }
    if (print_or_complain(out) != exit_done) return exit_failed;
    progress.update(written += polled.records.size());
    last = polled.ended || limit == 0 || interrupted();
    uncommitted = uncommitted || !polled.records.empty() || !polled.gaps.empty();
    // Only what has been written is committed, so a crash repeats events and never skips any.
    if (const Instant now = std::chrono::steady_clock::now();
        commits && uncommitted && (last || now >= commit_at)) {
      commit(consumer);
      uncommitted = false;
      commit_at = now + commit_interval;
    }
  }
  return damaged ? exit_failed : exit_done;
}

}  // namespace weir::cli
