// The part of Store that turns bundles into parts, and searches them.

#include <thread>

#include "messages/base/processors.hpp"
#include "persistence/analyzer/store.hpp"
#include "persistence/search/scanner.hpp"

namespace weir::apm {
namespace {

constexpr size_t bundle_bytes_a_step = 1 * mib;
/// About a third of a second's work, for which the next commit may have to wait.
constexpr int most_steps = 8;

}  // namespace

OpenPart::Start Store::open_start(Signal signal) {
  return {life_, volumes_of(dataset_of(signal)).first_unindexed(0)};
}

Result<bool> Store::index(Timestamp now, bool closes) {
  bool has_more = false;
  for (const Signal signal : row_signals) {
    auto& [mutex, open] = open_parts_.at(static_cast<size_t>(signal));
    const std::lock_guard lock(mutex);
    Limits limits;
    WEIR_LET(is_whole, catch_up(signal, open, limits, now));
    if (!open.empty() && (closes || (is_whole && open.is_due(signal, limits, now))))
      WEIR_TRY(close(signal, open, now));
    has_more |= !is_whole;
  }
  return has_more;
}

Result<bool> Store::catch_up(Signal signal, OpenPart& open, Limits& limits, Timestamp now) {
  Volumes& volumes = volumes_of(dataset_of(signal));
  std::optional<uint64_t> goal;
  for (int step = 0; step < most_steps; ++step) {
    WEIR_LET(bundles, transact(now, [&](WriteSet& writes) {
               if (open.start() != open_start(signal)) open = OpenPart(open_start(signal));
               goal = std::min(goal.value_or(UINT64_MAX), volumes.end());
               if (open.end() < *goal || !open.empty()) limits = limits_now();
               return volumes.read_unindexed(writes, open.end(), bundle_bytes_a_step);
             }));
    for (const Volumes::Opened& bundle : bundles) {
      if (open.is_due(signal, limits, bundle.written)) {
        WEIR_LET(is_in_step, close(signal, open, now));
        if (!is_in_step) break;
      }
      if (!open.add(signal, bundle)) WEIR_TRY(note_damage(now));
    }
    if (bundles.empty()) open.skip_to(*goal);
    if (open.end() >= *goal) return true;
  }
  return false;
}

Result<> Store::note_damage(Timestamp now) {
  return transact(now, [&](WriteSet& writes) -> Result<> {
    head_.repaired = now;
    writes.put(key_of(Record::head), pack(head_));
    return {};
  });
}

Result<bool> Store::close(Signal signal, OpenPart& open, Timestamp now) {
  search::Part part = open.build().get();
  Volumes& volumes = volumes_of(dataset_of(signal));
  return transact(now, [&](WriteSet& writes) -> Result<bool> {
    WEIR_TRY(purge(now, settings_.reserve_bytes));
    // Its first bundles may have been purged or handed over meanwhile.
    const bool is_valid = open.start() == open_start(signal);
    if (is_valid) {
      part.info.id = random_.id();
      if (part.info.blocks > 0) parts_of(signal).add(writes, std::move(part));
      volumes.mark_indexed({0, open.end()});
      // A part has all that there is to know of a log, but a waterfall needs the trees.
      if (signal == Signal::logs) volumes.drop_before(open.end(), open.bundle_bytes());
      volumes.save(writes);
      WEIR_TRY(write(writes));
      if (signal == Signal::logs) volumes.discard(*disk_);
    }
    const uint64_t end = open.end();
    open = OpenPart(open_start(signal));
    return is_valid && open.end() == end;
  });
}

search::PartReader Store::reader_of(Signal signal, const search::PartInfo& info) {
  return {info,
          [this, space = parts_of(signal).space(),
           number = info.number](const std::string& key) -> std::optional<std::string> {
            auto entry = disk_->get(space, Parts::key_in(number, key));
            if (entry) return std::move(*entry);
            if (entry.error().code != Code::damaged) throw Fault(entry.error());
            // Opening it again mends it.
            const std::lock_guard lock(mutex_);
            is_open_ = false;
            return std::nullopt;
          }};
}

Result<Found> Store::search(const Search& search, const logsql::Plan& plan, Budget& budget,
                            Timestamp now) {
  const Signal signal = search.signal;
  std::vector<search::PartReader> readers;
  Found found;
  auto& guarded = open_parts_.at(static_cast<size_t>(signal));
  std::unique_lock lock(guarded.first);
  OpenPart& open = guarded.second;
  for (bool is_valid = false; !is_valid;) {
    Limits limits;
    const Result<bool> is_whole = catch_up(signal, open, limits, now);
    WEIR_TRY(transact(now, [&](WriteSet&) -> Result<> {
      // After an error it goes by what it has.
      if (!is_whole && open.start() != open_start(signal)) open = OpenPart(open_start(signal));
      if (!(is_valid = open.start() == open_start(signal))) return {};
      for (const search::PartInfo& info : parts_of(signal).list())
        readers.push_back(reader_of(signal, info));
      const QueryResult said = caveats(dataset_of(signal), plan.start(), now);
      found.purged_until = said.purged_until;
      if (!said.warning.empty()) found.warnings.push_back(said.warning);
      if (exports_rows() && parts_of(signal).has_dropped(search.after.value_or(0), plan.start()))
        found.warnings.emplace_back("a tail leaves out older rows that only ClickHouse has");
      return {};
    }));
    if (is_valid && !is_whole.value_or(false)) {
      found.warnings.push_back(
          "the newest rows are left out: " +
          (is_whole ? "they are still being indexed" : is_whole.error().message));
    }
  }
  const std::shared_future<search::Part> newest = open.snapshot();
  found.position = open.end();
  lock.unlock();
  // A tail that is up to date has no use for it.
  if (search.after != found.position) readers.push_back(search::PartReader::of(newest));
  const unsigned threads = disk_->is_concurrent() ? processors() : 0;
  WEIR_LET(scanned, search::scan(std::move(readers), search, plan, budget, threads));
  found.rows = std::move(scanned.rows);
  std::ranges::move(scanned.warnings, std::back_inserter(found.warnings));
  return found;
}

Result<std::vector<Store::UnsentPart>> Store::unsent_parts(Timestamp now) {
  return transact(now, [&](WriteSet&) -> Result<std::vector<UnsentPart>> {
    std::vector<UnsentPart> unsent;
    for (const Signal signal : row_signals) {
      for (const search::PartInfo& info : parts_of(signal).list()) {
        if (info.sent == Timestamp()) unsent.push_back({signal, reader_of(signal, info)});
      }
    }
    return unsent;
  });
}

Result<> Store::mark_sent(Signal signal, const search::PartInfo& part, Timestamp now) {
  return transact(now, [&](WriteSet& writes) -> Result<> {
    parts_of(signal).mark_sent(writes, part.number, now);
    return {};
  });
}

}  // namespace weir::apm
