#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <vector>

#include "messages/base/resend_window.hpp"
#include "messages/model/payload.hpp"

namespace weir::client {

/// A producer's decisions: how events are batched and numbered, and what is sent again.
///
/// A batch goes out when it is full or when nothing else is in flight. So a lone event waits for
/// nothing, and under load batches fill while the last is being stored.
class Publication {
 public:
  struct Numbered {
    uint64_t ticket = 0;
    uint64_t first_sequence = 0;
    PayloadPtr events;
  };

  /// Returns whether that may have made something due.
  bool add(const weir::Event& event);

  /// Makes the batch that is being filled due.
  void close_batch();

  /// What to send now. Events over `max_event_bytes` are left out before they get a number.
  std::vector<Numbered> take_due(uint64_t max_event_bytes);

  void acknowledge(uint64_t ticket);

  /// After a refusal or a lost connection: all that is unacknowledged is due again, same numbers.
  void rewind() { window_.rewind(); }

  [[nodiscard]] uint64_t added() const { return added_; }
  [[nodiscard]] uint64_t acknowledged() const { return acknowledged_; }

  /// Acknowledged or left out.
  [[nodiscard]] uint64_t settled() const { return acknowledged_ + left_out_; }
  [[nodiscard]] uint64_t bytes() const { return open_.size() + closed_bytes_ + window_.bytes(); }

  /// Why events were left out since the last call, if any were.
  std::optional<weir::Error> take_refusal() { return std::exchange(refusal_, std::nullopt); }

 private:
  PayloadPtr within_limit(PayloadPtr events, uint64_t max_event_bytes);

  PayloadBuilder open_;
  std::deque<PayloadPtr> closed_;
  uint64_t closed_bytes_ = 0;
  uint64_t largest_event_bytes_ = 0;
  ResendWindow<Numbered> window_;
  uint64_t next_sequence_ = 0;
  uint64_t added_ = 0;
  uint64_t acknowledged_ = 0;
  uint64_t left_out_ = 0;
  std::optional<weir::Error> refusal_;
};

}  // namespace weir::client
