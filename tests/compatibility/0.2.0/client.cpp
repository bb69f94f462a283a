// Uses all that the C++ client's headers offer, by name and by position.

#include <weir/apm.hpp>
#include <weir/client.hpp>

#include <iostream>

namespace {

using namespace std::chrono_literals;
using namespace weir::client;

void expect(bool holds, const std::string& what) {
  if (!holds) throw std::logic_error(what);
}

void publish(const ConnectionOptions& connection) {
  Producer first({"cpp", connection, size_t{1} << 20U});
  Producer producer = std::move(first);
  producer.send("plain");
  const Attributes attributes{
      {"text", std::string("é")}, {"integer", int64_t{-1}}, {"number", 0.5}, {"flag", true}};
  producer.send({"full", attributes, Time(1s), Kind::record});
  expect(producer.try_send({.body = "tried", .attributes = {}, .time = {}, .kind = Kind::log}),
         "try_send");
  producer.flush();
  expect(producer.flush(1s) && producer.acknowledged() == 3 && producer.left_out() == 0, "flush");
  try {
    producer.send(std::string(producer.max_event_size() + 1, 'x'));
    expect(false, "the size limit");
  } catch (const Error& error) {
    expect(!error.retryable(), "a refusal for good");
  }
}

void consume(const ConnectionOptions& connection) {
  Consumer consumer({"cpp", connection, "readers", "", true, "local", "", 1U << 20U, 0, 60s});
  std::vector<std::string> bodies;
  while (bodies.size() < 3) {
    const Polled& polled = consumer.poll(1s, 1);
    expect(polled.gaps.empty() && !polled.ended, "no gap");
    for (const Record& record : polled.records) {
      expect(record.offset == bodies.size(), "offsets");
      bodies.emplace_back(record.body);
      if (record.kind != Kind::record) continue;
      expect(record.time == Time(1s) && record.attributes().at(1).second == Value(int64_t{-1}),
             "time and attributes");
    }
  }
  expect(bodies == std::vector<std::string>{"plain", "full", "tried"}, "bodies");
  try {
    consumer.commit();
  } catch (const LeaseLost& lost) {
    expect(false, lost.what());
  }
}

void read_a_part(const ConnectionOptions& connection) {
  Consumer consumer({.stream = "cpp",
                     .connection = connection,
                     .group = "",
                     .from = "2",
                     .follow = false,
                     .tier = "",
                     .until = "2200-01-01T00:00:00Z",
                     .batch_bytes = 1024,
                     .batch_records = 1,
                     .lease = 30s});
  size_t count = 0;
  for (bool ended = false; !ended;) {
    const Polled& polled = consumer.poll(1s);
    for (const Record& record : polled.records)
      std::cout << record.partition << ' ' << record.epoch << ' ' << record.body << '\n';
    count += polled.records.size();
    for (const Gap& gap : polled.gaps)
      std::cerr << gap.partition << ' ' << gap.first << ' ' << gap.end << ' ' << gap.damaged;
    ended = polled.ended;
  }
  expect(count == 1, "from an offset");
}

void trace(const ConnectionOptions& connection) {
  Tracer tracer({"cpp", connection, "apm", "host", "10.0.0.1", size_t{1} << 20U, 0s});
  Transaction request(tracer, "URL", "GET /");
  tracer.event("Cache", "miss", "data");
  tracer.error("Timeout", "detail");
  tracer.error(std::runtime_error("thrown"));
  tracer.business({"Order", "placed", "ada", "order-1", {{"coupon", "SPRING"}}});
  Transaction callee(tracer, "SQL", "select", request.context());
  expect(callee.trace_id() == request.trace_id(), "one trace");
  callee.set_peer("db:5432");
  callee.set_data("SELECT 1");
  callee.fail("deadlock");
  callee.end();
  request.set_status("200");
  request.end();
  tracer.heartbeat({Figure{"queue", "length", 3}});
  expect(tracer.flush(60s) && tracer.dropped() == 0, "the trees");
}

}  // namespace

int main() {
  try {
    const ConnectionOptions connection{default_nodes(), 60s,          [](const std::string&) {},
                                       default_token(), default_ca(), false};
    publish(connection);
    consume(connection);
    read_a_part({.nodes = connection.nodes,
                 .give_up_after = 60s,
                 .on_retry = {},
                 .token = "",
                 .ca = "",
                 .tls = false});
    trace({});
  } catch (const std::exception& exception) {
    std::cerr << exception.what() << '\n';
    return 1;
  }
}
