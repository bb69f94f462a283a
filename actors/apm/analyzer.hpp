#pragma once

#include <set>

#include "actors/apm/processor.hpp"
#include "actors/apm/report_writer.hpp"
#include "actors/runtime/call_client.hpp"
#include "actors/runtime/call_server.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir::apm {

/// A slice of a delivery, and its events flattened.
struct FlatSlice {
  Slice slice;
  FlatBatchPtr input;
};

/// Flattens those of a slice's events whose offsets are not in `skipped`.
Result<FlatBatchPtr> flatten(const Slice& slice, std::string tenant, Timestamp arrival,
                             const Ranges& skipped = {});

/// Hands each event to the processors once, and commits their state together with the offsets that
/// it covers. Only then are senders answered, so their cursors are never ahead of it. If anything
/// fails, all since the last commit is forgotten and comes again.
///
/// An event can be in several logs, so it also keeps receipts by producer and sequence. A log can
/// pass from one analyzer to another. Offsets and receipts go along: an analyzer counts nothing of
/// a log until it has claimed it from the others, who then stop counting all logs that overlap it.
/// If one of them is down, it seizes the log's cursor, and sets aside what that one had reserved.
class Analyzer final : public Actor {
 public:
  struct Parts {
    SettingsPtr settings;
    CallClient calls;
    Watched<const Topology> topology;
    Watched<const Homes> homes;
    Watched<const NodeProgress> progress;
    Ref<ReportWriter> writer;
    std::vector<Ref<Processor>> processors;
  };

  Analyzer(Context& context, Parts parts) : Actor(context), parts_(std::move(parts)) {}

  /// What any node must answer, with an analyzer or without.
  static void serve(const CallServer& server, const Watched<const Topology>& topology);

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  void take(const std::vector<FlatSlice>& slices, const Attempt& attempt, Reply<> done);
  /// See `record_call`.
  void record(std::string tenant, const std::vector<metrics::StoredSeries>& series,
              std::vector<metrics::Metadata> metadata, Reply<> done);
  /// Answers once queries see all that it has taken.
  void flush(Reply<> done);
  void release_claim(const std::string& claimant, const Id& log, const Lineage& lineage,
                     Reply<Progress> done);
  /// Gives another analyzer a piece of its history, and in the end tells it how far this one has
  /// counted, since nobody can ask once it has left. See `hand_over_call`.
  void hand_over(Reply<> done);
  void take_piece(const std::string& giver, Piece piece, Reply<> done);
  void take_progress(const std::string& giver, const Id& log, const Progress& counted,
                     Reply<> done);

 private:
  /// What one commit covers.
  struct Round {
    std::vector<Reply<>> waiting;
    std::set<Id> changed;
    std::vector<Piece> pieces;
    std::vector<metrics::IntakePtr> intakes;
    std::vector<Checkpoint> set_aside;
    Flow flow;
    bool folds = false;
  };

  struct Claim {
    Lineage lineage;
    bool afar = true;
    uint64_t generation = 0;  ///< In which it is to be owned.
    Share share;
    std::string holder;                 ///< Empty if the log cannot be seized.
    std::vector<Checkpoint> set_aside;  ///< To be counted, if all analyzers answer.
    Attempt attempt;
  };

  /// Why a log cannot be claimed.
  struct ClaimFailure {
    Error cause;
    Instant last_met;
  };

  void start_over(const Error& cause);
  void recover();
  void count_once(const FlatSlice& taken);
  /// Returns false unless an analyzer that is down may have counted the events.
  bool set_aside(const FlatSlice& taken);
  void review_set_aside();
  void count_set_aside(std::vector<Checkpoint> entries);
  void await_commit(Reply<> done);
  /// Commits as soon as it can, and then answers.
  void hurry(Reply<> done);
  void checkpoint();
  void commit(Commit commit, Gather<ProcessorOutput>::Outcomes outputs);
  void on_committed(const Result<>& outcome);
  /// The other analyzers of its copy.
  std::vector<std::string> peers();
  /// A caller's topology can be out of date, and list this node in a copy that it has left.
  [[nodiscard]] bool is_in_another_copy(const std::string& name) const;
  [[nodiscard]] Result<> check_giver(const std::string& giver) const;
  void claim(const Id& log, Claim wanted);
  void ask_peers(const Id& log);
  /// Adds what another analyzer has counted.
  void learn(Progress& own, const Progress& theirs);
  void on_claimed(const Id& log, const std::vector<std::string>& peers,
                  const Gather<Progress>::Outcomes& answers);
  [[nodiscard]] bool can_seize(const Claim& claim, const std::vector<std::string>& silent) const;
  void seize(const Id& log, const std::string& silent);
  /// Ends the claim. `obstacle` is why `silent` keeps the log from being owned, if it does.
  void end_claim(const Id& log, const std::string& silent, const Result<>& obstacle);
  void report_problems();
  [[nodiscard]] bool has_stopped_counting() const;
  void pass_on(const Store::Outgoing& left, const std::string& successor, Reply<> done);
  void send_piece(const Piece& piece, const std::string& successor, Reply<> done);
  /// Hands over all, since the pipes that fed it now run elsewhere.
  void move_out();
  /// For a drain that was called off.
  void take_back_piece();

  Parts parts_;
  Id run_;
  std::optional<Error> trouble_{{Code::interrupted, "the analyzer is starting"}};
  Progresses progresses_;
  Receipts receipts_;
  uint64_t inputs_ = 0;
  uint64_t repeats_ = 0;
  Round open_;
  std::optional<Round> committing_;
  std::optional<Instant> due_at_;
  std::optional<Instant> fold_at_;  ///< Set while processors hold something.
  struct {
    Instant since;
    uint64_t bytes = 0;
  } unfolded_;
  Alarm alarm_{*this, [this] { checkpoint(); }};

  std::map<Id, Claim> claims_;
  std::map<Id, ClaimFailure> claim_failures_;
  /// The topology may not list them yet.
  std::map<std::string, Instant> claimants_;
  bool has_set_aside_ = true;  ///< Until the store has said otherwise.
  Alarm reviewing_set_aside_{*this, [this] { review_set_aside(); }};
  bool handing_over_ = false;
  Alarm taking_back_{*this, [this] { take_back_piece(); }};
};

}  // namespace weir::apm
