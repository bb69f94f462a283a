#pragma once

#include <list>

#include "actors/pipe/cursor_reader.hpp"
#include "actors/store/stream_access.hpp"
#include "messages/base/backoff.hpp"
#include "messages/protocols/replication.hpp"

namespace weir {

/// Sends each spool to the node that is to hold it, batch by batch as stored. The batches keep
/// their producers' numbers, so that node stores none twice. If that node is then lost, all that is
/// still here of what it was sent is sent again.
class Shipper final : public Actor, public protocol::Shipper {
 public:
  Shipper(Context& context, StreamAccess access, Watched<const std::optional<MergedNames>> merged)
      : Actor(context), access_(std::move(access)), merged_(std::move(merged)) {}

  /// Lets other shippers ask how far this node's logs are merged.
  static void serve(const CallServer& server, std::shared_ptr<Stores> stores, std::string own_id);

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

  /// The first events of a spool's partition that one data directory was sent.
  struct Consignment {
    StreamName spool;
    std::string node;
    std::string id;
    Position first;

    friend auto fields(Consignment& it) { return std::tie(it.spool, it.node, it.id, it.first); }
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
    std::vector<Parcel> postponed;
    /// The nodes that may have events of it that are not merged, with their data directories' ids.
    std::map<std::string, std::string> custodians;
    bool releasing = false;
  };

  void review();
  void settle_confirmations();

  // In shipper_consignments.cpp.
  void load_consignments(Reply<> done);
  void note_consignment(const StreamName& spool, const std::string& node, const Parcel& parcel);
  void keep(const std::string& key, const std::optional<Consignment>& consignment);
  void review_consignments();
  // In shipper_second_copies.cpp.
  struct Milestone;

  void release_second_copy(const StreamName& spool);
  void await_merge_of_sent(const StreamName& spool);
  void end_release(const StreamName& spool, bool again);
  void send_unmerged_again(const StreamName& spool);
  void await_merge(const std::shared_ptr<Milestone>& milestone);
  void on_custody(const std::shared_ptr<Milestone>& milestone, const Result<Located>& found);

  [[nodiscard]] std::string destination(const StreamName& spool, const std::string& current) const;
  void ship(const StreamName& spool, Parcel parcel);
  void note_outcome(const std::string& node, const Result<>& outcome);
  [[nodiscard]] std::set<std::string> unreachable() const;
  [[nodiscard]] Flow in_flight() const;

  StreamAccess access_;
  Watched<const std::optional<MergedNames>> merged_;
  std::map<StreamName, Route> routes_;
  bool loaded_ = false;
  std::map<std::string, Consignment> consignments_;
  Alarm alarm_{*this, [this] { settle_confirmations(); }};
  std::map<std::string, Outage> failing_;
  Backoff backoff_ = Backoff::between_actors();
};

}  // namespace weir
