#include "persistence/state/state_store.hpp"

#include "sim/simulator/disk.hpp"
#include "tests/unit/persistence/store_fixture.hpp"

namespace weir::test {
namespace {

class PrivateState : public StoreFixture {
 protected:
  using Entries = std::vector<StateEntry>;

  PrivateState() {
    disk_ = simulated_;
    open();
  }

  StateStore state() { return StateStore(store_->journal); }
  Entries all(StateTable table) { return must(state().list(table, "")); }

  void cut_power() {
    simulated_->cut_power();
    simulated_->restore_power();
    open();
  }

  /// As data format 1 has it, with each stream's name for a value.
  void store_in_streams() {
    for (const auto& [table, stream] : former_) {
      const Append request{
          .stream = {stream}, .batch = empty_batch(default_tenant), .checkpoints = {{"k", stream}}};
      must(commit(store_->appender.append(request, now_)));
    }
  }

  void expect_all_there() {
    for (const auto& [table, stream] : former_)
      EXPECT_THAT(all(table), ElementsAre(StateEntry{"k", stream}));
  }

  std::shared_ptr<sim::Disk> simulated_ = std::make_shared<sim::Disk>(random_);
  std::map<StateTable, std::string> former_{{StateTable::membership, "_bus/_copy"},
                                            {StateTable::shipments, "_bus/_consignments"},
                                            {StateTable::sender_starts, "_bus/_senders"},
                                            {StateTable::receipts, "_bus/_receipts"}};
};

TEST_F(PrivateState, KeepsTablesApartAndOutlastsAPowerCut) {
  must(commit(state().put(StateTable::shipments, {{"a 1", "x"}, {"a 2", "y"}, {"b", "z"}})));
  must(commit(state().put(StateTable::shipments, {{"a 1", std::nullopt}})));
  cut_power();
  EXPECT_THAT(must(state().list(StateTable::shipments, "a")), ElementsAre(StateEntry{"a 2", "y"}));
  EXPECT_EQ(must(state().get(StateTable::shipments, "b")), "z");
  EXPECT_EQ(must(state().get(StateTable::shipments, "a")), std::nullopt);
  EXPECT_EQ(all(StateTable::receipts), Entries());
  EXPECT_TRUE(store_->journal.streams().empty());
}

TEST_F(PrivateState, AMigrationLeavesNoStreamBehindAndNoCheckpointForTheNextOne) {
  store_in_streams();
  must(state().migrate());
  cut_power();
  expect_all_there();
  EXPECT_TRUE(store_->journal.streams().empty());
  must(append(0, 1));
  EXPECT_TRUE(must(store_->journal.checkpoints({"s"}, "")).empty());
}

TEST_F(PrivateState, AMigrationThatFailsLosesNothingAndIsFinishedLater) {
  // The failed write reaches the disk in about half of the rounds.
  for (int round = 0; round < 20; ++round) {
    disk_ = simulated_ = std::make_shared<sim::Disk>(random_);
    open();
    store_in_streams();
    simulated_->fail_next_write(Code::full);
    EXPECT_FALSE(state().migrate());
    expect_all_there();
    cut_power();
    expect_all_there();
    must(commit(state().put(StateTable::membership, {{"k", "newer"}})));
    must(state().migrate());
    EXPECT_THAT(all(StateTable::membership), ElementsAre(StateEntry{"k", "newer"}));
    EXPECT_TRUE(store_->journal.streams().empty());
  }
}

}  // namespace
}  // namespace weir::test
