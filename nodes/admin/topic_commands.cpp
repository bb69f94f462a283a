#include "messages/base/text.hpp"
#include "nodes/admin/commands.hpp"

namespace weir::admin {
namespace {

Result<Answer> list_topics(const BlockingBroker& broker, const Arguments& /*arguments*/) {
  std::vector<Row> rows;
  for (const std::string& name : broker.bus_state.get()->topics()) {
    const BuiltinTopic* builtin = find_builtin_topic(name);
    rows.emplace_back()
        .show("TOPIC", "name", Fact::of(name))
        .show("BUILT_IN", "built_in", Fact::flag(builtin != nullptr))
        .show("PUBLISHED_BY", "publisher",
              Fact::of(builtin == nullptr ? "anyone who may publish" : builtin->publisher));
  }
  return table(rows, "");
}

Result<Answer> change_topics(const BlockingBroker& broker, const std::string& verb,
                             const std::string& done, const Arguments& arguments) {
  WEIR_TRY(broker.execute({verb, arguments.word(0)}));
  return Row().add(done, Fact::of(arguments.word(0))).answer(done + " topic " + arguments.word(0));
}

Result<Answer> publish(const BlockingBroker& broker, const Arguments& arguments) {
  const std::string topic = arguments.word(0);
  const BuiltinTopic* builtin = find_builtin_topic(topic);
  const std::string type = arguments.options.contains("type") ? arguments.text("type") : "message";
  const BusEvent custom{EventType::custom, Custom{type, arguments.text("key"), arguments.word(1)}};
  WEIR_LET(event, builtin != nullptr && builtin->author == Author::member
                      ? bus_event_from_json(arguments.word(1))
                      : custom);
  WEIR_TRY(broker.ask(10s, calls::publish, topic, BusEvents{event}, true));
  return Row().add("published", Fact::of(topic)).answer("published on " + topic);
}

}  // namespace

std::vector<Command> topic_commands(const BlockingBroker& broker) {
  return {
      {"topics list", "The topics of the control bus", std::bind_front(list_topics, broker)},
      {"topics add TOPIC", "Add a topic of your own",
       std::bind_front(change_topics, broker, "topics add", "added")},
      {"topics remove TOPIC", "Remove one of those",
       std::bind_front(change_topics, broker, "topics remove", "removed")},
      {"subscribe PATTERN... [--limit N] [--seconds N]",
       "Show a snapshot, then changes, for TOPIC or TOPIC/TYPE; * stands for anything",
       [](const Arguments&) {
         return fail(Code::invalid, "a subscription is a stream of answers: use Node.bus");
       }},
      {"publish TOPIC DATA [--type TYPE] [--key KEY]",
       "Publish an event; the latest of each key stays in the snapshot",
       std::bind_front(publish, broker)},
  };
}

}  // namespace weir::admin
