#pragma once

#include "actors/runtime/part.hpp"
#include "messages/base/backoff.hpp"
#include "messages/protocols/control.hpp"

namespace weir {

/// Follows topics for one of the broker's own actors, from the moment that it starts. Part of that
/// actor.
class Subscriber final : Part {
 public:
  Subscriber(const Actor& actor, Ref<protocol::Bus> bus, std::vector<std::string> patterns,
             std::function<void(const BusEvent&)> on_event)
      : Part(actor),
        bus_(std::move(bus)),
        request_{std::move(patterns), {}, 1min},
        on_event_(std::move(on_event)) {}

  void poll() {
    bus_.tell(&protocol::Bus::poll, request_, life_,
              reply<std::vector<News>>([this](const Result<std::vector<News>>& all) {
                if (!all) return after(backoff_, [this] { poll(); });
                backoff_.reset();
                for (const News& news : *all) {
                  request_.known[news.topic] = news.next;
                  actor_.probe().took({news.events.size(), 0});
                  for (const BusEvent& event : news.events) on_event_(event);
                }
                poll();
              }));
  }

 private:
  Ref<protocol::Bus> bus_;
  Poll request_;
  std::function<void(const BusEvent&)> on_event_;
  Backoff backoff_{2ms, 500ms};
};

}  // namespace weir
