#pragma once

#include <deque>

#include "actors/cluster/source_selector.hpp"
#include "actors/runtime/credit.hpp"
#include "actors/store/stream_access.hpp"

namespace weir {

/// A consumer's reading of a stream, over every node that holds a part of it or a copy. It goes by
/// logs' ids, so it carries on without gap or repeat at a mirror, or where a log has moved. It has
/// no clock, and is used on one thread.
class StreamReader {
 public:
  /// A node's local partition P is shown as its number times this, plus P.
  static constexpr uint32_t partitions_per_node = 1000;

  struct Plan {
    StreamName stream;
    std::optional<Start> start;
    std::string group;  ///< With no start, the reader shares the stream with the group's members.
    bool follow = true;
    std::vector<Position> known;  ///< These logs go on from here, whatever `start` says.
    Timestamp now;
    std::optional<Tier> tier;
    std::optional<Timestamp> stop;
    Id member;
    Duration lease = 30s;
  };

  struct Demand {
    uint64_t max_bytes = 0;
    uint64_t max_events = UINT64_MAX;
    Timestamp now;
  };

  /// Has a task run on the reader's thread. Thread-safe.
  using Poster = std::function<void(Task)>;

  /// What it has read ahead draws on `memory`.
  StreamReader(StreamAccess access, Plan plan, const Credit& memory, Poster post);
  ~StreamReader();

  /// Answers with where each log starts, once every node has answered or failed.
  void open(Reply<std::vector<Position>> done);

  /// Answers with the next entries, or with nothing at the end. While it follows, it must be called
  /// again a few times a second to retry nodes and notice new ones; that calls off the earlier
  /// reply.
  void next(Demand demand, Reply<std::optional<Chunk>> done);
  /// Whatever arrives from now on is kept for the next call.
  void stop_waiting() { waiting_ = {}; }
  [[nodiscard]] bool follows() const { return plan_.follow; }

  void commit(const std::vector<Position>& positions, std::vector<OffsetRange> stretches,
              Reply<> done);

 private:
  struct Holder : SourceSelector::Source {
    bool located = false;
    bool busy = false;
    bool in_step = false;    ///< It has had every answer that was leased to this member.
    bool too_short = false;  ///< It does not reach the offset to start at.
    std::optional<Error> error;
    std::vector<Position> ends;  ///< Without `follow`: of the logs yet to be read.
    Attempt life;                ///< Ends when it is no longer read from.
  };

  struct Arrival {
    Chunk chunk;
    Credit::Grant grant;
  };

  [[nodiscard]] bool shares() const { return !plan_.group.empty() && !plan_.start; }
  [[nodiscard]] bool is_source(const std::string& node, const Id& log) const {
    return sources_.contains(log) && sources_.at(log) == node;
  }

  void review_holders();
  void drop(const std::string& node, Holder& holder);
  void locate(const std::string& node, Reply<> done);
  void start_group(const std::string& node, const Result<Located>& found, Reply<> done);
  void on_located(const std::string& node, const Result<Located>& found);
  void on_failure(const std::string& node, const Error& error);
  [[nodiscard]] Result<> check_start() const;

  /// Sends a holder the request that is due next.
  void ask(const std::string& node);
  void read(const std::string& node);
  void lease(const std::string& node);
  void fetch(const std::string& node, const std::string& from, Chunk leased);
  void on_read(const std::string& node, Result<Chunk> chunk);
  void accept(const std::string& node, Chunk chunk);
  void hand_out();
  void proceed();
  void commit_shared(const std::vector<OffsetRange>& stretches, Reply<> done);

  /// A reply that is handled on the reader's thread, unless `life` has ended by then.
  template <class T, class Handler>
  Reply<T> reply(const Attempt& life, Handler handler) {
    return Reply<T>([post = post_, life, handler = std::move(handler)](Result<T> outcome) mutable {
      post([life, handler = std::move(handler), outcome = std::move(outcome)]() mutable {
        if (!life.abandoned()) handler(std::move(outcome));
      });
    });
  }

  StreamAccess access_;
  Plan plan_;
  Credit credit_;
  Poster post_;
  Attempt life_;

  std::map<std::string, Holder> holders_;
  SourceSelector selector_{plan_.stream, plan_.tier, !plan_.group.empty()};
  std::map<Id, Position> positions_;  ///< With the partition numbers of their holders.
  std::map<Id, std::string> sources_;
  std::map<Id, uint64_t> committed_;
  std::vector<Id> rotation_;  ///< The logs, the one that has waited longest first.
  std::deque<Arrival> arrived_;
  std::deque<OffsetRange> handed_;  ///< To a member, and not yet committed.
  std::optional<Error> not_found_;

  Demand demand_;
  Reply<std::optional<Chunk>> waiting_;
};

}  // namespace weir
