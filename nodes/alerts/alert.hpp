#pragma once

#include <functional>
#include <optional>

#include "config/rules.hpp"
#include "messages/metrics/labels.hpp"

namespace weir::alerts {

struct Alert {
  [[nodiscard]] bool is_active() const { return !resolved_at; }
  [[nodiscard]] std::string_view state() const {
    return resolved_at ? "resolved" : fired_at ? "firing" : "pending";
  }

  metrics::Labels labels;
  Texts annotations;
  std::string value;  ///< The fewest digits that give the number back.
  Timestamp active_at;
  std::optional<Timestamp> fired_at;
  std::optional<Timestamp> resolved_at;
  std::optional<Timestamp> missing_since;  ///< While it is kept though it is not found.
};

inline auto fields(Alert& it) {
  return std::tie(it.labels, it.annotations, it.value, it.active_at, it.fired_at, it.resolved_at,
                  it.missing_since);
}

/// Whether an alert with these labels may be absent from an answer only because the answer is not
/// whole.
using MayBeHidden = std::function<bool(const metrics::Labels&)>;

/// One rule's alerts, from pending over firing to resolved.
class Alerts {
 public:
  /// So that an Alertmanager which was away still hears of the end.
  static constexpr Duration resolved_are_kept = 15min;
  /// Of those that a query finds, and again of the others. All are stored and sent to other nodes.
  static constexpr uint64_t most = 10'000;

  /// Takes what the rule's query has `found`, of which only labels, annotations and values count.
  /// An alert that `may_hide` accepts and that was not found stays as it is; if it is pending, for
  /// a while.
  void step(const Rule& rule, std::vector<Alert> found, const MayBeHidden& may_hide, Timestamp now);

  /// Adds what another node has seen at the same time. Of two with the same labels, one that has
  /// fired counts.
  void merge(const Alerts& other);

  void forget_pending();

  /// In the order of their labels.
  [[nodiscard]] const std::vector<Alert>& all() const { return all_; }

  friend auto fields(Alerts& it) { return std::tie(it.all_); }

 private:
  std::vector<Alert> all_;
};

}  // namespace weir::alerts
