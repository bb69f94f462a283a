#pragma once

#include <map>

#include "actors/ingest/batch_sealer.hpp"
#include "actors/ingest/group_commit.hpp"
#include "actors/ingest/ingress.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

/// Turns submissions into batches and stores them. A pipe that listens has one, and so has the RPC
/// port. The store's answer goes straight to the submitter, so a crash here fails only what has not
/// been sent on.
class Receiver final : public Actor, public protocol::Receiver {
 public:
  struct Settings {
    FilterChainFactory filters;
    std::function<void(Append, Attempt, Reply<>)> append;
    Ref<protocol::Shipper> shipper;
    std::shared_ptr<const WorkerPool> workers;
  };

  Receiver(Context& context, Settings settings) : Actor(context), settings_(std::move(settings)) {}

  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override;

  void submit(Submission submission, Attempt attempt, Reply<> done) override;

 private:
  using Key = std::pair<StreamName, uint64_t>;  ///< A stream and a partition.

  GroupCommit& commit_of(const Key& key);
  void advance(const Key& key);
  void seal(const Key& key, const CommitGroupPtr& group);
  void send(const Key& key, const CommitGroupPtr& group, const Attempt& attempt);

  Settings settings_;
  std::shared_ptr<BatchSealer> sealer_ = std::make_shared<BatchSealer>(settings_.filters, *this);
  std::map<Key, GroupCommit> commits_;
  uint64_t last_connection_ = 0;
  uint64_t submissions_ = 0;
  uint64_t groups_ = 0;
  bool draining_ = false;
};

/// A pipe's receiver, which stores in `queue`.
ActorSpec receiver_spec(const Ingest& node, FilterChainFactory filters, Ref<protocol::Queue> queue);

/// `/ingest`, with the RPC port's receiver and the workers.
ActorSpec ingest_spec(const Ingest& node);

}  // namespace weir
