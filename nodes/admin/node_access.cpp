#include "nodes/admin/node_access.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"

namespace weir::admin {

std::vector<std::pair<std::string, Timestamp>> NodeAccess::certificate_expiries() const {
  std::vector<std::pair<std::string, Timestamp>> expiries;
  for (const auto& [listener, authorizer] : {std::pair{"cluster", &config.cluster_auth},
                                             {"http", &config.http_auth},
                                             {"rpc", &config.rpc_auth}}) {
    if (const auto tls = authorizer->tls()) expiries.emplace_back(listener, tls->expires_at());
  }
  return expiries;
}

Result<StoreView> NodeAccess::streams() const {
  const auto view_of = [](const Ref<protocol::Store>& store) {
    return ask_store<StoreView>(
        [&](Reply<StoreView> done) { store.tell(&protocol::Store::view, std::move(done)); });
  };
  WEIR_LET(all, view_of(stores.disk()));
  WEIR_LET(in_memory, view_of(stores.memory()));
  for (StreamView& stream : in_memory.streams) {
    stream.in_memory = true;
    all.streams.push_back(std::move(stream));
  }
  return std::move(all);
}

Result<std::shared_ptr<Cell>> NodeAccess::actor(std::string path) const {
  if (!path.starts_with('/')) path.insert(0, 1, '/');
  if (path.size() > 1 && path.ends_with('/')) path.pop_back();
  if (auto cell = runtime.directory().find(path)) return cell;
  std::string full = "/pipes" + path;
  if (auto cell = runtime.directory().find(full)) return cell;
  const size_t pipe_end = std::min(full.find('/', std::string_view("/pipes/").size()), full.size());
  if (auto cell = runtime.directory().find(full.insert(pipe_end, "/senders"))) return cell;
  std::vector<std::string> known;
  for (const auto& cell : runtime.directory().below("/")) known.push_back(cell->path());
  const std::string hint = suggest(path, known);
  return fail(Code::not_found, fmt::format("there is no actor {}; {}", quote(path),
                                           has_suggestion(hint) ? hint : "'actors' lists them"));
}

Result<std::vector<Report>> give_order(const NodeAccess& node, const BrokerCommand& order,
                                       Duration timeout) {
  const auto before = node.mesh.bus_state.get();
  auto reports = ask_broker(node.mesh, timeout, calls::execute, order);
  if (!reports && reports.error().code == Code::unavailable && order.verb != "rollout")
    return fail(reports.error().within("this needs the broker"));
  const Instant deadline = node.runtime.now() + 250ms;
  while (reports && node.mesh.bus_state.get() == before && node.runtime.now() < deadline)
    std::this_thread::sleep_for(1ms);
  return reports;
}

std::pair<std::string, std::string> split_cursor(const std::string& cursor) {
  const size_t slash = cursor.find('/');
  return {cursor.substr(0, slash), cursor.substr(slash + 1)};
}

bool names_sender(const std::string& wanted, const std::string& cursor) {
  return wanted == cursor || wanted == split_cursor(cursor).first ||
         cursor.starts_with(wanted + '@');
}

std::vector<Ledger> sender_ledgers(const StoreView& streams) {
  std::vector<Ledger> ledgers = ledgers_of(streams);
  std::erase_if(ledgers, [](const Ledger& ledger) { return is_group(ledger.cursor); });
  return ledgers;
}

}  // namespace weir::admin
