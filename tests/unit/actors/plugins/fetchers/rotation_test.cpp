#include <fmt/core.h>

#include "messages/codecs/compression.hpp"
#include "tests/unit/actors/plugins/fetchers/tail_rig.hpp"

namespace weir::test {
namespace {

TEST(Tailing, ADamagedOffsetIsAnErrorAndNoFreshStart) {
  TailRig rig("app.log", 10);
  rig.stored["0"] = "damaged";
  EXPECT_THAT(error_of(rig.start()), HasSubstr("a stored offset is damaged"));
}

TEST(Tailing, AFolderOfManyFilesCanBeAwayForLong) {
  TailRig rig("logs/*.log", 10);
  fs::create_directory(rig.folder() + "logs");
  for (const std::string& name : numbers(0, 1100))
    rig.write(rig.folder() + "logs/" + name + ".log", "x\n");
  must(rig.start());
  rig.run_for(100ms);
  rig.kill();
  fs::rename(rig.folder() + "logs", rig.folder() + "away");
  must(rig.start());
  for (int scans = 0; scans < 4; ++scans, rig.pass(1h)) rig.fetch();
  fs::rename(rig.folder() + "away", rig.folder() + "logs");
  rig.run_for(100ms);
  EXPECT_EQ(rig.lines.size(), 1100);
}

TEST(Tailing, GenerationsThatSayTheSameAreEachRead) {
  TailRig rig("app.log", 10);
  const std::string log = rig.folder() + "app.log";
  rig.write(log, "done\n");
  must(rig.start());
  rig.run_for(1s);
  rig.kill();
  for (const char* date : {"-20260101", "-20260102"}) {
    fs::rename(log, log + date);
    rig.pass(24h);
    // Birth times are the real clock's, and must differ too.
    const int64_t born = must(examine(log + date)).identity.born_ns;
    do {
      fs::remove(log);
      rig.write(log, "done\n");
    } while (born != 0 && must(examine(log)).identity.born_ns == born);
  }
  must(rig.start());
  rig.run_for(10s);
  EXPECT_THAT(rig.lines, ElementsAre("done", "done", "done"));
}

TEST(Tailing, AnotherWritersFileIsNoGeneration) {
  TailRig rig("worker.log", 10);
  const std::string log = rig.folder() + "worker.log";
  rig.write(log, "one\n");
  must(rig.start());
  rig.run_for(1s);
  for (const char* other : {"worker-1.log", "worker.log-2"})
    rig.write(rig.folder() + other, "other\n");
  fs::rename(log, log + ".1");
  rig.write(log, "two\n");
  rig.run_for(10s);
  EXPECT_THAT(rig.lines, ElementsAre("one", "two"));
}

TEST(Tailing, GenerationsAreFoundUnderAnyNameThatLogrotateGives) {
  for (const char* form :
       {"app.log.{}.old", "app.log.{}.txt", "app.{}.log", "app..{}log", "app.log2026010{}",
        "app.log-2026-W0{}", "app.log_2026010{}.bak", "app-2026010{}.log", "app.log.{}.gzip",
        "app.log.old-2026010{}", "app.log-20260101-0{}h00"}) {
    SCOPED_TRACE(form);
    TailRig rig("app.log", 10);
    const std::string log = rig.folder() + "app.log";
    rig.write(log, "0\n");
    must(rig.start());
    rig.run_for(1s);
    rig.kill();
    for (const std::string& number : numbers(1, 4)) {
      fs::rename(log, rig.folder() + fmt::format(fmt::runtime(form), number));
      rig.pass(1h);
      rig.write(log, number + '\n');
    }
    for (const char* other : {"app-2.log", "app.log.1.lck", "app.2.err", "app2.log"})
      rig.write(rig.folder() + other, "other\n");
    must(rig.start());
    rig.run_for(10s);
    EXPECT_EQ(rig.lines, numbers(0, 4));
  }
}

TEST(Tailing, AFileThatIsAddedToItsArchiveIsReadOnce) {
  for (const std::string archive : {"app.log.1.gz", "app.log.1"}) {
    for (const bool from_before : {false, true}) {
      SCOPED_TRACE(fmt::format("{} {}", archive, from_before));
      TailRig rig("app.log", 10);
      const std::string log = rig.folder() + "app.log";
      const auto add = [&](const std::string& text) {
        std::string packed;
        put_compressed(packed, Compression::gzip, text);
        rig.write(rig.folder() + archive, archive.ends_with(".gz") ? packed : text);
      };
      if (from_before) add("from before\n");
      rig.pass(1h);
      rig.write(log, "");
      must(rig.start());
      for (int round = 0; round < 3; ++round) {
        rig.write(log, fmt::format("{}\n", 2 * round));
        rig.run_for(3min);
        rig.write(log, fmt::format("{}\n", 2 * round + 1));
        add(must(read_file(log, mib)));
        if (round == 1) rig.run_for(3s);
        rig.write(log, "", std::ios::trunc);
        rig.run_for(3s);
      }
      EXPECT_EQ(rig.lines, numbers(0, 6));
    }
  }
}

TEST(Tailing, TheDatedTargetsThatALinkPassedAreReadAndNoOthers) {
  const auto lines_of = [](const Strings& targets, const Strings& others) {
    TailRig rig("cur.log", 10);
    for (const std::string& target : targets) {
      fs::create_directories(folder_of(rig.folder() + target));
      rig.write(rig.folder() + target, target + '\n');
      fs::remove(rig.folder() + "cur.log");
      fs::create_symlink(target, rig.folder() + "cur.log");
      if (target == targets.front()) {
        must(rig.start());
        rig.run_for(1s);
        rig.kill();
      }
      rig.pass(24h);
    }
    for (const std::string& other : others) rig.write(rig.folder() + other, "other\n");
    must(rig.start());
    rig.run_for(10s);
    return rig.lines;
  };
  for (const auto& [targets, others] : std::vector<std::pair<Strings, Strings>>{
           {{"a-20260101.txt", "a-20260102.txt", "a-20260103.txt"},
            {"b-20260102.txt", "a-20260102.err", "a-20251231.txt", "a-20260104.txt"}},
           {{"w1-2026-01-05-80.log", "w1-2026-01-31-80.log", "w1-2026-02-05-80.log"},
            {"w2-2026-01-31-80.log", "w1-2026-01-31-81.log"}},
           {{"2025/12/31/a.log", "2026/01/01/a.log", "2026/01/02/a.log"}, {"2026/01/01/b.log"}},
           {{"a[1].1767225600", "a[1].1767312000", "a[1].1767398400"}, {"a1.1767312000"}},
           {{"worker-1.log", "worker-3.log"}, {"worker-2.log"}},
           {{"pid-2001.log", "pid-2050.log"}, {"pid-2020.log"}},
           {{"w1-20260101.log", "w3-20260103.log"}, {"w2-20260102.log"}}})
    EXPECT_EQ(lines_of(targets, others), targets);
}

TEST(Tailing, AnotherLogsGenerationInAFolderBelowIsNoCopy) {
  TailRig rig("app.log", 10);
  rig.write(rig.folder() + "app.log", "started\n");
  must(rig.start());
  rig.run_for(1s);
  fs::create_directory(rig.folder() + "other");
  for (const char* name : {"other/app.log", "other/app.log.1"})
    rig.write(rig.folder() + name, "started\nsecret\n");
  rig.write(rig.folder() + "app.log", "new\n", std::ios::trunc);
  rig.run_for(10s);
  EXPECT_THAT(rig.lines, ElementsAre("started", "new"));
}

TEST(Tailing, LinesReadBetweenTheCopyAndTheTruncationDoNotMakeTheCopyNew) {
  TailRig rig("app.log*", 10);
  const std::string log = rig.folder() + "app.log";
  rig.write(log, "one\n");
  must(rig.start());
  rig.run_for(1s);
  rig.write(log + ".1", "one\n");
  rig.write(log, "two\n");
  rig.run_for(1s);
  rig.write(log, "three\n", std::ios::trunc);
  rig.run_for(2min);
  EXPECT_THAT(rig.lines, ElementsAre("one", "two", "three"));
}

TEST(Tailing, ACopyThatIsNeverFollowedByATruncationIsNotRead) {
  TailRig rig("app.log*", 10);
  rig.write(rig.folder() + "app.log", "one\n");
  must(rig.start());
  rig.run_for(1s);
  for (const char* copy : {"app.log.1", "app.log.bak"}) rig.write(rig.folder() + copy, "one\n");
  rig.run_for(2min);
  EXPECT_THAT(rig.lines, ElementsAre("one"));
}

}  // namespace
}  // namespace weir::test
