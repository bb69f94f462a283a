#pragma once

#include <atomic>

#include "actors/ingest/authorizer.hpp"
#include "actors/io/http/http_server.hpp"
#include "nodes/admin/command_runner.hpp"

namespace weir::http {

/// What a node's HTTP port serves.
struct Routes {
  void operator()(const Request& request, Reply<Response> done) const;
  void serve_known_caller(const Request& request, Reply<Response> done) const;

  admin::CommandRunner& command_runner;
  const Authorizer& authorizer;
  const std::atomic<bool>& stopping;
};

}  // namespace weir::http
