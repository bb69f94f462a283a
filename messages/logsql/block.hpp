#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "messages/base/time.hpp"

/// What a query reads, and what it gives. Every value is a text, and an empty one is no value.
namespace weir::logsql {

inline constexpr std::string_view message_field = "_msg";
inline constexpr std::string_view time_field = "_time";
/// A row's source, as `{host="web-1",service="shop"}`.
inline constexpr std::string_view stream_field = "_stream";
inline constexpr std::string_view stream_id_field = "_stream_id";
/// Orders the rows that have one source and time, by their arrival. It is shown only if named.
inline constexpr std::string_view sequence_field = "_seq";

/// Fields that are shown only if they are named. No pattern covers them.
inline bool is_hidden(std::string_view name) {
  return name == sequence_field || name == "_level" || name == "_stack" || name == "_shape";
}

/// One field of one row.
struct Cell {
  uint32_t row = 0;
  std::string_view name;
  std::string_view value;
};

/// One field of all rows of a block.
struct Column {
  /// A stored column has each value once.
  std::vector<std::string_view> values;
  std::vector<uint32_t> ids;  ///< By row, its index in `values`.
  /// If it is not empty, `values` lie in it in their order, each followed by a newline.
  std::string_view text;

  [[nodiscard]] std::string_view at(uint32_t row) const { return values[ids[row]]; }
};

/// Some thousand stored rows, in no order, for one thread. A column is read when it is first asked
/// for, and lasts as long as the block. Any call throws `Fault` if what it must read is damaged.
class Block {
 public:
  virtual ~Block() = default;

  [[nodiscard]] virtual uint32_t size() const = 0;
  virtual std::span<const Timestamp> times() = 0;
  virtual std::span<const uint64_t> sequences() = 0;

  /// The columns that are shown without being named. A block can have further ones, as `_level`.
  /// `_time`, `_seq` and `_stream_id` are no columns: queries derive them.
  virtual std::vector<std::string_view> names() = 0;
  /// The shown fields that are too rare to be among `names()`, in the order of their rows.
  virtual std::vector<Cell> cells() { return {}; }
  /// How many rows have a value in a field, if it knows that without reading the column.
  virtual std::optional<uint32_t> count_of(std::string_view /*name*/) { return {}; }
  /// Also for a name in `cells()`. All empty for a name that it lacks.
  virtual const Column& column(std::string_view name) = 0;
};

struct Field {
  std::string name;
  std::string value;

  bool operator==(const Field&) const = default;
  friend auto fields(Field& it) { return std::tie(it.name, it.value); }
};

using Row = std::vector<Field>;
using Rows = std::vector<Row>;

inline std::string_view value_of(const Row& row, std::string_view name) {
  for (const Field& field : row) {
    if (field.name == name) return field.value;
  }
  return {};
}

inline uint64_t bytes_of(const Row& row) {
  uint64_t bytes = sizeof(Row) + row.size() * sizeof(Field);
  for (const Field& field : row) bytes += field.name.size() + field.value.size();
  return bytes;
}

}  // namespace weir::logsql
