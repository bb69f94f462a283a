#pragma once

#include "actors/store/stores.hpp"
#include "messages/model/control/bus_state.hpp"

namespace weir::admin {

/// What completion offers for a command's parameter. It may block.
struct ParameterValues {
  std::vector<std::string> operator()(std::string_view parameter,
                                      const std::string& previous) const;

  Directory& directory;
  const Stores& stores;
  Watched<const BusState> bus_state;
};

}  // namespace weir::admin
