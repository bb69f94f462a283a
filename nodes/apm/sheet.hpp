#pragma once

#include <optional>
#include <string>
#include <vector>

#include "messages/common/time.hpp"

namespace weir::apm {

/// Rows as a JSON array or as a table. The shell's `admin::Row` makes both at once, for which a
/// report can have too many rows.
class Sheet {
 public:
  explicit Sheet(bool json) : json_(json) {}

  [[nodiscard]] bool is_json() const { return json_; }

  /// All rows have the same cells, in the same order.
  Sheet& row();
  Sheet& text(std::string_view key, std::string_view value);
  Sheet& count(std::string_view key, uint64_t value);
  Sheet& number(std::string_view key, double value);
  Sheet& milliseconds(std::string_view key, std::optional<double> nanoseconds);
  Sheet& time(std::string_view key, Timestamp value);

  /// These are left out of a table.
  Sheet& null(std::string_view key) { return raw(key, "null"); }
  Sheet& flag(std::string_view key, bool value) { return raw(key, value ? "true" : "false"); }
  Sheet& hidden_text(std::string_view key, std::string_view value) {
    return json_ ? text(key, value) : *this;
  }
  Sheet& raw(std::string_view key, std::string_view json);

  /// Lines below the row, in a table only.
  Sheet& aside(std::string_view text, size_t most_lines);

  std::string finish(std::string_view if_empty);

 private:
  struct Column {
    std::string heading;
    bool numeric = false;
  };

  struct Row {
    std::vector<std::string> cells;
    std::string aside;
  };

  std::string& begin_cell(std::string_view key, bool numeric);

  bool json_;
  std::string out_;
  std::vector<Column> columns_;
  std::vector<Row> rows_;
};

}  // namespace weir::apm
