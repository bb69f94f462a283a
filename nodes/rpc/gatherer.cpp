#include "nodes/rpc/gatherer.hpp"

#include <array>

#include "messages/codecs/batch.hpp"
#include "messages/codecs/capnp/rpc.hpp"

namespace weir::rpc {
namespace {

constexpr size_t most_calls_gathered = 4096;
constexpr uint64_t call_overhead_bytes = 1 * kib;

void refuse_call(Gatherer::Call& call, const Error& error) {
  if (!call.publisher->broken) call.publisher->broken = error;
  call.done(fail(*call.publisher->broken));
}

}  // namespace

void Gatherer::publish(Call call) {
  if (call.publisher->broken) return refuse_call(call, {});
  const PublisherState& publisher = *call.publisher;
  const Key key{publisher.stream, publisher.producer.low % stores_.partitions_of(publisher.stream)};
  auto found = lanes_.find(key);
  if (found == lanes_.end()) {
    found = lanes_.emplace(key, Lane{memory_.window(memory_.limit())}).first;
  }
  Lane& lane = found->second;
  if (lane.credit.available() == 0) {
    return refuse_call(call,
                       {Code::full, "the node is busy: its memory budget (node.memory) is in use"});
  }

  const uint32_t count = call.events->count();
  Waiting waiting{.run = {publisher.producer, call.first_sequence, count, count}};
  uint64_t bytes = call.events->memory_bytes();
  if (!call.frame.empty() && call.events->unpacked_bytes() >= wire::least_frame_bytes) {
    waiting.batch =
        wrap_batch(publisher.stream.tenant, std::array{waiting.run}, *call.events, call.frame);
    // Under pressure the inflated form, which only saves readers some work, is let go.
    if (memory_.available() < memory_.limit() / 2) {
      call.events = nullptr;
      bytes = 0;
    }
    bytes += waiting.batch->bytes().size();
  } else {
    lane.waiting_bytes += call.events->bytes().size();
  }
  call.frame = {};
  waiting.call = std::move(call);
  waiting.grant = lane.credit.take(bytes + call_overhead_bytes);
  lane.waiting.push_back(std::move(waiting));
  dispatch(key);
}

void Gatherer::dispatch(const Key& key) {
  Lane& lane = lanes_.at(key);
  if (lane.attempt.abandoned()) {
    // Only when all are back is it known which publishers are broken.
    if (!lane.in_flight.empty()) return;
    lane.attempt = Attempt();
  }
  while (!lane.waiting.empty()) {
    const bool worth_sending = lane.in_flight.empty() || lane.waiting.back().batch ||
                               lane.waiting_bytes >= Payload::target_bytes;
    if (!worth_sending) return;
    std::vector<Waiting> calls;
    uint64_t bytes = 0;
    while (!lane.waiting.empty() && bytes < Payload::target_bytes &&
           calls.size() < most_calls_gathered) {
      Waiting& next = lane.waiting.front();
      if (next.batch && !calls.empty()) break;
      const uint64_t size = next.batch ? Payload::target_bytes : next.call.events->bytes().size();
      if (!next.batch) lane.waiting_bytes -= size;
      if (next.call.publisher->broken) {
        refuse_call(next.call, {});
      } else {
        bytes += size;
        calls.push_back(std::move(next));
      }
      lane.waiting.pop_front();
    }
    if (!calls.empty()) send(key, lane, std::move(calls));
  }
  if (lane.in_flight.empty()) lanes_.erase(key);
}

void Gatherer::send(const Key& key, Lane& lane, std::vector<Waiting> calls) {
  Append request{key.first, calls.front().batch, calls.front().call.events, key.second};
  if (!request.batch) {
    std::vector<Run> runs;
    PayloadBuilder builder;
    for (const Waiting& waiting : calls) {
      runs.push_back(waiting.run);
      waiting.call.events->for_each(
          [&](uint32_t /*index*/, const Event& event) { builder.add(event); });
    }
    request.events = builder.finish();
    request.batch = seal_batch(key.first.tenant, runs, *request.events);
  }
  const uint64_t number = next_number_++;
  lane.in_flight[number] = std::move(calls);
  Reply<> done([this, post = post_, key, number](const Result<>& outcome) {
    post([this, key, number, outcome] { on_stored(key, number, outcome); });
  });
  if (stores_.is_replicated(key.first)) {
    done = Reply<>([shipper = stores_.shipper(), spool = key.first,
                    done = lane.attempt.guard(std::move(done))](const Result<>& stored) mutable {
      stored ? shipper.tell(&protocol::Shipper::confirm, spool, std::move(done)) : done(stored);
    });
  }
  stores_.of(key.first).tell(&protocol::Store::append, std::move(request), lane.attempt,
                             lane.attempt.guard(std::move(done)));
}

void Gatherer::on_stored(const Key& key, uint64_t number, const Result<>& outcome) {
  auto calls = lanes_.at(key).in_flight.extract(number);
  for (Waiting& waiting : calls.mapped()) {
    if (outcome) {
      waiting.call.done({});
    } else {
      refuse_call(waiting.call, outcome.error());
    }
  }
  calls = {};
  dispatch(key);
}

}  // namespace weir::rpc
