#include "config/pipe_streams.hpp"

namespace weir {

std::string source_of(const Setting& pipe) {
  return pipe["gatherer"].type() == "stream" ? pipe["gatherer"]["name"].text : "";
}

bool reads_in_place(const Setting& pipe) {
  return !source_of(pipe).empty() && pipe["gatherer"]["filters"].items.empty() &&
         pipe["gatherer"]["parser"].items.empty() && !pipe["queue"].given;
}

std::string queue_of(const Setting& pipe) {
  if (reads_in_place(pipe)) return source_of(pipe);
  return pipe["queue"]["stream"] ? pipe["queue"]["stream"].text : pipe.key;
}

std::set<std::string> routes_of(const Setting& pipe) {
  std::set<std::string> streams;
  for (const Setting& filter : pipe["gatherer"]["filters"].items) {
    if (filter.type() == "route") streams.insert(filter["stream"].text);
  }
  return streams;
}

}  // namespace weir
