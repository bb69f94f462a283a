#pragma once

#include <cstdint>
#include <deque>
#include <utility>

namespace weir {

/// Items that were sent in order and are kept until acknowledged, so that all can be sent again
/// after a failure. Acknowledgements may come in any order; items leave in the order they came.
template <class Item>
class ResendWindow {
 public:
  /// Names an item for as long as it is in the window.
  using Ticket = uint64_t;

  [[nodiscard]] bool empty() const { return slots_.empty(); }
  [[nodiscard]] uint64_t bytes() const { return bytes_; }

  /// Whether anything has been sent since the last rewind and is still unacknowledged.
  [[nodiscard]] bool in_flight() const { return sent_ > 0; }

  void push(Item item, uint64_t bytes) {
    slots_.push_back({std::move(item), bytes});
    bytes_ += bytes;
  }

  /// Calls `send(ticket, item)` for each item that is due.
  template <class Sender>
  void send_due(Sender send) {
    while (sent_ < slots_.size()) {
      const size_t index = sent_++;
      if (!slots_[index].acknowledged) {
        send(first_ticket_ + index, std::as_const(slots_[index].item));
      }
    }
  }

  /// Calls `retire(item)` for each item that leaves. A repeated acknowledgement does nothing.
  template <class Retirer>
  void acknowledge(Ticket ticket, Retirer retire) {
    if (ticket < first_ticket_ || ticket - first_ticket_ >= slots_.size()) return;
    slots_[ticket - first_ticket_].acknowledged = true;
    while (!slots_.empty() && slots_.front().acknowledged) {
      Slot slot = std::move(slots_.front());
      slots_.pop_front();
      bytes_ -= slot.bytes;
      ++first_ticket_;
      if (sent_ > 0) --sent_;
      retire(std::move(slot.item));
    }
  }

  /// Makes every unacknowledged item due again.
  void rewind() { sent_ = 0; }

 private:
  struct Slot {
    Item item;
    uint64_t bytes = 0;
    bool acknowledged = false;
  };

  std::deque<Slot> slots_;
  Ticket first_ticket_ = 0;
  size_t sent_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace weir
