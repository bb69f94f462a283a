#pragma once

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>

#include "actors/runtime/runtime.hpp"

/// The shim over CAF 0.17, as far as a node's runtime and the simulator's share it.
namespace weir {

struct SystemConfig : caf::actor_system_config {
  /// With no threads, it is the deterministic scheduler.
  explicit SystemConfig(size_t threads);
};

/// The CAF actor that it starts is also a `Context`.
std::shared_ptr<Process> start_process(caf::actor_system& system, Runtime& runtime,
                                       std::shared_ptr<Cell> cell, ActorFactory factory);

template <class Interface>
class CafRuntime : public Interface {
 public:
  CafRuntime(size_t threads, MemoryBudget memory, Random& random)
      : memory_(std::move(memory)), random_(random), config_(threads) {}

  std::shared_ptr<Process> spawn(std::shared_ptr<Cell> cell, ActorFactory factory) override {
    return start_process(system_, *this, std::move(cell), std::move(factory));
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

}  // namespace weir
