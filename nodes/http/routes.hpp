#pragma once

#include <atomic>

#include "actors/edge/gate.hpp"
#include "actors/edge/http_server.hpp"
#include "nodes/admin/desk.hpp"

namespace weir::http {

/// What a node's HTTP port serves.
struct Routes {
  void operator()(const Request& request, Reply<Response> done) const;
  void serve_known_caller(const Request& request, Reply<Response> done) const;

  admin::Desk& desk;
  const Gate& gate;
  const std::atomic<bool>& stopping;
};

}  // namespace weir::http
