#include "actors/cluster/mesh_record.hpp"
#include "persistence/state/state_store.hpp"
#include "persistence/streams/keys.hpp"
#include "sim/simulator/disk.hpp"
#include "tests/unit/persistence/store_fixture.hpp"

namespace weir::test {
namespace {

class StoredIdentity : public StoreFixture {
 protected:
  StoredIdentity() {
    disk_ = faulty_;
    open();
    must(commit(
        StateStore(store_->journal).put(StateTable::membership, MeshRecord{"the id"}.entries())));
  }

  Result<MeshRecord> load() { return MeshRecord::load(store_->journal, random_, now_); }

  std::shared_ptr<sim::Disk> faulty_ = std::make_shared<sim::Disk>(random_);
};

TEST_F(StoredIdentity, IsNotMadeAnewWhenItCannotBeRead) {
  faulty_->cut_power();
  EXPECT_THAT(error_of(load()), HasSubstr("the power is off"));
  faulty_->restore_power();
  EXPECT_EQ(must(load()).id, "the id");
}

TEST_F(StoredIdentity, OutlastsTheLossOfOneRecord) {
  must(disk_->write({{records_space, keys::record(keys::Record::state, 1, "mesh"), {}}}, true));
  EXPECT_EQ(must(load()).id, "the id");
}

}  // namespace
}  // namespace weir::test
