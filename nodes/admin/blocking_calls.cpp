#include "nodes/admin/blocking_calls.hpp"

namespace weir::admin {

Result<StoreView> view_streams(const Stores& stores) {
  WEIR_LET(all, ask_store<StoreView>(stores.disk(), &protocol::Store::view));
  WEIR_LET(in_memory, ask_store<StoreView>(stores.memory(), &protocol::Store::view));
  for (StreamView& stream : in_memory.streams) {
    stream.in_memory = true;
    all.streams.push_back(std::move(stream));
  }
  return std::move(all);
}

Result<std::vector<Report>> BlockingBroker::execute(const BrokerCommand& command,
                                                    Duration timeout) const {
  const auto before = bus_state.get();
  auto reports = ask(timeout, calls::execute, command);
  if (!reports && reports.error().code == Code::unavailable && command.verb != "rollout")
    return fail(reports.error().within("this needs the broker"));
  for (int waited_ms = 0; reports && bus_state.get() == before && waited_ms < 250; ++waited_ms)
    std::this_thread::sleep_for(1ms);
  return reports;
}

}  // namespace weir::admin
