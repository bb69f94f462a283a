#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "actors/io/kafka/connection.hpp"
#include "messages/model/stream.hpp"

namespace weir::kafka {

/// A member of a consumer group, whose offsets move only past what has been released.
///
/// A partition is read from the group's offset, or else from its oldest record. "Latest" is the
/// ends that a topic had when it was first seen. Those are checkpoints until the group has offsets.
class Consumer {
 public:
  using Place = std::pair<std::string, int32_t>;
  using Offsets = std::map<Place, int64_t>;

  /// Offsets that Kafka removed before they were read.
  struct Gap {
    Place place;
    int64_t first = 0;
    int64_t end = 0;
  };

  struct Round {
    Offsets offsets;  ///< To release once all else of the round is stored.
    std::vector<Checkpoint> checkpoints;
    std::vector<Gap> gaps;
    std::optional<Error> error;
  };

  Consumer(const Properties& properties, std::vector<std::string> topics, bool from_latest);
  ~Consumer();

  Result<> restore(const std::vector<Checkpoint>& checkpoints);

  /// Gives `take` the records that have arrived, for as long as it returns true. It can block for
  /// some seconds when it starts on a topic or a partition.
  Round poll(const std::function<bool(const rd_kafka_message_t&)>& take);

  /// The library commits them soon, and again if that fails.
  void release(const Offsets& offsets);
  [[nodiscard]] const Offsets& stored() const { return stored_; }

 private:
  using Partitions = std::unique_ptr<rd_kafka_topic_partition_list_t,
                                     decltype(&rd_kafka_topic_partition_list_destroy)>;

  static Partitions list_of(const Offsets& offsets);
  Result<> subscribe(Round& round);
  Result<> note_ends(const std::string& topic, Round& round);
  void on_rebalance(rd_kafka_resp_err_t what, const rd_kafka_topic_partition_list_t& partitions);
  Result<> take_assignment(Round& round);
  void assign(const Offsets& offsets, bool more);
  void note_oldest(const Place& place, int64_t oldest, Round& round);
  void note_emptied(const Offsets& oldest, Round& round);
  [[nodiscard]] int64_t oldest_in(const Place& place) const;
  void forget_start(const Place& place, Round& round);

  std::vector<std::string> topics_;
  bool from_latest_;
  bool subscribed_ = false;
  /// For each topic that has been seen, where its partitions start while the group has no offset.
  std::map<std::string, std::map<std::string, int64_t>> starts_;
  std::optional<Offsets> offered_;  ///< By the group, and not yet taken.
  Offsets next_;                    ///< Of its partitions, as far as known.
  Offsets stored_;
  Connection connection_;  ///< Last, since closing it may call back.
};

}  // namespace weir::kafka
