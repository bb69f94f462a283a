#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/ingest/batch_sealer.hpp"
#include "actors/runtime/outbox.hpp"
#include "actors/runtime/supervisor.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

/// Something that a fetcher polls. It starts from its checkpoints, which are committed with the
/// events that they cover, so that a crash neither repeats nor skips any.
class Source {
 public:
  struct Harvest {
    PayloadPtr events;  ///< Null if there are only checkpoints, or nothing.
    uint64_t partition_key = 0;
    std::vector<Checkpoint> checkpoints;
    bool more = false;  ///< Whether to fetch again at once.
    std::optional<Error> problem;
    uint64_t skipped = 0;  ///< Lines that it could not read.
    std::vector<Error> complaints;
    std::string note;  ///< Of a loss. It stays in `status` until the next.
    std::function<void()> on_stored;
  };

  virtual ~Source() = default;
  /// After a failure nothing is fetched, and it is called again.
  virtual Result<> restore(const std::vector<Checkpoint>& /*checkpoints*/) { return {}; }

  /// Returns about one batch at most. It may block on a disk.
  virtual Harvest fetch(Instant now, Timestamp wall) = 0;

  [[nodiscard]] virtual Details inspect() const = 0;
};

/// Polls a source for as long as it has credit.
class Fetcher final : public Actor {
 public:
  struct Settings {
    std::function<std::unique_ptr<Source>()> make_source;
    Duration interval{};
    std::string checkpoint_prefix;  ///< Keeps apart the pipes that share a queue.
    FilterChainFactory filters;
    Ref<protocol::Queue> queue;
    /// Whether the node is ready only after the source's first look, which tells old from new.
    bool awaited = true;
  };

  Fetcher(Context& context, Settings settings);

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;
  [[nodiscard]] Details inspect() const override { return source_->inspect(); }

 private:
  struct Sealed {
    Append request;
    Credit::Grant grant;
    std::function<void()> on_stored;
  };

  void restore(Reply<> done);
  void fetch();
  void store(Source::Harvest harvest);

  Settings settings_;
  std::unique_ptr<Source> source_;
  BatchSealer sealer_;
  Credit credit_;
  Id producer_;
  uint64_t next_sequence_ = 0;
  uint64_t unstored_events_ = 0;
  Outbox<Sealed> outbox_;
  Alarm alarm_{*this, [this] { fetch(); }};
  Backoff backoff_ = Backoff::between_actors();
  bool waiting_for_credit_ = false;
  bool source_stuck_ = false;
  bool draining_ = false;
};

/// The gatherer that runs a `Fetcher`. It has a thread of its own, since a source may block.
ActorSpec fetcher_spec(const Fetcher::Settings& settings, std::string fingerprint = {});

}  // namespace weir
