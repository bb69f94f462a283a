#pragma once

#include <span>

#include "actors/apm/settings.hpp"
#include "messages/codecs/apm/flat.hpp"
#include "messages/model/payload.hpp"
#include "persistence/analyzer/checkpoint.hpp"

namespace weir::apm {

/// Some of a batch's events, flattened once for all processors.
struct FlatBatch {
  std::string tenant;
  Timestamp arrival;
  PayloadPtr events;  ///< What `flat` points into.
  BatchPtr batch;     ///< If it has just these events.
  FlatEvents flat;
  metrics::IntakePtr intake;  ///< Null if there are no metrics among them.
};

using FlatBatchPtr = std::shared_ptr<const FlatBatch>;

/// What one processor has made of its input since the last checkpoint.
class Accumulator {
 public:
  explicit Accumulator(SettingsPtr settings) : settings_(std::move(settings)) {}

  [[nodiscard]] const Settings& settings() const { return *settings_; }

  /// Whether a time cannot be right, or is too old for its minute to be kept.
  [[nodiscard]] bool is_absurd(const FlatBatch& input, Timestamp time) const;
  /// Counts it in the minute of its time. One with an absurd time is left out.
  void count(const FlatBatch& input, Measure measure);
  /// The same, but one with an absurd time is counted as such, in the minute of its arrival. Its
  /// texts must last until `finish`.
  void count_or_note_absurd(const FlatBatch& input, Measure measure);
  /// Ends the work on `input`.
  void finish(const FlatBatch& input);
  /// Whether it could become a sample. It errs only towards yes.
  bool may_be_sample(const FlatBatch& input, Measure measure);

  /// Keeps an event, and returns the bundle that is to describe it.
  Bundle& bundle_for(const FlatBatch& input, Dataset dataset, const Event& event);

  /// Keeps input that is all trees or all logs as its stored batch, which is compressed already.
  void keep_batch(const FlatBatch& input, Dataset dataset);

  ProcessorOutput take_output(bool folds);

 private:
  void close_bundle();
  void keep(Bundle bundle);

  SettingsPtr settings_;
  std::shared_ptr<Table> table_ = std::make_shared<Table>();
  std::unique_ptr<Table> contenders_;
  std::vector<Measure> waiting_;
  Bundle bundle_;
  PayloadBuilder events_;
  std::vector<Bundle> bundles_;
};

/// What one processor does with a flat batch.
struct ProcessorKind {
  const char* name;
  void (*work)(const FlatBatch& input, Accumulator& accumulator);
};

std::span<const ProcessorKind> processor_kinds();

}  // namespace weir::apm
