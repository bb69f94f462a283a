// Real RocksDB files, as a kill leaves them, with one bit flipped.

#include <fcntl.h>

#include <filesystem>

#include "messages/base/file.hpp"
#include "persistence/kv/rocks/rocks_store.hpp"
#include "sim/simulator/seeded_random.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

namespace fs = std::filesystem;

class RocksDamage : public testing::Test {
 protected:
  using Content = std::map<std::pair<Space, std::string>, std::string>;

  RocksDamage() { must(store_->open()); }

  void commit(const std::vector<Change>& changes) {
    must(store_->write(changes, false));
    for (const Change& change : changes) {
      written_.erase({change.space, change.key});
      if (change.value) written_[{change.space, change.key}] = *change.value;
    }
  }

  /// Each commit has a batch, a record of its own, and one that all of them change.
  void fill(int first, int end, size_t batch_bytes = 3000) {
    for (int n = first; n < end; ++n) {
      const std::string key = std::to_string(1000 + n);
      commit({{n % 2 == 0 ? shared_space : first_own_space, key, std::string(batch_bytes, 'b')},
              {records_space, key, "record"},
              {records_space, "tail", key}});
    }
  }

  /// The store's files whose names hold `part`, oldest first.
  std::vector<fs::path> files(std::string_view part) const {
    std::vector<fs::path> found;
    for (const auto& file : fs::directory_iterator(original_.path() + "/store")) {
      if (file.path().filename().string().find(part) != std::string::npos && file.file_size() > 0)
        found.push_back(file.path());
    }
    std::ranges::sort(found);
    return found;
  }

  /// What a copy of the store holds, once `harm` has been done to the bytes of that file.
  Content after(const fs::path& file, const std::function<void(std::string&)>& harm) {
    const Scratch copy;
    fs::copy(original_.path(), copy.path(), fs::copy_options::recursive);
    std::string bytes = must(read_file(file, 1 * gib));
    harm(bytes);
    must(replace_file(copy.path() / ("store" / file.filename()), bytes));
    const auto store = make_rocks_store({copy.path()});
    Content found;
    const auto read_all = [&]() -> Result<> {
      found.clear();
      WEIR_TRY(store->open());
      for (const Space space : {shared_space, records_space, first_own_space}) {
        WEIR_TRY(store->scan(space, "", "\xFF", [&](std::string_view key, std::string_view value) {
          found[{space, std::string(key)}] = value;
          return true;
        }));
      }
      return {};
    };
    // A scan can come upon damage, which the next opening mends.
    if (!read_all()) must(read_all());
    return found;
  }

  /// How many keys are missing, wrong or back from their removal.
  size_t cost_of_flip(const fs::path& file, size_t at, uint64_t bit) {
    const Content found = after(file, [&](std::string& bytes) { bytes.at(at) ^= 1 << bit; });
    std::set<Content::key_type> differing;
    for (const auto& [one, other] :
         {std::tie(found, std::as_const(written_)), std::tie(std::as_const(written_), found)}) {
      for (const auto& [key, value] : one) {
        if (!other.contains(key) || other.at(key) != value) differing.insert(key);
      }
    }
    return differing.size();
  }

  size_t place_of(const fs::path& file, std::string_view text) {
    return must(read_file(file, 1 * gib)).rfind(text);
  }

  Scratch original_;
  std::unique_ptr<KeyValueStore> store_ = make_rocks_store({original_.path()});
  Content written_;
  sim::SeededRandom random_{1};
};

TEST_F(RocksDamage, AFlipInTheMiddleOfTheLogCostsOneKeyAtMost) {
  fill(0, 60);
  store_ = nullptr;
  const fs::path log = files(".log").back();
  for (size_t at = 0; at + 4000 < fs::file_size(log); at += 1 + random_.below(16'000))
    EXPECT_LE(cost_of_flip(log, at, random_.below(8)), 1) << at;
}

TEST_F(RocksDamage, AFlipInTheHeaderOfAFrameCostsNothing) {
  fill(0, 5, 100);
  store_ = nullptr;
  for (const fs::path& file : {files(".log").back(), files("MANIFEST").back()}) {
    // The high byte of its size, and its type.
    for (uint64_t bit = 0; bit < 16; ++bit)
      EXPECT_EQ(cost_of_flip(file, 5 + bit / 8, bit % 8), 0) << file << bit;
  }
}

TEST_F(RocksDamage, AFlipInAFileThatHoldsNoEntriesCostsNothing) {
  fill(0, 1, 100);
  must(store_->open());
  fill(1, 20, 100);  // The own space has no table yet.
  store_ = nullptr;
  for (const fs::path& file : {files("MANIFEST").back(), files("CURRENT").back()}) {
    for (size_t at = 0; at < fs::file_size(file); at += 1 + random_.below(40))
      EXPECT_EQ(cost_of_flip(file, at, random_.below(8)), 0) << file << at;
  }
}

TEST_F(RocksDamage, AFlipAnywhereInATableCostsOneKeyAtMost) {
  fill(0, 20, 100);
  must(store_->open());
  fill(20, 24, 100);
  store_ = nullptr;
  for (const fs::path& table : files(".sst")) {
    const size_t size = fs::file_size(table);
    // The index and the footer are at the end.
    for (size_t back = 1; back < size; back += 1 + random_.below(back < 100 ? 16 : 600))
      EXPECT_LE(cost_of_flip(table, size - back, random_.below(8)), 1) << table << back;
  }
}

TEST_F(RocksDamage, ARepairBringsNoRemovedKeyBack) {
  commit({{records_space, "gone 1", "x"}, {records_space, "gone 2", "x"}});
  commit({{records_space, "victim", "in a table"}});
  must(store_->open());
  commit({{records_space, "gone 1", std::nullopt}});
  must(store_->open());
  commit({{records_space, "gone 2", std::nullopt}, {records_space, "other", "in the log"}});
  fill(0, 1);
  store_ = nullptr;
  const fs::path table = files(".sst").front();
  EXPECT_EQ(cost_of_flip(table, place_of(table, "in a table"), 0), 1);
  const fs::path log = files(".log").back();
  EXPECT_EQ(cost_of_flip(log, place_of(log, "in the log"), 0), 1);
}

TEST_F(RocksDamage, ACommitThatNeverFinishedIsLeftOutWhole) {
  fill(0, 3);
  const Content before = written_;
  fill(3, 4);
  store_ = nullptr;
  const fs::path log = files(".log").back();
  const size_t at = place_of(log, "record");
  EXPECT_EQ(after(log, [&](std::string& bytes) { bytes.resize(at); }), before);
  EXPECT_EQ(after(log, [&](std::string& bytes) { bytes.replace(at, 4, 4, '\0'); }), before);
}

TEST_F(RocksDamage, AScanDoesNotPassOverATableWhoseFirstBlockIsDamaged) {
  for (int first = 0; first < 8; first += 2) {
    fill(first, first + 2);
    must(store_->open());
  }
  // By then the own space's tables have moved into one level.
  bench::wait_until([&] { return files(".sst").size() <= 9; }, "a compaction");
  store_ = nullptr;
  for (const fs::path& table : files(".sst")) EXPECT_LE(cost_of_flip(table, 100, 0), 1) << table;
}

}  // namespace
}  // namespace weir::test
