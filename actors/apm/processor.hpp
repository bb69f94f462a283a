#pragma once

#include "actors/apm/accumulator.hpp"
#include "actors/runtime/actor.hpp"

namespace weir::apm {

/// Does the work of one `ProcessorKind`. It keeps nothing that the analyzer could not have made
/// again.
class Processor final : public Actor {
 public:
  Processor(Context& context, ProcessorKind kind, SettingsPtr settings)
      : Actor(context), kind_(kind), settings_(std::move(settings)), accumulator_(settings_) {}

  /// `run` changes whenever the analyzer starts over from the disk.
  void take(const Id& run, const FlatBatchPtr& input) {
    follow(run);
    ++taken_;
    kind_.work(*input, accumulator_);
    accumulator_.finish(*input);
    const Flow flow{input->flat.trees.size() + input->flat.logs.size(),
                    input->events->bytes().size()};
    probe().took(flow);
    probe().passed(flow);
  }

  /// Fails unless it has had all the `inputs` of the run.
  void take_output(const Id& run, uint64_t inputs, bool folds, Reply<ProcessorOutput> done) {
    follow(run);
    if (taken_ != inputs) return done(fail(Code::interrupted, "a processor has restarted"));
    done(accumulator_.take_output(folds));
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
