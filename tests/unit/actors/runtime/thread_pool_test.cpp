#include "actors/runtime/thread_pool.hpp"

#include <latch>

#include "actors/runtime/await.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

TEST(ThreadPool, HungJobsHoldUpNoOther) {
  std::latch released(1);
  ThreadPool pool;
  for (size_t i = 0; i < 3 * ThreadPool::width; ++i) pool.post([&] { released.wait(); });
  const auto answer = await<int>("the pool", 30s, [&](Reply<int> done) {
    WorkQueue(pool).run(std::move(done), [] { return 7; });
  });
  released.count_down();
  EXPECT_EQ(answer.value_or(0), 7);
}

TEST(ThreadPool, AnUrgentJobOvertakesThoseThatWait) {
  std::latch released(1);
  std::atomic<size_t> begun = 0;
  constexpr size_t hung = 500;
  ThreadPool pool;
  for (size_t i = 0; i < hung; ++i) {
    pool.post([&] {
      ++begun;
      released.wait();
    });
  }
  const auto before = await<size_t>("the pool", 30s, [&](Reply<size_t> done) {
    WorkQueue(pool, {.urgent = true}).run(std::move(done), [&] { return begun.load(); });
  });
  released.count_down();
  EXPECT_LT(before.value_or(hung), hung / 2);
}

TEST(WorkQueue, RunsItsJobsInOrderEvenOnceItIsGone) {
  Strings ran;
  {
    ThreadPool pool;
    const WorkQueue queue(pool);
    for (const std::string& number : numbers(0, 1000))
      queue.post([&ran, number] { ran.push_back(number); });
  }
  EXPECT_EQ(ran, numbers(0, 1000));
}

TEST(WorkQueue, RefusesWhatIsBeyondItsLimitAndWhatWaitsWhenItCloses) {
  std::latch begun(1);
  std::latch released(1);
  ThreadPool pool;
  const WorkQueue queue(pool, {.most_waiting = 1});
  bool finished = false;
  queue.post([&] {
    begun.count_down();
    released.wait();
    finished = true;
  });
  begun.wait();
  Strings refused;
  const auto add = [&](const std::string& name) {
    queue.run(Reply<int>([&, name](const Result<int>& outcome) {
                if (!outcome) refused.push_back(name);
                if (name == "waiting") released.count_down();
              }),
              [] { return 0; });
  };
  add("waiting");
  add("beyond");
  queue.close();
  add("late");
  EXPECT_TRUE(finished);
  EXPECT_THAT(refused, ElementsAre("beyond", "waiting", "late"));
}

}  // namespace
}  // namespace weir::test
