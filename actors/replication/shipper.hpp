#pragma once

#include <list>

#include "actors/pipe/cursor_reader.hpp"
#include "actors/replication/second_copy.hpp"
#include "actors/replication/shipments.hpp"
#include "actors/store/stream_access.hpp"
#include "messages/protocols/replication.hpp"

namespace weir {

/// Sends each spool to the node that is to hold it, batch by batch as stored. The batches keep
/// their producers' numbers, so that node stores none twice. If that node is then lost, all that is
/// still here of what it was sent is sent again.
class Shipper final : public Actor, public protocol::Shipper {
 public:
  Shipper(Context& context, StreamAccess access, Watched<const std::optional<MergedNames>> merged)
      : Actor(context), access_(std::move(access)), merged_(std::move(merged)) {}

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  /// Where each spool goes now, if it has been sent on.
  [[nodiscard]] std::map<StreamName, std::string> destinations() const;

  void confirm(StreamName spool, Reply<> done) override;

 private:
  struct Confirmation {
    std::vector<Position> tails;
    Instant deadline;
    Reply<> done;
  };

  /// When a node began to fail, and when it last did.
  struct Outage {
    Instant since;
    Instant last;
  };

  struct Route {
    std::map<uint32_t, uint64_t> stored;  ///< By partition: how far another node has it.
    std::list<Confirmation> confirmations;
    std::unique_ptr<CursorReader> reader;
    std::string destination;
    size_t unanswered = 0;
    std::vector<PendingBatch> postponed;
    std::optional<SecondCopy> second_copy;  ///< Made with the reader.
  };

  void review();
  void settle_confirmations();

  [[nodiscard]] std::string destination(const StreamName& spool, const std::string& current) const;
  void ship(const StreamName& spool, PendingBatch pending);
  void note_outcome(const std::string& node, const Result<>& outcome);
  [[nodiscard]] Flow in_flight() const;

  StreamAccess access_;
  Watched<const std::optional<MergedNames>> merged_;
  std::map<StreamName, Route> routes_;
  Shipments shipments_{*this, access_.cluster, access_.stores->disk(), [this] { review(); }};
  Alarm alarm_{*this, [this] { settle_confirmations(); }};
  std::map<std::string, Outage> failing_;
};

}  // namespace weir
