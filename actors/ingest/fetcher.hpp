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
/// events that they cover, so that a crash neither repeats nor skips any. It lives on the pool: all
/// its methods may block, and run one at a time.
class Source {
 public:
  struct Fetched {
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

  /// Returns about one batch at most.
  virtual Fetched fetch(Instant now, Timestamp wall) = 0;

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
  ~Fetcher() override;

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;
  void describe(Reply<Details> done) const override;

 private:
  struct Sealed {
    Append request;
    Credit::Grant grant;
    std::function<void()> on_stored;
  };

  /// Making it may block too, so the first job that needs it does.
  struct LazySource {
    std::function<std::unique_ptr<Source>()> make;
    std::unique_ptr<Source> source;
  };

  /// Has the pool call `work` with the source, and the actor `then` with what that returns.
  template <class Work, class Handler>
  void with_source(Work work, Handler then) const;

  void restore(Reply<> done);
  void on_restored(const Result<>& restored, Reply<> done);
  void fetch(Reply<> done = {});
  void on_fetched(Source::Fetched fetched);
  void store(Source::Fetched fetched);

  Settings settings_;
  std::shared_ptr<LazySource> source_;
  BatchSealer sealer_;
  Credit credit_;
  Id producer_;
  uint64_t next_sequence_ = 0;
  uint64_t unstored_events_ = 0;
  Outbox<Sealed> outbox_;
  Alarm alarm_{*this, [this] { fetch(); }};
  Backoff backoff_ = Backoff::between_actors();
  bool waiting_for_credit_ = false;
  bool fetching_ = false;
  bool source_stuck_ = false;
  bool draining_ = false;
};

/// The gatherer that runs a `Fetcher`.
ActorSpec fetcher_spec(const Fetcher::Settings& settings, std::string fingerprint = {});

}  // namespace weir
