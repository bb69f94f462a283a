#include "messages/model/request_events.hpp"

#include "messages/base/text.hpp"

namespace weir {

void RequestEvents::add(const Event& event) {
  if (event.size() <= max_event_bytes_) return append(event);
  count_copy(event.size());
  reject(too_large(event.size(), max_event_bytes_).message);
}

void RequestEvents::add_in_pieces(Event event) {
  if (event.body.size() <= max_event_bytes_) return append(event);
  AttributeList marked(event.attributes);
  event.attributes = marked.set(cut_attribute, true).view();
  for (std::string_view rest = event.body; !rest.empty(); rest.remove_prefix(event.body.size())) {
    event.body = shortened(rest, max_event_bytes_);
    append(event);
  }
}

void RequestEvents::append(const Event& event) {
  if (overflowed()) return;
  builder_.add(event);
  if (!builder_.full()) return;
  finished_.push_back(builder_.finish());
  finished_bytes_ += finished_.back()->memory_bytes();
}

void RequestEvents::reject(std::string_view reason) {
  if (rejected_++ == 0) reason_ = reason;
}

std::vector<PayloadPtr> RequestEvents::take() {
  if (!builder_.empty()) finished_.push_back(builder_.finish());
  finished_bytes_ = 0;
  return std::exchange(finished_, {});
}

}  // namespace weir
