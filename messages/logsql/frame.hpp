#pragma once

#include <deque>
#include <unordered_map>
#include <unordered_set>

#include "messages/base/lease.hpp"
#include "messages/logsql/block.hpp"
#include "messages/logsql/query.hpp"

namespace weir::logsql {

/// Some of a block's rows, ascending.
using Selection = std::vector<uint32_t>;

struct Period {
  Timestamp start = Timestamp::min();
  Timestamp end = Timestamp::max();  ///< The first time that is left out.
};

/// Many patterns, which must outlive it.
class Patterns {
 public:
  explicit Patterns(std::span<const std::string> patterns);

  [[nodiscard]] bool cover(std::string_view name) const;
  [[nodiscard]] bool are_names() const { return open_.empty(); }

 private:
  std::unordered_set<std::string_view> names_;
  std::vector<std::string_view> open_;
};

/// A block on its way through the pipes: the rows that are left, and their fields as they are now.
/// A field is a column, which is read when it is first asked for, or else it is in the cells.
/// Names and values that it is given must outlive it, as those from `hold` do.
class Frame {
 public:
  /// Stored rows lie within a period. Without one, the rows are what a pipe has given.
  Frame(Block& block, Budget& budget, std::optional<Period> period);

  /// It is right for `rows` only.
  const Column& column(std::string_view name);
  [[nodiscard]] bool is_stored() const { return period_.has_value(); }
  /// Whether `name` is a stored block's field `stored`, unchanged.
  [[nodiscard]] bool has_stored(std::string_view name, std::string_view stored) const;
  [[nodiscard]] Period period() const { return *period_; }
  Block& block() { return block_; }

  /// The columns that are not hidden.
  const std::vector<std::string_view>& names();
  const std::vector<Cell>& cells();
  /// The values in `among` that the patterns cover and that are not empty, by row.
  std::vector<Cell> values_under(const Patterns& patterns, const Selection& among);

  void keep(std::span<const std::string> names, const Patterns& patterns);
  void erase(const Patterns& patterns);
  void rename(const std::string& from, const std::string& to);
  void set(const std::string& name, const Column& column) { assign(name, {"", &column}); }
  /// Sets fields of rows, in the order of the rows. The flags are `Unpack`'s.
  void put(const std::vector<Cell>& fresh, bool keeps_original, bool skips_empty);

  std::string_view hold(std::string text);
  /// With every row empty.
  Column& new_column();

  Selection rows;
  Lease lease;

 private:
  /// The block's column of a name, or one that was made here.
  struct Source {
    std::string_view stored;
    const Column* made = nullptr;
  };

  /// Until then, each name is the block's.
  void list();
  Source source(std::string_view name);
  void assign(const std::string& name, Source source);
  const Column& derived(std::string_view name);

  Block& block_;
  std::optional<Period> period_;
  bool is_listed_ = false;
  std::vector<std::string_view> names_;
  std::unordered_map<std::string_view, Source> sources_;
  std::vector<Cell> cells_;
  std::unordered_map<std::string_view, const Column*> derived_;
  std::deque<Column> columns_;
  std::deque<std::string> texts_;
};

/// Sets a value in a column from `Frame::new_column`.
inline void set_value(Column& column, uint32_t row, std::string_view value) {
  if (column.values.back() != value) column.values.push_back(value);
  column.ids[row] = static_cast<uint32_t>(column.values.size() - 1);
}

/// What `convert` makes of the value of each of `rows`. It sees each distinct value once.
template <class Convert>
auto convert_each(const Column& column, const Selection& rows, Convert convert) {
  std::vector<decltype(convert(std::string_view()))> converted;
  converted.reserve(rows.size());
  std::vector<uint32_t> seen_at(column.values.size(), UINT32_MAX);
  for (const uint32_t row : rows) {
    uint32_t& at = seen_at[column.ids[row]];
    const bool is_new = at == UINT32_MAX;
    if (is_new) at = static_cast<uint32_t>(converted.size());
    converted.push_back(is_new ? convert(column.at(row)) : converted[at]);
  }
  return converted;
}

/// Copies rows out of a frame. It reads no column before it is asked for a row.
class RowMaker {
 public:
  RowMaker(Frame& frame, const Wanted& wanted) : frame_(frame), wanted_(wanted) {}

  Row make(uint32_t row);

 private:
  struct Part {
    std::string_view name;
    const Column* column = nullptr;  ///< None for a stored time or sequence number.
    bool is_time = false;
  };

  void prepare();

  Frame& frame_;
  const Wanted& wanted_;
  std::optional<std::vector<Part>> parts_;
};

}  // namespace weir::logsql
