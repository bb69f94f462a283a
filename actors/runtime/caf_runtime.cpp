// The shim over CAF 0.17: every version-specific call is in this file.

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/event_based_actor.hpp>
#include <caf/scheduler/test_coordinator.hpp>
#include <caf/send.hpp>
#include <caf/thread_hook.hpp>
#include <pthread.h>

#include <array>
#include <deque>
#include <map>

#include "actors/runtime/actor.hpp"
#include "actors/runtime/ordering.hpp"
#include "actors/runtime/thread_pool.hpp"

namespace weir {

/// CAF wants its messages copyable.
struct Envelope {
  std::shared_ptr<Letter> letter;
  bool control = false;
};

}  // namespace weir

CAF_ALLOW_UNSAFE_MESSAGE_TYPE(weir::Envelope)

namespace weir {
namespace {

Envelope enclose(Letter letter, bool control) {
  return {std::make_shared<Letter>(std::move(letter)), control};
}

class CafProcess final : public Process {
 public:
  void post(Letter letter) override { caf::anon_send(handle, enclose(std::move(letter), false)); }
  void post_control(Letter letter) override {
    caf::anon_send(handle, enclose(std::move(letter), true));
  }
  void stop() override { caf::anon_send_exit(handle, caf::exit_reason::kill); }

  caf::actor handle;

  /// Written by the actor before it ends, and read by those who have been told that it has.
  std::shared_ptr<Error> reason = std::make_shared<Error>(Error{Code::interrupted, "stopped"});
};

/// Does not keep the actor alive.
class WeakMailbox final : public Mailbox {
 public:
  explicit WeakMailbox(caf::actor_addr address) : address_(std::move(address)) {}

  void post(Letter letter) override {
    if (const auto handle = caf::actor_cast<caf::actor>(address_)) {
      caf::anon_send(handle, enclose(std::move(letter), false));
    }
  }

 private:
  caf::actor_addr address_;
};

struct HostSetup {
  Runtime* runtime = nullptr;
  std::shared_ptr<Cell> cell;
  ActorFactory factory;
  std::weak_ptr<Process> process;
  std::shared_ptr<Error> reason;
};

/// The CAF actor that one of ours runs in.
class Host final : public caf::event_based_actor, public Context {
 public:
  Host(caf::actor_config& config, HostSetup setup)
      : event_based_actor(config), setup_(std::move(setup)) {
    ordering::hand_over(this);
  }
  ~Host() override { ordering::take_over(this); }

  using event_based_actor::enqueue;
  void enqueue(caf::mailbox_element_ptr element, caf::execution_unit* unit) override {
    ordering::hand_over(this);
    event_based_actor::enqueue(std::move(element), unit);
  }

  caf::invoke_message_result consume(caf::mailbox_element& element) override {
    const ordering::Turn turn(this);
    return event_based_actor::consume(element);
  }

  [[nodiscard]] Runtime& runtime() const override { return *setup_.runtime; }
  [[nodiscard]] Cell& cell() const override { return *setup_.cell; }
  [[nodiscard]] std::shared_ptr<Mailbox> mailbox() override { return own_mailbox_; }

  void after(Duration delay, Task task) override {
    delayed_anon_send(caf::actor_cast<caf::actor>(this), std::max(delay, Duration::zero()),
                      enclose([task = std::move(task)](Recipient&) mutable { task(); }, false));
  }

  void watch(const std::shared_ptr<Process>& process,
             UniqueFunction<void(Error)> on_down) override {
    const auto& watched = dynamic_cast<CafProcess&>(*process);
    watches_[watched.handle.id()] = [reason = watched.reason,
                                     on_down = std::move(on_down)]() mutable { on_down(*reason); };
    monitor(watched.handle);
  }

 private:
  caf::behavior make_behavior() override {
    const ordering::Turn turn(this);
    own_mailbox_ = std::make_shared<WeakMailbox>(address());
    set_default_handler(caf::drop);
    set_error_handler([](caf::error& /*stray*/) {});
    set_down_handler([this](caf::down_msg& down) {
      supervised([&] {
        if (auto watch = watches_.extract(down.source.id())) watch.mapped()();
      });
    });
    return {[this](const Envelope& envelope) { supervised([&] { receive(envelope); }); }};
  }

  void receive(const Envelope& envelope) {
    // The factory is let go, since it may hold sockets that a reload will want closed.
    if (!actor_) actor_ = std::exchange(setup_.factory, nullptr)(*this);
    Letter letter = std::move(*envelope.letter);
    if (envelope.control) {
      letter(*actor_);
    } else {
      kept_.push_back(std::move(letter));
    }
    while (!kept_.empty() && !cell().paused()) {
      Letter next = std::move(kept_.front());
      kept_.pop_front();
      next(*actor_);
    }
  }

  template <class Work>
  void supervised(Work work) {
    try {
      work();
    } catch (const std::exception& exception) {
      const auto* fault = dynamic_cast<const Fault*>(&exception);
      *setup_.reason = {fault == nullptr ? Code::internal : fault->code, exception.what()};
      quit(caf::exit_reason::unhandled_exception);
    }
  }

  /// Everything that the actor holds is answered before its supervisor hears of its end, so no
  /// request to its successor can overtake one that was lost.
  bool cleanup(caf::error&& reason, caf::execution_unit* unit) override {
    const caf::strong_actor_ptr alive(ctrl());
    const ordering::Turn turn(this);
    actor_.reset();
    kept_.clear();
    watches_.clear();
    setup_.factory = nullptr;
    ordering::hand_over(setup_.runtime);
    const bool first = event_based_actor::cleanup(std::move(reason), unit);
    if (const auto process = setup_.process.lock()) cell().vacate(*process);
    return first;
  }

  HostSetup setup_;
  std::shared_ptr<Mailbox> own_mailbox_;
  std::unique_ptr<Actor> actor_;
  std::deque<Letter> kept_;
  std::map<caf::actor_id, Task> watches_;
};

/// CAF calls its scheduler's threads "caf.multiplexer", which would mislead.
struct SchedulerThreadNamer final : caf::thread_hook {
  void init(caf::actor_system& /*system*/) override {}
  void thread_started() override {
    std::array<char, 16> name{};
    pthread_getname_np(pthread_self(), name.data(), name.size());
    if (std::string_view(name.data()) == "caf.multiplexer")
      pthread_setname_np(pthread_self(), "actors");
  }
  void thread_terminates() override {}
};

struct SystemConfig : caf::actor_system_config {
  /// With no threads, it is the deterministic scheduler.
  explicit SystemConfig(size_t threads) {
    // Work stealing polls when idle; sharing sleeps.
    set("scheduler.policy", threads == 0 ? caf::atom("testing") : caf::atom("sharing"));
    set("scheduler.max-threads", std::max<size_t>(threads, 1));
    set("scheduler.max-throughput", 16);
    set("logger.inline-output", true);
    add_thread_hook<SchedulerThreadNamer>();
  }
};

std::shared_ptr<Process> start_process(caf::actor_system& system, HostSetup setup) {
  auto process = std::make_shared<CafProcess>();
  setup.process = process;
  setup.reason = process->reason;
  process->handle = system.spawn<Host>(std::move(setup));
  return process;
}

using Scheduler = caf::scheduler::test_coordinator;

/// Makes each job one more step for the deterministic scheduler to choose.
class SteppedPool final : public BlockingPool {
 public:
  struct Job final : caf::ref_counted, caf::resumable {
    Job(Runtime& owner, Task work) : runtime(owner), task(std::move(work)) {}

    resume_result resume(caf::execution_unit* /*unit*/, size_t /*throughput*/) override {
      std::exchange(task, {})();
      return done;
    }
    void intrusive_ptr_add_ref_impl() override { ref(); }
    void intrusive_ptr_release_impl() override { deref(); }

    Runtime& runtime;
    Task task;
  };

  SteppedPool(Runtime& runtime, caf::actor_system& system) : runtime_(runtime), system_(system) {}

 private:
  void submit(Task job, bool /*urgent*/) override {
    system_.scheduler().enqueue(new Job(runtime_, std::move(job)));
  }

  Runtime& runtime_;
  caf::actor_system& system_;
};

class SimulatedNode final : public NodeRuntime {
 public:
  SimulatedNode(Runtime& owner, caf::actor_system& system, size_t& frozen_nodes,
                MemoryBudget memory)
      : owner_(owner),
        frozen_nodes_(frozen_nodes),
        system_(system),
        jobs_(dynamic_cast<Scheduler&>(system.scheduler()).jobs),
        memory_(std::move(memory)) {}

  /// Takes an actor that is ready to run, if it must wait for the thaw.
  bool detains(caf::resumable* job) {
    if (frozen_) detained_.push_back(job);
    return frozen_;
  }

  void set_frozen(bool frozen) override {
    if (std::exchange(frozen_, frozen) != frozen) frozen ? ++frozen_nodes_ : --frozen_nodes_;
    for (caf::resumable* job : std::exchange(detained_, {})) jobs_.push_back(job);
  }

  void set_clock_error(Duration error) override { clock_error_ = error; }

  std::shared_ptr<Process> spawn(std::shared_ptr<Cell> cell, ActorFactory factory) override {
    return start_process(system_, {this, std::move(cell), std::move(factory)});
  }

  [[nodiscard]] Directory& directory() override { return directory_; }
  [[nodiscard]] BlockingPool& pool() override { return pool_; }
  [[nodiscard]] Random& random() override { return owner_.random(); }
  [[nodiscard]] const MemoryBudget& memory() const override { return memory_; }
  [[nodiscard]] Instant now() const override { return owner_.now(); }
  [[nodiscard]] Timestamp wall() const override { return owner_.wall() + clock_error_; }

 private:
  Runtime& owner_;
  size_t& frozen_nodes_;
  caf::actor_system& system_;
  std::deque<caf::resumable*>& jobs_;
  std::vector<caf::resumable*> detained_;
  bool frozen_ = false;
  Duration clock_error_{};
  MemoryBudget memory_;
  Directory directory_{*this};
  SteppedPool pool_{*this, system_};
};

template <class Interface>
class CafRuntime : public Interface {
 public:
  CafRuntime(size_t threads, MemoryBudget memory, Random& random)
      : memory_(std::move(memory)), random_(random), config_(threads) {}

  std::shared_ptr<Process> spawn(std::shared_ptr<Cell> cell, ActorFactory factory) override {
    return start_process(system_, {this, std::move(cell), std::move(factory)});
  }

  [[nodiscard]] Directory& directory() override { return directory_; }
  [[nodiscard]] Random& random() override { return random_; }
  [[nodiscard]] const MemoryBudget& memory() const override { return memory_; }

  [[nodiscard]] caf::actor_system& system() const { return system_; }

 private:
  MemoryBudget memory_;
  Random& random_;
  Directory directory_{*this};
  SystemConfig config_;
  mutable caf::actor_system system_{config_};
};

class ThreadedRuntime final : public CafRuntime<Runtime> {
 public:
  using CafRuntime::CafRuntime;
  ~ThreadedRuntime() override {
    system().await_all_actors_done();
    ordering::take_over(static_cast<Runtime*>(this));
  }

  [[nodiscard]] Instant now() const override { return std::chrono::steady_clock::now(); }
  [[nodiscard]] Timestamp wall() const override { return std::chrono::system_clock::now(); }
  [[nodiscard]] BlockingPool& pool() override { return pool_; }

 private:
  ThreadPool pool_;
};

class TestRuntime final : public CafRuntime<SteppedRuntime> {
 public:
  TestRuntime(MemoryBudget memory, Random& random, Timestamp epoch)
      : CafRuntime(0, std::move(memory), random), epoch_(epoch) {
    scheduler_.run();
  }
  ~TestRuntime() override {
    scheduler_.run();
    scheduler_.clock().cancel_all();
  }

  [[nodiscard]] Instant now() const override { return scheduler_.clock().now(); }
  [[nodiscard]] Timestamp wall() const override { return epoch_ + now().time_since_epoch(); }

  [[nodiscard]] BlockingPool& pool() override { return pool_; }

  [[nodiscard]] size_t runnable() override {
    auto& jobs = scheduler_.jobs;
    if (frozen_nodes_ > 0) {
      std::erase_if(jobs, [](caf::resumable* job) {
        const auto* host = dynamic_cast<Host*>(job);
        auto* node = dynamic_cast<SimulatedNode*>(
            host != nullptr ? &host->runtime() : &dynamic_cast<SteppedPool::Job&>(*job).runtime);
        return node != nullptr && node->detains(job);
      });
    }
    return jobs.size();
  }

  void run_one(size_t index) override {
    auto& jobs = scheduler_.jobs;
    std::swap(jobs.front(), jobs.at(index));
    scheduler_.run_once();
  }

  [[nodiscard]] std::optional<Instant> next_timer() const override {
    const auto& schedule = scheduler_.clock().schedule();
    return schedule.empty() ? std::nullopt : std::optional(schedule.begin()->first);
  }

  void advance_to(Instant time) override {
    scheduler_.advance_time(std::max(time - now(), Duration::zero()));
  }

  std::unique_ptr<NodeRuntime> add_node(MemoryBudget memory) override {
    return std::make_unique<SimulatedNode>(*this, system(), frozen_nodes_, std::move(memory));
  }

 private:
  Scheduler& scheduler_ = dynamic_cast<Scheduler&>(system().scheduler());
  SteppedPool pool_{*this, system()};
  size_t frozen_nodes_ = 0;
  Timestamp epoch_;
};

}  // namespace

std::unique_ptr<Runtime> make_runtime(size_t threads, MemoryBudget memory, Random& random) {
  return std::make_unique<ThreadedRuntime>(threads, std::move(memory), random);
}

std::unique_ptr<SteppedRuntime> make_stepped_runtime(MemoryBudget memory, Random& random,
                                                     Timestamp epoch) {
  return std::make_unique<TestRuntime>(std::move(memory), random, epoch);
}

}  // namespace weir
