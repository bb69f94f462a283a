#include "sim/simulator/machine.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

class GroupedWrites : public testing::Test {
 protected:
  GroupedWrites() {
    machine_.apply("{}");
    machine_.disk().on_durable = [this](const std::vector<Change>& changes) {
      const auto batches = std::ranges::count(changes, shared_space, &Change::space);
      if (batches > 0) batches_per_write_.push_back(batches);
    };
  }

  void append(const std::string& stream, uint64_t first, uint64_t end) {
    machine_.store().tell(&protocol::Streams::append, append_of(stream, first, end), Attempt(),
                          answer());
  }

  Reply<> answer() {
    return Reply<>(
        [this](const Result<>& outcome) { acknowledged_.push_back(outcome.has_value()); });
  }

  /// Stops where a commit is begun, and its job has yet to write it.
  void run_until_writing() {
    ASSERT_TRUE(world_.run_until([&] { return machine_.storage().journal.is_committing(); }, 1s));
  }

  void run_until_answers(size_t count) {
    ASSERT_TRUE(world_.run_until([&] { return acknowledged_.size() == count; }, 10s));
  }

  std::vector<bool> acknowledged_;
  std::vector<ptrdiff_t> batches_per_write_;
  sim::World world_{1, 16 * mib};
  sim::Machine machine_{world_, world_.runtime(), {}};
};

TEST_F(GroupedWrites, AppendsToDifferentStreamsShareTheirWrites) {
  constexpr size_t count = 100;
  for (size_t n = 0; n < count; ++n) append("s" + std::to_string(n % 8), n, n + 1);
  run_until_answers(count);
  EXPECT_THAT(acknowledged_, testing::Each(true));
  EXPECT_LT(batches_per_write_.size(), count / 3);
}

TEST_F(GroupedWrites, NothingIsAcknowledgedThatAPowerCutTakesBeforeItsWrite) {
  append("s", 0, 2);
  run_until_writing();
  machine_.disk().cut_power_in_next_write();
  append("s", 0, 2);
  machine_.store().tell(&protocol::State::put, StateTable::shipments, {{"k", "v"}}, answer());
  run_until_answers(3);
  EXPECT_THAT(acknowledged_, testing::Each(false));
}

TEST_F(GroupedWrites, ACrashOfTheActorDuringAWriteAnswersAllAndStoresNothingTwice) {
  append("s", 0, 2);
  run_until_writing();
  append("s", 2, 4);
  crash(*world_.runtime().directory().at("/store"), {});
  run_until_answers(2);
  world_.run_for(1s);
  append("s", 0, 4);
  run_until_answers(3);
  EXPECT_TRUE(acknowledged_.back());
  EXPECT_EQ(must(machine_.view()).streams.at(0).logs.at(0).tail, 4);
}

}  // namespace
}  // namespace weir::test
