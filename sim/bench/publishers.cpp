#include "sim/bench/publishers.hpp"

#include <deque>

#include "messages/model/batch.hpp"

namespace weir::bench {

void Frames::add(const Event& event) {
  open.add(event);
  ++events;
  megabytes += static_cast<double>(event.body.size()) / 1e6;
  if (open.full()) close();
}

void Frames::close() {
  if (open.empty()) return;
  const PayloadPtr batch = open.finish();
  all.emplace_back(compress(*batch), batch->count());
}

capnp::Request<schema::Publisher::PublishParams, schema::Publisher::PublishResults>
Publishers::One::request(uint32_t count) {
  auto request = publisher.publishRequest();
  request.setFirstSequence(std::exchange(sequence, sequence + count));
  return request;
}

Publishers::Publishers(const std::vector<Target>& targets) {
  for (const Target& target : targets) {
    auto connection = must(client::Connection::dial(io, target.node, client::Credentials({})));
    auto request = connection->node().publisherRequest();
    request.setStream(target.stream);
    wire::write(request.initProducer(), SystemRandom().id());
    auto publisher = must(connection->call(request)).getPublisher();
    all.push_back({std::move(connection), std::move(publisher)});
  }
}

void Publishers::publish(const Frames& frames) {
  constexpr size_t most_in_flight = 16;
  std::deque<capnp::RemotePromise<schema::Publisher::PublishResults>> calls;
  for (size_t i = 0; i < frames.all.size(); ++i) {
    auto request = all[i % all.size()].request(frames.all[i].second);
    request.setFrame(wire::data(frames.all[i].first));
    calls.push_back(request.send());
    for (; calls.size() > (i + 1 < frames.all.size() ? most_in_flight : 0); calls.pop_front())
      must(wire::outcome_of(calls.front().wait(io.waitScope)));
  }
}

}  // namespace weir::bench
