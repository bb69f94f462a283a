#pragma once

#include "actors/store/store_worker.hpp"
#include "actors/store/stores.hpp"

namespace weir {

/// The mailbox and the timers of a store. It turns each message into a job for its worker, since
/// any of them may wait for the disk.
class StoreActor final : public Actor, public protocol::Store {
 public:
  struct Settings {
    StoreBackend backend;
    Watched<const StreamConfig> config;
    Watched<const TenantQuotas> quotas;
    Watched<const std::optional<MergedNames>> merged;
    /// Set while the node hands over its data. No user's event is stored then.
    Watched<const bool> sealed;
    /// Is told the streams that have events.
    Watched<std::set<StreamName>> inventory;
  };

  StoreActor(Context& context, Settings settings);
  StoreActor(const StoreActor&) = delete;
  StoreActor& operator=(const StoreActor&) = delete;
  ~StoreActor() override { worker_->stop(); }

  void boot(Reply<> done) override;
  [[nodiscard]] Details inspect() const override { return worker_->inspect(); }

  void append(Append request, Attempt attempt, Reply<> done) override;
  void read(Read request, Duration wait, Attempt attempt, Reply<Chunk> done) override;
  void locate(StreamName stream, std::optional<Start> start, std::string group,
              Reply<Located> done) override;
  void open_cursor(CursorName name, CursorMode mode, Start start, Reply<> done) override;
  void watch_cursor(CursorName name, uint64_t seen, Attempt attempt,
                    Reply<CursorSet> done) override;
  void advance(Advance request, Reply<> done) override;
  void commit_group(CursorName name, std::vector<Position> positions, Reply<> done) override;

  void checkpoints(StreamName stream, std::string prefix,
                   Reply<std::vector<Checkpoint>> done) override;
  void dedup_horizon(StreamName stream, Reply<Duration> done) override;

  void hold(CursorName name, std::vector<Position> positions, Reply<> done) override;
  void release(CursorName name, Reply<> done) override;
  void rewind(CursorName name, Position to, Reply<uint64_t> done) override;
  void rewind_to(CursorName name, std::string other, Reply<uint64_t> done) override;

  void start_group(CursorName name, std::vector<Position> positions, Reply<> done) override;
  void settle(CursorName name, std::vector<Stretch> stretches, std::optional<Cursor> original,
              Reply<Cursor> done) override;

  void stream_state(StreamName stream, Reply<StreamState> done) override;
  void become_primary(StreamName merged, uint64_t epoch, std::vector<std::string> mirrors,
                      Reply<StreamState> done) override;
  void become_mirror(StreamName mirror, std::optional<StreamState> primary, Attempt attempt,
                     Reply<StreamState> done) override;
  void sync_mirror(CursorName name, StreamState mirror, Reply<StreamState> done) override;
  void replicate(StreamName mirror, Chunk chunk, std::optional<StreamState> primary,
                 Reply<> done) override;
  void discard_mirror(StreamName mirror, Reply<> done) override;

  void take_over(Handover piece, Reply<uint64_t> done) override;
  void freeze(StreamName stream, Id log, std::string successor, Reply<StreamState> done) override;
  void give_up(StreamName stream, Id log, Reply<> done) override;

  void get(StateTable table, std::string key, Reply<std::optional<std::string>> done) override;
  void list(StateTable table, std::string prefix, Reply<std::vector<StateEntry>> done) override;
  void put(StateTable table, std::vector<StateEntry> entries, Reply<> done) override;

  void view(Reply<StoreView> done) override;
  void audit(StreamName stream, int64_t first_minute, Reply<std::vector<AuditPoint>> done) override;
  void edit_cursor(CursorName name, CursorEdit edit, Reply<uint64_t> done) override;
  void reset_group(CursorName name, Start target, Reply<uint64_t> done) override;
  void snapshot(std::string directory, Reply<> done) override;
  void close(Reply<> done) override;

 private:
  /// Each runs `work` on the storage, and answers with what that returns. `stage` joins the next
  /// group commit. The others commit what is staged first, and no reader sees what `change_alone`
  /// does before that is committed too.
  template <class T, class Work>
  void stage(Reply<T> done, Work work);
  template <class T, class Work>
  void change_alone(Reply<T> done, Work work);
  template <class T, class Work>
  void query(Reply<T> done, Work work);

  void configure();
  void maintain();
  void expire_reads();

  Settings settings_;
  std::shared_ptr<StoreWorker> worker_;
  Alarm read_alarm_{*this, [this] { expire_reads(); }};
};

}  // namespace weir
