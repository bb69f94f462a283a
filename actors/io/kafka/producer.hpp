#pragma once

#include <list>
#include <set>

#include "actors/io/kafka/connection.hpp"
#include "actors/runtime/actor.hpp"

namespace weir::kafka {

/// An event's producer and number, which are the same each time that it is sent.
using RecordId = std::pair<Id, uint64_t>;

/// What Kafka has taken of one forwarder's deliveries that failed in part, and so come again. Only
/// the producer looks inside.
using Accepted = std::shared_ptr<std::set<RecordId>>;

struct Record {
  std::string topic;
  std::optional<std::string> key;
  std::string value;
  RecordId id;
};

/// The client that pipes share for one cluster.
class Producer final : public Actor {
 public:
  Producer(Context& context, const Properties& properties);
  ~Producer() override;

  /// Answers once all in-sync replicas have every record.
  void produce(std::vector<Record> records, Accepted accepted, Attempt attempt, Reply<> done);

 private:
  struct Job;

  /// What a record's delivery report points to.
  struct RecordState {
    Job* job = nullptr;
    RecordId id;
    bool accepted = false;
  };

  struct Job {
    std::vector<Record> records;  ///< Kept only until they are sent, unless there is just one.
    Accepted accepted;
    Attempt attempt;
    std::set<std::string> topics;
    std::vector<RecordState> states;  ///< Empty until it is sent.
    bool alone = false;               ///< No other job's records may share its batch.
    size_t unanswered = 0;
    Flow flow;
    Result<> outcome;
    Reply<> done;
  };

  static void on_delivery(rd_kafka_t* handle, const rd_kafka_message_t* message, void* opaque);
  void poll();
  void send_waiting();
  void send(Job& job);
  bool finish(Job& job);

  std::list<Job> jobs_;
  Task wake_;
  std::unique_ptr<Connection> connection_;
  rd_kafka_queue_t* reports_;
  std::string cause_;
};

}  // namespace weir::kafka
