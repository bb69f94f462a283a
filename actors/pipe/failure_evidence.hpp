#pragma once

#include <cstdint>
#include <optional>

#include "messages/base/result.hpp"

namespace weir {

/// The evidence that events, and not their destination, are why they fail. The parts of a delivery
/// inherit it.
class FailureEvidence {
 public:
  /// `successes` counts all requests that the destination has taken so far.
  void note_failure(uint64_t successes, bool alone) {
    if (successes_ && successes > *successes_) {
      others_passed_ = true;
      if (failed_alone_) ++canaries_;
      canary_passed_ = canary_passed_ || failed_alone_;
      tries_ = 0;
    }
    successes_ = successes;
    failed_alone_ = alone;
    if (alone) ++tries_;
  }

  /// At a destination that fails at random, canaries seldom go through in a row.
  void note_failed_canary() { canaries_ = 0; }

  /// Later events have gone through while these were in flight, and so cannot be their canaries.
  void note_overtaken() { overtaken_ = true; }

  [[nodiscard]] bool overtaken() const { return overtaken_; }
  [[nodiscard]] bool failed_alone() const { return failed_alone_; }
  /// Whether anything has gone through since they first failed.
  [[nodiscard]] bool others_passed() const { return others_passed_; }

  /// Whether they have failed alone so often in a row that only a canary can tell more.
  [[nodiscard]] bool needs_canary() const { return tries_ >= tries_in_a_row; }

  /// Only what has gone through between their tries counts: one of several servers may refuse
  /// everything, and a server may take a part and then be full.
  [[nodiscard]] bool proven(LikelyCause likely_cause) const {
    return needs_canary() && (likely_cause == LikelyCause::kind ? canary_passed_ : canaries_ >= 2);
  }

  /// For when all that waits has failed alone. `last` says that nothing else does.
  [[nodiscard]] bool proven_without_more_canaries(bool last) const {
    return tries_ >= 2 * tries_in_a_row && (last ? others_passed_ || overtaken_ : canary_passed_);
  }

 private:
  static constexpr uint64_t tries_in_a_row = 5;

  std::optional<uint64_t> successes_;  ///< At the last failure.
  uint64_t tries_ = 0;                 ///< Alone, since anything went through.
  uint64_t canaries_ = 0;              ///< That went through in a row, between its tries alone.
  bool failed_alone_ = false;
  bool others_passed_ = false;
  bool overtaken_ = false;
  bool canary_passed_ = false;  ///< By at least one.
};

}  // namespace weir
