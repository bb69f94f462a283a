// Real RocksDB files, under a file layer that fills up and loses what was not synced.

#include <rocksdb/env.h>
#include <rocksdb/file_system.h>

#include <atomic>
#include <filesystem>
#include <mutex>

#include "messages/base/file.hpp"
#include "persistence/kv/rocks/rocks_store.hpp"
#include "tests/unit/persistence/store_fixture.hpp"

namespace weir::test {
namespace {

using rocksdb::IODebugContext;
using rocksdb::IOOptions;
using rocksdb::IOStatus;

class FaultyFileSystem final : public rocksdb::FileSystemWrapper {
 public:
  FaultyFileSystem() : FileSystemWrapper(rocksdb::FileSystem::Default()) {}
  const char* Name() const override { return "faulty"; }

  IOStatus NewWritableFile(const std::string& path, const rocksdb::FileOptions& options,
                           std::unique_ptr<rocksdb::FSWritableFile>* file,
                           IODebugContext* debug) override {
    IOStatus status = target()->NewWritableFile(path, options, file, debug);
    if (status.ok()) *file = std::make_unique<File>(std::move(*file), *this, path);
    return status;
  }

  /// Call it with the database closed.
  void lose_unsynced() {
    for (const auto& [path, size] : std::exchange(synced_, {})) {
      if (std::filesystem::exists(path)) std::filesystem::resize_file(path, size);
    }
  }

  std::atomic<bool> full = false;
  std::atomic<bool> syncs_fail = false;

 private:
  class File final : public rocksdb::FSWritableFileOwnerWrapper {
   public:
    File(std::unique_ptr<FSWritableFile> inner, FaultyFileSystem& owner, std::string path)
        : FSWritableFileOwnerWrapper(std::move(inner)), owner_(owner), path_(std::move(path)) {
      owner_.note_synced(path_, 0);
    }

    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                    IODebugContext* debug) override {
      if (owner_.full) return IOStatus::NoSpace("injected");
      written_ += data.size();
      return target()->Append(data, options, debug);
    }
    IOStatus Append(const rocksdb::Slice& data, const IOOptions& options,
                    const rocksdb::DataVerificationInfo& /*info*/, IODebugContext* debug) override {
      return Append(data, options, debug);
    }
    IOStatus Sync(const IOOptions& /*options*/, IODebugContext* /*debug*/) override {
      if (owner_.syncs_fail) return IOStatus::IOError("injected");
      owner_.note_synced(path_, written_);
      return IOStatus::OK();
    }
    IOStatus Fsync(const IOOptions& options, IODebugContext* debug) override {
      return Sync(options, debug);
    }

   private:
    FaultyFileSystem& owner_;
    std::string path_;
    uint64_t written_ = 0;
  };

  void note_synced(const std::string& path, uint64_t size) {
    const std::lock_guard lock(mutex_);
    synced_[path] = size;
  }

  std::mutex mutex_;
  std::map<std::string, uint64_t> synced_;
};

class RocksFaults : public StoreFixture {
 protected:
  RocksFaults() { start(); }
  ~RocksFaults() override { halt(); }

  void start() {
    disk_ = make_rocks_store({.directory = scratch_.path(), .env = env_.get()});
    open();
  }

  void halt() {
    store_ = nullptr;
    disk_ = nullptr;
  }

  void cut_power() {
    files_->syncs_fail = true;
    halt();
    files_->lose_unsynced();
    files_->syncs_fail = false;
    start();
  }

  Scratch scratch_;
  std::shared_ptr<FaultyFileSystem> files_ = std::make_shared<FaultyFileSystem>();
  std::unique_ptr<rocksdb::Env> env_ = rocksdb::NewCompositeEnv(files_);
};

TEST_F(RocksFaults, EveryAcknowledgedEventSurvivesAPowerCut) {
  for (uint64_t n = 0; n < 1000; ++n) {
    must(append(n, n + 1));
    if (n % 333 == 0) cut_power();
  }
  EXPECT_EQ(read(), numbers(0, 1000));
}

TEST_F(RocksFaults, TheWeakerModeLosesItsTailAndSaysSo) {
  must(append(0, 2));
  must(store_->catalog.configure({policies_ = {{"s", {.sync = false}}}}));
  must(append(2, 5));
  cut_power();
  must(append(5, 6));
  EXPECT_THAT(read(), ElementsAre("0", "1", "damaged 2-5", "5"));
}

TEST_F(RocksFaults, NoSpaceRefusesAsRetryableKeepsReadingAndResumes) {
  must(append(0, 500));
  files_->full = true;
  for (int round = 0; round < 3; ++round) {
    const Result<> refused = append(500, 1000);
    ASSERT_FALSE(refused);
    EXPECT_EQ(refused.error().code, Code::full);
    EXPECT_EQ(read(), numbers(0, 500));
    store_->maintain(now_);
  }
  files_->full = false;
  store_->maintain(now_);
  must(append(500, 1000));
  cut_power();
  EXPECT_EQ(read(), numbers(0, 1000));
}

TEST_F(RocksFaults, AResendIsNotAcknowledgedOnTheStrengthOfASyncThatFailed) {
  must(append(0, 5));
  files_->syncs_fail = true;
  EXPECT_FALSE(append(5, 10));
  files_->syncs_fail = false;
  EXPECT_FALSE(append(5, 10));
  store_->maintain(now_);
  must(append(5, 10));
  cut_power();
  EXPECT_EQ(read(), numbers(0, 10));
}

TEST(RocksBallast, IsGivenBackWhenAMarkIsTheFirstToFindTheDiskFull) {
  const Scratch scratch;
  const std::filesystem::path folder = scratch.path();
  std::filesystem::create_symlink("/dev/full", folder / "MARKS");
  must(replace_file(folder / "BALLAST", ""));
  const auto store = make_rocks_store({scratch.path()});
  must(store->open());
  ASSERT_TRUE(exists(folder / "BALLAST"));
  EXPECT_THAT(error_of(store->write_mark(1, "a mark")), HasSubstr("No space"));
  EXPECT_FALSE(exists(folder / "BALLAST"));
}

TEST_F(RocksFaults, ExpiryFreesTheDiskOfAQuietStream) {
  must(store_->catalog.configure({policies_ = {{"s", {.retention = 1h}}}}));
  uint64_t end = 0;
  for (; end == 0 || log().bytes < 10 * mib; end += 50'000) must(append(end, end + 50'000));
  halt();
  start();
  ASSERT_GT(bench::bytes_in(scratch_.path()), 9 * mib);
  store_->maintain(now_ += 2h);
  bench::wait_until([&] { return bench::bytes_in(scratch_.path()) < 1 * mib; },
                    "the disk to be freed");
}

}  // namespace
}  // namespace weir::test
