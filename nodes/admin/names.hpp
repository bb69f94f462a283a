#pragma once

#include "actors/runtime/cell.hpp"
#include "actors/store/stores.hpp"
#include "messages/model/control/bus_state.hpp"
#include "messages/model/store_view.hpp"

/// What operators mean by the names that they type.
namespace weir::admin {

/// The actor at a path; "app" and "app/out" stand for a pipe and a sender.
Result<std::shared_ptr<Cell>> find_actor(Directory& directory, std::string path);

/// The pipe and the sender that a sender's cursor is named after.
std::pair<std::string, std::string> split_cursor(const std::string& cursor);

/// Whether `wanted` is a cursor's pipe, its sender, or its sender for one tenant.
bool names_sender(const std::string& wanted, const std::string& cursor);

/// The ledgers of senders and gatherers, without those of consumer groups.
std::vector<Ledger> sender_ledgers(const StoreView& streams);

/// What completion offers for a command's parameter. It may block.
std::vector<std::string> values_for(Directory& directory, const Stores& stores,
                                    const Watched<const BusState>& bus_state,
                                    std::string_view parameter, const std::string& previous);

}  // namespace weir::admin
