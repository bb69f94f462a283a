#pragma once

#include <string>
#include <vector>

#include "actors/runtime/probe.hpp"
#include "messages/model/store_view.hpp"
#include "nodes/admin/node_access.hpp"

namespace weir::admin {

struct Finding {
  std::string subject;  ///< An actor's path, or a stream.
  std::string message;
};

struct Health {
  std::vector<Finding> problems;  ///< Something is stuck now.
  std::vector<Finding> notes;     ///< Worth knowing, though data flows.
};

Health assess(const NodeAccess& node, const std::vector<ActorStatus>& actors,
              const Result<StoreView>& streams);

}  // namespace weir::admin
