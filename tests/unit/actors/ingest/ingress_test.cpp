#include "actors/ingest/publisher.hpp"
#include "actors/ingest/receiver.hpp"
#include "sim/simulator/world.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

class DropOdd final : public Filter {
 public:
  bool apply(EventDraft& draft) override { return draft.event().body.back() % 2 == 0; }
};

/// The path from a port to a store that the test answers for.
class Ingesting : public testing::Test {
 protected:
  struct Asked {
    Append request;
    Reply<> done;
  };

  Ingesting() {
    const auto append = [this](Append request, const Attempt& /*attempt*/, Reply<> done) {
      asked_.push_back({std::move(request), std::move(done)});
    };
    const auto filters = [this] {
      std::vector<std::unique_ptr<Filter>> all;
      if (drops_odd_) all.push_back(std::make_unique<DropOdd>());
      return FilterChain(std::move(all));
    };
    ActorSpec spec = ingest_spec(node_);
    spec.children.front().factory =
        factory_of<Receiver>(Receiver::Settings{filters, append, {}, node_.workers});
    tree_.emplace(runtime_, ActorSpec{.kind = "supervisor", .children = {spec}}, Reply<>());
    world_.run_for(1s);
    authorizer_->set({.open = true});
    authorizer_->attach(node_.identity);
    tenants_.set({{"acme",
                   {.name = "acme",
                    .tokens = {{"app", Credential::of("secret").digest, {"publish"}}},
                    .streams = {"a*"},
                    .quota = {.bytes_per_second = 1000}}}});
  }
  ~Ingesting() override {
    tree_.reset();
    world_.settle();
  }

  Reply<> noted() {
    return Reply<>([this](const Result<>& outcome) { answers_.push_back(error_of(outcome)); });
  }

  void answer_all(const Result<>& outcome = {}) {
    world_.settle();
    for (Asked& one : std::exchange(asked_, {})) one.done(outcome);
    world_.settle();
  }

  TargetPtr target(const std::string& queue) {
    return std::make_shared<IngestTarget>(
        IngestTarget{runtime_.directory().ref<protocol::Receiver>("/ingest/rpc"),
                     runtime_.memory().intake.window(64 * kib),
                     {queue}});
  }

  void post(const Targets& targets, const std::string& body, const std::string& token = "") {
    RequestEvents events = ingress_->new_events();
    events.add({.body = body});
    ingress_->store({Credential::of(token), "", "peer"}, targets, events, noted());
    world_.settle();
  }

  Strings answers_;
  bool drops_odd_ = false;
  sim::World world_{1, 4 * mib};
  Runtime& runtime_ = world_.runtime();
  Watched<Tenants> tenants_;
  Watched<Topology> topology_;
  Ingest node_{{std::make_shared<Access>(), tenants_, Watched<Profile>(), Watched<NodeProgress>(),
                topology_},
               {{}, false, topology_, Watched<Homes>(), Watched<TransportPlan>()},
               std::make_shared<Stores>(runtime_.directory(), Watched<StreamConfig>(),
                                        Watched<std::set<StreamName>>()),
               {},
               std::make_shared<std::atomic<int64_t>>(),
               std::make_shared<WorkerPool>(runtime_.directory(), 2)};
  std::shared_ptr<Authorizer> authorizer_ = std::make_shared<Authorizer>();
  IngressPtr ingress_ =
      std::make_shared<Ingress>(node_, runtime_, "port", Ingress::Rules{authorizer_, mib, mib});
  Publishers publishers_{node_, runtime_};
  std::vector<Asked> asked_;
  std::optional<SupervisionTree> tree_;
};

TEST_F(Ingesting, ARunThatAFilterHasThinnedIsJoinedToNoOther) {
  drops_odd_ = true;
  uint64_t next = 0;
  for (const Strings& bodies : {Strings{"0"}, {"1", "2"}, {"4"}, {"6", "8"}}) {
    const uint64_t first = std::exchange(next, next + bodies.size());
    target("s")->receiver.tell(&protocol::Receiver::submit, {{payload_of(bodies)}, {0, 1}, first},
                               Attempt(), noted());
  }
  answer_all();
  ASSERT_EQ(asked_.size(), 1U);
  std::vector<std::array<uint64_t, 3>> runs;
  for (const weir::Run& run : asked_[0].request.batch->header().runs)
    runs.push_back({run.first_sequence, run.count, run.span});
  EXPECT_THAT(runs, ElementsAre(ElementsAre(1, 1, 2), ElementsAre(3, 3, 3)));
}

TEST_F(Ingesting, ATenantWritesOnlyToItsOwnStreamsOfThePipesThatItIsSubscribedTo) {
  post({target("access"), target("billing")}, "x", "secret");
  ASSERT_EQ(asked_.size(), 1U);
  EXPECT_EQ(asked_[0].request.stream.text(), "acme/access");
  post({target("billing")}, "x", "secret");
  post({target("access")}, "x", "wrong");
  EXPECT_THAT(answers_, ElementsAre(HasSubstr("not subscribed"), HasSubstr("token is wrong")));
}

TEST_F(Ingesting, APeerWithTokensClosesAPortThatIsOpenOnlyForWantOfOne) {
  const auto access = std::make_shared<Access>();
  tenants_.set({});
  node_.identity.access = access;
  authorizer_->attach(node_.identity);
  authorizer_->set({.open = true, .until_tokens = true});
  EXPECT_TRUE(authorizer_->check({}));
  access->peers_with_tokens.set({"other"});
  EXPECT_THAT(error_of(authorizer_->check({})), HasSubstr("needs a token"));
}

TEST_F(Ingesting, ATenantsRateHoldsAcrossPortsAndItsRefusalIsFinalForAPublisher) {
  Publisher publisher = publishers_.open({"access", "acme"}, std::nullopt);
  publisher.publish(0, payload_of({std::string(1500, 'x')}), "", noted());
  publisher.publish(0, payload_of({"over"}), "", noted());
  post({target("access")}, "over", "secret");
  answer_all();
  world_.run_for(1s);
  publisher.publish(0, payload_of({"overtaking"}), "", noted());
  post({target("access")}, "within", "secret");
  answer_all();
  const auto over = HasSubstr("over its rate quota");
  EXPECT_THAT(answers_, ElementsAre(over, over, "no error", over, "no error"));
}

TEST_F(Ingesting, ATargetThatWaitsUsesUpOnlyItsOwnMemory) {
  const Targets held{target("held")};
  post(held, std::string(64 * kib, 'x'));
  EXPECT_THAT(error_of(ingress_->check_room(held)), HasSubstr("memory budget"));
  EXPECT_TRUE(ingress_->check_room(Targets{target("free")}));
  answer_all();
  EXPECT_TRUE(ingress_->check_room(held));
  EXPECT_FALSE(ingress_->is_busy());
}

TEST_F(Ingesting, AStreamThatHasRefusedIsAskedBeforeTheOthersGetARepeat) {
  const auto write = [&, pipe = target("queue")](const char* stream) {
    return Ingress::Write{pipe, {stream}, {payload_of({"x"})}};
  };
  ingress_->submit({write("full")}, "peer", noted());
  answer_all(fail(Code::full, "full"));
  ingress_->submit({write("sound"), write("full")}, "peer", noted());
  world_.settle();
  ASSERT_EQ(asked_.size(), 1U);
  EXPECT_EQ(asked_[0].request.stream.name, "full");
  answer_all();
  EXPECT_EQ(asked_.at(0).request.stream.name, "sound");
  answer_all();
  EXPECT_THAT(answers_, ElementsAre("full", "no error"));
}

TEST_F(Ingesting, FilteredEventsUseUpTheirOwnProducersNumbers) {
  drops_odd_ = true;
  Publisher first = publishers_.open({"s"}, Id{0, 1});
  Publisher second = publishers_.open({"s"}, Id{0, 2});
  first.publish(0, payload_of({"0"}), "", {});
  first.publish(1, payload_of({"1", "3", "4"}), "", {});
  second.publish(0, payload_of({"0", "2", "5"}), "", {});
  answer_all();
  const Append& shared = asked_.at(0).request;
  EXPECT_THAT(bodies_of(*shared.events), ElementsAre("4", "0", "2"));
  std::vector<std::pair<uint32_t, uint32_t>> counts;
  for (const weir::Run& run : shared.batch->header().runs) counts.emplace_back(run.count, run.span);
  EXPECT_THAT(counts, ElementsAre(testing::Pair(1U, 3U), testing::Pair(2U, 3U)));
}

TEST_F(Ingesting, WorkersSealForManyConnectionsAndTheirCrashesChangeNothing) {
  std::array publishers{publishers_.open({"s"}, Id{0, 1}), publishers_.open({"s"}, Id{0, 2})};
  const auto worker = runtime_.directory().at("/ingest/worker:0");
  for (uint64_t i = 0; i < 8; ++i)
    publishers.at(i % 2).publish(
        i / 2, payload_of({std::to_string(i) + std::string(32 * kib, 'x')}), "", noted());
  crash(*worker, {});
  world_.settle();
  std::string order;
  for (const Asked& one : asked_) order += one.request.events->bytes().front();
  EXPECT_EQ(order, "01234567");
  EXPECT_EQ(worker->status().restarts, 1U);
  answer_all();
  EXPECT_EQ(answers_, Strings(8, "no error"));
}

TEST_F(Ingesting, ABatchThatARestartHasInterruptedIsSentAgainAsItWas) {
  post({target("queue")}, "x");
  const BatchPtr sent = asked_.at(0).request.batch;
  asked_.clear();
  world_.run_for(1s);
  EXPECT_EQ(asked_.at(0).request.batch, sent);
  crash(*runtime_.directory().at("/ingest/rpc"), {});
  answer_all();
  EXPECT_THAT(answers_, ElementsAre("no error"));
}

}  // namespace
}  // namespace weir::test
