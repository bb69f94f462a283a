#include "messages/base/text.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"
#include "tests/unit/actors/plugins/parser_outcome.hpp"

namespace weir::test {
namespace {

std::string redacted(const std::string& parser, const std::string& options, std::string_view text) {
  return join(
      outcome_of(fmt::format("parser: [{}], filters: [{{type: redact, {}}}]", parser, options),
                 text),
      "\n");
}

constexpr auto spellings_of_tulip = std::to_array<std::string_view>({
    R"({"password":"tulip\"tulip","n":"kept"})",
    R"({"password":"tulip-gr\u00fcn\/tulip\\","n":"kept"})",
    R"({"pass\u0077ord":"\u0074ulip","n":"kept"})",
    R"({"password" : ["tulip]", ["tulip"]], "n":"kept"})",
    R"({"password":{"old":"tulip}","new":"tulip2"},"n":"kept"})",
    R"({"users":[{"Password":"tulip"},{"PASSWORD":"tulip2"}],"n":"kept"})",
    R"({"user":{"password":"tulip"},"n":"kept, and tulip again"})",
    R"({"password":["tulip"],"n":"kept, and tulip again"})",
    R"({"password":"tulip\"ü","n":"kept, and tulip\"\u00fc again"})",
    R"({"password":"tulip","password":"tulip2","n":"kept"})",
    R"({"request":"{\"password\":\"a\\\"tulip\\\\\"}","n":"kept"})",
    R"({"request":"{\u0022password\u0022:\u0022tulip\u0022}","n":"kept"})",
    R"({"url":"/login?user=a&password=tulip%26tulip","n":"kept"})",
    R"({"head":"Host: a\r\nPassword: a tulip","n":"kept"})",
    R"({"n":"kept","password":"a tulip that is cut)",
    R"({"n":"kept","password":["a", "tulip)",
    R"({"form":[{"name":"password","value":"tulip"},{"name":"n","value":"kept"}]})",
    R"(n=kept password: tulip)",
    R"(ut","n":"kept","password":"a tulip"})",
    R"({"password":"a"tulip","n":"kept"})",
    R"(INFO {'password': b'it''s a tulip', 'n': 'kept'})",
    R"({:password=>"a tulip", :n=>"kept"})",
    R"(password="a \"tulip\"" n=kept)",
    R"(n=kept password="a tulip)",
    R"(password=a&tulip"tulip n=kept)",
    R"(User(password=Some("a tulip"), n=kept))",
    R"(GET /a?user%5Bpassword%5D=tulip&n=kept)",
    R"(q=%7B%22password%22%3A%22a%20tulip%22%7D kept)",
    R"(kept: password = a tulip)",
    R"(<password type="text">a tulip</password><n>kept</n>)",
    R"(login --password tulip --n kept)",
    R"(login --password=tulip --n kept)",
    R"(1,"{""password"":""a tulip""}",kept)",
    R"({"rawHeaders":["Host","kept","Password","Bearer tulip"]})",
    R"({"args":["--password","tulip","kept"]})",
    R"({"headers":[["password","a tulip"]],"type":"password","n":"kept"})",
    R"(Command '['mysql', '--password', 'tulip']' kept)",
    R"(headers=[(b'n', b'kept'), (b'password', b'a tulip')])",
    R"([["email", "kept"], ["password", "tulip"]])",
    R"(args [--password, tulip, kept])",
    R"({"m":"\u001b[3mpassword\u001b[0m\u001b[2m=\u001b[0mtulip kept"})",
    "\x1b[36mpassword=\x1b[0mtulip kept",
    "\x1b[1;36mpassword\x1b[0m=\"a tulip\"\x1b[0m kept",
    R"(\033[36mpassword\033[0m=tulip \e[1mpassword\e[m=tulip2 kept)",
    R"(kept password：tulip)",
    R"(kept#012password#011=#011tulip)",
    R"(#033[36mpassword#033[0m=tulip kept)",
    R"({"X-Db-Password":"tulip","db_password":"tulip2","dbPassword":"tulip3","n":"kept"})",
    R"(DB_PASSWORD=tulip PGPASSWORD=tulip2 kept)",
    R"({&quot;password&quot;:&quot;a tulip&quot;,&#34;n&#34;:&#34;kept&#34;})",
    R"({&#039;password&#039;: &#x27;a tulip&#x27;} kept)",
    R"({"m":"\u0026amp;lt;password\u0026amp;gt;a tulip\u0026lt;/password\u0026gt; kept"})",
    R"(GET /r?next=%252Flogin%253Fpassword%253Dtulip kept)",
    R"(User(password=a tulip, id=kept))",
    R"(User(id=3, password=a, tulip) kept)",
    R"({"m":"Content-Disposition: form-data; name=\"password\"\r\n\r\na\r\ntulip\r\n--kept"})",
    R"(<input name="password" type="text" value="a tulip"><input value="kept">)",
    R"(<input value="kept"><input value="a tulip" name="password">)",
    R"({"m":"- name: DB_PASSWORD\n  value: tulip","n":"kept"})",
    R"(keytool -password tulip -n kept)",
    R"(ALTER USER kept WITH PASSWORD 'a tulip';)",
    R"(Map(password -> a tulip, n -> kept))",
    R"({:password "a tulip" :db-password tulip2 :n "kept"})",
    R"(a:2:{s:8:"password";s:8:"a" tulip";s:1:"n";s:4:"kept";})",
    R"({"m":"bad password ","n":"kept","password":"tulip"})",
    "{\"n\":\"kept \xe9\",\"password\":\"\xfftulip\"}",
});

TEST(Redact, HidesANamedFieldHoweverItIsSpeltAndWhetherOrNotItParses) {
  for (const std::string_view line : spellings_of_tulip) {
    for (const char* parser : {"", "json", "logfmt"}) {
      for (const char* names : {"attributes: password", "attributes: '*pass*'"}) {
        // logfmt makes names of the words in other formats.
        if (parser[0] == 'l' && !line.starts_with("password=") && !line.starts_with("n=")) continue;
        const std::string outcome = redacted(parser, names, line);
        EXPECT_THAT(outcome, testing::Not(HasSubstr("ulip"))) << parser << ": " << line;
        EXPECT_THAT(outcome, HasSubstr("kept")) << parser << ": " << line;
      }
    }
  }
}

TEST(Redact, LeavesJsonWellFormedAndOtherValuesAlone) {
  EXPECT_EQ(
      redacted("", "attributes: [pin, api_key, card.number, '*_id']",
               R"({"pin":1,"apiKey":[2],"card":{"number":"x"},"number":11,"valid":true,"spin":3})"),
      R"({"pin":"***","apiKey":"***","card":{"number":"***"},"number":11,"valid":true,"spin":3} |)");
  EXPECT_EQ(redacted("logfmt", "attributes: pin", "pin=1 n=211"),
            "pin=*** n=211 | pin='***' n=211");
  EXPECT_EQ(redacted("", "attributes: password", "Failed password for root: 3 tries"),
            "Failed password for root: 3 tries |");
}

TEST(Redact, AShortNameFitsAfterAPrefixThatIsSetOff) {
  EXPECT_EQ(redacted("", "attributes: [pin, api_key]", "card_pin=1 cardPin=2 X-Api-Key=3 spin=4"),
            "card_pin=*** cardPin=*** X-Api-Key=*** spin=4 |");
  EXPECT_THAT(redacted("logfmt", "attributes: id", "trace_id=abcdef"), HasSubstr("id='abcdef'"));
}

TEST(Redact, KeepsTheColoursAroundAValue) {
  EXPECT_EQ(redacted("", "attributes: pin", "pin=\x1b[1m12\x1b[0m n=1"),
            "pin=\x1b[1m***\x1b[0m n=1 |");
}

TEST(Redact, HidesAttributesThatWereCutOutOfASecret) {
  for (const std::string line :
       {"Cookie: a=b; sid=tulip", "Cookie:sid=tulip", "Cookie: n=tulip", "cookie=[a tulip b=tulip]",
        R"(Authorization: Digest username="a", response="a tulip")",
        "Authorization: Basic tulip=="}) {
    EXPECT_THAT(redacted("logfmt", "attributes: [cookie, authorization]", "n=kept " + line),
                testing::AllOf(HasSubstr("='kept'"), testing::Not(HasSubstr("tulip"))));
  }
  EXPECT_EQ(redacted("logfmt", "attributes: pin", "url=/a?pin=1"),
            "url=/a?pin=*** | url='/a?pin=***'");
}

TEST(Redact, HidesRowsThatAreWiderThanWhatMayBeTheirHeader) {
  for (const char* head : {"user,password\na,tulip,x", "user,password,,\na,tulip,x,y",
                           "Users,May\nuser,password,note"}) {
    EXPECT_THAT(
        split(redacted("csv", "attributes: password", head + std::string("\nb,tulip,y")), '\n'),
        testing::AllOf(testing::SizeIs(2),
                       testing::Each(testing::AllOf(testing::StartsWith("*** | weir.unp"),
                                                    testing::Not(HasSubstr("tulip"))))));
  }
}

TEST(Redact, HidesAValueOfSeveralLines) {
  EXPECT_EQ(redacted("multiline", "attributes: password", "password: |\n  a\n  b"),
            "password: *** |");
  EXPECT_EQ(redacted("multiline", "attributes: password", "{\n \"password\": [\n  \"a\"\n ]\n}"),
            "{\n \"password\": \"***\"\n} |");
}

TEST(Redact, HidesAColumnAndAllOfARowThatCannotBeRead) {
  EXPECT_THAT(split(redacted("csv", "attributes: password",
                             "id,Password\n1,\"a \"\"tulip\"\"\"\n2,a,tulip\n3,\"a tulip"),
                    '\n'),
              ElementsAre("1,\"***\" | id=1 Password='***'", testing::StartsWith("*** | weir.unp"),
                          testing::StartsWith("*** | weir.unp")));
}

TEST(Redact, PatternsCountCharactersAndSeeThroughEscapesAndStrayBytes) {
  EXPECT_EQ(redacted("", "patterns: 'code=(.{2})'", "code=añoß"), "code=***oß |");
  EXPECT_EQ(redacted("", "patterns: '[äö]'", "é ä \xe4"), "é *** *** |");
  EXPECT_EQ(redacted("", R"(patterns: 'key=(\S+)')", "\xff key=a\xe9ñz b"), "\xff key=*** b |");
  EXPECT_EQ(redacted("", R"(patterns: 'a\C')", "añb"), "***b |");
  EXPECT_EQ(redacted("", R"(patterns: 'jü@\w+')", R"("j\u00fc@shop" j%C3%BC%40shop)"),
            R"("***" *** |)");
}

TEST(Redact, FindsNamesInsideTheTextsOfAnOtlpRecord) {
  const otlp::Signal& logs = *otlp::signal_of(EventKind::log);
  const std::string request = must(proto::from_json(
      R"({"resourceLogs":[{"scopeLogs":[{"logRecords":[{"body":{"stringValue":"{\"password\":\"tulip1\"} kept"},
      "attributes":[{"key":"db.Password","value":{"stringValue":"tulip2"}},{"key":"urls","value":
      {"arrayValue":{"values":[{"stringValue":"/?password=tulip3"},{"stringValue":"tulip2"},
      {"stringValue":"--password"},{"stringValue":"tulip4"}]}}}]}]}]}]})",
      logs.request()));
  RequestEvents incoming({}, mib);
  must(otlp::split(logs, request, incoming));
  const auto filtered = fuzz::chain_of("filters: [{type: redact, attributes: password}]")().run(
      incoming.take().at(0), 0, 1);
  EXPECT_THAT(
      std::string(filtered.events->bytes()),
      testing::AllOf(HasSubstr("kept"), HasSubstr("otlp.log"), testing::Not(HasSubstr("tulip"))));
}

TEST(Remove, TakesTheRepeatsOfANameToo) {
  EXPECT_THAT(
      outcome_of("parser: {type: logfmt, body: m}, filters: [{type: remove, attributes: a}]",
                 "m=x a=1 a=2 a_2=3"),
      ElementsAre("x | a_2=3"));
}

TEST(Templates, RefuseWhatTheyCannotEvaluate) {
  const auto set = [](std::string_view text) {
    return fmt::format("parser: json, filters: [{{type: set, body: '{{{{{}}}}}'}}]", text);
  };
  for (const char* text : {"attributes.a/1000", "attributes.a|upper", "attributes.a or body"})
    EXPECT_THROW(fuzz::chain_of(set(text)), std::invalid_argument) << text;
  EXPECT_THAT(outcome_of(set("attributes.a * 1000"), R"({"a":2})"), ElementsAre("2000 | a=2"));
  EXPECT_THAT(outcome_of(set(R"(attributes["a*"])"), R"({"a*":1})"), ElementsAre("1 | a*=1"));
  EXPECT_THAT(outcome_of(set("attributes.a b-c"), R"({"a b-c":1})"), ElementsAre("1 | a b-c=1"));
}

TEST(Redact, HidesEveryTextOfAnEventWithTooManySecretsToLookFor) {
  AttributeList attributes;
  for (const std::string& number : numbers(10'000, 11'001))
    attributes.add("password." + number, std::string_view(number));
  PayloadBuilder events;
  events.add({.attributes = attributes.add("note", "it is 11000").view(), .body = "11000"});
  const auto chain = "filters: [{type: redact, attributes: [password]}]";
  const PayloadPtr hidden = fuzz::chain_of(chain)().run(events.finish(), 0, 1).events;
  hidden->for_each([](uint32_t /*index*/, const Event& event) {
    EXPECT_THAT(std::string(event.body) + text_at(event.attributes, "note"),
                testing::Not(HasSubstr("11000")));
  });
  EXPECT_EQ(hidden->count(), 1);
}

TEST(Redact, HidesAnUnreadRowWhoseColumnsAreTooManyToList) {
  const std::string header = "column_" + join(numbers(0, 600), ",column_") + ",password\n";
  const std::string row = join(numbers(0, 601), ",") + '\n';
  const Strings rows = outcome_of("parser: csv, filters: [{type: redact, attributes: [password]}]",
                                  header + row + "1,tulip");
  EXPECT_THAT(rows, ElementsAre(testing::_, testing::Not(HasSubstr("tulip"))));
}

}  // namespace
}  // namespace weir::test
