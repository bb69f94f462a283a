#pragma once

#include <map>

#include "actors/runtime/outbox.hpp"
#include "actors/transform/filter.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

/// Stands between a gatherer and its queue, and runs the parsers and filters that have a memory or
/// make more events. They must see each event once, so it seals each batch once and keeps it until
/// it is stored. What the parsers hold, and how far it has come, commit with the batches.
class Assembler final : public Actor, public protocol::Queue {
 public:
  struct Settings {
    FilterChainFactory filters;
    std::string pipe;
    std::string version;  ///< A hash of the parsers' options. State saved under another is dropped.
    Ref<protocol::Queue> queue;
    std::function<StreamName(StreamName)> entrance;  ///< As `Ingest::entrance`.
  };

  Assembler(Context& context, Settings settings);

  void boot(Reply<> done) override;
  void drain(Instant deadline, Reply<> done) override;

  void append(Append request, Attempt attempt, Reply<> done) override;
  void checkpoints(std::string prefix, Reply<std::vector<Checkpoint>> done) override;

 private:
  struct Sealed {
    Append request;
    Reply<> done;
  };

  struct Seen {
    Id producer;
    uint64_t next_sequence = 0;

    friend auto fields(Seen& it) { return std::tie(it.producer, it.next_sequence); }
  };

  /// The requests on their way to a stream other than the queue.
  struct SideStream {
    Attempt attempt;
    size_t unanswered = 0;
  };

  bool note_if_new(const Batch& batch);
  void store(const FilterChain::Filtered& filtered, std::vector<Checkpoint> checkpoints,
             Reply<> done);
  void store_elsewhere(const Append& request, Reply<> done);
  /// With what the filters have routed, which stays with the stream's tenant.
  Append seal(const StreamName& stream, const FilterChain::Filtered& filtered);
  Append seal(const StreamName& stream, const PayloadPtr& events, uint32_t removed);
  void age(Duration time);

  Settings settings_;
  std::string prefix_ = settings_.pipe + "/parser/";
  FilterChain filters_;
  std::optional<std::vector<Task>> postponed_{std::in_place};  ///< Until its state is restored.
  std::vector<Checkpoint> outdated_;
  std::vector<Seen> seen_;  ///< The latest producer last.
  Id producer_ = runtime().random().id();
  std::map<StreamName, uint64_t> next_sequences_;
  std::map<std::string, FilterChain> tenant_filters_;  ///< Tenants share no filter's memory.
  std::map<StreamName, SideStream> side_streams_;
  uint64_t partition_key_ = 0;
  bool progressed_ = false;  ///< Whether a batch has been stored since the last tick.
  Outbox<Sealed> outbox_;
  Alarm alarm_;
};

}  // namespace weir
