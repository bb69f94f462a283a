// Fluent Bit's parsers and filters.

#include <fmt/core.h>

#include "config/import/fluent_bit_plugins.hpp"
#include "messages/base/text.hpp"

namespace weir::importing::fluent_bit {
namespace {

/// Ruby's syntax, as RE2's.
std::string pattern_of(std::string text) {
  const size_t end = text.find_last_not_of("im");
  if (text.starts_with('/') && end > 0 && text[end] == '/') {
    // Ruby's flag m is RE2's s.
    const std::string flags = replaced(text.substr(end + 1), "m", "s");
    text = (flags.empty() ? "" : "(?" + flags + ')') + text.substr(1, end - 1);
  }
  return replaced(text, "(?<", "(?P<");
}

/// A key, or `$a['b']`, under the name that Weir's parsers give it.
std::string attribute_of(std::string key, const YAML::Node& gatherer) {
  if (key.starts_with('$')) key = replaced(replaced(key.substr(1), "['", "."), "']", "");
  if (gatherer["type"].Scalar() != "kubernetes") return key;
  for (const auto& [theirs, ours] : {std::pair{"kubernetes.namespace_name", "k8s.namespace.name"},
                                     {"kubernetes.pod_name", "k8s.pod.name"},
                                     {"kubernetes.container_name", "k8s.container.name"},
                                     {"kubernetes.host", "k8s.node.name"},
                                     {"kubernetes.labels.", "k8s.pod.label."}})
    key = replaced(key, theirs, ours);
  return key;
}

/// Whether the body is then only the line that the record's fields came from.
bool parses_lines(const YAML::Node& gatherer) {
  const YAML::Node parsers = gatherer["parser"];
  return std::any_of(parsers.begin(), parsers.end(), [](const YAML::Node& parser) {
    return !parser["from"] &&
           !contains(std::array{"container", "multiline", "syslog"}, parser["type"].Scalar());
  });
}

bool may_be_body(const std::string& key, const YAML::Node& gatherer) {
  return key == "log" || ((key == "message" || key == "MESSAGE") && !parses_lines(gatherer));
}

/// The first word of a rule, and the rest without its quotes.
std::pair<std::string, std::string> words_of(const Block& rule) {
  const std::string text = rule.text();
  const std::string first = text.substr(0, text.find_first_of(" \t"));
  const std::string rest(trim(std::string_view(text).substr(first.size())));
  return {first, fits("\"*\"", rest) ? rest.substr(1, rest.size() - 2) : rest};
}

class FilterWriter {
 public:
  FilterWriter(const std::string& when, const YAML::Node& gatherer)
      : when_(when), gatherer_(gatherer) {}

  void grep(const Block& filter) {
    const std::string mode = to_lower(filter["logical_op"].text("legacy"));
    std::map<bool, std::vector<std::string>> tests;
    for (const std::string& key : filter.keys()) {
      const bool keeps = trim(key) == "regex";
      if (!keeps && trim(key) != "exclude") continue;
      for (const Block& rule : filter[key].items()) {
        const auto [field, pattern] = words_of(rule);
        if (gatherer_["type"].Scalar() == "kubernetes" &&
            attribute_of(field, gatherer_).starts_with("kubernetes."))
          return filter.leave_out("Weir's events lack " + quote(field));
        if (mode == "legacy" && tests.contains(true)) {
          rule.leave_out("as in Fluent Bit, the first 'regex' ends the filter");
        } else {
          tests[keeps].push_back(field_of(field, gatherer_) + " matches " +
                                 literal_of(pattern_of(pattern)));
        }
      }
    }
    for (const auto& [keeps, all] : tests)
      add("drop",
          fmt::format("{}({})", keeps ? "not " : "", join(all, mode == "and" ? " and " : " or ")));
  }

  void modify(const Block& filter) {
    if (filter["condition"])
      return filter.leave_out("write its conditions as the 'when' of a filter");
    for (const std::string& verb : filter.keys()) {
      for (const Block& rule : filter[verb].items()) apply(std::string(trim(verb)), rule);
    }
  }

 private:
  YAML::Node add(const std::string& type, const std::string& test = "") {
    YAML::Node filter = plugin_of(type);
    if (!test.empty() || !when_.empty())
      filter["when"] = when_ + (test.empty() || when_.empty() ? "" : " and ") + test;
    gatherer_["filters"].push_back(filter);
    return filter;
  }

  void apply(const std::string& verb, const Block& rule) {
    constexpr auto verbs = std::to_array<std::string_view>(
        {"set", "add", "record", "remove", "remove_key", "remove_wildcard", "rename", "hard_rename",
         "copy", "hard_copy"});
    if (!contains(verbs, verb)) return;
    const auto [key, other] = words_of(rule);
    const auto lacks = [&](const std::string& name) {
      return "not " + field_of(name, gatherer_) + " exists";
    };
    const bool is_hard = verb.starts_with("hard_");
    if (verb.starts_with("remove")) {
      remove(rule, attribute_of(key, gatherer_) + (verb == "remove_wildcard" ? "*" : ""));
      if (verb == "remove_key" && to_lower(key) != key) remove(rule, to_lower(key));
    } else if (verb.ends_with("rename") && !may_be_body(key, gatherer_)) {
      add("rename", is_hard ? "" : lacks(other))["attributes"][attribute_of(key, gatherer_)] =
          other;
    } else if (verb.ends_with("rename") || verb.ends_with("copy")) {
      add("set", is_hard ? "" : lacks(other))["compute"][other] = field_of(key, gatherer_);
    } else {
      add("set", verb == "add" ? lacks(key) : "")["attributes"][key] = other;
    }
  }

  void remove(const Block& rule, const std::string& name) {
    add("remove")["attributes"] = std::vector{name, name + ".*"};
    if (may_be_body(name, gatherer_))
      rule.note(fmt::format("{}: {} stays, as the event's body", rule.path(), quote(name)));
    if (!parses_lines(gatherer_) || std::exchange(has_dropped_line_, true)) return;
    // The line still has what is removed.
    add("set", "not attributes.weir.unparsed exists")["body"] = "";
  }

  bool has_dropped_line_ = false;
  const std::string& when_;
  YAML::Node gatherer_;
};

/// It also notes the keys that nothing carries over.
void add_time_parser(const Block& parser, YAML::Node gatherer) {
  constexpr auto known =
      std::to_array<std::string_view>({"name", "format", "regex", "time_key", "time_format",
                                       "time_offset", "time_keep", "time_strict"});
  for (const std::string& key : parser.keys()) {
    if (!contains(known, key))
      parser.note(fmt::format("not carried over: {} of the parser {}", quote(key),
                              quote(parser["name"].peek())));
  }
  if (!parser["time_format"]) return;
  YAML::Node time = plugin_of("timestamp");
  time["field"].push_back("attributes." + parser["time_key"].text("time"));
  time["formats"].push_back(replaced(parser["time_format"].peek(), "%L", "%f"));
  if (std::string offset = parser["time_offset"].peek(); !offset.empty())
    time["zone"] = offset.size() == 5 ? offset.insert(3, ":") : offset;
  gatherer["parser"].push_back(time);
}

}  // namespace

std::string field_of(const std::string& key, const YAML::Node& gatherer) {
  const std::string name = attribute_of(key, gatherer);
  const std::string field = "attributes[" + literal_of(name) + ']';
  return may_be_body(name, gatherer) ? '(' + field + " ?? body)" : field;
}

std::string matching(const std::string& field, const std::string& pattern, Wildcards kind) {
  const bool is_path = kind == Wildcards::of_paths;
  const std::string_view literal = is_path ? ".+(){}|^$" : ".+(){}|^$?[]\\";
  std::string whole = "^";
  for (const char c : pattern) {
    if (is_path && whole.ends_with('[') && (c == '!' || c == '^')) {
      whole += '^';
    } else if (contains(literal, c)) {
      whole += {'\\', c};
    } else {
      whole += c == '*' ? ".*" : c == '?' ? "." : std::string(1, c);
    }
  }
  return field + " matches " + literal_of(whole + '$');
}

std::string address_of(const std::string& host, const std::string& port) {
  // A variable's default has a colon too.
  const bool is_bare_ipv6 = contains(host, ':') && host.find_first_of("$[") == std::string::npos;
  return (is_bare_ipv6 ? '[' + host + ']' : host) + ':' + port;
}

std::string literal_of(std::string_view text) {
  return '"' + replaced(replaced(std::string(text), "\\", "\\\\"), "\"", "\\\"") + '"';
}

void add_multiline_parsers(const Block& names, YAML::Node gatherer) {
  std::set<std::string> types;
  for (const Block& item : names.items()) {
    for (const std::string& given : split(item.text(), ',')) {
      const std::string_view name = trim(given);
      const bool is_container = name == "docker" || name == "cri";
      if (is_container || contains(std::array{"go", "java", "python", "ruby"}, name)) {
        types.insert(is_container ? "container" : "multiline");
      } else {
        item.note(fmt::format(
            "the multiline parser {} is left out: write it as a 'multiline' parser", quote(name)));
      }
    }
  }
  if (gatherer["type"].Scalar() == "kubernetes") types.erase("container");
  for (const std::string& type : types) gatherer["parser"].push_back(plugin_of(type));
}

void add_parser(const Block& name, const Block& parsers, const std::string& from,
                YAML::Node gatherer) {
  const std::string wanted = name.text();
  const std::vector<Block> defined = parsers.items();
  const auto own =
      std::ranges::find_if(defined, [&](const Block& one) { return one["name"].peek() == wanted; });
  const std::string format = own == defined.end() ? wanted : to_lower((*own)["format"].peek());
  YAML::Node parser =
      plugin_of(wanted == "docker" || wanted == "cri"                            ? "container"
                : format.starts_with("syslog-")                                  ? "syslog"
                : format == "nginx" || format == "apache" || format == "apache2" ? "access_log"
                                                                                 : format);
  const std::string type = parser["type"].Scalar();
  if (!contains(std::array{"container", "syslog", "access_log", "json", "logfmt"}, type) &&
      (type != "regex" || own == defined.end()))
    return name.leave_out("Weir does not know the parser " + quote(wanted));
  if (type == "regex") parser["patterns"].push_back(pattern_of((*own)["regex"].peek()));
  if (type == "container" && gatherer["type"].Scalar() == "kubernetes") return;
  if (!from.empty()) parser["from"] = "attributes." + attribute_of(from, gatherer);
  if (gatherer["filters"])
    name.note(
        fmt::format("{}: Weir runs the parser {} before all filters", name.path(), quote(wanted)));
  gatherer["parser"].push_back(parser);
  if (type == "access_log") {
    YAML::Node names = plugin_of("rename");
    for (const auto& [ours, theirs] : {std::pair{"client", format == "nginx" ? "remote" : "host"},
                                       {"status", "code"},
                                       {"bytes", "size"}})
      names["attributes"][ours] = theirs;
    gatherer["filters"].push_back(names);
  }
  if (own != defined.end() && type != "container") add_time_parser(*own, gatherer);
}

void add_filter(const Block& filter, const Block& parsers, const std::string& when,
                YAML::Node gatherer) {
  const std::string name = to_lower(filter["name"].text());
  if (name == "grep") return FilterWriter(when, gatherer).grep(filter);
  if (name == "modify" || name == "record_modifier")
    return FilterWriter(when, gatherer).modify(filter);
  if (name != "parser" && name != "multiline" && name != "kubernetes")
    return filter.leave_out("Weir does not know the filter " + quote(name));
  if (!when.empty())
    return filter.leave_out("a parser cannot be limited to some of a gatherer's tags");
  if (name == "multiline") {
    filter["multiline.key_content"].take();
    return add_multiline_parsers(filter["multiline.parser"], gatherer);
  }
  if (name == "kubernetes") {
    if (gatherer["type"].Scalar() != "kubernetes")
      return filter.leave_out("its input does not tail /var/log/containers");
    if (filter["merge_log"].flag()) gatherer["parser"].push_back(plugin_of("json"));
    return;
  }
  const std::string key = filter["key_name"].text();
  for (const Block& parser : filter["parser"].items())
    add_parser(parser, parsers, may_be_body(key, gatherer) ? "" : key, gatherer);
}

}  // namespace weir::importing::fluent_bit
