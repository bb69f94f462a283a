#pragma once

#include <string>
#include <vector>

#include "messages/model/payload.hpp"

namespace weir {

/// The events that one request yields, in payloads of the usual size.
class RequestEvents {
 public:
  static constexpr const char* overflow_reason =
      "its events are too large together; send fewer at once";

  /// `max_bytes` bounds all of them together: what a request says once, each event may repeat.
  RequestEvents(Timestamp arrival, uint64_t max_event_bytes, uint64_t max_bytes = UINT64_MAX)
      : arrival_(arrival), max_event_bytes_(max_event_bytes), max_bytes_(max_bytes) {}

  [[nodiscard]] Timestamp arrival() const { return arrival_; }
  [[nodiscard]] uint64_t max_event_bytes() const { return max_event_bytes_; }

  /// Reserves room for a request of this size.
  void expect(size_t bytes) { builder_.make_room(std::min(bytes, Payload::target_bytes * 9 / 8)); }

  /// One over the size limit is rejected.
  void add(const Event& event);
  /// For a source that cannot be refused: a body over the limit becomes several, marked as cut.
  void add_in_pieces(Event event);
  void reject(std::string_view reason);
  /// For what a decoder copies whether or not an event comes of it. Far too much overflows too.
  void count_copy(uint64_t bytes) { copied_bytes_ += bytes; }

  [[nodiscard]] uint64_t rejected() const { return rejected_; }
  /// Of the first that was rejected.
  [[nodiscard]] const std::string& reason() const { return reason_; }
  /// Whether it has passed `max_bytes`, and so lacks events.
  [[nodiscard]] bool overflowed() const {
    return std::max(size(), copied_bytes_ / 16) > max_bytes_;
  }
  [[nodiscard]] uint64_t size() const { return finished_bytes_ + builder_.size(); }

  std::vector<PayloadPtr> take();

 private:
  void append(const Event& event);

  Timestamp arrival_;
  uint64_t max_event_bytes_;
  uint64_t max_bytes_;
  PayloadBuilder builder_;
  std::vector<PayloadPtr> finished_;
  uint64_t finished_bytes_ = 0;
  uint64_t copied_bytes_ = 0;
  uint64_t rejected_ = 0;
  std::string reason_;
};

}  // namespace weir
