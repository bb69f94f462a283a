#include "nodes/admin/command_table.hpp"

#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

class Commands : public testing::Test {
 protected:
  [[nodiscard]] Result<admin::Arguments> parse(const Strings& words) const {
    return table_.find(words).and_then(
        [&](const admin::Command* command) { return command->parse(words); });
  }

  admin::CommandTable table_{
      {{"cursors list [STREAM]"}, {"cursors add-all STREAM CURSOR... [--limit N] [--dry-run]"}},
      [](std::string_view parameter, const std::string& previous) {
        return Strings{std::string(parameter) + " after " + previous};
      }};
};

TEST_F(Commands, TheUsageSaysWhichWordsAndOptionsAreTaken) {
  const auto given =
      must(parse({"cursors", "add-all", "s", "--dry-run", "a", "--limit", "3", "b"}));
  EXPECT_THAT(given.words, ElementsAre("s", "a", "b"));
  EXPECT_EQ(given.number("limit"), 3);
  EXPECT_TRUE(given.options.contains("dry-run"));
  EXPECT_TRUE(must(parse({"cursors"})).words.empty());
}

TEST_F(Commands, WrongWordsAreRefusedWithTheCause) {
  EXPECT_THAT(error_of(parse({"cursors", "add-all", "s"})), HasSubstr("CURSOR... is missing"));
  EXPECT_THAT(error_of(parse({"cursors", "add-all", "--limit", "x"})), HasSubstr("needs a number"));
  EXPECT_EQ(error_of(parse({"cursors", "list", "s", "t"})),
            "unexpected 't'; usage: cursors list [STREAM]");
  EXPECT_THAT(error_of(parse({"cursor"})), HasSubstr("did you mean 'cursors'?"));
}

TEST_F(Commands, CompletionOffersActionsOptionsAndValues) {
  EXPECT_THAT(table_.complete({"cursors", ""}), ElementsAre("add-all", "list"));
  EXPECT_THAT(table_.complete({"help", "cursors", "l"}), ElementsAre("list"));
  EXPECT_THAT(table_.complete({"cursors", "add-all", "--"}),
              ElementsAre("--dry-run", "--limit", "--json"));
  EXPECT_THAT(table_.complete({"cursors", "list", ""}), ElementsAre("STREAM after list"));
}

}  // namespace
}  // namespace weir::test
