#pragma once

#include <string>

#include "messages/model/stream.hpp"

namespace weir::cli {

/// Writes events as `consume` and `store dump` print them.
class EventLines {
 public:
  explicit EventLines(bool json);

  void put(std::string& out, const Position& place, const Event& stored) const;

 private:
  bool json_;
  bool terminal_;
};

/// Tells, on standard error, of offsets that cannot be read.
void complain_of_gap(uint32_t partition, Range offsets, bool damaged);

}  // namespace weir::cli
