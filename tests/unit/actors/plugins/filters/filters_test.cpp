#include "actors/plugins/common/plugin.hpp"
#include "actors/transform/condition.hpp"
#include "nodes/assembly/plugin_table.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

TEST(Condition, Evaluates) {
  AttributeList attributes;
  attributes.add("http.status", int64_t{503})
      .add("level", "warn")
      .add("took", " 1.5")
      .add("a b", true)
      .add("id", int64_t{9007199254740993});
  const Event event{.attributes = attributes.view(), .body = R"(GET /cart/17 "x")"};
  for (const char* text :
       {R"(body contains "cart")", R"(body starts_with 'GET' and body ends_with "\"x\"")",
        R"(body matches "/\d+ ")", "attributes.http.status >= 500",
        R"(attributes.http.status == "503")", "attributes.took < 10",
        R"(attributes.level in ["error", "warn"])", R"(attributes["a b"] == true)",
        "attributes.level exists", "attributes.missing != 1", "attributes.id != 9007199254740992",
        R"(kind == "log")", "true or false and false", "not (true and false)"}) {
    EXPECT_TRUE(must(parse_condition(text))(event)) << text;
  }
  for (const char* text :
       {R"(body contains "CART")", "attributes.missing exists", "attributes.missing < 1",
        "attributes.level > 1", R"(attributes.took > "1")", "not true or false",
        "(true or false) and false"}) {
    EXPECT_FALSE(must(parse_condition(text))(event)) << text;
  }
}

TEST(Condition, ErrorsNameTheColumnAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "column 1: expected a field, but found the end"},
      {"bdy == 1", "column 1: unknown field 'bdy'; did you mean 'body'?"},
      {"body contians 'x'", "column 6: unknown operator 'contians'; did you mean 'contains'?"},
      {"body == healthz", "column 9: expected a quoted string"},
      {"body == 'open", "column 9: the string is never closed"},
      {"body matches '('", "column 14: bad regular expression"},
      {"kind == 'logs'", "column 9: expected a kind"},
      {"true && true", "column 6: expected 'and', 'or' or the end"},
      {"(true", "column 6: expected ')'"},
      {std::string(100'000, '('), "nested too deeply"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(error_of(parse_condition(text)), HasSubstr(message));
  }
}

FilterChain set_chain(const std::string& options) {
  const std::string yaml =
      "pipes: {p: {gatherer: {type: stream, name: s, filters: [{type: set, " + options + "}]}}}";
  const Config config = must(parse_config(yaml, "f", {catalog_of(builtin_plugins()), {}}));
  std::vector<std::unique_ptr<Filter>> filters;
  filters.push_back(
      std::get<FilterMaker>(find_plugin(builtin_plugins(), PluginRole::filter, "set").make)(
          config.pipes[0].gatherer["filters"].items[0]));
  return FilterChain(std::move(filters));
}

TEST(SetFilter, KeepsTypesAndSeesItsOwnChanges) {
  const auto filtered =
      set_chain(
          R"(when: body == 1, body: '{{{attributes.b}}}', attributes: {a: 7, b: '{{attributes.a}}{{body}}', c: '7', d: 007})")
          .run(payload_of(numbers(0, 3)), 0, 3);
  EXPECT_THAT(bodies_of(*filtered.events), ElementsAre("0", "{71}", "2"));
  filtered.events->for_each(1, 2, [](uint32_t /*index*/, const Event& event) {
    EXPECT_EQ(event.attributes.find("a"), Value(int64_t{7}));
    EXPECT_EQ(event.attributes.find("c"), Value("7"));
    EXPECT_EQ(event.attributes.find("d"), Value("007"));
  });
}

TEST(FilterChain, CopiesNothingThatItDoesNotChange) {
  const PayloadPtr input = payload_of(numbers(0, 5));
  FilterChain chain = set_chain("when: 'false', body: x");
  EXPECT_EQ(chain.run(input, 0, 5).events, input);
  EXPECT_THAT(chain.run(input, 3, 5).indices, ElementsAre(3, 4));
}

}  // namespace
}  // namespace weir::test
