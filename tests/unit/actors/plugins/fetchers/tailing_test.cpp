#include <fmt/core.h>
#include <iconv.h>

#include "messages/codecs/compression.hpp"
#include "tests/unit/actors/plugins/fetchers/tail_rig.hpp"

namespace weir::test {
namespace {

using testing::Bool;
using testing::Each;
using testing::IsEmpty;

enum class Rotation : uint8_t { rename, copytruncate };

std::string text_of(const Strings& lines) {
  std::string text;
  for (const std::string& line : lines) text += line + '\n';
  return text;
}

/// Longer than the head by which the tailer knows a file.
Strings long_lines(uint64_t first, uint64_t end) {
  Strings lines = numbers(first, end);
  for (std::string& line : lines) line += fmt::format(" {:0100x}", checksum(line));
  return lines;
}

/// Paths are relative to the rig's folder.
class TailedLog : public testing::Test, protected TailRig {
 protected:
  [[nodiscard]] std::string at(const std::string& name) const { return folder() + name; }

  void begin(const std::string& pattern = "app.log") {
    settings.tracking.patterns = {at(pattern)};
    must(start());
  }

  void add(std::string_view bytes, const std::string& name = "app.log") {
    pass(1ms);
    fs::create_directories(fs::path(at(name)).parent_path());
    write(at(name), bytes);
  }

  void overwrite(std::string_view bytes) { write(at("app.log"), bytes, std::ios::trunc); }
  void move(const std::string& from, const std::string& to) { fs::rename(at(from), at(to)); }

  /// Moves the generations up, as logrotate does.
  void rotate(Rotation how) {
    for (const int generation : {2, 1}) {
      const std::string old = fmt::format("app.log.{}", generation);
      if (fs::exists(at(old))) move(old, fmt::format("app.log.{}", generation + 1));
    }
    how == Rotation::rename ? move("app.log", "app.log.1")
                            : add(must(read_file(at("app.log"), 8 * mib)), "app.log.1");
    overwrite("");
  }

  /// As the kubelet does: the copy gets a new time.
  void compress(const std::string& name, Compression format = Compression::gzip) {
    std::string bytes;
    put_compressed(bytes, format, must(read_file(at(name), 8 * mib)));
    add(bytes, name + (format == Compression::gzip ? ".gz" : ".zst"));
    fs::remove(at(name));
  }

  /// What comes before the tailer has been idle for a while.
  Strings next() {
    lines.clear();
    run_for(10s);
    return lines;
  }

  /// Runs `action` while the tailer does not look, or is down.
  void unseen(bool down, const std::function<void()>& action) {
    if (down) kill();
    action();
    if (down) must(start());
  }
};

/// The parameter says whether the tailer is down meanwhile.
class Unseen : public TailedLog, public testing::WithParamInterface<bool> {
 protected:
  void meanwhile(const std::function<void()>& action) { unseen(GetParam(), action); }
};
INSTANTIATE_TEST_SUITE_P(PausedOrDown, Unseen, Bool());

TEST_F(TailedLog, NewContentOnTheSameInodeIsReadWhole) {
  add("old-1\n");
  begin();
  EXPECT_THAT(next(), ElementsAre("old-1"));
  unseen(true, [&] { write(at("app.log"), "new-1\nnew-2\n", std::ios::in); });
  EXPECT_THAT(next(), ElementsAre("new-1", "new-2"));
}

TEST_F(TailedLog, AReplacementWithTheSameHeadIsReadWhole) {
  const std::string head = text_of(long_lines(0, 30));
  add(head + "old\n");
  begin();
  EXPECT_EQ(text_of(next()), head + "old\n");
  unseen(true, [&] { overwrite(head + "new\nnewer\n"); });
  EXPECT_EQ(text_of(next()), head + "new\nnewer\n");
}

TEST_F(TailedLog, FilesThatLookAlikeAreEachRead) {
  const Strings same = long_lines(0, 30);
  add(text_of(same));
  begin("*.log");
  EXPECT_EQ(next(), same);
  add(text_of(same), "twin.log");
  EXPECT_EQ(next(), same);
  unseen(true, [&] { add("only here\n", "twin.log"); });
  EXPECT_THAT(next(), ElementsAre("only here"));
  EXPECT_EQ(files.back(), at("twin.log"));
}

class Rotated : public TailedLog,
                public testing::WithParamInterface<std::tuple<const char*, Rotation, bool, int>> {};
INSTANTIATE_TEST_SUITE_P(Every, Rotated,
                         testing::Combine(testing::Values("app.log", "app.log*"),
                                          testing::Values(Rotation::rename, Rotation::copytruncate),
                                          Bool(), testing::Values(1, 2)));

TEST_P(Rotated, NothingIsLostOrRepeated) {
  const uint64_t rotations = std::get<3>(GetParam());
  add(text_of(numbers(0, 5)));
  begin(std::get<0>(GetParam()));
  EXPECT_EQ(next(), numbers(0, 5));
  unseen(std::get<2>(GetParam()), [&] {
    add(text_of(numbers(5, 10)));
    for (uint64_t generation = 0; generation < rotations; ++generation) {
      rotate(std::get<1>(GetParam()));
      add(text_of(numbers(10 + 20 * generation, 30 + 20 * generation)));
    }
  });
  EXPECT_EQ(next(), numbers(5, 10 + 20 * rotations));
  unseen(true, [] {});
  EXPECT_THAT(next(), IsEmpty());
}

TEST_F(TailedLog, AWriterThatStaysWithTheRenamedFileIsStillRead) {
  std::ofstream writer(at("app.log"));
  writer << "before" << std::endl;
  begin();
  EXPECT_THAT(next(), ElementsAre("before"));
  rotate(Rotation::rename);
  add("new file\n");
  run_for(1s);
  fs::remove(at("app.log.1"));
  writer << "late" << std::endl;
  run_for(1s);
  EXPECT_THAT(lines, ElementsAre("before", "new file", "late"));
}

TEST_F(TailedLog, TheHoleAfterATruncationIsSkipped) {
  add("first\n");
  begin();
  EXPECT_THAT(next(), ElementsAre("first"));
  overwrite("");
  fs::resize_file(at("app.log"), 8 * mib);
  add("after a hole\n");
  EXPECT_THAT(next(), ElementsAre("after a hole"));
  overwrite(std::string(8 * mib, '\0') + "after zeros\n");
  EXPECT_THAT(next(), ElementsAre("after zeros"));
}

TEST_F(TailedLog, HalfWrittenAndLongLinesAreOneRecord) {
  settings.format.max_event_bytes = default_max_event_bytes;
  add("whole\n{\"n\":");
  begin();
  EXPECT_THAT(next(), ElementsAre("whole"));
  unseen(true, [] {});
  const Strings rest{"{\"n\":1}", std::string(16'385, 'x'), std::string(3'000'000, 'y')};
  add(text_of(rest).substr(5));
  EXPECT_TRUE(next() == rest);
  EXPECT_THAT(cuts, Each(false));
}

TEST_F(TailedLog, InvalidBytesPassUnchanged) {
  const Strings odd{"caf\xe9", "\xc3\x28 \xf0\x9f", std::string("nul\0inside", 10)};
  add(text_of(odd));
  begin();
  EXPECT_EQ(next(), odd);
}

TEST_F(TailedLog, LinesCanEndInCrAlone) {
  add("tare\rgross\r");
  begin();
  EXPECT_THAT(next(), ElementsAre("tare", "gross"));
  unseen(true, [&] { add("net\r"); });
  EXPECT_THAT(next(), ElementsAre("net"));
}

TEST_F(TailedLog, ALastLineIsFlushedWhateverTheFilesSizeAndTime) {
  settings.flush_after = 20ms;
  begin("*.log");
  for (const Duration ahead : {0h, 24h}) {
    const std::string name = fmt::format("{}.log", ahead.count());
    const Strings page{fmt::format("{:05}", ahead / 1h), std::string(4090, 'x')};
    add(page[0] + '\n' + page[1], name);
    set_time(at(name), wall() + ahead);
    EXPECT_EQ(next(), page);
  }
}

TEST_F(TailedLog, ALateLineInALongQuietFileIsReadOnce) {
  add("old\n");
  set_time(at("app.log"), wall() - 1h);
  begin();
  EXPECT_THAT(next(), ElementsAre("old"));
  rotate(Rotation::rename);
  add("new\n");
  EXPECT_THAT(next(), ElementsAre("new"));
  add("late\n", "app.log.1");
  EXPECT_THAT(next(), ElementsAre("late"));
  rotate(Rotation::rename);
  EXPECT_THAT(next(), IsEmpty());
}

/// The parameter says whether some lines were read before.
class CopiedLog : public TailedLog, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(ReadOrNot, CopiedLog, Bool());

TEST_P(CopiedLog, ALookBetweenTheCopyAndTheTruncationRepeatsNothing) {
  const uint64_t before = GetParam() ? 5 : 0;
  add(text_of(numbers(0, before)));
  begin();
  EXPECT_EQ(next(), numbers(0, before));
  unseen(true, [&] {
    add(text_of(numbers(before, 10)));
    add(text_of(numbers(0, 10)), "app.log.1");
  });
  EXPECT_EQ(next(), numbers(before, 10));
  overwrite("the end\n");
  EXPECT_THAT(next(), ElementsAre("the end"));
}

TEST_F(TailedLog, GenerationsThatFollowATimeWithNoFileAreRead) {
  add("one\n");
  begin();
  EXPECT_THAT(next(), ElementsAre("one"));
  move("app.log", "app.log-1");
  add("two\n", "app.log-1");
  EXPECT_THAT(next(), ElementsAre("two"));
  unseen(true, [&] { add("three\n", "app.log-2"); });
  EXPECT_THAT(next(), ElementsAre("three"));
}

TEST_F(TailedLog, TwoStarsMatchAnyDepth) {
  for (const std::string name : {"a.log", "x/b.log", "x/y/z/c.out", "x/d.txt"})
    add(name + '\n', name);
  fs::create_symlink(folder(), at("x/loop"));
  begin("**/*.{log,out}");
  EXPECT_THAT(next(), testing::UnorderedElementsAre("a.log", "x/b.log", "x/y/z/c.out"));
}

TEST_P(Unseen, ALinkWhoseTargetTheKubeletRotatesIsReadWhole) {
  const auto dated = [](int day) { return fmt::format("pod/app.log.2026010{}-000000", day); };
  add("from before\n", dated(1));
  add("one\n", "pod/app.log");
  fs::create_directory(at("links"));
  fs::create_symlink(at("pod/app.log"), at("links/app.log"));
  begin("links/*.log");
  EXPECT_THAT(next(), ElementsAre("one"));
  meanwhile([&] {
    add("two\n", "pod/app.log");
    for (const int day : {2, 3, 4}) {
      compress(dated(day - 1));
      move("pod/app.log", dated(day));
      add(fmt::format("day {}\n", day), "pod/app.log");
    }
  });
  EXPECT_THAT(next(), ElementsAre("two", "day 2", "day 3", "day 4"));
  EXPECT_THAT(files, Each(at("links/app.log")));
}

TEST_P(Unseen, AFileThatWasMadeAndRotatedIsReadWhole) {
  add("begun\n", "other.log");
  begin("*.log");
  EXPECT_THAT(next(), ElementsAre("begun"));
  meanwhile([&] {
    add("one\n");
    rotate(Rotation::rename);
    add("two\n");
  });
  EXPECT_THAT(next(), ElementsAre("one", "two"));
}

class Compressed : public TailedLog,
                   public testing::WithParamInterface<std::tuple<Rotation, Compression, bool>> {};
INSTANTIATE_TEST_SUITE_P(Every, Compressed,
                         testing::Combine(testing::Values(Rotation::rename, Rotation::copytruncate),
                                          testing::Values(Compression::gzip, Compression::zstd),
                                          Bool()));

TEST_P(Compressed, TheUnreadRestOfAGenerationIsRead) {
  const bool down = std::get<2>(GetParam());
  add(text_of(long_lines(0, 3000)));
  begin("app.log*");
  EXPECT_TRUE(next() == long_lines(0, 3000));
  unseen(down, [&] {
    add(text_of(long_lines(3000, 8000)));
    rotate(std::get<0>(GetParam()));
    compress("app.log.1", std::get<1>(GetParam()));
    add(text_of(long_lines(8000, 8001)));
  });
  EXPECT_TRUE(next() == long_lines(3000, 8001));
  unseen(down, [] {});
  EXPECT_THAT(next(), IsEmpty());
}

TEST_P(Unseen, GenerationsInLogrotatesOlddirAreRead) {
  fs::create_directory(at("old"));
  add("one\n");
  begin();
  EXPECT_THAT(next(), ElementsAre("one"));
  meanwhile([&] {
    add("two\n");
    move("app.log", "old/app.log-20260101");
    add("three\n", "old/app.log-20260102");
    add("four\n");
  });
  EXPECT_THAT(next(), ElementsAre("two", "three", "four"));
}

/// The parameter says whether generations are compressed.
class OlddirElsewhere : public TailedLog, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(PlainOrPacked, OlddirElsewhere, Bool());

TEST_P(OlddirElsewhere, IsSearchedOnceItHasBeenSeen) {
  const auto rotate_on = [&](int day) {
    const std::string generation = fmt::format("old/app.log-2026010{}", day);
    move("logs/app.log", generation);
    if (GetParam()) compress(generation);
    add(fmt::format("day {}\n", day), "logs/app.log");
  };
  fs::create_directory(at("old"));
  add("one\n", "logs/app.log");
  begin("logs/app.log");
  EXPECT_THAT(next(), ElementsAre("one"));
  rotate_on(1);
  EXPECT_THAT(next(), ElementsAre("day 1"));
  unseen(true, [&] {
    add("late\n", "logs/app.log");
    for (const int day : {2, 3, 4}) rotate_on(day);
  });
  EXPECT_THAT(next(), ElementsAre("late", "day 2", "day 3", "day 4"));
  EXPECT_EQ(note, "");
}

TEST_P(Unseen, AFolderThatIsMovedByCopyingGoesOn) {
  add("one\n", "d/a.log");
  begin("**/*.log");
  EXPECT_THAT(next(), ElementsAre("one"));
  meanwhile([&] {
    fs::copy(at("d"), at("e"));
    set_time(at("e/a.log"), must(examine(at("d/a.log"))).modified);
    fs::remove_all(at("d"));
    std::ofstream(at("e/a.log"), std::ios::app) << "two\n";
  });
  EXPECT_THAT(next(), ElementsAre("two"));
  EXPECT_EQ(files.back(), at("e/a.log"));
}

TEST_P(Unseen, ALookAlikeInAnotherFolderIsNew) {
  add("one\n", "d/a.log");
  begin("**/*.log");
  EXPECT_THAT(next(), ElementsAre("one"));
  meanwhile([&] {
    // With its true times. The rig's lie before the file's birth, as a copy's do.
    fs::create_directory(at("e"));
    std::ofstream(at("e/a.log")) << "one\ntwo\n";
    fs::remove_all(at("d"));
  });
  EXPECT_THAT(next(), ElementsAre("one", "two"));
  EXPECT_EQ(files.back(), at("e/a.log"));
}

TEST_P(Unseen, AFileThatIsReplacedByALongerCopyGoesOn) {
  add("one\n");
  begin("app.log*");
  EXPECT_THAT(next(), ElementsAre("one"));
  meanwhile([&] {
    add("one\ntwo\n", ".app.log.x");
    move(".app.log.x", "app.log");
  });
  EXPECT_THAT(next(), ElementsAre("two"));
  meanwhile([&] {
    add("one\ntwo\nthree\n", ".app.log.x");
    move("app.log", "app.log~");
    move(".app.log.x", "app.log");
  });
  EXPECT_THAT(next(), ElementsAre("three"));
}

std::string encoded(const char* charset, std::string text) {
  iconv_t converter = iconv_open(charset, "UTF-8");
  std::string bytes(4 * text.size(), '\0');
  char* from = text.data();
  char* to = bytes.data();
  size_t left = text.size();
  size_t room = bytes.size();
  EXPECT_EQ(iconv(converter, &from, &left, &to, &room), 0);
  iconv_close(converter);
  return bytes.substr(0, bytes.size() - room);
}

class Unicode
    : public TailedLog,
      public testing::WithParamInterface<std::tuple<const char*, const char*, const char*>> {};
INSTANTIATE_TEST_SUITE_P(Every, Unicode,
                         testing::Combine(testing::Values("UTF-8", "UTF-16LE", "UTF-16BE"),
                                          testing::Values("", "\uFEFF"),
                                          testing::Values("\n", "\r\n")));

TEST_P(Unicode, GivesTheSameLinesAlsoThroughARestartInsideOne) {
  const auto [charset, mark, newline] = GetParam();
  const char* odd = "grüße 😀 \u010a\u0a00";
  const std::string bytes =
      encoded(charset, fmt::format("{0}first{1}{1}{2}{1}last{1}", mark, newline, odd));
  add(bytes.substr(0, bytes.size() - 5));
  begin();
  EXPECT_THAT(next(), ElementsAre("first", "", odd));
  unseen(true, [&] { add(bytes.substr(bytes.size() - 5)); });
  EXPECT_THAT(next(), ElementsAre("last"));
}

class NamedCharset : public TailedLog,
                     public testing::WithParamInterface<std::array<const char*, 3>> {};
INSTANTIATE_TEST_SUITE_P(Every, NamedCharset,
                         testing::Values(std::array{"ISO-8859-1", "Größe geändert", "façade"},
                                         std::array{"UTF-16LE", "上限に到達", "done"},
                                         std::array{"GB18030", "完成", "😀"}));

TEST_P(NamedCharset, IsConvertedAlsoThroughARestartInsideALine) {
  const auto [charset, first, second] = GetParam();
  const std::string bytes = encoded(charset, fmt::format("{}\r\n{}\r\n", first, second));
  settings.format.style.charset = must(Charset::named(charset));
  add(bytes.substr(0, bytes.size() - 3));
  begin();
  EXPECT_THAT(next(), ElementsAre(first));
  unseen(true, [&] { add(bytes.substr(bytes.size() - 3)); });
  EXPECT_THAT(next(), ElementsAre(second));
}

}  // namespace
}  // namespace weir::test
