#include "actors/runtime/supervisor.hpp"

#include "sim/simulator/world.hpp"
#include "tests/unit/support.hpp"

namespace weir::test {
namespace {

/// Notes its life in a list that the test reads.
class Recorder final : public Actor {
 public:
  Recorder(Context& context, Strings* notes, std::string name)
      : Actor(context), notes_(*notes), name_(std::move(name)) {}
  ~Recorder() override { notes_.push_back("end " + name_); }

  void boot(Reply<> done) override { note("boot", std::move(done)); }
  void drain(Instant /*deadline*/, Reply<> done) override { note("drain", std::move(done)); }
  void keep(Reply<> done) { kept_ = std::move(done); }

  void note(const std::string& what, Reply<> done) {
    notes_.push_back(what + " " + name_);
    after(1ms, [done = std::move(done)]() mutable { done({}); });
  }

 private:
  Strings& notes_;
  std::string name_;
  Reply<> kept_;
};

class Supervision : public testing::Test {
 protected:
  Supervision() {
    tree_.emplace(world_.runtime(), root({leaf("a"), leaf("b")}), Reply<>());
    world_.run_for(1s);
  }
  ~Supervision() override {
    tree_.reset();
    world_.settle();
  }

  ActorSpec leaf(const std::string& name, std::string fingerprint = "") {
    return {name, "leaf", "", std::move(fingerprint), factory_of<Recorder>(&notes_, name)};
  }

  static ActorSpec root(std::vector<ActorSpec> leaves) {
    return {.kind = "supervisor",
            .children = {{.name = "pipe",
                          .kind = "supervisor",
                          .children = std::move(leaves),
                          .escalates = true}}};
  }

  Cell& cell(const std::string& path) { return *world_.runtime().directory().at(path); }
  Ref<Recorder> ref(const std::string& path) {
    return world_.runtime().directory().ref<Recorder>(path);
  }

  Strings after(const std::function<void()>& action, Duration span = 1s) {
    notes_.clear();
    action();
    world_.run_for(span);
    return notes_;
  }

  Strings notes_;
  sim::World world_{1, 1 * mib};
  std::optional<SupervisionTree> tree_;
};

TEST_F(Supervision, BootsAgainstTheFlowAndDrainsWithIt) {
  EXPECT_THAT(notes_, ElementsAre("boot b", "boot a"));
  EXPECT_THAT(after([&] { tree_->drain(world_.now() + 1s, {}); }),
              ElementsAre("drain a", "drain b"));
}

TEST_F(Supervision, RestartsOnlyTheActorThatCrashedAndAnswersWhatItHeld) {
  std::vector<Code> answers;
  const auto recorded = [&] {
    return Reply<>([&](const Result<>& outcome) { answers.push_back(outcome.error().code); });
  };
  EXPECT_THAT(after([&] {
                ref("/pipe/a").tell(&Recorder::keep, recorded());
                crash(cell("/pipe/a"), {});
                ref("/pipe/a").tell(&Recorder::keep, recorded());
              }),
              ElementsAre("end a", "boot a"));
  EXPECT_THAT(answers, ElementsAre(Code::interrupted, Code::interrupted));
  EXPECT_EQ(cell("/pipe/a").status().restarts, 1);
}

TEST_F(Supervision, EscalatesAfterTheBudgetAndTriesAgainLater) {
  for (size_t i = 0; i <= RestartBudget::most_crashes; ++i) {
    ASSERT_EQ(cell("/pipe").status().state, ActorState::running);
    after([&] { crash(cell("/pipe/a"), {}); }, 600ms);
  }
  EXPECT_EQ(cell("/pipe").status().state, ActorState::failed);
  EXPECT_EQ(cell("/pipe/b").status().state, ActorState::stopped);
  EXPECT_THAT(after([] {}, RestartBudget::rest), ElementsAre("boot b", "boot a"));
}

TEST_F(Supervision, TheWordsOfACrashDoNotDecideWhatFollows) {
  after(
      [&] {
        cell("/pipe/a").process()->post_control(
            [](Recipient&) { throw std::runtime_error("gave up on a file"); });
      },
      600ms);
  EXPECT_EQ(cell("/pipe/a").status().restarts, 1);
  EXPECT_EQ(cell("/pipe/a").status().state, ActorState::running);
}

TEST_F(Supervision, AReloadTouchesOnlyWhatChanged) {
  EXPECT_THAT(after([&] { tree_->reconcile(root({leaf("a"), leaf("b")}), {}); }), ElementsAre());
  EXPECT_THAT(after([&] {
                tree_->reconcile(root({leaf("a"), leaf("b", "new")}), {});
              }),
              ElementsAre("drain b", "end b", "boot b"));
  EXPECT_THAT(after([&] {
                tree_->reconcile(root({leaf("c"), leaf("b", "new")}), {});
              }),
              ElementsAre("drain a", "end a", "boot c"));
  EXPECT_EQ(world_.runtime().directory().find("/pipe/a"), nullptr);
}

TEST_F(Supervision, APausedActorKeepsItsLettersInOrder) {
  EXPECT_THAT(after([&] {
                cell("/pipe/a").set_paused(true);
                for (const char* word : {"first", "second"}) {
                  ref("/pipe/a").tell(&Recorder::note, word, {});
                }
              }),
              ElementsAre());
  EXPECT_THAT(after([&] { cell("/pipe/a").set_paused(false); }),
              ElementsAre("first a", "second a"));
}

TEST_F(Supervision, OffloadedWorkRunsInOrderAndWhatItThrowsCrashesTheActor) {
  Strings worked;
  const auto offload = [&](const std::string& name) {
    cell("/pipe/a").post([&, name](Recipient& actor) {
      dynamic_cast<Actor&>(actor).offload(
          [&, name] {
            worked.push_back(name);
            require(name != "bad", "the work succeeds");
            return name;
          },
          [&](const std::string& outcome) { notes_.push_back("got " + outcome); });
    });
  };
  EXPECT_THAT(after([&] { offload("first"); }), ElementsAre("got first"));
  EXPECT_THAT(after([&] { offload("bad"); }), ElementsAre("end a", "boot a"));
  EXPECT_THAT(after([&] {
                for (const char* name : {"second", "third"}) offload(name);
              }),
              ElementsAre("got second", "got third"));
  EXPECT_THAT(worked, ElementsAre("first", "bad", "second", "third"));
}

TEST(Credit, WindowsShareTheBudgetAndNoneIsStarved) {
  const Credit budget(100);
  const Credit hog = budget.window(1000);
  const Credit modest = budget.window(30);
  EXPECT_EQ(modest.available(), 30);
  std::optional grant = hog.take(120);
  EXPECT_EQ(hog.available(), 0);
  EXPECT_GT(modest.available(), 0);
  const Credit::Grant own = modest.take(10);
  EXPECT_EQ(modest.available(), 0);
  grant.reset();
  EXPECT_EQ(modest.available(), 20);
  EXPECT_EQ(budget.used(), 10);
}

TEST(Backoff, DoublesWithJitterUpToItsCap) {
  sim::SeededRandom random(1);
  Backoff backoff(100ms, 1s);
  for (const Duration ceiling : {100ms, 200ms, 400ms, 800ms, 1000ms, 1000ms}) {
    EXPECT_THAT(backoff.next(random),
                testing::AllOf(testing::Ge(ceiling / 2), testing::Lt(ceiling)));
  }
}

}  // namespace
}  // namespace weir::test
