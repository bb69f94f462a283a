#include "messages/codecs/document.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "messages/base/lookup.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/json/json.hpp"

namespace weir::admin {

Fact Fact::of(std::string_view text) {
  Fact fact{.text = printable(text)};
  put_json_string(fact.json, text);
  return fact;
}

Fact Fact::size(uint64_t bytes) { return {std::to_string(bytes), format_size(bytes), true}; }

Fact Fact::seconds(std::optional<Duration> span) {
  if (!span) return no_number();
  const Duration shown = std::max(*span, Duration::zero());
  return {fmt::format("{:.3f}", to_seconds(shown)), format_duration(shown), true};
}

Fact Fact::list(const std::vector<Fact>& items) {
  return {'[' + join(map_each(items, &Fact::json), ",") + ']',
          items.empty() ? "-" : join(map_each(items, &Fact::text), ", ")};
}

Fact Fact::list(const std::vector<std::string>& texts) { return list(map_each(texts, of)); }

Fact Fact::percent(std::optional<double> value) {
  if (!value) return no_number();
  return {fmt::format("{:.1f}", *value), fmt::format("{:.0f}%", *value), true};
}

Row& Row::lead(std::string heading, std::string key, Fact fact) {
  if ((*this)[key].json.empty())
    members_.insert(members_.begin(), {std::move(heading), std::move(key), std::move(fact)});
  return *this;
}

void Row::replace(std::string_view key, const Fact& fact) {
  for (Member& member : members_) {
    if (member.key == key) member.fact = fact;
  }
}

Fact Row::operator[](std::string_view key) const {
  for (const Member& member : members_) {
    if (member.key == key) return member.fact;
  }
  return {};
}

Row& Row::show(std::string heading, std::string key, Fact fact) {
  members_.push_back({std::move(heading), std::move(key), std::move(fact)});
  return *this;
}

Fact Row::fact() const {
  std::vector<std::string> json;
  std::vector<std::string> text;
  for (const Member& member : members_) {
    json.push_back(Fact::of(member.key).json + ':' + member.fact.json);
    text.push_back(printable(member.key) + ": " + member.fact.text);
  }
  return {'{' + join(json, ",") + '}', join(text, "; ")};
}

Answer Row::answer() const {
  size_t width = 0;
  for (const Member& member : members_) width = std::max(width, member.key.size());
  std::string text;
  for (const Member& member : members_) {
    text += fmt::format("{:<{}}  {}\n", printable(member.key), width, member.fact.text);
  }
  return {fact().json, text};
}

Answer Row::answer(const std::string& sentence) const {
  return {fact().json, printable(sentence) + '\n', true, {*this}};
}

Answer table(const std::vector<Row>& rows, std::string_view if_empty) {
  if (rows.empty()) return {"[]", fmt::format("{}\n", if_empty)};
  std::vector<std::string> lines(rows.size() + 1);
  for (size_t column = 0; column < rows.front().members_.size(); ++column) {
    const Row::Member& first = rows.front().members_[column];
    if (first.heading.empty()) continue;
    std::vector<std::string> cells{first.heading};
    // By key, since a node of another release may have other columns.
    for (const Row& row : rows) cells.push_back(row[first.key].text);
    size_t width = 0;
    for (const std::string_view cell : cells) width = std::max(width, cell.size());
    for (size_t line = 0; line < lines.size(); ++line) {
      lines[line] += first.fact.numeric ? fmt::format("{:>{}}  ", cells[line], width)
                                        : fmt::format("{:<{}}  ", cells[line], width);
    }
  }
  for (std::string& line : lines) line.erase(line.find_last_not_of(' ') + 1);
  return {Fact::list(map_each(rows, &Row::fact)).json, join(lines, "\n") + '\n', true, rows};
}

}  // namespace weir::admin
