#pragma once

#include <weir/client.hpp>

#include "messages/model/control/topology.hpp"

namespace weir::cli {

struct InstanceOptions {
  client::ConnectionOptions connection;
  Profile profile;  ///< Its name, service, cluster, site, host and ports.
  std::vector<std::string> command;
  std::string artifact_path;
  Duration grace{};  ///< Between SIGTERM and SIGKILL.
};

/// Runs a program as a member of the mesh, and returns its exit code; 0 after a cleanup.
int instance(InstanceOptions options);

}  // namespace weir::cli
