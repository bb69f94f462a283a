#include "actors/io/reactor.hpp"

#include <sys/socket.h>
#include <unistd.h>

#include <latch>

#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

TEST(Reactor, AwaitsBothDirectionsOfASocketApart) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()), 0);
  const Descriptor near(ends[0]);
  const Descriptor far(ends[1]);
  std::latch writable(1);
  std::latch readable(1);
  Reactor reactor(2);
  reactor.when(Reactor::Event::readable, near.get(), [&] { readable.count_down(); });
  reactor.when(Reactor::Event::writable, near.get(), [&] { writable.count_down(); });
  writable.wait();
  EXPECT_FALSE(readable.try_wait());
  ASSERT_EQ(::write(far.get(), "x", 1), 1);
  readable.wait();
}

TEST(Reactor, RingsTimersInOrderButNotThoseCancelledOrReplaced) {
  Strings rung;
  std::latch over(1);
  Reactor reactor;
  std::array timers{Reactor::Timer(reactor), Reactor::Timer(reactor), Reactor::Timer(reactor)};
  // From the loop's one thread, so that none rings before all are set.
  reactor.post([&] {
    timers[0].set(0s, [&] { rung.emplace_back("cancelled"); });
    timers[0].cancel();
    timers[1].set(0s, [&] { rung.emplace_back("replaced"); });
    timers[1].set(1ms, [&] { rung.emplace_back("first"); });
    timers[2].set(2ms, [&] {
      rung.emplace_back("second");
      over.count_down();
    });
  });
  over.wait();
  EXPECT_THAT(rung, ElementsAre("first", "second"));
}

}  // namespace
}  // namespace weir::test
