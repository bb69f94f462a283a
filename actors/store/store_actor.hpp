#pragma once

#include <map>
#include <memory>
#include <vector>

#include "actors/runtime/actor.hpp"
#include "actors/store/stores.hpp"
#include "persistence/streams/stream_store.hpp"

namespace weir {

/// The one writer of a store. Changes that arrive while it waits for the disk go into the next
/// write together, so many acknowledgements share one fsync.
class StoreActor final : public Actor, public protocol::Store, public protocol::StoreWork {
 public:
  StoreActor(Context& context, std::shared_ptr<StreamStore> store, std::shared_ptr<Stores> stores)
      : Actor(context), store_(std::move(store)), stores_(std::move(stores)) {}

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  void append(Append request, Attempt attempt, Reply<> done) override;
  void read(Read request, Duration wait, Attempt attempt, Reply<Chunk> done) override;
  void locate(StreamName stream, std::optional<Start> start, std::string group,
              Reply<Located> done) override;
  void checkpoints(StreamName stream, std::string prefix,
                   Reply<std::vector<Checkpoint>> done) override;
  void open_cursor(CursorName name, CursorMode mode, Start start, Reply<> done) override;
  void watch_cursor(CursorName name, uint64_t seen, Attempt attempt,
                    Reply<CursorSet> done) override;
  void advance(Advance request, Reply<> done) override;
  void commit_group(CursorName name, std::vector<Position> positions, Reply<> done) override;
  void edit_cursor(CursorName name, CursorEdit edit, Reply<uint64_t> done) override;
  void take_over(Handover piece, Reply<uint64_t> done) override;
  void give_up(StreamName stream, Id log, Reply<> done) override;
  void run(Work work, Reply<> done) override;
  void reconfigure() override;
  void view(Reply<StoreView> done) override;
  void close(Reply<> done) override;

 private:
  struct WaitingRead {
    Read request;
    Instant deadline;
    Attempt attempt;
    Reply<Chunk> done;
  };

  struct Watch {
    CursorName name;
    uint64_t seen = 0;
    Attempt attempt;
    Reply<CursorSet> done;
  };

  /// Answers a refusal at once, and anything else with the outcome of the next commit.
  void answer_on_commit(const Result<>& staged, Reply<> done);
  void commit();
  void take_inventory();
  [[nodiscard]] Result<> check_unsealed();
  void serve_reads(const StreamName& stream);
  void expire_reads();
  void serve_watches();
  void maintain();
  void look_after_store();

  /// A query can come upon damage. It is then mended at once, and the query asked again.
  template <class Query>
  auto mending(Query query);

  [[nodiscard]] bool in_use(const CursorName& name) const;

  std::shared_ptr<StreamStore> store_;
  std::shared_ptr<Stores> stores_;
  std::vector<Reply<>> awaiting_commit_;
  Flow staged_;
  bool commit_scheduled_ = false;
  bool cursors_changed_ = false;
  uint64_t commits_ = 0;
  Instant next_mending_;
  std::map<StreamName, std::vector<WaitingRead>> reads_;
  std::vector<Watch> watches_;
  Alarm read_alarm_{*this, [this] { expire_reads(); }};
};

}  // namespace weir
