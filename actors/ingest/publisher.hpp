#pragma once

#include <map>
#include <optional>

#include "actors/ingest/ingress.hpp"

namespace weir {

/// One producer's calls for one stream. Once a call has failed all later ones do, so none overtakes
/// it. It is used on one thread, and answers on any.
class Publisher {
 public:
  /// Without a producer it numbers the events itself.
  Publisher(IngressPtr ingress, TargetPtr target, StreamName entrance, std::optional<Id> producer);

  [[nodiscard]] const StreamName& stream() const { return stream_; }

  /// `frame` is `events` as the client compressed them, if that is worth keeping.
  void publish(uint64_t first_sequence, PayloadPtr events, std::string_view frame, Reply<> done);

 private:
  /// What outlives it, for the calls that are on their way.
  struct Shared {
    /// Keeps the first error, and returns that.
    Result<> settle(Result<> outcome);

    TargetPtr target;
    Attempt attempt;
    std::mutex mutex;
    Result<> first_error;
  };

  Result<> admit(uint64_t bytes);

  IngressPtr ingress_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  StreamName stream_;
  Id producer_;
  std::optional<uint64_t> next_sequence_;  ///< If it numbers the events.
  /// What the stream's entrance was last checked against. A new config changes the profile.
  std::pair<std::shared_ptr<const Topology>, std::shared_ptr<const Profile>> basis_;
};

/// Opens publishers that write through the receiver `/ingest/rpc`. Thread-safe.
class Publishers {
 public:
  Publishers(Ingest node, Runtime& runtime)
      : ingress_(std::make_shared<Ingress>(std::move(node), runtime, "rpc", Ingress::Rules())) {}

  /// Counts the events that are acknowledged, and the port's errors.
  [[nodiscard]] Probe& probe() const { return ingress_->probe(); }

  Publisher open(const StreamName& stream, std::optional<Id> producer);

 private:
  IngressPtr ingress_;
  std::mutex mutex_;
  /// The publishers of one stream share its window of memory.
  std::map<StreamName, std::weak_ptr<const IngestTarget>> targets_;
  size_t prune_at_ = 0;
};

}  // namespace weir
