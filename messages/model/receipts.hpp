#pragma once

#include <map>
#include <set>
#include <tuple>

#include "messages/base/ranges.hpp"
#include "messages/model/batch.hpp"

namespace weir {

/// The numbers that a reader has had of one producer, or of one log.
struct Receipt {
  Id source;
  Ranges numbers;
  /// By then a stream may have forgotten the producer, and take its numbers for new events.
  Timestamp until;
};

inline auto fields(Receipt& it) { return std::tie(it.source, it.numbers, it.until); }

/// Knows events by producer and sequence, which stay the same in every log that they get into. What
/// it forgets to stay in bounds risks a repeat, and never a loss.
class Receipts {
 public:
  static constexpr size_t most_bytes = 8 * mib;
  static constexpr size_t most_ranges = 128;

  /// Events `indices` of a stored batch.
  struct Events {
    const BatchHeader& batch;
    Range indices;
    Timestamp committed;
    Duration horizon{};  ///< How long their stream remembers a silent producer.
    Id reader;           ///< Keeps apart several readers' receipts.
  };

  void add(const Events& events);
  void add(const Receipt& receipt);
  /// The indices of those that it has had.
  [[nodiscard]] Ranges repeats_among(const Events& events) const;
  [[nodiscard]] Ranges numbers_of(const Id& source) const;

  /// Adds what was stored, which needs no storing again.
  void restore(const Receipt& receipt);
  [[nodiscard]] bool has_changes() const { return !changed_.empty(); }
  /// What is to be stored. One without numbers is to be removed.
  std::vector<Receipt> take_changes(Timestamp now);
  /// Has them taken again, since they could not be stored.
  void put_back(const std::vector<Receipt>& changes);
  [[nodiscard]] std::vector<Receipt> all() const;

 private:
  void trim(Timestamp now);

  std::map<Id, Receipt> receipts_;
  std::set<Id> changed_;
  size_t bytes_ = 0;
  Timestamp trimmed_;
};

}  // namespace weir
