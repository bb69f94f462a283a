#include "config/reader.hpp"

#include <yaml-cpp/yaml.h>

#include <algorithm>
#include <array>
#include <set>

#include "messages/base/lookup.hpp"
#include "messages/model/stream.hpp"

namespace weir {
namespace {

using Shape = Setting::Shape;

/// Aliases can make a small file stand for a huge tree.
constexpr size_t most_values = 200'000;

struct Member {
  std::string key;
  int line = 0;
  YAML::Node value;
};

const Member* find(const std::vector<Member>& members, std::string_view key) {
  const auto found = std::ranges::find(members, key, &Member::key);
  return found == members.end() ? nullptr : &*found;
}

int line_of(const YAML::Node& node, int otherwise) {
  return node.IsNull() || node.Mark().is_null() ? otherwise : node.Mark().line + 1;
}

Result<uint64_t> within_bounds(const Option& option, std::string_view text, uint64_t value) {
  if (value >= option.least && value <= option.most) return value;
  const uint64_t bound = value < option.least ? option.least : option.most;
  const std::string shown = option.type == Option::Type::size ? format_size(bound)
                            : option.type == Option::Type::duration
                                ? format_duration(Duration(bound))
                                : std::to_string(bound);
  return fail(Code::invalid, "{} is out of range: the {} is {}", quote(text),
              value < option.least ? "least" : "most", shown);
}

/// Returns its number, or 0 for types that have none.
Result<uint64_t> check_scalar(const Option& option, std::string_view text) {
  if (option.check) WEIR_TRY(option.check(text));
  const auto bounded = [&](uint64_t value) { return within_bounds(option, text, value); };
  switch (option.type) {
    case Option::Type::name:
      WEIR_TRY(check_name(option.name == "name"                                   ? "stream"
                          : contains(std::array{"at", "from", "to"}, option.name) ? "site"
                                                                                  : option.name,
                          text));
      break;
    case Option::Type::address: WEIR_TRY(Address::parse(text)); break;
    case Option::Type::choice:
      if (contains(option.choices, text)) break;
      return fail(Code::invalid, "unknown value {}; {}", quote(text),
                  suggest(text, option.choices));
    case Option::Type::count:
      if (const auto count = parse_count(trim(text))) return bounded(*count);
      return fail(Code::invalid, "{} is not a whole number", quote(text));
    case Option::Type::size: return parse_size(text).and_then(bounded);
    case Option::Type::duration:
      return parse_duration(text).and_then(
          [&](Duration span) { return bounded(static_cast<uint64_t>(span.count())); });
    default: break;
  }
  return 0;
}

class Reader {
 public:
  Reader(const PluginCatalog& plugins, const Variables& variables, Problems& problems)
      : plugins_(plugins), variables_(variables), problems_(problems) {}

  /// `at` is the member being read, and `path` its place for messages.
  Setting read(const Option& option, const Member& at, const std::string& path) {
    if (option.arity == Option::Arity::one) return read_one(option, at, path);
    Setting all{at.key, option.arity == Option::Arity::list ? Shape::list : Shape::map, at.line,
                true};
    if (option.arity == Option::Arity::map) {
      for (const Member& member : members_of(at, path)) {
        if (option.type != Option::Type::text) {
          const std::string_view noun =
              std::string_view(option.name).substr(0, option.name.size() - 1);
          if (auto named = check_name(noun, member.key); !named) {
            complain(member.line, path, named.error().message);
          }
        }
        all.items.push_back(read_one(option, member, path + '.' + member.key));
      }
    } else if (at.value.IsSequence()) {
      for (const YAML::Node& item : at.value) {
        all.items.push_back(read_one(option, {"", line_of(item, at.line), item},
                                     fmt::format("{}[{}]", path, all.items.size())));
      }
    } else if (!at.value.IsNull()) {
      all.items.push_back(read_one(option, {"", at.line, at.value}, path));
    }
    if (option.required && all.items.empty()) complain(at.line, path, "needs at least one entry");
    return all;
  }

 private:
  void complain(int line, const std::string& path, const std::string& message) {
    problems_.add(line, "{}{}{}", path, path.empty() ? "" : ": ", message);
  }

  void count_value(const Member& at) {
    if (++values_ > most_values) {
      throw YAML::Exception(at.value.Mark(), "the config has too many values");
    }
  }

  Setting read_one(const Option& option, const Member& at, const std::string& path) {
    count_value(at);
    if (option.type != Option::Type::section && option.type != Option::Type::plugin) {
      return read_scalar(option, at, path);
    }
    // "fallbacker: none" is short for "fallbacker: {type: none}", and likewise for a URL.
    const std::string first = option.type == Option::Type::plugin ? "type"
                              : option.fields.empty()             ? ""
                                                                  : option.fields[0].name;
    const std::vector<Member> members = (first == "type" || first == "url") && at.value.IsScalar()
                                            ? std::vector<Member>{{first, at.line, at.value}}
                                            : members_of(at, path);
    return option.type == Option::Type::plugin ? read_plugin(option, members, at, path)
                                               : read_section(option.fields, members, at, path);
  }

  Setting read_scalar(const Option& option, const Member& at, const std::string& path) {
    Setting setting{at.key, Shape::scalar, at.line, true};
    // In Prometheus's files, which have no variables, a label may be left empty.
    if (at.value.IsNull() && !variables_ && option.arity == Option::Arity::map) return setting;
    if (!at.value.IsScalar()) {
      complain(
          at.line, path,
          at.value.IsNull()
              ? "has no value"
              : "expected a single value, not a list or a map; quote it if it starts with { or [");
      return setting;
    }
    const auto checked = substitute(at.value.Scalar(), variables_).and_then([&](Substituted value) {
      setting.text = std::move(value.text);
      setting.shown = std::move(value.shown);
      return check_scalar(option, setting.text);
    });
    if (checked) {
      setting.number = *checked;
    } else if (option.secret && !fits("${*}", at.value.Scalar()) && setting.text.empty() &&
               fits("*${*", at.value.Scalar())) {
      complain(at.line, path, "what follows ${ cannot be expanded; write $${ for those two signs");
    } else {
      const bool secret =
          setting.shown != setting.text && setting.shown.find("${file:") != std::string::npos;
      complain(at.line, path,
               secret ? fmt::format("the content of {} is not valid here", setting.shown)
                      : checked.error().message);
    }
    if (option.secret && !setting.text.empty())
      setting.shown = fmt::format("${{SECRET_{}}}", option.name);
    setting.quoted = option.type == Option::Type::text && option.arity == Option::Arity::map &&
                     at.value.Tag() == "!";
    return setting;
  }

  Setting read_section(const std::vector<Option>& fields, const std::vector<Member>& members,
                       const Member& at, const std::string& path) {
    const std::vector<std::string> names = map_each(fields, &Option::name);
    std::string hints;
    for (const Member& member : members) {
      if (contains(names, member.key)) continue;
      const std::string hint = suggest(member.key, names);
      complain(member.line, path, fmt::format("unknown key {}; {}", quote(member.key), hint));
      hints += hint;
    }
    Setting section{at.key, Shape::map, at.line, true};
    for (const Option& field : fields) {
      const std::string inner = path.empty() ? field.name : path + '.' + field.name;
      if (const Member* member = find(members, field.name)) {
        section.items.push_back(read(field, *member, inner));
      } else if (field.fallback) {
        section.items.push_back(
            read(field, {field.name, at.line, YAML::Load(*field.fallback)}, inner));
        section.items.back().given = false;
      } else if (field.required && hints.find(quote(field.name) + '?') == std::string::npos) {
        complain(at.line, path, fmt::format("the key {} is missing", quote(field.name)));
      }
    }
    return section;
  }

  Setting read_plugin(const Option& option, const std::vector<Member>& members, const Member& at,
                      const std::string& path) {
    Option type = choice_option("type", "", {}, {});
    for (const PluginInfo& plugin : plugins_) {
      if (plugin.role == option.role) type.choices.push_back(plugin.name);
    }
    const size_t problems_before = problems_.count();
    const Member* given = find(members, "type");
    if (given == nullptr) {
      complain(at.line, path,
               fmt::format("the key 'type' is missing; a {} is one of: {}", name_of(option.role),
                           join(type.choices, ", ")));
      return {};
    }
    const std::string name = read_scalar(type, *given, path + ".type").text;
    if (problems_.count() > problems_before) return {};
    const PluginInfo& plugin = info_of(plugins_, option.role, name);
    std::vector<Option> fields{type};
    fields.insert(fields.end(), plugin.options.begin(), plugin.options.end());
    fields.insert(fields.end(), option.fields.begin(), option.fields.end());
    Setting section = read_section(fields, members, at, path);
    if (problems_.count() == problems_before && plugin.check) {
      if (auto sound = plugin.check(section); !sound) {
        complain(at.line, path, sound.error().message);
      }
    }
    return section;
  }

  /// A map's members, with those that `<<` merges in.
  std::vector<Member> members_of(const Member& at, const std::string& path, int depth = 0) {
    std::vector<Member> members;
    if (at.value.IsNull()) return members;
    if (!at.value.IsMap() || depth > 8) {
      complain(at.line, path, "expected keys and values, as in 'key: value'");
      return members;
    }
    std::vector<Member> merged;
    for (const auto& pair : at.value) {
      const Member member{pair.first.Scalar(), line_of(pair.first, at.line), pair.second};
      if (member.key == "<<" && member.value.IsSequence()) {
        for (const YAML::Node& source : member.value) merged.push_back({"", member.line, source});
      } else if (member.key == "<<") {
        merged.push_back(member);
      } else if (const Member* earlier = find(members, member.key)) {
        complain(member.line, path,
                 fmt::format("the key {} is already given on line {}", quote(member.key),
                             earlier->line));
      } else {
        members.push_back(member);
      }
    }
    for (const Member& source : merged) {
      count_value(at);
      for (const Member& member : members_of(source, path, depth + 1)) {
        if (find(members, member.key) == nullptr) members.push_back(member);
      }
    }
    return members;
  }

  const PluginCatalog& plugins_;
  const Variables& variables_;
  Problems& problems_;
  size_t values_ = 0;
};

}  // namespace

Result<> Problems::result() const {
  constexpr size_t most_shown = 20;
  if (found_.empty()) return {};
  const std::set<std::pair<int, std::string>> distinct(found_.begin(), found_.end());
  std::vector<std::string> lines;
  for (const auto& [line, message] : distinct) {
    if (lines.size() == most_shown) {
      lines.push_back(fmt::format("and {} more", distinct.size() - most_shown));
      break;
    }
    lines.push_back(printable(fmt::format("{}:{}: {}", file_, line, message)));
  }
  return fail(Code::invalid, join(lines, "\n"));
}

Setting read_settings(std::string_view yaml, const Option& root, const PluginCatalog& plugins,
                      const Variables& variables, Problems& problems) {
  const auto document = load_yaml(yaml, problems);
  if (!document) return {};
  try {
    return Reader(plugins, variables, problems).read(root, {"", 1, *document}, "");
  } catch (const YAML::Exception& error) {
    problems.add(std::max(error.mark.line, 0) + 1, "invalid YAML: {}", error.msg);
    return {};
  }
}

}  // namespace weir
