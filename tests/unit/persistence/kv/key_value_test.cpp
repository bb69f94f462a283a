// One contract for RocksDB, the memory store and the simulator's disk.

#include "persistence/kv/rocks/rocks_store.hpp"
#include "sim/simulator/disk.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

using std::string_literals::operator""s;

class KeyValue : public testing::TestWithParam<std::string> {
 protected:
  KeyValue() {
    if (GetParam() == "rocks") store_ = make_rocks_store({scratch_.path()});
    if (GetParam() == "memory") store_ = std::make_unique<MemoryStore>();
    if (GetParam() == "simulated") store_ = std::make_unique<sim::Disk>(random_);
    must(store_->open());
  }

  Strings keys(Space space, std::string_view from, std::string_view to, size_t most = SIZE_MAX) {
    Strings found;
    must(store_->scan(space, from, to, [&](std::string_view key, std::string_view /*value*/) {
      found.emplace_back(key);
      return found.size() < most;
    }));
    return found;
  }

  Scratch scratch_;
  sim::SeededRandom random_{1};
  std::unique_ptr<KeyValueStore> store_;
};

TEST_P(KeyValue, AppliesAWriteInOrderAndKeepsSpacesApart) {
  must(store_->write({{1, "a", "first"},
                      {1, "a", "second"},
                      {1, "gone", "x"},
                      {1, "gone", std::nullopt},
                      {7, "a", ""}},
                     true));
  EXPECT_EQ(must(store_->get(1, "a")), "second");
  EXPECT_EQ(must(store_->get(7, "a")), "");
  EXPECT_EQ(must(store_->get(1, "gone")), std::nullopt);
  EXPECT_EQ(must(store_->get(9, "a")), std::nullopt);
}

TEST_P(KeyValue, ScansAHalfOpenRangeInUnsignedByteOrder) {
  must(store_->write(
      {{0, "\x80", "1"}, {0, "b", "1"}, {0, "a\0"s, "1"}, {0, "a", "1"}, {0, "\xFF", "1"}}, false));
  EXPECT_THAT(keys(0, "a", "\xFF"), ElementsAre("a", "a\0"s, "b", "\x80"));
  EXPECT_THAT(keys(0, "a\1", "\xFF", 1), ElementsAre("b"));
  EXPECT_THAT(keys(0, "z", "a"), ElementsAre());
  EXPECT_THAT(keys(5, "", "\xFF"), ElementsAre());
}

TEST_P(KeyValue, DiscardsNothingOutsideItsRange) {
  for (const Space space : {shared_space, first_own_space}) {
    must(store_->write({{space, "a", "1"}, {space, "b", "1"}, {space, "c", "1"}, {space, "d", "1"}},
                       true));
    must(store_->open());
    store_->discard(space, "b", "d");
    EXPECT_THAT(keys(space, "", "b"), ElementsAre("a"));
    EXPECT_THAT(keys(space, "d", "z"), ElementsAre("d"));
  }
}

TEST_P(KeyValue, KeepsKeysAndMarksWhenOpenedAgain) {
  const std::string largest(KeyValueStore::max_mark_bytes, 'm');
  must(store_->write({{3, "key", std::string(1 * mib, 'v')}}, false));
  must(store_->write_mark(0, "a longer first mark"));
  must(store_->write_mark(0, "zero"));
  must(store_->write_mark(2, largest));
  must(store_->sync_marks());
  must(store_->open());
  EXPECT_EQ(must(store_->get(3, "key")), std::string(1 * mib, 'v'));
  EXPECT_THAT(must(store_->read_marks()), ElementsAre("zero", "", largest));
}

INSTANTIATE_TEST_SUITE_P(All, KeyValue, testing::Values("rocks", "memory", "simulated"),
                         [](const auto& info) { return info.param; });

}  // namespace
}  // namespace weir::test
