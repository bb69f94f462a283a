#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

/// Its type, and the options that tell it from others. URLs are left out: they can hold passwords.
std::vector<std::string> lines_about(const Setting& plugin) {
  std::vector<std::string> lines{plugin.type()};
  for (const char* key : {"listen", "server", "path", "paths", "address", "nodes", "stream",
                          "topic", "topics", "table"}) {
    const Setting& option = plugin[key];
    if (option.shape == Setting::Shape::scalar) lines.push_back(option.shown);
    for (const Setting& item : option.items) lines.push_back(item.shown);
  }
  return lines;
}

void add_steps(std::vector<std::string>& lines, const char* heading, const Setting& steps) {
  if (!steps.items.empty())
    lines.push_back(fmt::format("{}: {}", heading, join(steps.types(), ", ")));
}

class Diagram {
 public:
  struct Box {
    std::vector<std::string> lines;
    bool is_stream = false;
    std::string group;  ///< Empty for none.
  };

  struct Arrow {
    size_t from = 0;
    size_t to = 0;
    std::string label;
  };

  explicit Diagram(const Config& config)
      : merges_(config.transport.merges), listed_(config.effective["streams"]) {
    for (const Setting& stream : listed_.items) copy_of(stream.key, "local");
    for (const auto& [name, plan] : merges_) {
      connect(copy_of(name, "local"), copy_of(name, "merged"), join(plan.from, ", "));
      if (!plan.mirrors.empty()) connect(copy_of(name, "merged"), copy_of(name, "mirror"));
    }
    for (const Setting& pipe : config.all_pipes.items) add_pipe(pipe);
  }

  std::vector<Box> boxes;
  std::vector<Arrow> arrows;

 private:
  size_t add(Box box) {
    boxes.push_back(std::move(box));
    return boxes.size() - 1;
  }

  void connect(size_t from, size_t to, std::string label = "") {
    arrows.push_back({from, to, std::move(label)});
  }

  /// Any other `tier` is the merged one, if the stream has that.
  size_t copy_of(const std::string& stream, const std::string& tier) {
    const auto plan = merges_.find(stream.substr(stream.find('/') + 1));
    std::vector<std::string> lines{stream};
    if (plan != merges_.end()) {
      lines.push_back(tier == "local"    ? "local"
                      : tier == "mirror" ? "mirror at " + join(plan->second.mirrors, ", ")
                                         : "merged at " + plan->second.at);
    }
    if (!streams_.contains(lines)) streams_[lines] = add({lines, true});
    return streams_.at(lines);
  }

  void add_pipe(const Setting& pipe) {
    std::string title = "pipe " + pipe.key;
    for (const Setting& rule : pipe["place"].items) {
      if (!rule.items.empty()) title += fmt::format(", {} {}", rule.key, join(rule.texts(), "/"));
    }
    const Setting& gatherer = pipe["gatherer"];
    std::optional<size_t> queue;
    if (!source_of(pipe).empty()) queue = copy_of(source_of(pipe), gatherer["tier"].text);
    if (!reads_in_place(pipe)) {
      std::vector<std::string> lines = lines_about(gatherer);
      add_steps(lines, "parser", gatherer["parser"]);
      add_steps(lines, "filters", gatherer["filters"]);
      const size_t entrance = add({lines, false, title});
      if (queue) connect(*queue, entrance);
      queue = copy_of(queue_of(pipe), "local");
      connect(entrance, *queue);
      for (const Setting& stream : listed_.items) {
        const auto takes = [&](const Setting& pattern) { return fits(pattern.text, stream.key); };
        if (stream.key != queue_of(pipe) &&
            std::ranges::any_of(gatherer["categories"].items, takes))
          connect(entrance, copy_of(stream.key, "local"), "category");
      }
      for (const std::string& stream : routes_of(pipe))
        connect(entrance, copy_of(stream, "local"), "route");
    }
    for (const Setting& sender : pipe["senders"].items) {
      std::vector<std::string> lines{"sender " + sender.key};
      add_steps(lines, "filters", sender["filters"]);
      const size_t lane = add({lines, false, title});
      connect(queue.value(), lane);
      for (const Setting& forwarder : sender["forwarders"].items)
        connect(lane, add({lines_about(forwarder), false, title}));
    }
  }

  const decltype(TransportPlan::merges)& merges_;
  const Setting& listed_;
  std::map<std::vector<std::string>, size_t> streams_;
};

std::string escape_for_mermaid(char c) {
  // Two of these begin a formula even as entities, unless something invisible is between them.
  if (c == '$') return "#36;#8203;";
  return contains(std::string_view("\"#&<>`%*_\\"), c) ? fmt::format("#{};", int{c})
                                                       : std::string(1, c);
}

std::string escape_for_dot(char c) {
  if (c == '\\') return "\\\\";
  return contains(std::string_view("\"&<>"), c) ? fmt::format("&#{};", int{c}) : std::string(1, c);
}

/// How one language writes each part.
struct Notation {
  std::string_view opening, closing, group, group_end, box, stream, arrow, labelled, line_break;
  std::string (*escape)(char);
};

constexpr Notation mermaid{"flowchart LR\n",
                           "",
                           "  subgraph g{} [\"{}\"]\n",
                           "  end\n",
                           "n{}[\"{}\"]\n",
                           "n{}[(\"{}\")]\n",
                           "  n{} --> n{}\n",
                           "  n{} -->|\"{}\"| n{}\n",
                           "<br>",
                           escape_for_mermaid};

constexpr Notation dot{
    "digraph weir {\n  rankdir=LR\n  graph [fontname=sans]\n  edge [fontname=sans]\n"
    "  node [shape=box, style=rounded, fontname=sans]\n",
    "}\n",
    "  subgraph cluster_{} {{\n    label=<{}>\n",
    "  }\n",
    "n{} [label=<{}>]\n",
    "n{} [label=<{}>, shape=cylinder, style=solid]\n",
    "  n{} -> n{}\n",
    "  n{0} -> n{2} [label=<{1}>]\n",
    "<br/>",
    escape_for_dot};

std::string label_of(const std::vector<std::string>& lines, const Notation& notation) {
  std::vector<std::string> escaped;
  for (const std::string& line : lines) {
    std::string& out = escaped.emplace_back();
    for (const char c : printable(line)) out += notation.escape(c);
  }
  return join(escaped, notation.line_break);
}

std::string draw(const Diagram& diagram, const Notation& notation) {
  const auto part = [](std::string_view form, const auto&... values) {
    return fmt::format(fmt::runtime(form), values...);
  };
  std::map<std::string, std::string> groups;
  for (size_t i = 0; i < diagram.boxes.size(); ++i) {
    const Diagram::Box& box = diagram.boxes[i];
    groups[box.group] +=
        (box.group.empty() ? "  " : "    ") +
        part(box.is_stream ? notation.stream : notation.box, i, label_of(box.lines, notation));
  }
  std::string out(notation.opening);
  size_t number = 0;
  for (const auto& [title, boxes] : groups) {
    out += title.empty() ? boxes
                         : part(notation.group, number++, label_of({title}, notation)) + boxes +
                               std::string(notation.group_end);
  }
  for (const auto& [from, to, label] : diagram.arrows) {
    out += label.empty() ? part(notation.arrow, from, to)
                         : part(notation.labelled, from, label_of({label}, notation), to);
  }
  return out.append(notation.closing);
}

}  // namespace

/// Draws all of a config's pipes, wherever they are placed.
Result<int> run_graph(const Flags& flags) {
  const auto config = load_or_explain(flags);
  if (!config) return exit_usage;
  return print_or_complain(draw(Diagram(*config), flags.format == "dot" ? dot : mermaid));
}

}  // namespace weir::cli
