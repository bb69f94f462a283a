#pragma once

#include <memory>
#include <mutex>

#include "persistence/analyzer/metrics.hpp"
#include "persistence/analyzer/open_part.hpp"
#include "persistence/analyzer/parts.hpp"
#include "persistence/reports/blocks.hpp"

namespace weir::apm {

/// All that one analyzer keeps. It opens its disk when it is first used, and again after a failure.
/// Thread-safe; every call may block.
class Store {
 public:
  struct Settings {
    Limits limits;
    uint64_t reserve_bytes = 0;  ///< Commits are refused while less is free.
    uint64_t input_bytes = 0;    ///< What the node needs on top of that to take any batch.
    /// These name the outside stores, if there are any. A new one is sent all that is here.
    std::string reports_go_to;
    std::string trees_go_to;
    metrics::Limits metrics;
  };

  Store(std::shared_ptr<KeyValueStore> disk, Random& random)
      : disk_(std::move(disk)), random_(random) {}

  void configure(Settings settings);
  /// For its disk to call while it is being opened.
  void note_repair() { is_repaired_ = true; }
  [[nodiscard]] Timestamp last_repaired() {
    const std::lock_guard lock(mutex_);
    return head_.repaired;
  }

  /// Folds the journals of the last life, and says what has been counted.
  Result<Counted> recover(Timestamp now);
  /// All or nothing. Returns the number of series in the blocks that it has changed.
  Result<size_t> commit(const Commit& commit, Timestamp now);
  /// The first few MiB of what commits have set aside, in the order of its keys.
  Result<std::vector<Checkpoint>> set_aside(Timestamp now);
  /// See `KeyValueStore::snapshot`.
  Result<> snapshot(const std::string& directory, Timestamp now) {
    return transact(now, [&](WriteSet&) { return disk_->snapshot(directory, {}); });
  }

  /// Rolls up, and purges.
  Result<> maintain(Timestamp now);

  /// What it has that would be gone with its node.
  struct Outgoing {
    /// It has left the history, and is kept until `forget_outgoing`.
    std::optional<Piece> piece;
    bool has_history = false;   ///< That no outside store gets. The piece counts.
    bool is_exporting = false;  ///< An outside store has yet to get something.
  };

  /// With `cuts` it makes the next piece, unless there is one.
  Result<Outgoing> outgoing(bool cuts, Timestamp now);
  Result<> forget_outgoing(const Id& id, uint64_t number, Timestamp now);

  Result<QueryResult> read_reports(const Query& query, Timestamp now);
  /// Trees and business data.
  Result<QueryResult> find_events(const Query& query, Timestamp now);

  /// Makes rows of what has been committed, for a moment at most, and returns whether more waits.
  /// With `closes` it then writes the open parts, however small.
  Result<bool> index(Timestamp now, bool closes = false);
  /// It sees all that was committed before.
  Result<Found> search(const Search& search, const logsql::Plan& plan, Budget& budget,
                       Timestamp now);

  /// Makes parts of the metrics in memory, if they are many or old, or `at_once`.
  Result<> close_head(Timestamp now, bool at_once = false);
  /// It throws what the budget throws.
  Result<Selected> select(const Select& select, Budget& budget, Timestamp now);
  Result<Metrics::Usage> metrics_usage(Timestamp now);

  /// Blocks that the outside store lacks, in their latest versions.
  struct Unsent {
    Id node;
    Minute rolled_until = 0;
    std::vector<Block> blocks;
  };

  /// The next ones after the block named `after`, of about `most_bytes`.
  Result<Unsent> unsent_blocks(const std::string& after, size_t most_bytes, Timestamp now);
  Result<> mark_sent(const std::vector<Block>& blocks, Timestamp now);
  /// The first that it lacks, from `number` on.
  Result<std::optional<Volumes::Opened>> unsent_bundle(Dataset dataset, uint64_t number,
                                                       Timestamp now);
  Result<> mark_sent(Dataset dataset, uint64_t end, Timestamp now);

  struct UnsentPart {
    Signal signal = Signal::logs;
    search::PartReader part;
  };

  /// Those on disk that ClickHouse lacks. None is purged before it is marked.
  Result<std::vector<UnsentPart>> unsent_parts(Timestamp now);
  Result<> mark_sent(Signal signal, const search::PartInfo& part, Timestamp now);

 private:
  struct Head {
    uint64_t format = 2;
    Id node;
    uint64_t version = 0;
    /// Longer periods that end by this exist, and get late data as the minutes do.
    Minute rolled_until = 0;
    std::string reports_go_to;
    std::string trees_go_to;
    uint64_t folded_until = 0;         ///< The journals of earlier versions are in the blocks.
    std::vector<Minute> purged_until;  ///< By grain.
    bool has_outgoing = false;
    Timestamp repaired;  ///< When its disk last had to leave something out.

    friend auto fields(Head& it) {
      return std::tie(it.format, it.node, it.version, it.rolled_until, it.reports_go_to,
                      it.trees_go_to, it.folded_until, it.purged_until, it.has_outgoing,
                      it.repaired);
    }
  };

  /// Runs `work(writes)` under the lock, and writes the changes that it has collected.
  template <class Work>
  auto transact(Timestamp now, Work work) -> decltype(work(std::declval<WriteSet&>()));

  Result<> open(Timestamp now);
  Result<> write(WriteSet& writes);
  Result<> make_room(Timestamp now);
  Result<> redirect(WriteSet& writes);
  Result<size_t> fold(WriteSet& writes, const std::vector<const Table*>& tables, Timestamp now,
                      const std::vector<Piece>& pieces = {});
  Result<> finish_folding(WriteSet& writes);
  static Minute due_for_roll_up(Timestamp now);
  /// Goes towards `until`, as far as the first period that has anything.
  Result<> roll_up(Minute until);
  Result<> roll_up_to(Minute until);
  /// Returns whether the period has anything.
  Result<bool> roll_up(WriteSet& writes, uint8_t grain, Minute first);
  [[nodiscard]] BlockWriter writer_of(WriteSet& writes) const {
    return {writes, !settings_.reports_go_to.empty()};
  }
  [[nodiscard]] Calendar calendar(Timestamp now) const {
    return {settings_.limits, head_.rolled_until, now, head_.purged_until};
  }
  Result<Piece> cut_piece(WriteSet& writes, Timestamp now);
  void take_rows(WriteSet& writes, const Piece& piece, Timestamp now);
  void add_blocks(const Piece& piece, BlockWriter& blocks) const;
  /// A result with only the warnings that apply to a dataset, or to the reports, since a time.
  QueryResult caveats(std::optional<Dataset> dataset, Timestamp since, Timestamp now);

  OpenPart::Start open_start(Signal signal);
  /// Returns whether `open` now has all that was committed before, and gives its `limits`.
  Result<bool> catch_up(Signal signal, OpenPart& open, Limits& limits, Timestamp now);
  Result<> note_damage(Timestamp now);
  /// Writes it, and begins the next. Returns whether that goes on where it ended.
  Result<bool> close(Signal signal, OpenPart& open, Timestamp now);
  search::PartReader reader_of(Signal signal, const search::PartInfo& info);

  /// A volume or a part that no outside store waits for.
  struct Purgeable {
    Timestamp written;
    bool is_due = false;
    std::function<void(WriteSet&)> drop;
  };

  /// Whether an outside store gets it.
  [[nodiscard]] bool leaves(Dataset dataset) const;
  [[nodiscard]] bool exports_rows() const { return !settings_.reports_go_to.empty(); }
  /// Purges what is due, and then the oldest until `wanted_bytes` of the disk should be free.
  Result<> purge(Timestamp now, uint64_t wanted_bytes);
  std::optional<Purgeable> first_volume(Dataset dataset, Timestamp now);
  std::optional<Purgeable> first_part(Signal signal, Timestamp now);
  void discard_dropped();
  [[nodiscard]] uint64_t dataset_bytes() const;
  /// On a small disk, less can be kept than `max_size`.
  [[nodiscard]] Limits limits_now() const;
  Parts& parts_of(Signal signal) {
    return signal == Signal::metrics ? metrics_.parts : parts_.at(static_cast<size_t>(signal));
  }
  Volumes& volumes_of(Dataset dataset) { return datasets_.at(static_cast<size_t>(dataset)); }

  std::shared_ptr<KeyValueStore> disk_;
  Random& random_;
  std::mutex mutex_;
  Settings settings_;
  bool is_open_ = false;
  bool is_repaired_ = false;
  bool may_have_deferred_ = false;
  bool has_input_ = false;  ///< Since it was last maintained.
  Timestamp committed_;
  Timestamp made_room_;
  Id pieces_id_;
  uint64_t pieces_cut_ = 0;
  Head head_;
  std::array<Volumes, dataset_count> datasets_;
  std::array<Parts, row_signals.size()> parts_;
  Metrics metrics_;
  uint64_t life_ = 0;  ///< How often it was opened.
  /// Each has a lock of its own, which is taken before `mutex_`, so that commits go on beside it.
  std::array<std::pair<std::mutex, OpenPart>, row_signals.size()> open_parts_;
};

template <class Work>
auto Store::transact(Timestamp now, Work work) -> decltype(work(std::declval<WriteSet&>())) {
  const std::lock_guard lock(mutex_);
  // Until it has ended well, what is in memory may be ahead of the disk.
  if (!std::exchange(is_open_, false)) WEIR_TRY(open(now));
  WriteSet writes{*disk_};
  WEIR_TRY(redirect(writes));
  WEIR_TRY(finish_folding(writes));
  auto outcome = work(writes);
  if (outcome) WEIR_TRY(write(writes));
  is_open_ = outcome || outcome.error().code == Code::invalid || outcome.error().code == Code::full;
  return outcome;
}

}  // namespace weir::apm
