#include "nodes/query/search/row_text.hpp"

#include <array>
#include <list>
#include <map>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/logsql/values.hpp"
#include "nodes/query/apm/result_table.hpp"

namespace weir::apm {
namespace {

/// Of one width, so that what follows lines up.
std::string millisecond_text(std::string_view text) {
  const auto time = logsql::time_of(text);
  if (!time || *time < Timestamp()) return printable(text);
  std::string shown = format_timestamp(std::chrono::floor<std::chrono::milliseconds>(*time));
  if (shown.find('.') == std::string::npos) shown.insert(shown.size() - 1, ".000");
  return shown;
}

void put_log_line(std::string& out, const logsql::Row& row) {
  // What the line has already, in one form or another.
  constexpr auto told = std::to_array<std::string_view>(
      {"_time", "level", "service", "host", "_msg", "_stream", "_stream_id", "_line"});
  std::vector<std::string> parts;
  const auto add = [&](std::string part) {
    if (!part.empty()) parts.push_back(std::move(part));
  };
  add(millisecond_text(logsql::value_of(row, logsql::time_field)));
  add(printable(logsql::value_of(row, "level")));
  const std::string_view host = logsql::value_of(row, "host");
  add(printable(logsql::value_of(row, "service")) + (host.empty() ? "" : '@' + printable(host)));
  std::string_view text = logsql::value_of(row, logsql::message_field);
  add(printable(trim(take_until(text, '\n'))));
  std::string more(text);
  const bool is_whole = !logsql::value_of(row, logsql::stream_id_field).empty();
  for (const auto& [name, value] : row) {
    // Every log of a process has the same resource, which would bury its own attributes.
    const bool is_origin = name.starts_with("resource.") || name.starts_with("scope.");
    if (value.empty() || contains(told, name) || (is_whole && is_origin)) continue;
    if (value.find('\n') != std::string::npos) {
      more.append(more.empty() ? "" : "\n").append(name).append(": ").append(value);
      continue;
    }
    std::string& pair = parts.emplace_back(printable(name) + '=');
    if (value.find_first_of(" \"") == std::string::npos) {
      pair += printable(value);
    } else {
      std::string in_quotes;
      put_json_string(in_quotes, value);
      pair += printable(in_quotes);
    }
  }
  out.append(join(parts, "  ")).push_back('\n');
  // Indented, so that no text can pass for a log of its own.
  for (text = more; !text.empty();) {
    const std::string_view line = take_until(text, '\n');
    out.append(4 + std::min(line.find_first_not_of(" \t"), line.size()), ' ');
    out.append(printable(trim(line))).push_back('\n');
  }
}

}  // namespace

void put_json_fields(std::string& out, std::span<const logsql::Field> fields) {
  for (const auto& [name, value] : fields) put_json_string(put_json_name(out, name), value);
}

std::string json_lines_of(logsql::Rows rows) {
  std::string out;
  for (logsql::Row& row : rows) {
    std::erase_if(row, [](const logsql::Field& field) { return field.value.empty(); });
    if (row.empty()) continue;
    put_json_fields(out += '{', std::exchange(row, {}));
    out += "}\n";
  }
  return out;
}

std::string log_lines_of(logsql::Rows rows) {
  std::string out;
  for (logsql::Row& row : rows) put_log_line(out, std::exchange(row, {}));
  return out;
}

std::string table_of(const logsql::Rows& rows, Budget& budget) {
  struct Column {
    std::string_view name;
    std::string heading;
    size_t width = 0;
    bool has_only_counts = true;
  };
  // A row lacks its empty fields, so a new column goes behind its neighbour in that row.
  std::list<Column> in_order;
  std::map<std::string_view, std::list<Column>::iterator> by_name;
  for (const logsql::Row& row : rows) {
    auto next = in_order.begin();
    for (const auto& [name, value] : row) {
      const auto [known, is_new] = by_name.try_emplace(name);
      if (is_new) known->second = in_order.insert(next, {name, printable(name), name.size()});
      Column& column = *known->second;
      column.width = std::max(column.width, value.size());
      column.has_only_counts &= std::to_string(parse_count(value).value_or(0)) == value;
      next = std::next(known->second);
    }
  }
  std::vector<Column> columns(in_order.begin(), in_order.end());
  std::map<std::string_view, size_t> indices;
  for (const Column& column : columns) indices.emplace(column.name, indices.size());
  for (const Column& column : columns)
    budget.take(rows.size() * (column.width + sizeof(std::string)));
  ResultTable table(false);
  std::vector<std::vector<std::string_view>> cells;
  for (const logsql::Row& row : rows) {
    std::vector<std::string_view>& values = cells.emplace_back(columns.size());
    for (const auto& [name, value] : row) values[indices[name]] = value;
    for (size_t i = 0; i < columns.size(); ++i) columns[i].has_only_counts &= !values[i].empty();
  }
  for (const std::vector<std::string_view>& values : cells) {
    table.row();
    for (size_t i = 0; i < columns.size(); ++i) {
      columns[i].has_only_counts
          ? table.count(columns[i].heading, parse_count(values[i]).value_or(0))
          : table.text(columns[i].heading, values[i]);
    }
  }
  return columns.empty() ? "" : table.finish("");
}

}  // namespace weir::apm
