#pragma once

#include "messages/base/tls.hpp"
#include "nodes/cli/certificates.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/instance.hpp"
#include "nodes/cli/places.hpp"
#include "nodes/cli/store.hpp"
#include "nodes/query/apm/request.hpp"

namespace weir::cli {

inline constexpr const char* default_address = "127.0.0.1:7400";

/// All that a command line can say, checked and otherwise as it was written.
struct Flags {
  std::string command;
  NodeIdentity identity;
  std::string config;
  std::string data = state_directory();
  std::string listen = default_address;
  std::string http_listen;
  std::string cluster_listen;
  std::vector<std::string> join;
  std::string advertise;
  TlsFiles cluster_tls;
  InstanceOptions instance;
  std::vector<std::string> ports;
  std::vector<std::string> nodes;
  std::string token_file;
  std::string ca;
  bool tls = false;
  CertificateOrder certificates;
  std::string timeout;
  std::string stream;
  std::string from;
  std::string group;
  std::string tier;
  std::string until;
  std::string lease;
  size_t batch = 0;
  TrialOrder trial;
  StoreOrder store;
  size_t limit = SIZE_MAX;
  std::vector<std::string> commands;
  std::string report;
  std::string format = "mermaid";
  std::string shell;
  std::string interval;
  uint64_t frames = 0;
  apm::Parameters parameters;
  bool standalone = false;
  bool no_follow = false;
  bool json = false;
  bool effective = false;
};

/// Reads HOST or HOST:PORT.
Result<Address> parse_advertised(const std::string& text);
/// Reads NAME=PORT or PORT.
Result<Port> parse_port(const std::string& text);

}  // namespace weir::cli
