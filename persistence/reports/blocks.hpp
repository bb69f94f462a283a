#pragma once

#include <map>
#include <memory>
#include <unordered_map>

#include "persistence/reports/periods.hpp"
#include "persistence/reports/write_set.hpp"

/// Reports on disk. A block has all series of one report, service and period, so that a query reads
/// few keys. Their samples, which are most of the bytes and seldom wanted, lie apart.
namespace weir::apm {

struct BlockName {
  uint8_t grain = 0;
  Report report = Report::transaction;
  Minute period = 0;
  std::string tenant;
  std::string service;

  /// Its keys, less their first byte.
  [[nodiscard]] std::string encoded() const;
  static BlockName read(std::string_view encoded);
};

struct Block {
  static Result<Block> load(const WriteSet& writes, std::string_view name);

  BlockName name;
  std::string figures;
  std::string samples;

  /// That of the write that last changed it.
  [[nodiscard]] uint64_t version() const { return ByteReader(figures).varint(); }
  /// Visits each series: its key, and its encoded figures and samples.
  void for_each(const auto& visit) const {
    Key key{name.report, name.period, name.service};
    ByteReader rows(figures);
    ByteReader their_samples(samples);
    for (rows.varint(); !rows.empty();) {
      key.read_labels(rows.sized());
      const std::string_view own = rows.sized();
      visit(key, own, their_samples.sized());
    }
  }
};

/// Adds series to blocks.
class BlockWriter {
 public:
  /// `marks_unsent` if an outside store is to get the blocks.
  BlockWriter(WriteSet& writes, bool marks_unsent) : writes_(writes), marks_unsent_(marks_unsent) {}

  void add(uint8_t grain, std::string_view tenant, const Key& key, const Series& series);
  void add(uint8_t grain, const Block& block);
  /// Takes up some of what `merge` has deferred, and returns whether there was any.
  Result<bool> resume();

  /// Adds it all to what is stored, and returns the number of series in those blocks. A few late
  /// messages can touch a week of blocks, so once the write set is large the rest is only noted in
  /// it.
  Result<size_t> merge(uint64_t version);
  /// Stores it in place of what is there.
  void replace(uint64_t version);

 private:
  /// Most of a block's series are only copied.
  struct Row {
    std::string figures;
    std::string samples;
    std::unique_ptr<Series> opened;

    [[nodiscard]] bool empty() const { return !opened && figures.empty(); }
    Series& open();
  };
  using Rows = std::unordered_map<std::string, Row>;

  Rows& rows_of(BlockName name, uint8_t grain);
  static Block block_of(const Rows& rows, uint64_t version);
  void put(const std::string& name, const Rows& rows, uint64_t version);

  WriteSet& writes_;
  bool marks_unsent_;
  std::map<std::string, Rows> blocks_;
};

/// The names of the blocks that make up the period of `grain` that starts at `first`, a list for
/// each of its blocks.
Result<std::vector<std::vector<std::string>>> parts_of(const WriteSet& writes, size_t grain,
                                                       Minute first);

Result<> read_reports(const WriteSet& writes, const Query& query, const Calendar& calendar,
                      Groups& groups);

/// Removes the blocks that have expired, or some of them if they are many.
Result<> remove_old_blocks(WriteSet& writes, const Calendar& calendar);

}  // namespace weir::apm
