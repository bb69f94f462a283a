#include "actors/io/kafka/consumer.hpp"

#include <span>

#include "messages/base/text.hpp"
#include "messages/protocols/packing.hpp"

namespace weir::kafka {
namespace {

constexpr int patience_ms = 3000;

Result<> outcome_of(rd_kafka_resp_err_t code, std::string_view action) {
  if (code == RD_KAFKA_RESP_ERR_NO_ERROR) return {};
  return fail(Code::unavailable, "Kafka: cannot {}: {}", action, rd_kafka_err2str(code));
}

std::span<const rd_kafka_topic_partition_t> items_of(const rd_kafka_topic_partition_list_t& list) {
  return {list.elems, static_cast<size_t>(list.cnt)};
}

}  // namespace

Consumer::Consumer(const Properties& properties, std::vector<std::string> topics, bool from_latest)
    : topics_(std::move(topics)),
      from_latest_(from_latest),
      connection_(RD_KAFKA_CONSUMER, properties, nullptr,
                  std::bind_front(&Consumer::on_rebalance, this)) {
  rd_kafka_poll_set_consumer(connection_.get());
}

/// Commits, and leaves the group so that others take over at once. That is not worth a long wait.
Consumer::~Consumer() {
  const std::unique_ptr<rd_kafka_queue_t, decltype(&rd_kafka_queue_destroy)> queue(
      rd_kafka_queue_new(connection_.get()), rd_kafka_queue_destroy);
  rd_kafka_error_destroy(rd_kafka_consumer_close_queue(connection_.get(), queue.get()));
  for (int tries = 0; tries < 50 && rd_kafka_consumer_closed(connection_.get()) == 0; ++tries) {
    if (std::exchange(offered_, {})) assign({}, true);
    rd_kafka_queue_poll_callback(queue.get(), 10);
  }
}

Consumer::Partitions Consumer::list_of(const Offsets& offsets) {
  Partitions list(rd_kafka_topic_partition_list_new(0), rd_kafka_topic_partition_list_destroy);
  for (const auto& [place, offset] : offsets)
    rd_kafka_topic_partition_list_add(list.get(), place.first.c_str(), place.second)->offset =
        offset;
  return list;
}

Result<> Consumer::restore(const std::vector<Checkpoint>& checkpoints) {
  for (const Checkpoint& checkpoint : checkpoints) {
    const auto starts = unpack<std::map<std::string, int64_t>>(checkpoint.value.value_or(""));
    if (!starts)
      return fail(Code::damaged, "the stored start of " + quote(checkpoint.key) + " is damaged");
    starts_[checkpoint.key] = *starts;
  }
  return {};
}

Result<> Consumer::subscribe(Round& round) {
  Offsets topics;
  for (const std::string& topic : topics_) {
    if (from_latest_ && !starts_.contains(topic)) WEIR_TRY(note_ends(topic, round));
    topics[{topic, RD_KAFKA_PARTITION_UA}] = RD_KAFKA_OFFSET_INVALID;
  }
  WEIR_TRY(outcome_of(rd_kafka_subscribe(connection_.get(), list_of(topics).get()), "subscribe"));
  subscribed_ = true;
  return {};
}

/// All of a topic or a partition that is made later is new.
Result<> Consumer::note_ends(const std::string& topic, Round& round) {
  const std::string action = "find the end of " + topic;
  const std::unique_ptr<rd_kafka_topic_t, decltype(&rd_kafka_topic_destroy)> handle(
      rd_kafka_topic_new(connection_.get(), topic.c_str(), nullptr), rd_kafka_topic_destroy);
  if (!handle) return outcome_of(rd_kafka_last_error(), action);
  const rd_kafka_metadata_t* found = nullptr;
  WEIR_TRY(outcome_of(rd_kafka_metadata(connection_.get(), 0, handle.get(), &found, patience_ms),
                      action));
  const std::unique_ptr<const rd_kafka_metadata_t, decltype(&rd_kafka_metadata_destroy)> metadata(
      found, rd_kafka_metadata_destroy);
  std::map<std::string, int64_t> ends;
  for (const auto& facts : std::span(metadata->topics, static_cast<size_t>(metadata->topic_cnt))) {
    if (facts.err != RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART)
      WEIR_TRY(outcome_of(facts.err, action));
    for (int32_t partition = 0; partition < facts.partition_cnt; ++partition) {
      int64_t oldest = 0;
      WEIR_TRY(outcome_of(
          rd_kafka_query_watermark_offsets(connection_.get(), topic.c_str(), partition, &oldest,
                                           &ends[std::to_string(partition)], patience_ms),
          action));
    }
  }
  round.checkpoints.push_back({topic, pack(starts_[topic] = std::move(ends))});
  return {};
}

void Consumer::forget_start(const Place& place, Round& round) {
  const auto topic = starts_.find(place.first);
  if (topic != starts_.end() && topic->second.erase(std::to_string(place.second)) > 0)
    round.checkpoints.push_back({topic->first, pack(topic->second)});
}

void Consumer::on_rebalance(rd_kafka_resp_err_t what,
                            const rd_kafka_topic_partition_list_t& partitions) {
  Offsets places;
  for (const auto& partition : items_of(partitions))
    places[{partition.topic, partition.partition}] = RD_KAFKA_OFFSET_INVALID;
  if (what == RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS) {
    offered_ = std::move(places);
    return;
  }
  offered_.reset();
  for (const auto& [place, offset] : places) next_.erase(place);
  assign(places, false);
}

/// Adds these to its partitions, or gives them up.
void Consumer::assign(const Offsets& offsets, bool more) {
  rd_kafka_t* handle = connection_.get();
  const Partitions list = list_of(offsets);
  const char* protocol = rd_kafka_rebalance_protocol(handle);
  if (protocol != nullptr && std::string_view(protocol) == "COOPERATIVE") {
    rd_kafka_error_destroy(
        (more ? rd_kafka_incremental_assign : rd_kafka_incremental_unassign)(handle, list.get()));
  } else {
    rd_kafka_assign(handle, more ? list.get() : nullptr);
  }
}

Result<> Consumer::take_assignment(Round& round) {
  const Partitions committed = list_of(offered_.value());
  const std::string_view action = "read the group's offsets";
  if (committed->cnt > 0)
    WEIR_TRY(
        outcome_of(rd_kafka_committed(connection_.get(), committed.get(), patience_ms), action));
  Offsets offsets;
  Offsets first;
  for (const auto& partition : items_of(*committed)) {
    WEIR_TRY(outcome_of(partition.err, action));
    const Place place(partition.topic, partition.partition);
    if (partition.offset >= 0) forget_start(place, round);
    int64_t& offset = offsets[place] =
        partition.offset >= 0 ? partition.offset : RD_KAFKA_OFFSET_BEGINNING;
    const std::string number = std::to_string(place.second);
    if (const auto topic = starts_.find(place.first);
        topic != starts_.end() && topic->second.contains(number))
      offset = first[place] = topic->second.at(number);
    if (offset >= 0) next_[place] = offset;
  }
  // For the group's other members, which may have first seen the topic later.
  if (!first.empty()) rd_kafka_commit(connection_.get(), list_of(first).get(), 1);
  offered_.reset();
  assign(offsets, true);
  return {};
}

/// As the last fetch had it.
int64_t Consumer::oldest_in(const Place& place) const {
  int64_t oldest = RD_KAFKA_OFFSET_INVALID;
  int64_t end = 0;
  rd_kafka_get_watermark_offsets(connection_.get(), place.first.c_str(), place.second, &oldest,
                                 &end);
  return oldest;
}

void Consumer::note_oldest(const Place& place, int64_t oldest, Round& round) {
  const auto next = next_.find(place);
  if (next == next_.end() || next->second >= oldest) return;
  round.gaps.push_back({place, next->second, oldest});
  round.offsets[place] = next->second = oldest;
}

Consumer::Round Consumer::poll(const std::function<bool(const rd_kafka_message_t&)>& take) {
  Round round;
  const Result<> ready = !subscribed_ ? subscribe(round)
                         : offered_   ? take_assignment(round)
                                      : Result<>();
  if (!ready) round.error = ready.error();
  // Asked first, so that all records that were fetched before have been seen if none is left.
  Offsets oldest;
  for (const auto& [place, next] : next_) oldest[place] = oldest_in(place);
  for (bool more = true; more;) {
    const std::unique_ptr<rd_kafka_message_t, decltype(&rd_kafka_message_destroy)> message(
        rd_kafka_consumer_poll(connection_.get(), 0), rd_kafka_message_destroy);
    if (!message) {
      if (round.offsets.empty()) note_emptied(oldest, round);
      break;
    }
    if (message->err != RD_KAFKA_RESP_ERR_NO_ERROR) {
      round.error =
          Error{Code::unavailable, "Kafka: " + printable(rd_kafka_message_errstr(message.get()))};
      continue;
    }
    const Place place(rd_kafka_topic_name(message->rkt), message->partition);
    int64_t& next = next_.try_emplace(place, message->offset).first->second;
    // Compaction and transactions leave gaps too, but not before the oldest record.
    if (next < message->offset)
      note_oldest(place, std::min(oldest_in(place), message->offset), round);
    round.offsets[place] = next = message->offset + 1;
    more = take(*message);
  }
  for (const auto& [place, offset] : round.offsets) forget_start(place, round);
  if (const auto reported = connection_.take_error()) round.error = reported;
  return round;
}

/// For partitions in which no record follows those that expired.
void Consumer::note_emptied(const Offsets& oldest, Round& round) {
  for (const auto& [place, offset] : oldest) {
    if (!next_.contains(place) || next_.at(place) >= offset) continue;
    // The library has passed the marks that end transactions, which are no records.
    const Partitions position = list_of({{place, RD_KAFKA_OFFSET_INVALID}});
    rd_kafka_position(connection_.get(), position.get());
    next_.at(place) = std::max(next_.at(place), position->elems->offset);
    note_oldest(place, offset, round);
  }
}

void Consumer::release(const Offsets& offsets) {
  if (offsets.empty()) return;
  for (const auto& [place, offset] : offsets) stored_[place] = offset;
  rd_kafka_offsets_store(connection_.get(), list_of(offsets).get());
}

}  // namespace weir::kafka
