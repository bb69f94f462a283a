#include <fmt/core.h>
#include <gmock/gmock.h>

#include "actors/plugins/fetchers/archive_replay.hpp"
#include "actors/plugins/forwarders/archive_writer.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "sim/simulator/seeded_random.hpp"

namespace weir::archive {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using Files = std::map<std::string, std::string>;

/// Calls `hook` before and after each operation, which may fail it. Directories end in a slash.
class FakeStore final : public ObjectStore {
 public:
  FakeStore(Files& files, std::function<Result<>()> hook) : files_(files), hook_(std::move(hook)) {}

  Result<> put(const std::string& path, std::string_view bytes, const std::string&,
               const Cancelled& cancelled) override {
    WEIR_TRY(hook_());
    if (cancelled()) return fail(Code::interrupted, "cancelled");
    if (!path.starts_with('_')) {
      const std::string minute = path.substr(0, path.rfind('/') + 1);
      EXPECT_TRUE(files_.contains(minute));
      EXPECT_TRUE(std::prev(files_.lower_bound("A"))->first.starts_with(minute))
          << path << " is added to a complete minute";
      EXPECT_FALSE(files_.contains(path)) << path << " changes";
    }
    files_[path] = bytes;
    return hook_();
  }
  Result<std::string> get(const std::string& path) override {
    WEIR_TRY(hook_());
    if (!files_.contains(path)) return fail(Code::not_found, path);
    return files_.at(path);
  }
  Result<std::vector<std::string>> list(const std::string& directory) override {
    WEIR_TRY(hook_());
    const std::string prefix = directory.empty() ? "" : directory + '/';
    std::set<std::string> names;
    for (auto at = files_.upper_bound(prefix); at != files_.end() && at->first.starts_with(prefix);
         ++at)
      names.insert(
          at->first.substr(prefix.size(), at->first.find('/', prefix.size()) - prefix.size()));
    return std::vector(names.rbegin(), names.rend());
  }
  Result<> make_directory(const std::string& directory) override {
    WEIR_TRY(hook_());
    files_[directory + '/'];
    return hook_();
  }
  Result<> remove(const std::string& path) override {
    std::erase_if(files_, [&](const auto& file) {
      return file.first == path || file.first.starts_with(path + '/');
    });
    return hook_();
  }

 private:
  Files& files_;
  std::function<Result<>()> hook_;
};

class ArchiveTest : public testing::Test {
 protected:
  Writer writer(const std::string& name, Compression format = Compression::zstd,
                Duration retention = forever) {
    return {std::make_unique<FakeStore>(files, [this] { return hook(); }),
            {name, format, retention},
            [this] { return time; }};
  }

  static Delivery numbers(uint64_t source, uint64_t first, uint64_t end) {
    PayloadBuilder builder;
    for (uint64_t n = first; n < end; ++n) builder.add({.body = fmt::format("{}:{}", source, n)});
    const uint32_t count = builder.count();
    return {{builder.finish(), 0, count, 0, {}, {0, source}, first}};
  }

  /// Stops after `most` harvests with events, and goes on from there the next time.
  std::vector<std::string> replay(size_t most = SIZE_MAX) {
    Replay source(std::make_unique<FakeStore>(files, [] { return Result<>(); }),
                  {"there", {}, {}, 1 * kib});
    EXPECT_TRUE(source.restore(checkpoints));
    std::vector<std::string> bodies;
    for (bool more = true; more && most > 0;) {
      const Source::Fetched fetched = source.fetch({}, time);
      more = fetched.more;
      problem = fetched.problem.value_or(Error()).message;
      if (!fetched.events) continue;
      --most;
      checkpoints = fetched.checkpoints;
      fetched.events->for_each(
          [&](uint32_t, const Event& event) { bodies.emplace_back(event.body); });
    }
    return bodies;
  }

  [[nodiscard]] std::vector<std::string> minutes() const {
    std::vector<std::string> found;
    for (const auto& [path, bytes] : files) {
      if (path.ends_with('/') && path[0] != '_') found.push_back(path);
    }
    return found;
  }

  Files files;
  std::function<Result<>()> hook = [] { return Result<>(); };
  Timestamp time = parse_timestamp("2025-12-31T23:58:30Z").value();
  std::vector<Checkpoint> checkpoints;
  std::string problem;
};

TEST_F(ArchiveTest, AMinuteIsReadOnceTheNextExistsAndNoneIsLeftOut) {
  ASSERT_TRUE(writer("a").add(numbers(1, 0, 2)));
  EXPECT_THAT(replay(), ElementsAre());
  time += 3min;
  ASSERT_TRUE(writer("a").maintain());
  EXPECT_THAT(minutes(), ElementsAre("2025/12/31/23/58/", "2025/12/31/23/59/", "2026/01/01/00/00/",
                                     "2026/01/01/00/01/"));
  EXPECT_THAT(replay(), ElementsAre("1:0", "1:1"));
}

TEST_F(ArchiveTest, AClockThatGoesBackReopensNoMinute) {
  Writer one = writer("a");
  ASSERT_TRUE(one.add(numbers(1, 0, 1)));
  time -= 1h;
  ASSERT_TRUE(one.add(numbers(1, 1, 2)));
  ASSERT_TRUE(writer("b").add(numbers(2, 0, 1)));
  EXPECT_THAT(minutes(), ElementsAre("2025/12/31/23/58/"));
}

TEST_F(ArchiveTest, PurgesWholeMinutesAndNothingElse) {
  files["2020/notes.txt/"];
  files["README"] = "kept";
  Writer one = writer("a", Compression::zstd, 2min);
  for (uint64_t n = 0; n < 6; ++n, time += 1min) ASSERT_TRUE(one.add(numbers(1, n, n + 1)));
  ASSERT_TRUE(one.maintain());
  EXPECT_THAT(replay(), ElementsAre("1:4", "1:5"));
  EXPECT_EQ(minutes().size(), 3U);
  EXPECT_TRUE(files.contains("README"));
}

TEST_F(ArchiveTest, AReplayGoesOnInTheMiddleOfAFileAndNamesOneThatIsDamaged) {
  for (const Compression format : {Compression::zstd, Compression::gzip}) {
    files.clear();
    checkpoints.clear();
    Writer one = writer("a", format);
    ASSERT_TRUE(one.add(numbers(1, 0, 70'000)));
    time += 1min;
    ASSERT_TRUE(one.maintain());
    auto& [name, bytes] = *std::next(files.begin());
    const std::string whole = std::exchange(bytes, bytes.substr(0, bytes.size() - 3));
    std::vector<std::string> bodies = replay(2);
    for (const std::string& body : replay()) bodies.push_back(body);
    EXPECT_THAT(problem, HasSubstr(name + ": it is cut short"));
    bytes = whole;
    for (const std::string& body : replay()) bodies.push_back(body);
    ASSERT_EQ(bodies.size(), 70'000U);
    for (size_t n = 0; n < bodies.size(); ++n) ASSERT_EQ(bodies[n], fmt::format("1:{}", n));
  }
}

TEST_F(ArchiveTest, AnUploadThatOutlastsTheOthersPatienceLandsInNoClosedMinute) {
  // The pause falls on each of the writer's steps in turn.
  for (int pause_at = 0; pause_at < 40; ++pause_at) {
    files.clear();
    checkpoints.clear();
    Writer slow = writer("slow");
    Writer other = writer("other");
    ASSERT_TRUE(other.maintain());
    hook = [&, steps = 0]() mutable {
      if (steps++ == pause_at) {
        time += 3min;
        EXPECT_TRUE(other.maintain());
      }
      return Result<>();
    };
    while (!slow.add(numbers(1, 0, 2))) {
    }
    hook = [] { return Result<>(); };
    time += 1min;
    ASSERT_TRUE(slow.maintain());
    EXPECT_THAT(replay(), ElementsAre("1:0", "1:1")) << pause_at;
  }
}

TEST_F(ArchiveTest, AReplaySkipsNothingWhileItsDiskIsAway) {
  Writer one = writer("a");
  time -= 10min;
  for (uint64_t n = 0; n < 4; ++n, time += 1min) ASSERT_TRUE(one.add(numbers(1, n, n + 1)));
  Replay source(std::make_unique<FakeStore>(files, hook), {"there", {}, {}, 1 * kib});
  uint64_t count = 0;
  const auto fetch = [&](int times) {
    for (; times > 0; --times) {
      if (const PayloadPtr events = source.fetch({}, time).events) count += events->count();
    }
  };
  while (count == 0) fetch(1);
  const Files mounted = std::exchange(files, {});
  fetch(30);
  files = mounted;
  fetch(30);
  EXPECT_EQ(count, 3U);
}

TEST_F(ArchiveTest, AReplayReportsMinutesThatWerePurgedUnreadAndADamagedPlace) {
  Writer one = writer("a", Compression::zstd, 2min);
  for (uint64_t n = 0; n < 6; ++n, time += 1min) ASSERT_TRUE(one.add(numbers(1, n, n + 1)));
  EXPECT_THAT(replay(1), ElementsAre("1:0"));
  ASSERT_TRUE(one.maintain());
  Replay source(std::make_unique<FakeStore>(files, hook), {"there", {}, {}, 1 * kib});
  EXPECT_FALSE(source.restore({{"place", "\xff"}}));
  ASSERT_TRUE(source.restore(checkpoints));
  EXPECT_THAT(source.fetch({}, time).complaints.at(0).message,
              HasSubstr("from 2025/12/31/23/58 to before 2026/01/01/00/02 are gone"));
}

// Three writers crash at any step, and run in the middle of each other's. Two of them have the same
// events to write, as after a failover.
TEST_F(ArchiveTest, WritersThatCrashAndRaceAddEachEventOnce) {
  constexpr uint64_t total = 40;
  for (uint64_t seed = 1; seed <= 150 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    files.clear();
    checkpoints.clear();
    sim::SeededRandom random(seed);
    std::vector<Writer> writers;
    for (const char* name : {"0", "1", "2"}) writers.push_back(writer(name));
    std::array<uint64_t, 3> cursors{};
    std::array<bool, 3> running{};
    const auto step = [&] {
      const size_t who = random.below(3);
      if (std::exchange(running.at(who), true)) return;
      if (random.one_in(8)) writers[who] = writer(std::to_string(who));
      const uint64_t end = std::min(total, cursors.at(who) + 1 + random.below(5));
      if (random.one_in(4)) {
        std::ignore = writers[who].maintain();
      } else if (writers[who].add(numbers(who / 2, cursors.at(who), end)) && !random.one_in(5)) {
        cursors.at(who) = end;
      }
      running.at(who) = false;
    };
    Timestamp began;
    hook = [&]() -> Result<> {
      if (random.one_in(10) && time - began < Writer::upload_deadline / 2) time += 20s;
      if (random.one_in(12)) step();
      return random.one_in(40) ? fail(Code::unavailable, "crash") : Result<>();
    };
    while (*std::min_element(cursors.begin(), cursors.end()) < total) {
      began = time += 1s;
      step();
    }
    hook = [] { return Result<>(); };
    time += 3min;
    ASSERT_TRUE(writers[0].maintain());
    const std::vector<std::string> bodies = replay();
    EXPECT_EQ(bodies.size(), 2 * total);
    EXPECT_EQ(std::set(bodies.begin(), bodies.end()).size(), 2 * total);
  }
}

TEST(ExactJson, ReadsBackAsItWas) {
  using namespace std::string_view_literals;
  for (const Value& value : std::vector<Value>{"text"sv, "\xff"sv, int64_t{INT64_MIN}, 0.1, 2.0,
                                               1e300, std::nan(""), true}) {
    AttributeList attributes;
    attributes.add("a", value).add("b\n", int64_t{1});
    const Event event{EventKind::span, from_nanoseconds(1'700'000'000'123'456'789),
                      attributes.view(), "two\nlines\0\xc3"sv};
    std::string json;
    put_exact_json(json, event);
    PayloadBuilder original;
    PayloadBuilder read;
    original.add(event);
    ASSERT_TRUE(read_json_event(json, read)) << json;
    EXPECT_EQ(read.finish()->bytes(), original.finish()->bytes()) << json;
  }
}

}  // namespace
}  // namespace weir::archive
