#include "nodes/cli/event_line.hpp"

#include <fmt/core.h>
#include <unistd.h>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/native.hpp"
#include "nodes/cli/console.hpp"

namespace weir::cli {

EventLines::EventLines(bool json) : json_(json), terminal_(::isatty(STDOUT_FILENO) != 0) {}

void EventLines::put(std::string& out, const Position& place, const Event& stored) const {
  const native::Plain plain(stored);
  if (json_) {
    out += fmt::format(R"({{"partition":{},"epoch":{},"offset":{},)", place.partition, place.epoch,
                       place.offset);
    put_json_members(out, plain.event());
    out += '}';
  } else {
    terminal_ ? out.append(printable(plain.event().body)) : out.append(plain.event().body);
  }
  out.push_back('\n');
}

void complain_of_gap(uint32_t partition, Range offsets, bool damaged) {
  complain(fmt::format("missed {} events of partition {}, offsets {} to {}: they {}",
                       offsets.end - offsets.first, partition, offsets.first, offsets.end - 1,
                       damaged ? "are lost to damage" : "have expired"));
}

}  // namespace weir::cli
