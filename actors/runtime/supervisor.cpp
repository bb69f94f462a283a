#include "actors/runtime/supervisor.hpp"

#include <algorithm>
#include <map>

#include "messages/base/log.hpp"

namespace weir {
namespace {

/// How long a reload lets an actor finish what it has in hand.
constexpr Duration reload_grace = 500ms;

void post_drain(Process& process, Instant deadline, Reply<> done) {
  process.post_control([deadline, done = std::move(done)](Recipient& actor) mutable {
    dynamic_cast<Actor&>(actor).drain(deadline, std::move(done));
  });
}

std::shared_ptr<Process> launch(Runtime& runtime, const std::shared_ptr<Cell>& cell,
                                ActorFactory factory, Reply<> booted) {
  auto process = runtime.spawn(cell, std::move(factory));
  // The cell must be occupied after `boot` is posted, so that it comes first, and before `boot` is
  // answered or we return. Either thread may get there first.
  auto gate = std::make_shared<std::once_flag>();
  const auto occupy = [gate, cell, weak = std::weak_ptr(process)] {
    std::call_once(*gate, [&] { cell->occupy(weak.lock()); });
  };
  process->post_control([occupy, cell, booted = std::move(booted)](Recipient& actor) mutable {
    occupy();
    cell->probe().set_state(ActorState::running);
    dynamic_cast<Actor&>(actor).boot(std::move(booted));
  });
  occupy();
  return process;
}

/// Keeps its children running. A child that crashes is restarted alone: requests to it fail as
/// `Code::interrupted`, and those who sent them send them again.
class Supervisor final : public Actor {
 public:
  Supervisor(Context& context, ActorSpec spec) : Actor(context), spec_(std::move(spec)) {}

  ~Supervisor() override {
    for (const auto& [name, child] : children_) {
      child.cell->probe().set_state(ActorState::stopped);
      if (child.process) child.process->stop();
    }
  }

  void boot(Reply<> done) override { reconcile(spec_, std::move(done)); }

  void drain(Instant deadline, Reply<> done) override {
    std::vector<Step> steps;
    for (const ActorSpec& spec : spec_.children) {
      steps.emplace_back([this, name = spec.name, deadline](Reply<> drained) {
        const auto child = children_.find(name);
        if (child != children_.end() && child->second.process) {
          post_drain(*child->second.process, deadline, std::move(drained));
        }
      });
    }
    run(std::move(steps), std::move(done));
  }

  [[nodiscard]] Details inspect() const override {
    return {{"children", std::to_string(children_.size())},
            {"when a child keeps crashing",
             spec_.escalates ? "fails too" : "lets it rest, then tries again"}};
  }

  /// Makes the tree match `spec`, touching only what differs.
  void reconcile(ActorSpec spec, Reply<> done) {
    const bool booting = children_.empty();
    spec_ = std::move(spec);
    // All that must go is gone before anything starts, since a newcomer may inherit from it.
    std::vector<Step> halts;
    for (const auto& [name, child] : children_) {
      const auto next = std::ranges::find(spec_.children, name, &ActorSpec::name);
      if (next == spec_.children.end()) {
        halts.push_back(halt(name, true));
      } else if (next->fingerprint != child.spec.fingerprint || next->kind != child.spec.kind) {
        halts.push_back(halt(name, child.spec.drains_on_change));
      }
    }
    run(std::move(halts), reply([this, booting, done = std::move(done)](const Result<>&) mutable {
          std::vector<Step> starts;
          for (uint32_t i = 0; i < spec_.children.size(); ++i) {
            starts.push_back(adopt(spec_.children[i], i));
          }
          if (booting) std::ranges::reverse(starts);
          forget_strangers();
          run(std::move(starts), std::move(done));
        }));
  }

  static void post_reconcile(Process& process, ActorSpec spec, Reply<> done) {
    process.post_control(
        [spec = std::move(spec), done = std::move(done)](Recipient& actor) mutable {
          dynamic_cast<Supervisor&>(actor).reconcile(std::move(spec), std::move(done));
        });
  }

  static ActorFactory factory_for(const ActorSpec& spec) {
    return spec.factory ? spec.factory : factory_of<Supervisor>(spec);
  }

 private:
  struct Child {
    ActorSpec spec;
    std::shared_ptr<Cell> cell;
    std::shared_ptr<Process> process;
    RestartBudget budget;

    /// Changes with every start, so that timers and watches of an earlier one do nothing.
    uint64_t life = 0;
  };

  using Step = UniqueFunction<void(Reply<>)>;

  Step adopt(const ActorSpec& spec, uint32_t index) {
    Child& child = children_[spec.name];
    child.spec = spec;
    child.cell = runtime().directory().enlist(child_path(context().cell().path(), spec.name));
    std::vector<uint32_t> place = probe().status().place;
    place.push_back(index);
    child.cell->probe().describe(spec.kind, spec.plugin, std::move(place));
    return [this, name = spec.name](Reply<> done) {
      const Child& adopted = children_.at(name);
      if (!adopted.process) return start(name, std::move(done));
      if (adopted.spec.factory) return done({});
      post_reconcile(*adopted.process, adopted.spec, std::move(done));
    };
  }

  Step halt(const std::string& name, bool drain_first) {
    return [this, name, drain_first](Reply<> done) {
      Child& child = children_.at(name);
      child.life = ++lives_;
      const auto process = std::exchange(child.process, nullptr);
      if (!process) return;
      const auto answer = std::make_shared<Reply<>>(std::move(done));
      const auto stop = [this, process, answer] {
        if (!*answer) return;
        process->stop();
        context().watch(process, [answer](const Error&) { (*answer)({}); });
      };
      // It may not end its drain, or be far behind with its letters.
      after(2 * reload_grace, [process = std::weak_ptr(process), answer] {
        if (const auto stuck = *answer ? process.lock() : nullptr) stuck->stop();
        (*answer)({});
      });
      if (!drain_first) return stop();
      post_drain(*process, now() + reload_grace, reply([stop](const Result<>&) { stop(); }));
    };
  }

  /// Takes out of the tree what the spec no longer has, a predecessor's children included.
  void forget_strangers() {
    std::erase_if(children_, [&](const auto& child) {
      return std::ranges::count(spec_.children, child.first, &ActorSpec::name) == 0;
    });
    Directory& directory = runtime().directory();
    const size_t depth = probe().status().place.size() + 1;
    for (const auto& cell : directory.below(context().cell().path())) {
      const auto has_it = [&](const auto& child) { return child.second.cell == cell; };
      if (cell->status().place.size() != depth || std::ranges::any_of(children_, has_it)) continue;
      for (const auto& gone : directory.below(cell->path())) gone->set_paused(false);
      directory.delist(cell->path());
    }
  }

  void start(const std::string& name, Reply<> done) {
    Child& child = children_.at(name);
    const uint64_t life = child.life = ++lives_;
    child.process = nullptr;
    // Two lives of one actor never overlap: they would share its socket, file or store.
    if (const auto predecessor = child.cell->process()) {
      predecessor->stop();
      context().watch(predecessor, [this, name, life, predecessor, cell = child.cell,
                                    done = std::move(done)](const Error&) mutable {
        cell->vacate(*predecessor);
        if (find(name, life) != nullptr) start(name, std::move(done));
      });
      return;
    }
    child.cell->probe().set_state(ActorState::starting);
    child.process = launch(runtime(), child.cell, factory_for(child.spec), std::move(done));
    context().watch(child.process, [this, name, life](const Error& reason) {
      if (find(name, life) != nullptr) on_down(name, reason);
    });
  }

  void on_down(const std::string& name, const Error& reason) {
    Child& child = children_.at(name);
    child.cell->vacate(*std::exchange(child.process, nullptr));
    child.cell->probe().count_crash(reason);
    const bool gave_up = reason.code == Code::gave_up;
    const auto delay = gave_up ? std::nullopt : child.budget.on_crash(now(), runtime().random());
    if (!delay && spec_.escalates && !gave_up) {
      throw Fault({Code::gave_up, fmt::format("gave up on {}, which keeps crashing: {}",
                                              child.cell->path(), reason.message)});
    }
    const Duration wait = delay.value_or(RestartBudget::rest);
    child.cell->probe().set_state(delay ? ActorState::restarting : ActorState::failed);
    log::error("{} failed and starts again in {}: {}", child.cell->path(), format_duration(wait),
               reason.message);
    after(wait, [this, name, life = child.life] {
      if (find(name, life) != nullptr) start(name, {});
    });
  }

  /// A step that fails has been interrupted by a crash, which `on_down` deals with; the rest go on.
  void run(std::vector<Step> steps, Reply<> done) {
    if (steps.empty()) return done({});
    if (!spec_.independent) {
      Step first = std::move(steps.front());
      steps.erase(steps.begin());
      return first(reply([this, rest = std::move(steps), done = std::move(done)](
                             const Result<>&) mutable { run(std::move(rest), std::move(done)); }));
    }
    const auto pending =
        std::make_shared<std::pair<size_t, Reply<>>>(steps.size(), std::move(done));
    for (Step& step : steps) {
      step(reply([pending](const Result<>&) {
        if (--pending->first == 0) pending->second({});
      }));
    }
  }

  [[nodiscard]] Child* find(const std::string& name, uint64_t life) {
    const auto found = children_.find(name);
    return found != children_.end() && found->second.life == life ? &found->second : nullptr;
  }

  ActorSpec spec_;
  std::map<std::string, Child> children_;
  uint64_t lives_ = 0;
};

}  // namespace

std::string child_path(const std::string& parent, const std::string& name) {
  return parent == "/" ? parent + name : parent + '/' + name;
}

SupervisionTree::SupervisionTree(Runtime& runtime, const ActorSpec& root, Reply<> booted) {
  const auto cell = runtime.directory().enlist("/");
  cell->probe().describe(root.kind, "", {});
  root_ = launch(runtime, cell, Supervisor::factory_for(root), std::move(booted));
}

SupervisionTree::~SupervisionTree() { root_->stop(); }

void SupervisionTree::reconcile(ActorSpec root, Reply<> done) const {
  Supervisor::post_reconcile(*root_, std::move(root), std::move(done));
}

void SupervisionTree::drain(Instant deadline, Reply<> done) const {
  post_drain(*root_, deadline, std::move(done));
}

}  // namespace weir
