#include <sys/wait.h>
#include <unistd.h>
#include <weir/client.hpp>

#include <filesystem>
#include <future>

#include "sim/bench/harness.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

/// Nothing listens there, and it gives up at the first failure.
client::ProducerOptions hopeless() { return {"s", {{bench::free_address().text()}, 0ms}}; }

bool gives_up(client::Producer producer) {
  try {
    producer.send("x");
    producer.flush();
  } catch (const client::Error&) {
    return true;
  }
  return false;
}

TEST(Producers, ShareOneThreadThatEndsWithTheLast) {
  const auto io_threads = [] {
    return std::ranges::count_if(
        std::filesystem::directory_iterator("/proc/self/task"),
        [](const auto& task) { return read_file(task.path() / "comm", 1 * kib) == "weir-io\n"; });
  };
  std::vector<client::Producer> producers;
  while (producers.size() < 20) producers.emplace_back(hopeless());
  // The thread that plans a retry has that name too, for its moment.
  bench::wait_until([&] { return io_threads() == 1; }, "one thread");
  producers.clear();
  bench::wait_until([&] { return io_threads() == 0; }, "the thread to end");
}

TEST(Producers, OneMayUseAnotherWhileItIsToldOfARetry) {
  std::promise<bool> other_gave_up;
  std::once_flag once;
  client::ProducerOptions options = hopeless();
  options.connection.give_up_after.reset();
  options.connection.on_retry = [&](const std::string& /*cause*/) {
    std::call_once(once, [&] { other_gave_up.set_value(gives_up(client::Producer(hopeless()))); });
  };
  const client::Producer producer(options);
  EXPECT_TRUE(other_gave_up.get_future().get());
}

TEST(Producers, TheChildOfAForkGetsAThreadOfItsOwn) {
  // Its thread is at rest once it has given up, so the fork copies no lock that is held.
  client::Producer parents(hopeless());
  EXPECT_THROW(std::ignore = parents.max_event_size(), client::Error);
  const pid_t child = ::fork();
  if (child == 0) ::_exit(gives_up(client::Producer(hopeless())) ? 0 : 1);
  int status = -1;
  ::waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
}

}  // namespace
}  // namespace weir::test
