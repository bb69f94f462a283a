#pragma once

#include "actors/apm/processor_kinds.hpp"
#include "actors/runtime/actor.hpp"

namespace weir::apm {

/// Does the work of one `ProcessorKind`. It keeps nothing that the analyzer could not have made
/// again.
class Processor final : public Actor {
 public:
  Processor(Context& context, ProcessorKind kind, SettingsPtr settings)
      : Actor(context), kind_(kind), settings_(std::move(settings)), accumulator_(settings_) {}

  /// `run` changes whenever the analyzer starts over from the disk.
  void take(const Id& run, const PortionPtr& portion) {
    follow(run);
    ++taken_;
    kind_.work(*portion, accumulator_);
    accumulator_.finish(*portion);
    const Flow flow{portion->flat.trees.size() + portion->flat.logs.size(),
                    portion->events->bytes().size()};
    probe().took(flow);
    probe().passed(flow);
  }

  /// Fails unless it has had all the `portions` of the run.
  void harvest(const Id& run, uint64_t portions, bool folds, Reply<Harvest> done) {
    follow(run);
    if (taken_ != portions) return done(fail(Code::interrupted, "a processor has restarted"));
    done(accumulator_.harvest(folds));
  }

 private:
  void follow(const Id& run) {
    if (std::exchange(run_, run) == run) return;
    taken_ = 0;
    accumulator_ = Accumulator(settings_);
  }

  ProcessorKind kind_;
  SettingsPtr settings_;
  Accumulator accumulator_;
  Id run_;
  uint64_t taken_ = 0;
};

}  // namespace weir::apm
