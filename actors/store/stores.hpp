#pragma once

#include <atomic>
#include <mutex>
#include <set>
#include <string>

#include "actors/runtime/cell.hpp"
#include "actors/runtime/watched.hpp"
#include "messages/protocols/store.hpp"

namespace weir {

class StreamStore;

namespace protocol {

/// The store's actor, for this node's own transport.
class StoreWork {
 public:
  using Work = UniqueFunction<Result<>(StreamStore& store, Timestamp now)>;

  virtual ~StoreWork() = default;
  /// Runs `work` with nothing else staged, and answers once what it has staged is committed.
  virtual void run(Work work, Reply<> done) = 0;
};

class Shipper {
 public:
  virtual ~Shipper() = default;
  /// Answers once another machine has all that the spool has now.
  virtual void confirm(StreamName spool, Reply<> done) = 0;
};

}  // namespace protocol

/// Knows which of a node's two stores has a stream, and what the config says of it. Thread-safe.
class Stores {
 public:
  static constexpr const char* disk_name = "store";
  static constexpr const char* memory_name = "memory_store";

  explicit Stores(Directory& directory)
      : disk_(directory.ref<protocol::Store>(std::string("/") + disk_name)),
        memory_(directory.ref<protocol::Store>(std::string("/") + memory_name)),
        disk_work_(directory.ref<protocol::StoreWork>(std::string("/") + disk_name)),
        memory_work_(directory.ref<protocol::StoreWork>(std::string("/") + memory_name)),
        shipper_(directory.ref<protocol::Shipper>("/cluster/shipper")) {}

  [[nodiscard]] const Ref<protocol::Shipper>& shipper() const { return shipper_; }

  /// Has the store with `stream` run `work(store, now)`, and answers with what that returns.
  template <class T, class Work>
  void run(const StreamName& stream, Reply<T> done, Work work) const {
    const auto outcome = std::make_shared<Result<T>>();
    (&of(stream) == &disk_ ? disk_work_ : memory_work_)
        .tell(
            &protocol::StoreWork::run,
            [outcome, work = std::move(work)](StreamStore& store,
                                              Timestamp now) mutable -> Result<> {
              *outcome = work(store, now);
              return *outcome ? Result<>() : fail(outcome->error());
            },
            converting<void>(std::move(done), [outcome] { return std::move(*outcome); }));
  }

  [[nodiscard]] bool is_replicated(const StreamName& stream) const {
    const std::lock_guard lock(mutex_);
    const auto found = policies_.find(stream.name);
    return found != policies_.end() && found->second.replicated;
  }

  [[nodiscard]] const Ref<protocol::Store>& disk() const { return disk_; }
  [[nodiscard]] const Ref<protocol::Store>& memory() const { return memory_; }

  [[nodiscard]] const Ref<protocol::Store>& of(const StreamName& stream) const {
    const std::lock_guard lock(mutex_);
    return stream.tenant == default_tenant && stream.tier == Tier::local &&
                   in_memory_.contains(stream.name)
               ? memory_
               : disk_;
  }

  [[nodiscard]] uint32_t partitions_of(const StreamName& stream) const {
    const std::lock_guard lock(mutex_);
    const auto found = policies_.find(stream.name);
    return found == policies_.end() ? 1 : found->second.partitions;
  }

  /// The tier of a stream that is the queue of one of this node's pipes.
  [[nodiscard]] std::optional<Tier> queue_tier(const StreamName& stream) const {
    const std::lock_guard lock(mutex_);
    const auto found = policies_.find(stream.name);
    return found == policies_.end() || stream.tenant != default_tenant ? std::nullopt
                                                                       : found->second.queue;
  }

  [[nodiscard]] StreamPolicies policies() const {
    const std::lock_guard lock(mutex_);
    return policies_;
  }

  void configure(std::set<std::string, std::less<>> in_memory, StreamPolicies policies) {
    const std::lock_guard lock(mutex_);
    in_memory_ = std::move(in_memory);
    policies_ = std::move(policies);
  }

  Watched<TenantQuotas> quotas;
  Watched<std::optional<MergedNames>> merged;
  /// The streams that have events on disk, as the store last saw it.
  Watched<std::set<StreamName>> inventory;
  /// Set while the node hands over its data. No user's event is stored then.
  std::atomic<bool> sealed = false;

 private:
  Ref<protocol::Store> disk_;
  Ref<protocol::Store> memory_;
  Ref<protocol::StoreWork> disk_work_;
  Ref<protocol::StoreWork> memory_work_;
  Ref<protocol::Shipper> shipper_;
  mutable std::mutex mutex_;
  std::set<std::string, std::less<>> in_memory_;
  StreamPolicies policies_;
};

}  // namespace weir
