#pragma once

#include <gmock/gmock.h>

#include <array>
#include <string>
#include <vector>

#include "messages/codecs/batch.hpp"
#include "messages/protocols/store_requests.hpp"
#include "sim/bench/harness.hpp"

namespace weir::test {

using bench::must;
using bench::Scratch;
using testing::ElementsAre;
using testing::HasSubstr;
using Strings = std::vector<std::string>;

template <class T>
std::string error_of(const Result<T>& outcome) {
  return outcome ? "no error" : outcome.error().message;
}

inline Strings numbers(uint64_t first, uint64_t end) {
  Strings all;
  for (uint64_t n = first; n < end; ++n) all.push_back(std::to_string(n));
  return all;
}

inline PayloadPtr payload_of(const Strings& bodies) {
  PayloadBuilder builder;
  for (const std::string& body : bodies) builder.add({.body = body});
  return builder.finish();
}

inline Strings bodies_of(const Payload& events) {
  Strings bodies;
  events.for_each([&](uint32_t /*index*/, const Event& event) { bodies.emplace_back(event.body); });
  return bodies;
}

/// Events `first` up to `end` of one producer, each with its number as its body.
inline Append append_of(const std::string& stream, uint64_t first, uint64_t end,
                        uint64_t producer = 1) {
  const PayloadPtr events = payload_of(numbers(first, end));
  const std::array run{Run{{0, producer}, first, events->count(), events->count()}};
  return {{stream}, seal_batch(default_tenant, run, *events)};
}

}  // namespace weir::test
