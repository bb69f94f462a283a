#pragma once

#include <atomic>
#include <map>
#include <mutex>
#include <set>
#include <span>

#include "actors/ingest/authorizer.hpp"
#include "actors/ingest/worker_pool.hpp"
#include "actors/runtime/cluster_view.hpp"
#include "actors/store/stores.hpp"
#include "messages/model/request_events.hpp"
#include "messages/protocols/replication.hpp"

namespace weir {

/// Each tenant's use of its rate quota, through all ports of a node.
struct TenantRates {
  struct Bucket {
    double bytes = 0;
    Instant filled_at;
  };

  std::mutex mutex;
  std::map<std::string, Bucket> buckets;
};

/// What all the ports of a node share in taking events. Thread-safe.
struct Ingest {
  /// The tier in which events for `stream` are first stored on this node.
  [[nodiscard]] StreamName entrance(StreamName stream) const;

  Authorizer::Node identity;
  ClusterView cluster;
  std::shared_ptr<Stores> stores;
  Ref<protocol::Shipper> shipper;
  std::shared_ptr<std::atomic<int64_t>> requests_in_flight;
  std::shared_ptr<const WorkerPool> workers;
  std::shared_ptr<TenantRates> rates = std::make_shared<TenantRates>();
};

/// A pipe that listens, or a stream that is published to.
struct IngestTarget {
  Ref<protocol::Receiver> receiver;
  Credit memory;     ///< A window of its own, so that one that waits keeps no other out.
  StreamName queue;  ///< A pipe's.
};

using TargetPtr = std::shared_ptr<const IngestTarget>;
using Targets = std::vector<TargetPtr>;

/// One port's way into the node. It checks who may write where, holds requests to the tenants'
/// rates and the node's memory, and hands their events to receivers. Thread-safe, and its replies
/// are answered on any thread.
class Ingress : public std::enable_shared_from_this<Ingress> {
 public:
  struct Client {
    Credential credential;
    std::string host;
    std::string peer;
  };

  struct Write {
    TargetPtr target;
    StreamName stream;  ///< Without its tier. It need not be the pipe's queue.
    std::vector<PayloadPtr> events;
  };

  /// Those of a server that is sent requests.
  struct Rules {
    std::shared_ptr<const Authorizer> authorizer;  ///< Needed by `admit` and `store`.
    uint64_t max_event_bytes = 0;
    uint64_t max_request_bytes = 0;
  };

  /// It counts on the probe at `path`.
  Ingress(Ingest node, Runtime& runtime, const std::string& path, Rules rules)
      : node_(std::move(node)),
        runtime_(runtime),
        cell_(runtime.directory().at(path)),
        rules_(std::move(rules)) {}

  [[nodiscard]] const Ingest& node() const { return node_; }
  [[nodiscard]] Runtime& runtime() const { return runtime_; }
  [[nodiscard]] Probe& probe() const { return cell_->probe(); }
  [[nodiscard]] const Rules& rules() const { return rules_; }
  [[nodiscard]] RequestEvents new_events() const;

  /// Where the events go, if there is room: a tenant's to its own streams of the queues' names.
  [[nodiscard]] Result<std::vector<Write>> admit(const Client& client,
                                                 const Targets& targets) const;
  /// Whether it takes another request for these now.
  [[nodiscard]] Result<> check_room(std::span<const TargetPtr> targets) const;
  /// Counts bytes against a tenant's rate on this node. `Code::full` while it is over.
  [[nodiscard]] Result<> spend(const std::string& tenant, uint64_t bytes) const;
  /// Memory for what a call keeps between its messages.
  [[nodiscard]] Result<Credit::Grant> hold(uint64_t bytes) const;

  /// Routes a request's events, holds them to the quotas, and submits them.
  void store(const Client& client, const Targets& targets, RequestEvents& events, Reply<> done);
  /// Answers once all are stored. The same `peer` keeps to the same partitions.
  void submit(std::vector<Write> writes, std::string_view peer, Reply<> done);
  /// For events that are numbered, and whose `stream` is an entrance.
  void submit(const IngestTarget& target, Submission submission, Flow flow, Attempt attempt,
              Reply<> done);

  void note_refusal(const std::string& peer, const Error& cause) const;

  /// From now on it has no room.
  void stop() { stopping_ = true; }
  [[nodiscard]] bool is_busy() const { return unanswered_ > 0; }

 private:
  using Partition = std::tuple<const IngestTarget*, StreamName, uint64_t>;

  [[nodiscard]] Partition partition_of(const Write& write, uint64_t connection) const;
  /// `done`, made to count the request and keep its memory until it is answered.
  Reply<> track(Flow flow, std::vector<Credit::Grant> grants, Reply<> done);
  void send(std::vector<Write> writes, uint64_t connection, Reply<> done);

  const Ingest node_;
  Runtime& runtime_;
  std::shared_ptr<Cell> cell_;
  const Rules rules_;
  Credit held_ = runtime_.memory().intake.window(runtime_.memory().intake.limit() / 2);
  std::atomic<bool> stopping_ = false;
  std::atomic<size_t> unanswered_ = 0;
  std::mutex mutex_;
  Flow in_flight_;
  std::set<Partition> refusing_;
};

using IngressPtr = std::shared_ptr<Ingress>;

}  // namespace weir
