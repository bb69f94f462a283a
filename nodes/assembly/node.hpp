#pragma once

#include "config/config.hpp"
#include "messages/base/tls.hpp"

namespace weir {

struct NodeOptions {
  NodeIdentity identity;
  std::string config_path;  ///< Empty to take the broker's config.
  bool standalone = false;  ///< It was given no config, role or mesh, and so serves APM.
  std::string data_directory;
  Address rpc_address;
  Address http_address;
  Address cluster_address;
  /// Whether `cluster_address` was asked for, or merely follows from `rpc_address`.
  bool cluster_address_given = false;
  std::vector<Address> seeds;
  /// Where others reach the node. An empty host or a port of 0 is that of the listener.
  Address advertised;
  TlsFiles cluster_tls;  ///< If given, in place of the config's.
  std::string token;     ///< An admin's, to take from callers and to show to peers.
};

/// Runs a node until SIGTERM or SIGINT, or until it has drained; SIGHUP reloads its config. Call it
/// before any thread is started. `Code::invalid` means that the config is wrong.
Result<> run_node(const NodeOptions& options);

}  // namespace weir
