#pragma once

#include <set>

#include "actors/apm/keeper.hpp"
#include "actors/apm/processor.hpp"
#include "actors/cluster/mesh.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir::apm {

/// A slice of a delivery, and its events flattened.
struct Serving {
  Slice slice;
  PortionPtr portion;
};

/// Flattens those of a slice's events whose offsets are not in `skipped`.
Result<PortionPtr> portion_of(const Slice& slice, std::string tenant, Timestamp arrival,
                              const Ranges& skipped = {});

/// Hands each event to the processors once, and commits their state together with the offsets that
/// it covers. Only then are senders answered, so their cursors are never ahead of it. If anything
/// fails, all since the last commit is forgotten and comes again.
///
/// A log can pass from one analyzer to another. Its offsets go along: an analyzer counts nothing of
/// a log until it has claimed it from the others.
class Analyzer final : public Actor {
 public:
  struct Parts {
    SettingsPtr settings;
    MeshPtr mesh;
    Ref<Keeper> keeper;
    std::vector<Ref<Processor>> processors;
  };

  Analyzer(Context& context, Parts parts) : Actor(context), parts_(std::move(parts)) {}

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  void take(const std::vector<Serving>& servings, const Attempt& attempt, Reply<> done);
  /// Answers once queries see all that it has taken.
  void flush(Reply<> done);
  void cede(const std::string& claimant, const Id& log, Reply<Progress> done);
  /// Tells another analyzer how far this one has counted, since nobody can ask once it has left.
  void bequeath(Reply<> done);
  void inherit(const Id& log, const Progress& counted, Reply<> done);

 private:
  /// What one commit covers.
  struct Round {
    std::vector<Reply<>> waiting;
    std::set<Id> changed;
    Flow flow;
    bool folds = false;
    bool is_due = false;
  };

  /// Why a log cannot be claimed.
  struct Obstacle {
    Error cause;
    Instant last_met;
  };

  void start_over(const Error& cause);
  void recover();
  void serve(const Serving& serving);
  void hurry();
  void checkpoint();
  void commit(Commit commit, Gather<Harvest>::Outcomes harvests);
  void on_committed(const Result<>& outcome);
  /// The other analyzers.
  std::vector<std::string> peers();
  void claim(const Id& log, bool afar);
  void report_obstacles();
  void on_claimed(const Id& log, bool afar, const std::vector<std::string>& peers,
                  const Gather<Progress>::Outcomes& answers);

  Parts parts_;
  Id run_;
  std::optional<Error> trouble_{{Code::interrupted, "the analyzer is starting"}};
  Progresses progresses_;
  uint64_t portions_ = 0;
  uint64_t repeats_ = 0;
  Round open_;
  std::optional<Round> committing_;
  std::optional<Instant> due_at_;
  std::optional<Instant> fold_at_;  ///< Set while processors hold something.
  Alarm alarm_{*this, [this] { checkpoint(); }};

  std::map<Id, Attempt> claims_;
  std::map<Id, Obstacle> obstacles_;
  /// The topology may not list them yet.
  std::map<std::string, Instant> claimants_;
};

}  // namespace weir::apm
