#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "nodes/admin/command.hpp"

namespace weir::admin {
namespace {

Result<Answer> list_topics(const NodeAccess& node, const Arguments& /*arguments*/) {
  std::vector<Row> rows;
  for (const std::string& name : node.mesh.bus_state.get()->topics()) {
    const BuiltinTopic* builtin = find_builtin_topic(name);
    rows.emplace_back()
        .show("TOPIC", "name", Fact::of(name))
        .show("BUILT_IN", "built_in", Fact::flag(builtin != nullptr))
        .show("PUBLISHED_BY", "publisher",
              Fact::of(builtin == nullptr ? "anyone who may publish" : builtin->publisher));
  }
  return table(rows, "");
}

Command ordering(const std::string& verb, const std::string& done, std::string summary) {
  return {verb,
          {"TOPIC"},
          {},
          std::move(summary),
          [verb, done](const NodeAccess& node, const Arguments& arguments) -> Result<Answer> {
            WEIR_TRY(give_order(node, {verb, arguments.word(0)}));
            return Row()
                .add(done, Fact::of(arguments.word(0)))
                .answer(fmt::format("{} topic {}", done, arguments.word(0)));
          }};
}

Result<Answer> publish(const NodeAccess& node, const Arguments& arguments) {
  const std::string topic = arguments.word(0);
  const BuiltinTopic* builtin = find_builtin_topic(topic);
  const std::string type = arguments.options.contains("type") ? arguments.text("type") : "message";
  const BusEvent custom{EventType::custom, Custom{type, arguments.text("key"), arguments.word(1)}};
  WEIR_LET(event, builtin != nullptr && builtin->author == Author::member
                      ? bus_event_from_json(arguments.word(1))
                      : custom);
  WEIR_TRY(ask_broker(node.mesh, 10s, calls::publish, topic, BusEvents{event}, true));
  return Row().add("published", Fact::of(topic)).answer("published on " + topic);
}

}  // namespace

std::vector<Command> topic_commands() {
  return {
      {"topics list", {}, {}, "The topics of the control bus", list_topics},
      ordering("topics add", "added", "Add a topic of your own"),
      ordering("topics remove", "removed", "Remove one of those"),
      {"subscribe",
       {"PATTERN..."},
       {"--limit N", "--seconds N"},
       "Show a snapshot, then changes, for TOPIC or TOPIC/TYPE; * stands for anything",
       [](const NodeAccess&, const Arguments&) {
         return fail(Code::invalid, "a subscription is a stream of answers: use Node.bus");
       }},
      {"publish",
       {"TOPIC", "DATA"},
       {"--type TYPE", "--key KEY"},
       "Publish an event; the latest of each key stays in the snapshot",
       publish},
  };
}

}  // namespace weir::admin
