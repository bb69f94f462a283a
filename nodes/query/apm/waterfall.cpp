#include <cmath>
#include <set>

#include "messages/base/text.hpp"
#include "messages/codecs/apm/flat.hpp"
#include "nodes/query/apm/views.hpp"

namespace weir::apm {
namespace {

constexpr double bar_width = 30;
constexpr size_t deepest_indent = 30;

/// A trace's messages in one tree, across its parts.
class Waterfall {
 public:
  explicit Waterfall(const std::vector<OwnedEvent>& events) {
    std::set<std::string_view> seen;
    for (const OwnedEvent& event : events) {
      if (seen.insert(event.body).second) std::ignore = flat_.add(event.view());
    }
    trees_.resize(flat_.messages.size());
    children_.resize(flat_.messages.size());
    link();
  }

  void show(ResultTable& table) {
    std::vector<bool> shown(flat_.messages.size());
    // What is left after the roots lies on a cycle, which a sender's ids can make.
    for (const auto& tops : {roots_, in_order_}) {
      std::vector<std::pair<uint32_t, size_t>> pending;
      const auto put_off = [&](const std::vector<uint32_t>& indices, size_t depth) {
        for (size_t at = indices.size(); at-- > 0;) pending.emplace_back(indices[at], depth);
      };
      put_off(tops, 0);
      while (!pending.empty()) {
        const auto [index, depth] = pending.back();
        pending.pop_back();
        if (shown[index]) continue;
        shown[index] = true;
        show(index, depth, table);
        put_off(children_[index], depth + 1);
      }
    }
  }

 private:
  /// With B3, a client and its server share one id, and what names it as its parent is the
  /// server's.
  void name_tree(uint32_t index, std::map<std::string_view, uint32_t>& named,
                 std::map<uint32_t, uint32_t>& clients) const {
    uint32_t& holder = named.emplace(trees_[index]->id, index).first->second;
    const bool serves = flat_.messages[index].is_entry();
    if (serves == flat_.messages[holder].is_entry()) return;
    serves ? clients[index] = std::exchange(holder, index) : clients[holder] = index;
  }

  void link() {
    std::map<std::string_view, uint32_t> named;
    std::map<uint32_t, uint32_t> clients;  // By the server that shares their id.
    for (const Tree& tree : flat_.trees) {
      for (uint32_t index = tree.first; index < tree.end; ++index) {
        const Message& message = flat_.messages[index];
        trees_[index] = &tree;
        in_order_.push_back(index);
        if (message.parent == no_parent) name_tree(index, named, clients);
        if (!message.id.empty()) named.emplace(message.id, index);
      }
    }
    std::ranges::sort(in_order_, {}, [&](uint32_t index) {
      return std::tuple(flat_.messages[index].time, trees_[index]->id, index);
    });
    if (!in_order_.empty()) start_ = flat_.messages[in_order_.front()].time;
    for (const uint32_t index : in_order_) {
      const Message& message = flat_.messages[index];
      const auto caller = named.find(trees_[index]->parent_id);
      uint32_t parent =
          message.parent != no_parent || caller == named.end() ? message.parent : caller->second;
      if (clients.contains(index)) parent = clients.at(index);
      (parent == no_parent ? roots_ : children_[parent]).push_back(index);
      length_ =
          std::max(length_, offset_of(message) + static_cast<double>(message.duration.count()));
    }
  }

  [[nodiscard]] double offset_of(const Message& message) const {
    return static_cast<double>(static_cast<uint64_t>(to_nanoseconds(message.time)) -
                               static_cast<uint64_t>(to_nanoseconds(start_)));
  }

  [[nodiscard]] std::string bar_of(const Message& message) const {
    const double first =
        std::min(bar_width - 1, std::floor(offset_of(message) / length_ * bar_width));
    const double end = std::ceil(
        (offset_of(message) + static_cast<double>(message.duration.count())) / length_ * bar_width);
    std::string bar;
    for (int cell = 0; cell < bar_width; ++cell) {
      const bool covered = cell >= first && cell < std::max(end, first + 1);
      bar += !covered ? "·" : message.kind == Message::Kind::transaction ? "█" : "◆";
    }
    return bar;
  }

  void show(uint32_t index, size_t depth, ResultTable& table) const {
    constexpr auto kinds =
        std::to_array<std::string_view>({"event", "transaction", "heartbeat", "business"});
    const Message& message = flat_.messages[index];
    const Tree& tree = *trees_[index];
    const bool timed = message.kind == Message::Kind::transaction;
    table.row().text("service", tree.service);
    if (table.is_json()) {
      table.count("depth", depth)
          .text("kind", kinds.at(static_cast<size_t>(message.kind)))
          .text("type", message.type)
          .text("name", message.name)
          .time("time", message.time);
    } else {
      std::string title(2 * std::min(depth, deepest_indent), ' ');
      title.append(message.type).append(" ").append(shortened(message.name, 80));
      if (depth == 0 && !tree.parent_id.empty()) title += " (its caller is missing)";
      table.text("message", title).text("waterfall", bar_of(message));
    }
    table.milliseconds("start_ms", offset_of(message))
        .milliseconds("duration_ms", timed ? std::optional(message.duration.count()) : std::nullopt)
        .text("status", table.is_json() || message.success
                            ? std::string(message.status)
                            : "FAILED: " + std::string(message.status))
        .flag("success", message.success);
    for (const auto& [key, text] : {std::pair{"data", message.data},
                                    {"peer", message.peer},
                                    {"id", message.id},
                                    {"host", tree.host},
                                    {"ip", tree.ip},
                                    {"thread", tree.thread},
                                    {"trace_id", tree.trace_id},
                                    {"tree_id", tree.id},
                                    {"parent_id", tree.parent_id}})
      table.hidden_text(key, text);
    if (!message.success) table.aside(message.data, 6);
  }

  FlatEvents flat_;
  std::vector<const Tree*> trees_;  ///< By message.
  std::vector<std::vector<uint32_t>> children_;
  std::vector<uint32_t> roots_;
  std::vector<uint32_t> in_order_;
  Timestamp start_;
  double length_ = 1;
};

}  // namespace

void show_trace(const std::vector<OwnedEvent>& trees, ResultTable& table) {
  Waterfall(trees).show(table);
}

}  // namespace weir::apm
