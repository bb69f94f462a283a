#include "nodes/admin/parameter_values.hpp"

#include "messages/base/lookup.hpp"
#include "nodes/admin/blocking_calls.hpp"
#include "nodes/admin/names.hpp"

namespace weir::admin {

std::vector<std::string> ParameterValues::operator()(std::string_view parameter,
                                                     const std::string& previous) const {
  if (parameter == "TARGET") return {"earliest", "latest"};
  if (parameter == "MEMBER") return keys_of(bus_state.get()->topology().members);
  if (parameter == "TENANT") return keys_of(bus_state.get()->tenants());
  if (parameter == "TOPIC" || parameter == "PATTERN...") return bus_state.get()->topics();
  std::vector<std::string> values;
  if (parameter == "PATH") {
    for (const auto& cell : directory.below("/")) values.push_back(cell->path());
  }
  if (!contains(std::array{"STREAM", "SENDER", "CURSOR", "GROUP"}, parameter)) return values;
  const StoreView view = view_streams(stores).value_or(StoreView());
  if (parameter == "STREAM") {
    for (const StreamView& stream : view.streams) values.push_back(stream.name.text());
    return values;
  }
  for (const Ledger& ledger : parameter == "SENDER" ? sender_ledgers(view) : ledgers_of(view)) {
    if (parameter == "SENDER" || ledger.stream == previous) values.push_back(ledger.cursor);
  }
  return values;
}

}  // namespace weir::admin
