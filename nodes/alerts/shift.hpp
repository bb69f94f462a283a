#pragma once

#include "actors/runtime/part.hpp"
#include "messages/protocols/store.hpp"
#include "nodes/alerts/notifier.hpp"
#include "nodes/alerts/own_metrics.hpp"
#include "nodes/alerts/protocol.hpp"

namespace weir::alerts {

using GroupPtr = std::shared_ptr<const RuleGroup>;

/// The section `alerts`, with its files read.
struct Settings {
  struct Group {
    GroupPtr rules;
    std::string digest;
  };

  bool is_given = false;                ///< False while the node starts.
  std::map<std::string, Group> groups;  ///< By key.
  Origin origin;
  std::vector<Ref<Notifier>> notifiers;
  bool stores_own_metrics = false;
  std::vector<std::string> notes;  ///< For `status`.
};

/// One evaluation of a group, for the pool.
struct Job {
  GroupPtr group;
  GroupState state;
  EvaluationContext occasion;
  std::shared_ptr<OwnMetrics> own;  ///< For Weir's own group.
  bool stores_own_metrics = false;
};

struct JobOutcome {
  GroupState state;
  std::string note;  ///< Why Weir's own metrics were not stored.
};

/// What evaluating a group takes of its node.
struct Workplace {
  void save(const std::string& key, const GroupState& state) const {
    store.tell(&protocol::Store::put, StateTable::alerts, {{key, pack(state)}}, {});
  }

  Watched<const Settings> settings;
  CallClient calls;
  Ref<protocol::Store> store;
  std::function<void(Job, Reply<JobOutcome>)> evaluate;
};

/// This node's time of evaluating one group. The outcome of an evaluation goes to the standbys
/// first, then to the disk, and only then to Alertmanager and `_alerts`. So an heir knows all that
/// has been said, and a node that has been replaced finds out before it says anything.
class Shift : public Part {
 public:
  static constexpr size_t most_standbys = 2;

  /// It changes `copy`, which must outlive it. It calls `on_step` whenever it may look different.
  Shift(const Actor& actor, const Workplace& node, GroupPtr group, Copy& copy,
        std::function<void()> on_step);

  /// The other nodes that have the group, with the heir first.
  void set_standbys(std::vector<std::string> nodes);
  void start();

  [[nodiscard]] const RuleGroup& group() const { return *group_; }
  [[nodiscard]] const std::string& note() const { return note_; }
  /// Another node has taken the group. It does nothing more.
  [[nodiscard]] bool is_replaced() const { return is_replaced_; }
  /// An heir would now repeat events that may be in `_alerts`.
  [[nodiscard]] bool is_appending() const { return is_appending_; }
  /// It has evaluated the group, and said all that came of it.
  [[nodiscard]] bool is_done() const { return has_evaluated_ && copy_.state.unsent.empty(); }

 private:
  /// A reply that keeps the next step from starting until `handler` has run.
  template <class T, class Handler>
  Reply<T> step(Handler handler);

  void proceed();
  void evaluate();
  void on_evaluated(GroupState next);
  void share(GroupState next, Task then, bool is_retry = false);
  void append();
  void notify();
  void resend();
  void review_problem();
  [[nodiscard]] bool is_recent() const;

  const Workplace& node_;
  GroupPtr group_;
  Copy& copy_;
  std::function<void()> on_step_;
  std::shared_ptr<OwnMetrics> own_;
  std::vector<std::string> standbys_;
  Id producer_ = actor_.runtime().random().id();
  uint64_t next_sequence_ = 0;
  Timestamp due_;
  Instant resolves_from_;
  Instant append_at_;
  uint64_t timers_ = 0;
  std::string append_problem_;
  std::string note_;
  bool is_busy_ = false;
  bool is_appending_ = false;
  bool is_replaced_ = false;
  bool has_evaluated_ = false;
  bool must_share_ = false;
};

}  // namespace weir::alerts
