// The C++ API against a real node.

#include <malloc.h>
#include <weir/apm.hpp>

#include <deque>
#include <thread>

#include "messages/codecs/apm/flat.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

using client::Transaction;

class Tracing : public testing::Test {
 protected:
  /// All that has been reported, as an analyzer reads it.
  const apm::FlatEvents& received() {
    EXPECT_TRUE(tracer_.flush(1min));
    client::Consumer consumer({.stream = "apm", .connection = connection_, .follow = false});
    for (bool ended = false; !ended;) {
      const client::Polled& polled = consumer.poll(1s);
      for (const client::Record& record : polled.records)
        must(flat_.add({EventKind::tree, {}, {}, bodies_.emplace_back(record.body)}));
      ended = polled.ended;
    }
    return flat_;
  }

  /// Each as "parent's name > name: status".
  Strings outline() {
    Strings lines;
    for (const apm::Message& one : received().messages) {
      const auto parent = one.parent == apm::no_parent ? "" : flat_.messages[one.parent].name;
      lines.push_back(std::string(parent) + " > " + std::string(one.name) + ": " +
                      std::string(one.status));
    }
    return lines;
  }

  Scratch scratch_;
  bench::NodeProcess node_{scratch_, ""};
  client::ConnectionOptions connection_{{node_.address().text()}};
  client::Tracer tracer_{{.service = "shop", .connection = connection_, .heartbeat = 0s}};
  std::deque<std::string> bodies_;
  apm::FlatEvents flat_;
};

TEST_F(Tracing, TransactionsNestByThreadAndFailOnAnException) {
  {
    const Transaction request(tracer_, "URL", "request");
    std::jthread([&] { const Transaction other(tracer_, "Job", "elsewhere"); }).join();
    try {
      const Transaction query(tracer_, "SQL", "query");
      tracer_.event("Cache", "miss");
      throw std::out_of_range("no row");
    } catch (const std::exception& error) {
      tracer_.error(error);
    }
    tracer_.business({"Order", "placed", "ada", "order-1", {{"coupon", "SPRING"}}});
  }
  EXPECT_THAT(outline(), ElementsAre(" > elsewhere: ok", " > request: ok",
                                     "request > query: exception", "query > miss: ok",
                                     "request > std::out_of_range: error", "request > placed: ok"));
  EXPECT_EQ(text_at(flat_.business.at(0).attributes.view(), "field.coupon"), "SPRING");
  EXPECT_NE(flat_.trees[0].trace_id, flat_.trees[1].trace_id);
}

TEST_F(Tracing, AContextCarriesTheTraceAndAnythingElseIsIgnored) {
  {
    const Transaction request(tracer_, "URL", "request");
    Transaction call(tracer_, "Call", "call");
    std::jthread([&, context = call.context()] {
      Transaction(tracer_, "Service", "callee", context).end();
      Transaction(tracer_, "Service", "stranger", "00-" + std::string(60, '-')).end();
    }).join();
  }
  const auto& trees = received().trees;
  ASSERT_EQ(trees.size(), 3);
  EXPECT_EQ(trees[0].trace_id, trees[2].trace_id);
  EXPECT_EQ(trees[0].parent_id, flat_.messages.back().id);
  EXPECT_TRUE(trees[1].parent_id.empty() && trees[1].trace_id != trees[0].trace_id);
}

TEST_F(Tracing, ALongOrDeepTaskGoesInPartsAndAllOfItCounts) {
  {
    std::deque<Transaction> open;
    for (int depth = 0; depth < 300; ++depth) open.emplace_back(tracer_, "Job", "level");
    for (int step = 0; step < 5000; ++step) tracer_.event("Step", "done");
    while (!open.empty()) open.pop_back();
  }
  EXPECT_EQ(received().messages.size(), 5300);
  for (const apm::Tree& tree : flat_.trees) EXPECT_EQ(tree.trace_id, flat_.trees[0].trace_id);
}

TEST(Tracer, TransactionsThatOverlapDoNotPileUp) {
  client::Tracer tracer(
      {.service = "shop", .connection = {{bench::free_address().text()}}, .buffer_bytes = 1});
  const size_t before = ::mallinfo2().uordblks;
  std::unique_ptr<Transaction> latest;
  for (int i = 0; i < 50'000; ++i) latest = std::make_unique<Transaction>(tracer, "Job", "next");
  EXPECT_LT(::mallinfo2().uordblks, before + 2 * mib);
}

TEST_F(Tracing, HeartbeatsComeByThemselves) {
  tracer_.event("Stream", "made");
  const client::Tracer beating({.service = "s", .connection = connection_, .heartbeat = 10ms});
  bench::wait_until([&] { return !received().readings.empty(); }, "a heartbeat");
  std::map<std::string_view, double> figures;
  for (const apm::Reading& reading : flat_.readings) figures[reading.group] = reading.value;
  EXPECT_TRUE(figures.contains("cpu") && figures["memory"] > 0 && figures["threads"] > 1);
}

TEST(Tracer, WithoutANodeItNeverWaitsAndCountsWhatItDrops) {
  client::Tracer tracer(
      {.service = "shop", .connection = {{bench::free_address().text()}}, .buffer_bytes = 10'000});
  for (int i = 0; i < 1000; ++i) Transaction(tracer, "URL", "request").end();
  EXPECT_THAT(tracer.dropped(), testing::AllOf(testing::Gt(900), testing::Lt(1000)));
  EXPECT_FALSE(tracer.flush(1ms));
}

TEST_F(Tracing, TreesThatTheNodeRefusesAreCountedAsDropped) {
  client::Tracer refused({.service = "shop", .connection = connection_, .stream = "_bus/topology"});
  for (int i = 0; i < 10; ++i) refused.event("Step", "done");
  EXPECT_TRUE(refused.flush(1min));
  EXPECT_EQ(refused.dropped(), 10);
}

}  // namespace
}  // namespace weir::test
