#pragma once

#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "actors/runtime/supervisor.hpp"
#include "actors/runtime/watched.hpp"
#include "actors/store/stream_access.hpp"
#include "config/config.hpp"

namespace weir {

namespace apm {
class Service;
}

class Reactor;
class Wiring;
struct Ingest;
struct PipeBinding;
struct ServerPlan;

using ServerMaker = std::function<Result<ActorSpec>(const ServerPlan&, Wiring&)>;

/// What a node's actors share for as long as it runs.
struct NodeServices {
  [[nodiscard]] StreamAccess stream_access() const { return {cluster, stores, calls, streams_at}; }

  Runtime& runtime;
  std::shared_ptr<Stores> stores;

  ClusterView cluster;
  CallClient calls;
  StreamsAt streams_at;
  Watched<const NodeProgress> progress;
  Reactor* reactor = nullptr;  ///< Null in the simulator, whose plugins use no sockets.
  std::string data_directory;
  std::shared_ptr<apm::Service> apm;
  std::shared_ptr<const Ingest> ingest;
  /// The files that it writes, and must never tail. A reload changes them under running fetchers.
  Watched<std::set<std::string>> outputs;

  /// Listening sockets and the like, by key. They live while a plan or an actor uses them.
  std::map<std::string, std::weak_ptr<void>> resources;
};

/// A server that one or more pipes receive from.
struct ServerPlan {
  std::string name;
  std::string type;
  Setting options;
  std::vector<std::shared_ptr<const PipeBinding>> bindings;
  ServerMaker make;  ///< For a type that only its gatherer can ask for.
};

/// Collects the servers and clients that plugins ask for while a config is prepared, so that each
/// port and destination gets one actor however many pipes use it.
class Wiring {
 public:
  Wiring(NodeServices& services, const Config& config) : services_(services), config_(config) {}

  [[nodiscard]] NodeServices& services() const { return services_; }
  [[nodiscard]] const Config& config() const { return config_; }
  [[nodiscard]] const NodeLimits& limits() const { return config_.limits; }

  [[nodiscard]] bool in_memory(const StreamName& stream) const {
    return stream.tenant == default_tenant && config_.memory_streams.contains(stream.name);
  }
  [[nodiscard]] const Ref<protocol::Store>& store_of(const StreamName& stream) const {
    return in_memory(stream) ? services_.stores->memory() : services_.stores->disk();
  }

  /// The client called `spec.name`; the first to ask supplies the spec.
  template <class Protocol>
  Ref<Protocol> client(ActorSpec spec) {
    const std::string name = spec.name;
    spec.kind = "client";
    clients_.try_emplace(name, std::move(spec));
    return services_.runtime.directory().ref<Protocol>("/clients/" + name);
  }

  /// It is named by its address, so that a reload keeps the listener whatever the config calls it.
  ServerPlan& server(const std::string& type, const Address& address) {
    const std::string name = type + ':' + address.text();
    return servers_.try_emplace(name, ServerPlan{name, type}).first->second;
  }

  /// The resource with this key from before a reload, or else a new one.
  template <class Resource>
  Result<std::shared_ptr<Resource>> retain(
      const std::string& key, const std::function<Result<std::shared_ptr<Resource>>()>& make) {
    if (auto kept = services_.resources[key].lock()) {
      return std::static_pointer_cast<Resource>(kept);
    }
    WEIR_LET(made, make());
    services_.resources[key] = made;
    return made;
  }

  /// The pipe whose plugins are being made.
  [[nodiscard]] const PipeConfig& pipe() const { return *pipe_; }
  void begin_pipe(const PipeConfig& pipe) { pipe_ = &pipe; }

  void add_output_file(std::string path) { output_files_.insert(std::move(path)); }

  [[nodiscard]] const std::set<std::string>& output_files() const { return output_files_; }
  [[nodiscard]] const std::map<std::string, ServerPlan>& servers() const { return servers_; }
  [[nodiscard]] const std::map<std::string, ActorSpec>& clients() const { return clients_; }

 private:
  NodeServices& services_;
  const Config& config_;
  const PipeConfig* pipe_ = nullptr;
  std::map<std::string, ServerPlan> servers_;
  std::map<std::string, ActorSpec> clients_;
  std::set<std::string> output_files_;
};

}  // namespace weir
