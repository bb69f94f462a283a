#pragma once

#include <list>
#include <memory>
#include <optional>

#include "messages/base/random.hpp"
#include "messages/protocols/ingest.hpp"
#include "messages/protocols/store_requests.hpp"

namespace weir {

/// Submissions that are stored and answered together: several small ones, or one of any size.
struct CommitGroup {
  enum class State : uint8_t { closed, sealing, sealed, sent, interrupted };

  /// A batch that is yet to be made, unless its client has made it.
  struct Draft {
    Append request;
    std::vector<Run> runs;
  };

  /// Joins the small submissions into one payload.
  [[nodiscard]] std::vector<Draft> drafts() const;
  void answer(const Result<>& outcome);

  std::vector<Submission> submissions;
  std::vector<Attempt> attempts;
  std::vector<Reply<>> replies;
  uint64_t bytes = 0;           ///< That are yet to be compressed.
  StreamName spool;             ///< As in `Submission`.
  std::vector<Append> appends;  ///< Once it is sealed.
  State state = State::closed;
  std::optional<Error> refusal;  ///< What another group has met while this one was on its way.
};

using CommitGroupPtr = std::shared_ptr<CommitGroup>;

/// Takes submissions to one partition, in order. While a group is on its way, small ones gather
/// into the next, so they share its compression and its fsync. Groups may be sealed side by side.
class GroupCommit {
 public:
  explicit GroupCommit(Random& random) : random_(random) {}
  GroupCommit(const GroupCommit&) = delete;
  GroupCommit& operator=(const GroupCommit&) = delete;
  ~GroupCommit() { give_up({Code::interrupted, "interrupted by a restart"}); }

  /// `done` must abandon `attempt` if it fails.
  void add(Submission submission, Attempt attempt, Reply<> done);
  /// Closes the group that is gathering.
  void flush();

  /// Null if there is none. The caller fills in its `appends`, and marks it as sealed.
  CommitGroupPtr next_to_seal();
  /// Null if there is none. Its appends go under `attempt()`, which a failure must abandon. If all
  /// succeed the caller answers it, on any thread. Either way it calls `finish` afterwards.
  CommitGroupPtr next_to_send();
  [[nodiscard]] const Attempt& attempt() const { return attempt_; }

  /// Returns whether groups were interrupted and all are back. The caller then calls `retry`, after
  /// a pause: the same batches are not stored twice, but a client's second request might be.
  bool finish(const CommitGroupPtr& group, const Result<>& outcome);
  void retry();

  [[nodiscard]] bool is_idle() const { return open_.empty() && waiting_.empty(); }
  [[nodiscard]] bool has_unsent() const;

 private:
  struct Waiting {
    Submission submission;
    Attempt attempt;
    Reply<> done;
  };

  void give_up(const Error& cause);
  [[nodiscard]] bool has(CommitGroup::State state) const;

  Random& random_;
  std::vector<Waiting> waiting_;
  uint64_t waiting_bytes_ = 0;
  uint64_t waiting_unpacked_bytes_ = 0;
  std::list<CommitGroupPtr> open_;
  Attempt attempt_;
  Id producer_;  ///< Of the submissions that have none.
  uint64_t next_sequence_ = 0;
};

}  // namespace weir
