#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "messages/base/result.hpp"

/// Scribe's calls, in Thrift's binary protocol with either header.
namespace weir::scribe {

struct Entry {
  std::string_view category;
  std::string_view message;
};

/// What an answer repeats of its call.
struct Header {
  bool strict = false;
  bool oneway = false;
  std::string method;
  uint32_t sequence = 0;
};

struct Call {
  Header header;
  std::vector<Entry> entries;  ///< Of a `Log`.
};

enum class Outcome : uint8_t { ok, try_later };

/// The length of the frame that `bytes` start with, its own four bytes included; 0 if those are not
/// all there.
uint64_t frame_size(std::string_view bytes);

/// `message` is a frame without its length.
Result<Call> read_call(std::string_view message);

/// A whole frame, or nothing for a call that wants no answer. Health checks are told that the
/// server is alive, and other methods that they are unknown.
std::string answer(const Header& call, Outcome outcome);

}  // namespace weir::scribe
