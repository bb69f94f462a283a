#pragma once

#include <deque>

#include "actors/replication/leases.hpp"
#include "actors/runtime/call_client.hpp"
#include "actors/runtime/cluster_view.hpp"
#include "actors/store/stores.hpp"
#include "messages/protocols/replication.hpp"

namespace weir {

/// Shares this node's logs among the members of consumer groups, in turn.
class Groups final : public Actor, public protocol::Groups {
 public:
  struct Settings {
    ClusterView cluster;
    std::shared_ptr<Stores> stores;
    CallClient calls;
    /// Counts the commits that were answered without a copy that was down or behind.
    std::shared_ptr<std::atomic<uint64_t>> unmirrored_commits;
  };

  Groups(Context& context, Settings settings) : Actor(context), settings_(std::move(settings)) {}

  [[nodiscard]] Details inspect() const override;
  void lease(LeaseRequest request, Attempt attempt, Reply<Chunk> done) override;
  void commit(CursorName name, Id member, std::vector<OffsetRange> stretches,
              Reply<> done) override;
  void leave(CursorName name, Id member, Reply<> done) override;

 private:
  struct Waiting {
    LeaseRequest request;
    Instant deadline;
    Attempt attempt;
    Reply<Chunk> done;
  };

  struct Group {
    std::map<Id, Leases> logs;
    std::map<Id, Instant> members;  ///< With when their leases end.
    std::deque<Waiting> waiting;
    Attempt turn;  ///< Of the look at the store that is under way.
    bool busy = false;
    bool idling = false;  ///< That look is waiting for new events.
    Instant used_at;
  };

  void serve(const CursorName& name);
  void on_located(const CursorName& name, const Located& found);
  void on_read(const CursorName& name, const Located& found, Chunk chunk);
  void answer_first(const CursorName& name, Result<Chunk> outcome);
  void wake(const CursorName& name);
  static void release(Group& group, const Id& member);
  void expire_idle();
  /// Answers once the other copies of the stream have it, or have been left out.
  void replicate_commit(const CursorName& name, const std::vector<OffsetRange>& stretches,
                        const Cursor& cursor, Reply<> done);
  void copy_commit(const CursorName& name, const std::string& node,
                   const std::vector<OffsetRange>& stretches, const Cursor& cursor,
                   Instant deadline, Reply<> done);

  template <class T, class Handler>
  Reply<T> in_turn(const CursorName& name, Handler handler);

  Settings settings_;
  std::map<CursorName, Group> groups_;
  /// Copies that have failed a commit. They are not waited for until they have taken one again.
  std::set<std::pair<StreamName, std::string>> lagging_;
  Alarm alarm_{*this, [this] { expire_idle(); }};
};

}  // namespace weir
