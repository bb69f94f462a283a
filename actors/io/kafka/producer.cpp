#include "actors/io/kafka/producer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "messages/base/text.hpp"

namespace weir::kafka {
namespace {

/// A delivery that was given up on never comes again to clear its accepted records.
constexpr size_t most_accepted = 1'000'000;

Error error_of(rd_kafka_resp_err_t code, std::string_view topic) {
  constexpr std::array records_faults{RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE,
                                      RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE,
                                      RD_KAFKA_RESP_ERR_INVALID_RECORD};
  // "Corrupt" is also what a compacted topic says to a record without a key, before Kafka 2.4.
  const LikelyCause likely_cause = code == RD_KAFKA_RESP_ERR_INVALID_MSG ? LikelyCause::content
                                   : code == RD_KAFKA_RESP_ERR_UNKNOWN   ? LikelyCause::unknown
                                                                         : LikelyCause::none;
  return {contains(records_faults, code) ? Code::invalid : Code::unavailable,
          fmt::format("Kafka, topic {}: {}", topic, rd_kafka_err2str(code)),
          {.likely_cause = likely_cause}};
}

}  // namespace

Producer::Producer(Context& context, const Properties& properties)
    : Actor(context),
      wake_(callback([this] { poll(); })),
      connection_(std::make_unique<Connection>(RD_KAFKA_PRODUCER, properties, on_delivery)),
      reports_(rd_kafka_queue_get_main(connection_->get())) {
  rd_kafka_queue_cb_event_enable(
      reports_, [](rd_kafka_t*, void* wake) { (*static_cast<Task*>(wake))(); }, &wake_);
  wake_();
}

Producer::~Producer() {
  rd_kafka_queue_cb_event_enable(reports_, nullptr, nullptr);
  rd_kafka_queue_destroy(reports_);
  // Both the purge and the close wait for the library's threads.
  offload([connection = std::move(connection_)] {
    rd_kafka_purge(connection->get(), RD_KAFKA_PURGE_F_QUEUE | RD_KAFKA_PURGE_F_INFLIGHT);
  });
}

void Producer::produce(std::vector<Record> records, Accepted accepted, Attempt attempt,
                       Reply<> done) {
  if (records.empty()) return done({});
  Job& job = jobs_.emplace_back(Job{.records = std::move(records),
                                    .accepted = std::move(accepted),
                                    .attempt = std::move(attempt),
                                    .done = std::move(done)});
  for (const Record& record : job.records) job.topics.insert(record.topic);
  poll();
}

/// Sends each topic's jobs in order. While one that must be alone is out, its topics get no other.
void Producer::send_waiting() {
  std::set<std::string> busy;
  std::set<std::string> closed;
  for (const Job& job : jobs_) {
    if (!job.states.empty())
      (job.alone ? closed : busy).insert(job.topics.begin(), job.topics.end());
  }
  for (Job& job : jobs_) {
    if (!job.states.empty()) continue;
    const bool waits = std::ranges::any_of(job.topics, [&](const std::string& topic) {
      return closed.contains(topic) || (job.alone && busy.contains(topic));
    });
    if (!waits) send(job);
    (waits || job.alone ? closed : busy).insert(job.topics.begin(), job.topics.end());
  }
}

void Producer::send(Job& job) {
  for (const Record& record : job.records)
    job.states.push_back({&job, record.id, job.accepted->contains(record.id)});
  if (job.attempt.abandoned()) job.outcome = fail(Code::interrupted, "an earlier delivery failed");
  for (size_t i = 0; job.outcome && i < job.records.size(); ++i) {
    const Record& record = job.records[i];
    if (job.states[i].accepted) continue;
    const rd_kafka_resp_err_t code = rd_kafka_producev(
        connection_->get(), RD_KAFKA_VTYPE_TOPIC, record.topic.c_str(), RD_KAFKA_VTYPE_VALUE,
        record.value.data(), record.value.size(), RD_KAFKA_VTYPE_KEY,
        record.key ? record.key->data() : nullptr, record.key ? record.key->size() : size_t{0},
        RD_KAFKA_VTYPE_MSGFLAGS, RD_KAFKA_MSG_F_COPY, RD_KAFKA_VTYPE_OPAQUE, &job.states[i],
        RD_KAFKA_VTYPE_END);
    if (code != RD_KAFKA_RESP_ERR_NO_ERROR) {
      job.outcome = fail(error_of(code, record.topic));
      break;
    }
    ++job.unanswered;
    job.flow += {1, record.value.size()};
  }
  if (job.records.size() > 1) job.records = std::vector<Record>();
  probe().took(job.flow);
  if (job.unanswered == 0) wake_();
}

void Producer::on_delivery(rd_kafka_t* /*handle*/, const rd_kafka_message_t* message,
                           void* /*opaque*/) {
  RecordState& state = *static_cast<RecordState*>(message->_private);
  Job& job = *state.job;
  --job.unanswered;
  state.accepted = message->err == RD_KAFKA_RESP_ERR_NO_ERROR;
  if (job.outcome && !state.accepted)
    job.outcome = fail(error_of(message->err, rd_kafka_topic_name(message->rkt)));
}

/// False while there is more to do for it.
bool Producer::finish(Job& job) {
  if (job.states.empty() || job.unanswered > 0) return false;
  // Kafka refuses whole batches, so the fault may have been another sender's record's.
  if (!job.outcome && job.outcome.error().code == Code::invalid && job.records.size() == 1 &&
      !std::exchange(job.alone, true)) {
    job.states.clear();
    job.outcome = {};
    job.flow = {};
    return false;
  }
  if (job.accepted->size() > most_accepted) job.accepted->clear();
  for (const RecordState& state : job.states) {
    if (job.outcome) job.accepted->erase(state.id);
    if (!job.outcome && state.accepted) job.accepted->insert(state.id);
  }
  probe().unstuck();
  if (job.outcome) {
    probe().passed(job.flow);
    cause_.clear();
  } else if (!cause_.empty() && job.outcome.error().remedy() == Remedy::retry) {
    job.outcome.error().message += "; " + cause_;
  }
  job.done(job.outcome);
  return true;
}

void Producer::poll() {
  while (rd_kafka_poll(connection_->get(), 0) > 0) {
  }
  if (const auto error = connection_->take_error()) {
    // Only a new producer can go on after this.
    if (error->remedy() == Remedy::fatal) throw std::runtime_error(error->message);
    cause_ = error->message;
    jobs_.empty() ? probe().error(*error) : probe().stuck(*error);
  }
  jobs_.remove_if([&](Job& job) { return finish(job); });
  send_waiting();
}

}  // namespace weir::kafka
