#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "actors/pipe/cursor_reader.hpp"
#include "actors/pipe/source_readers.hpp"

namespace weir {

/// A pipe's end of its stream. It passes the gatherer's batches to the store, and feeds each
/// sender's lanes from that sender's cursors, so that no sender waits for another.
class QueueActor final : public Actor, public protocol::Queue {
 public:
  struct Sender {
    std::string cursor;
    CursorMode mode = CursorMode::hold;
    Start start;
    uint64_t window_bytes = 0;
    bool reads_ahead = false;  ///< As in `Feed::Settings`.
    bool reserves = false;     ///< See `protocol::Reservations`.
    std::vector<Ref<protocol::Stage>> lanes;
    std::string tenant;  ///< Empty for the pipe's own queue.
    bool marks_tenant = false;
  };

  /// A sender that also gets each tenant's stream of the queue's name.
  struct TenantSender {
    Sender sender;
    std::set<std::string> except;  ///< Tenants.
  };

  struct Settings {
    Ref<protocol::LocalStreams> store;
    StreamName stream;
    StreamAccess access;
    /// Set if others write the stream, so that nothing is appended here and it may be anywhere.
    std::string reading_pipe;
    std::optional<Tier> tier;
    std::vector<Sender> senders;
    std::string pipe;
    std::vector<TenantSender> tenant_senders;
    uint32_t apm_copies = 0;  ///< Both as in `PipeConfig`.
    bool follows_primary = false;
  };

  QueueActor(Context& context, Settings settings)
      : Actor(context), settings_(std::move(settings)) {}

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  void append(Append request, Attempt attempt, Reply<> done) override;
  void checkpoints(std::string prefix, Reply<std::vector<Checkpoint>> done) override;

 private:
  /// One tenant's stream, which may be on any node.
  struct TenantStream {
    std::vector<Sender> senders;
    std::optional<SourceReaders> readers;
  };

  Sender* next_late_sender();
  /// When the sender first ran, which is now unless that is stored.
  void find_first_run(const std::string& cursor, Reply<Timestamp> done) const;
  void start_readers(Reply<> done);
  void find_tenants();
  void add_tenant(const std::string& tenant);
  [[nodiscard]] std::vector<const SourceReaders*> all_readers() const;
  void add_readers(const std::vector<Sender>& senders, SourceReaders::Readers& readers,
                   const SourceReaders::Place& place, const std::string& suffix,
                   const CursorReader::BeforeOpening& before_opening, const Gather<>& opened);
  void report_backlog() const;
  void push(const Sender& sender, PendingBatch pending);

  Settings settings_;
  SourceReaders readers_{
      *this,
      {settings_.access, settings_.stream, settings_.reading_pipe, settings_.tier,
       settings_.apm_copies, settings_.follows_primary},
      std::bind_front(&QueueActor::add_readers, this, std::cref(settings_.senders))};
  std::map<std::string, TenantStream> tenants_;
  Timestamp first_ran_ = runtime().wall();
  bool draining_ = false;
};

}  // namespace weir
