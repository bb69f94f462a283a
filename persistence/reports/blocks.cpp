#include "persistence/reports/blocks.hpp"

#include "messages/codecs/compression.hpp"

namespace weir::apm {
namespace {

std::string period_key(size_t grain, size_t report, Minute period) {
  return key_of(Record::figures, big_endian(static_cast<uint8_t>(grain)) +
                                     big_endian(static_cast<uint8_t>(report)) + big_endian(period));
}

/// Visits the blocks of all reports.
Result<> scan_periods(const WriteSet& writes, size_t grain, Minute first, Minute end,
                      const KeyValueStore::Visitor& visit) {
  for (size_t report = 0; report < report_names.size(); ++report)
    WEIR_TRY(writes.disk.scan(records_space, period_key(grain, report, first),
                              period_key(grain, report, end), visit));
  return {};
}

/// Visits the blocks of `wanted`'s report and tenant, and of its service if it has one. A seek
/// costs several blocks, so it reads on until it meets another's.
Result<> scan_run(const WriteSet& writes, const Periods& run, BlockName wanted,
                  const KeyValueStore::Visitor& visit) {
  const std::string end = period_key(run.grain, static_cast<size_t>(wanted.report), run.end);
  for (Minute next = run.first; next < run.end;) {
    wanted.period = std::exchange(next, run.end);
    const std::string first = key_of(Record::figures, wanted.encoded());
    WEIR_TRY(writes.disk.scan(
        records_space, first, end, [&](std::string_view key, std::string_view value) {
          const BlockName name = BlockName::read(key.substr(1));
          if (name.tenant == wanted.tenant &&
              (wanted.service.empty() || name.service == wanted.service))
            return visit(key, value);
          wanted.period = name.period;
          next =
              name.period + (key.substr(1) < wanted.encoded() ? 0 : period_lengths.at(run.grain));
          return false;
        }));
  }
  return {};
}

Result<std::string> samples_of(const WriteSet& writes, std::string_view name) {
  WEIR_LET(stored, writes.get(key_of(Record::samples, name)));
  return inflate(Compression::zstd, std::move(stored), gib);
}

std::string labels_of(const Key& key) {
  std::string labels;
  key.write_labels(labels);
  return labels;
}

/// Merges blocks into a query's groups, a service at a time, so that those stay in the cache.
class Merger {
 public:
  Merger(const WriteSet& writes, const Query& query, Groups& groups)
      : writes_(writes), query_(query), groups_(groups) {}

  Result<> add(std::string_view name, std::string_view figures) {
    constexpr size_t most_bytes = 16 * mib;
    Block block{BlockName::read(name), std::string(figures)};
    if (query_.with_samples || block.name.report == Report::notice) {
      WEIR_LET(samples, samples_of(writes_, name));
      block.samples = std::move(samples);
    }
    bytes_ += sizeof block + block.figures.size() + block.samples.size();
    blocks_.push_back(std::move(block));
    return bytes_ > most_bytes ? finish() : Result<>();
  }

  Result<> finish() {
    std::ranges::stable_sort(
        blocks_, {}, [](const Block& block) { return std::string_view(block.name.service); });
    for (const Block& block : std::exchange(blocks_, {})) {
      block.for_each([&](const Key& key, std::string_view figures, std::string_view samples) {
        Series* series = groups_.place_of(query_, key);
        if (series != nullptr) series->figures.merge(figures);
        if (series != nullptr && !samples.empty()) series->samples.merge(samples);
      });
    }
    bytes_ = 0;
    return groups_.check_size();
  }

 private:
  const WriteSet& writes_;
  const Query& query_;
  Groups& groups_;
  std::vector<Block> blocks_;
  size_t bytes_ = 0;
};

}  // namespace

std::string BlockName::encoded() const {
  std::string bytes = big_endian(grain) + big_endian(report) + big_endian(period);
  put_sized(bytes, tenant);
  return bytes + service;
}

BlockName BlockName::read(std::string_view encoded) {
  ByteReader in(encoded);
  return {in.fixed<uint8_t>(), in.fixed<Report>(), read_big_endian<Minute>(in.take(sizeof(Minute))),
          std::string(in.sized()), std::string(in.rest())};
}

Result<Block> Block::load(const WriteSet& writes, std::string_view name) {
  WEIR_LET(figures, writes.get(key_of(Record::figures, name)));
  WEIR_LET(samples, samples_of(writes, name));
  return Block{BlockName::read(name), std::move(figures), std::move(samples)};
}

Series& BlockWriter::Row::open() {
  if (opened) return *opened;
  opened = std::make_unique<Series>();
  opened->figures.merge(std::exchange(figures, {}));
  opened->samples.merge(std::exchange(samples, {}));
  return *opened;
}

BlockWriter::Rows& BlockWriter::rows_of(BlockName name, uint8_t grain) {
  name.grain = grain;
  name.period = rounded_down(name.period, grain);
  return blocks_[name.encoded()];
}

void BlockWriter::add(uint8_t grain, std::string_view tenant, const Key& key,
                      const Series& series) {
  const BlockName name{grain, key.report, key.period, std::string(tenant),
                       std::string(key.service)};
  Row& row = rows_of(name, grain)[labels_of(key)];
  if (!row.empty()) return row.open().merge(series);
  row = {series.figures.encoded(), series.samples.encoded()};
}

void BlockWriter::add(uint8_t grain, const Block& block) {
  Rows& rows = rows_of(block.name, grain);
  block.for_each([&](const Key& key, std::string_view figures, std::string_view samples) {
    Row& row = rows[labels_of(key)];
    if (row.empty()) return void(row = {std::string(figures), std::string(samples)});
    row.open().figures.merge(figures);
    row.open().samples.merge(samples);
  });
}

Result<bool> BlockWriter::resume() {
  constexpr size_t most_blocks = 256;
  WEIR_TRY(
      writes_.scan(key_of(Record::deferred), [&](std::string_view key, std::string_view value) {
        ByteReader in(value);
        const Block block{BlockName::read(key.substr(1)), std::string(in.sized()),
                          std::string(in.rest())};
        add(block.name.grain, block);
        writes_.remove(std::string(key));
        return blocks_.size() < most_blocks;
      }));
  return !blocks_.empty();
}

Result<size_t> BlockWriter::merge(uint64_t version) {
  size_t count = 0;
  for (; !blocks_.empty(); blocks_.erase(blocks_.begin())) {
    const auto& [name, rows] = *blocks_.begin();
    if (writes_.is_large()) {
      const Block added = block_of(rows, version);
      std::string both;
      put_sized(both, added.figures);
      writes_.put(key_of(Record::deferred, name), both + added.samples);
      continue;
    }
    WEIR_LET(stored, Block::load(writes_, name));
    add(stored.name.grain, stored);
    put(name, rows, version);
    count += rows.size();
  }
  return count;
}

void BlockWriter::replace(uint64_t version) {
  for (const auto& [name, rows] : std::exchange(blocks_, {})) put(name, rows, version);
}

Block BlockWriter::block_of(const Rows& rows, uint64_t version) {
  Block block;
  put_varint(block.figures, version);
  for (const auto& [labels, row] : rows) {
    put_sized(block.figures, labels);
    put_sized(block.figures, row.opened ? row.opened->figures.encoded() : row.figures);
    put_sized(block.samples, row.opened ? row.opened->samples.encoded() : row.samples);
  }
  return block;
}

void BlockWriter::put(const std::string& name, const Rows& rows, uint64_t version) {
  Block block = block_of(rows, version);
  std::string compressed;
  put_compressed(compressed, Compression::zstd, block.samples);
  compressed.shrink_to_fit();
  writes_.put(key_of(Record::figures, name), std::move(block.figures));
  writes_.put(key_of(Record::samples, name), std::move(compressed));
  if (marks_unsent_) writes_.put(key_of(Record::unsent, name), big_endian(version));
}

Result<std::vector<std::vector<std::string>>> parts_of(const WriteSet& writes, size_t grain,
                                                       Minute first) {
  std::map<std::string, size_t> places;
  std::vector<std::vector<std::string>> parts;
  WEIR_TRY(scan_periods(writes, grain - 1, first, first + period_lengths.at(grain),
                        [&](std::string_view key, std::string_view /*value*/) {
                          BlockName whole = BlockName::read(key.substr(1));
                          whole.period = first;
                          const size_t place =
                              places.emplace(whole.encoded(), parts.size()).first->second;
                          parts.resize(places.size());
                          parts[place].emplace_back(key.substr(1));
                          return true;
                        }));
  return parts;
}

Result<> read_reports(const WriteSet& writes, const Query& query, const Calendar& calendar,
                      Groups& groups) {
  Merger merger(writes, query, groups);
  Result<> merged;
  const auto read_block = [&](std::string_view key, std::string_view figures) {
    return (merged = merger.add(key.substr(1), figures)).has_value();
  };
  for (const Periods& run : calendar.cover(query)) {
    for (const Report report : query.reports) {
      const BlockName wanted{run.grain, report, 0, query.tenant,
                             report == Report::address ? "" : query.service};
      WEIR_TRY(scan_run(writes, run, wanted, read_block));
      WEIR_TRY(merged);
    }
  }
  return merger.finish();
}

Result<> remove_old_blocks(WriteSet& writes, const Calendar& calendar) {
  constexpr size_t most_changes = 30'000;
  for (size_t grain = 0; grain < period_lengths.size(); ++grain) {
    WEIR_TRY(scan_periods(
        writes, grain, 0, calendar.oldest(grain),
        [&](std::string_view key, std::string_view /*value*/) {
          for (const Record record : {Record::figures, Record::samples, Record::unsent})
            writes.remove(key_of(record, key.substr(1)));
          return writes.changes.size() < most_changes;
        }));
  }
  return {};
}

}  // namespace weir::apm
