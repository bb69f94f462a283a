#include "nodes/assembly/node.hpp"

#include <link.h>
#include <malloc.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdlib>
#include <span>

#include "actors/apm/service.hpp"
#include "actors/cluster/broker_election.hpp"
#include "actors/control/actuator.hpp"
#include "actors/io/etcd/etcd_client.hpp"
#include "actors/io/http/http_server.hpp"
#include "actors/io/network.hpp"
#include "actors/io/reactor.hpp"
#include "actors/io/socket.hpp"
#include "actors/runtime/vitals.hpp"
#include "config/schema.hpp"
#include "messages/base/log.hpp"
#include "messages/base/processors.hpp"
#include "messages/base/text.hpp"
#include "nodes/admin/blocking_calls.hpp"
#include "nodes/assembly/frontend.hpp"
#include "nodes/client/bus_client.hpp"
#include "nodes/http/pipes.hpp"
#include "persistence/kv/data_directory.hpp"
#include "persistence/kv/rocks/rocks_store.hpp"

namespace weir {
namespace {

/// How long each last step may take once the drain is over.
constexpr Duration stop_timeout = 1s;

/// More than a small machine has cores, so that an actor with a long turn leaves room for the rest.
size_t actor_threads() { return std::clamp(processors(), 4U, 64U); }
size_t socket_threads() { return std::clamp(processors() / 2, 2U, 16U); }

/// Loading a hundred libraries, and then starting, touches much code that never runs again. What is
/// needed comes back from the page cache.
int release_library_pages(dl_phdr_info* library, size_t /*size*/, void* /*data*/) {
  const auto page = static_cast<uintptr_t>(::sysconf(_SC_PAGESIZE));
  for (const auto& segment : std::span(library->dlpi_phdr, library->dlpi_phnum)) {
    // The program itself has no name, and the kernel's own pages have one that is no path.
    const bool is_file = library->dlpi_name[0] == '/' || library->dlpi_name[0] == '\0';
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0 || !is_file) continue;
    const uintptr_t start = library->dlpi_addr + segment.p_vaddr;
    const uintptr_t first = (start + page - 1) / page * page;
    const uintptr_t end = (start + segment.p_memsz) / page * page;
    if (first < end) ::madvise(reinterpret_cast<void*>(first), end - first, MADV_DONTNEED);
  }
  return 0;
}

/// Returns the signals that the node waits for, which no thread may take instead.
sigset_t prepare_process() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int number : {SIGTERM, SIGINT, SIGHUP}) sigaddset(&signals, number);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  for (const int number : {SIGPIPE, SIGXFSZ}) std::signal(number, SIG_IGN);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  // Batches are made on one thread and freed on another. With an arena a thread, each would keep
  // its own high-water mark; and mapping every batch afresh would cost a page fault per 4 KiB.
  ::mallopt(M_ARENA_MAX, 1);
  ::mallopt(M_MMAP_THRESHOLD, 2 * mib);
  ::mallopt(M_TRIM_THRESHOLD, 16 * mib);
  ::dl_iterate_phdr(release_library_pages, nullptr);
  return signals;
}

Result<Descriptor> listen_for_operators(const Address& address, const std::string& flag) {
  return listen_on(address).map_error([&](const Error& error) {
    return Error{Code::unavailable, error.message + "; choose another with " + flag};
  });
}

Profile profile_of(const NodeOptions& options, const Address& cluster) {
  std::vector<std::string> roles;
  std::copy_if(role_names().begin(), role_names().end(), std::back_inserter(roles),
               [&](const std::string& role) { return contains(options.identity.roles, role); });
  const bool listens_everywhere = cluster.host == "0.0.0.0" || cluster.host == "::";
  const std::string own_host = listens_everywhere ? host_name() : cluster.host;
  return {
      .name = options.identity.name,
      .service = std::string(node_service),
      .cluster = (roles == role_names() ? "all" : join(roles, "-")) + '.' + options.identity.site,
      .site = options.identity.site,
      .host = options.advertised.host.empty() ? own_host : options.advertised.host,
      .ports = {{"rpc", options.rpc_address.port},
                {"cluster", options.advertised.port == 0 ? cluster.port : options.advertised.port},
                {"http", options.http_address.port}},
      .version = WEIR_VERSION,
      .roles = roles,
      .managed = options.config_path.empty()};
}

/// Every role is the default, so a forgotten --join would have a member take over its mesh.
Result<> check_joins_its_mesh(const NodeState& node, const Config& config) {
  const BrokerContact broker = node.mesh_identity.get()->broker;
  if (!node.setup.seeds.empty() || broker.mesh.empty() || broker.id == node.setup.self.id)
    return {};
  // The first broker, which has been replaced, stands by.
  if (node.setup.self.has_role("broker") && fails_over(config.transport, *node.mesh_identity.get()))
    return {};
  return fail(Code::invalid,
              "this data directory is of a member of the mesh of broker {}; give --join",
              quote(broker.name));
}

class Node final : public NodeHost {
 public:
  explicit Node(NodeOptions options) : options_(std::move(options)) {}

  /// Actors end last and may call on all of these until then, so they are closed and kept.
  ~Node() override {
    http_.reset();
    rpc_.reset();
    if (network_) network_->close();
    frontend_.reset();
    if (config_changes_) config_changes_->close();
    if (actions_) actions_->close();
  }

  Result<> start() {
    WEIR_TRY(config_.load());
    // From here on nothing is the config's fault.
    return boot().map_error([](const Error& error) {
      return Error{Code::unavailable, error.message};
    });
  }

  void reload() { std::ignore = config_.reload(); }

  Result<> stop() {
    stopping_ = true;
    config_.stop();
    rpc_.reset();
    // A pause would end with the process anyway, and lines read from TCP would end with it.
    for (const auto& cell : runtime_->directory().below("/")) cell->set_paused(false);
    const Duration timeout = config_.current()->limits.drain_timeout;
    std::ignore = await("the pipes", timeout + stop_timeout / 4, [&](Reply<> done) {
      engine_->drain(runtime_->now() + timeout, std::move(done));
    });
    WEIR_TRY(admin::ask_store<void>(engine_->stores().disk(), &protocol::Store::close));
    const std::lock_guard lock(exit_mutex_);
    return exit_.value_or(Result<>());
  }

  Vitals vitals() override {
    return meter_.read(own_usage(), config_.current()->limits.memory_bytes);
  }

  void run_config(std::string text, Reply<> done) override {
    config_changes_->run(std::move(done),
                         [this, text = std::move(text)] { return config_.adopt(text); });
  }

  void set_gathering(bool gathering, Reply<> done) override {
    config_changes_->run(std::move(done),
                         [this, gathering] { return config_.set_gathering(gathering); });
  }

  void set_led_streams(std::set<std::string> streams, Reply<> done) override {
    config_changes_->run(std::move(done), [this, streams = std::move(streams)] {
      return config_.set_led_streams(streams);
    });
  }

  void act(ScalingAction action, Reply<> done) override {
    actions_->run(std::move(done),
                  [this, action = std::move(action)] { return perform(action, reactor_); });
  }

  std::shared_ptr<Etcd> open_etcd(const FailoverPlan& plan) override {
    return make_etcd_client(*runtime_, runtime_->directory().at("/cluster/etcd"), plan);
  }

  void exit(Result<> outcome) override {
    const std::lock_guard lock(exit_mutex_);
    if (exit_) return;
    exit_ = std::move(outcome);
    ::kill(::getpid(), SIGTERM);
  }

 private:
  Result<> boot() {
    WEIR_LET(directory, DataDirectory::open(options_.data_directory));
    directory_ = std::move(directory);
    WEIR_LET(rpc_listener, listen_for_operators(options_.rpc_address, "--listen"));
    WEIR_LET(http_listener, listen_for_operators(options_.http_address, "--http-listen"));
    WEIR_LET(cluster_listener, listen_for_operators(config_.cluster_address(), "--cluster-listen"));

    const auto config = config_.current();
    const MemoryPlan memory(config->limits.memory_bytes);
    runtime_ = make_runtime(actor_threads(), MemoryBudget(memory.in_flight_bytes), random_);
    network_ =
        make_network(reactor_, runtime_->pool(),
                     {std::move(cluster_listener), [this] { return config_.cluster_auth.tls(); },
                      client::cluster_port_of});
    const MeshSetup mesh{profile_of(options_, config_.cluster_address()), options_.seeds,
                         network_.get(), this};
    RocksSettings for_apm{directory_->path() + "/apm", memory.memtable_bytes};
    // That store is opened when it is first used.
    for_apm.on_repair = [this](const std::string&) { engine_->apm().store()->note_repair(); };
    WEIR_LET(engine,
             Engine::open(*runtime_, make_rocks_store({directory_->path(), memory.memtable_bytes}),
                          make_rocks_store(std::move(for_apm)), *config, mesh, &reactor_,
                          directory_->path(), std::clamp(processors(), 2U, 16U)));
    engine_ = std::move(engine);
    WEIR_TRY(check_joins_its_mesh(engine_->state(), *config));
    frontend_.emplace(*runtime_, *engine_, config_);
    config_changes_.emplace(runtime_->pool());
    actions_.emplace(runtime_->pool(), WorkQueue::Settings{.width = 4, .most_waiting = 256});
    WEIR_TRY(config_.start(*engine_));

    rpc_.emplace(reactor_, std::move(rpc_listener),
                 frontend_->rpc_settings(config->limits.max_event_bytes));
    http_.emplace(
        reactor_, std::move(http_listener),
        [this] {
          return PortSettings{.max_request_bytes = 16 * mib, .tls = config_.http_auth.tls()};
        },
        http::sessions_of(frontend_->http_routes(stopping_), http::Answers::while_caller_waits,
                          http::body_limit_of),
        runtime_->memory());
    ::dl_iterate_phdr(release_library_pages, nullptr);
    log::info(
        "weir {} is ready as {}: RPC on {}, cluster on {}, HTTP and the console on {}, data in {}",
        WEIR_VERSION, options_.identity.name, options_.rpc_address.text(),
        config_.cluster_address().text(), options_.http_address.text(), directory_->path());
    return {};
  }

  const NodeOptions options_;
  Configurator config_{options_};
  std::atomic<bool> stopping_ = false;
  std::mutex exit_mutex_;
  std::optional<Result<>> exit_;
  VitalsMeter meter_;
  std::optional<WorkQueue> config_changes_;
  std::optional<WorkQueue> actions_;  ///< The autoscaler's.
  std::unique_ptr<Network> network_;

  // Each depends on those before it.
  SystemRandom random_;
  std::optional<DataDirectory> directory_;
  Reactor reactor_{socket_threads()};
  std::unique_ptr<Runtime> runtime_;
  std::unique_ptr<Engine> engine_;
  std::optional<Frontend> frontend_;
  std::optional<rpc::Server> rpc_;
  std::optional<ListeningPort> http_;
};

}  // namespace

Result<> run_node(const NodeOptions& options) {
  const sigset_t signals = prepare_process();
  auto node = std::make_unique<Node>(options);
  WEIR_TRY(node->start());
  for (int number = 0; sigwait(&signals, &number) == 0 && number == SIGHUP;) node->reload();
  log::info("stopping");
  Result<> closed = node->stop();
  // A job may be stuck in a write to a pipe or a dead mount. All that matters is on disk by now.
  // CAF must be torn down by the thread that started it, so it is the other one that watches.
  std::promise<void> torn_down;
  const std::jthread watchdog([&, done = torn_down.get_future()] {
    pthread_setname_np(pthread_self(), "watchdog");
    if (done.wait_for(stop_timeout) == std::future_status::ready) return;
    log::warning("stopped, leaving behind a destination that does not answer");
    if (!closed) log::error("{}", closed.error().message);
    std::_Exit(closed ? EXIT_SUCCESS : EXIT_FAILURE);
  });
  node.reset();
  torn_down.set_value();
  log::info("stopped");
  return closed;
}

}  // namespace weir
