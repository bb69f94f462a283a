#include <csignal>

#include "actors/io/socket.hpp"
#include "config/schema.hpp"
#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/lines.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"
#include "nodes/cli/usage.hpp"

namespace weir::cli {
namespace {

constexpr uint16_t cluster_port_distance = 1;
constexpr uint16_t http_port_distance = 2;

/// To be called only once, since the file may be a pipe.
std::string read_token(const std::string& path) {
  const auto content = read_file(path, 64 * kib);
  if (!content) throw std::runtime_error(content.error().message);
  return std::string(trim(decode_text(*content)));
}

/// Says why a client is retrying, once for each cause.
std::function<void(const std::string&)> retry_reporter() {
  return [last = std::string(), quiet_until = Instant()](const std::string& cause) mutable {
    const Instant now = std::chrono::steady_clock::now();
    if (cause == last || now < quiet_until) return;
    last = cause;
    quiet_until = now + 2s;
    complain(cause + "; retrying");
  };
}

/// Fills in the default name and roles, and what follows from the roles.
void complete_identity(Flags& flags) {
  if (flags.identity.name.empty()) flags.identity.name = host_name();
  Words& roles = flags.identity.roles;
  const bool joins = !flags.join.empty();
  flags.node.standalone = flags.config.empty() && roles.empty() && !joins;
  if (roles.empty()) roles = joins ? Words{"producer"} : role_names();
  flags.identity.spools = !contains(roles, "collector") && (joins || contains(roles, "broker"));
}

int run(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  if (argc > 1 && argv[1] == completion_command) return print_completions({argv + 2, argv + argc});
  auto flags = parse_command_line(argc, argv);
  if (!flags) return flags.error();
  complete_identity(*flags);
  const Result<int> code = flags->run(*flags);
  return code ? *code : report_failure(code.error());
}

}  // namespace

std::string state_directory() {
  const std::string state = process_variable("XDG_STATE_HOME").value_or("");
  if (state.starts_with('/')) return state + "/weir";
  return process_variable("HOME").value_or(".") + "/.local/state/weir";
}

// CLI11's own reading of variables would let one subcommand's overwrite another's flag.
Result<client::ConnectionOptions> connection_of(const Flags& flags, Duration timeout) {
  client::ConnectionOptions options = flags.connection;
  if (options.nodes.empty()) options.nodes = client::default_nodes();
  for (const std::string& node : options.nodes) {
    if (const auto address = Address::parse(node); !address)
      return fail(address.error().within("WEIR_NODE"));
  }
  if (options.ca.empty()) options.ca = client::default_ca();
  if (!flags.token_file.empty()) options.token = read_token(flags.token_file);
  options.give_up_after =
      std::chrono::floor<std::chrono::milliseconds>(flags.timeout.value_or(timeout));
  options.on_retry = retry_reporter();
  return options;
}

Result<int> run_node_command(const Flags& flags) {
  NodeOptions options = flags.node;
  const Address& listen = options.rpc_address;
  if (!flags.http_listen && listen.port > UINT16_MAX - http_port_distance)
    return fail(Code::invalid, "there is no port two above that of --listen; give --http-listen");
  if (!flags.cluster_listen && listen.port == UINT16_MAX)
    return fail(Code::invalid, "there is no port above that of --listen; give --cluster-listen");
  const auto above = [&](uint16_t distance) {
    return Address{listen.host, static_cast<uint16_t>(listen.port + distance)};
  };
  options.identity = flags.identity;
  options.config_path = flags.config;
  options.http_address = flags.http_listen.value_or(above(http_port_distance));
  options.cluster_address = flags.cluster_listen.value_or(above(cluster_port_distance));
  options.cluster_address_given = flags.cluster_listen.has_value();
  for (const std::string& seed : std::set(flags.join.begin(), flags.join.end()))
    options.seeds.push_back(Address::parse(seed).value());
  if (!flags.token_file.empty()) {
    options.token = read_token(flags.token_file);
    if (const auto sound = check_token(options.token); !sound)
      return fail(sound.error().within(flags.token_file));
  }
  WEIR_TRY(run_node(options));
  return exit_done;
}

}  // namespace weir::cli

int main(int argc, char** argv) {
  try {
    return weir::cli::run(argc, argv);
  } catch (const std::exception& exception) {
    weir::cli::complain(exception.what());
    return weir::cli::exit_failed;
  }
}
