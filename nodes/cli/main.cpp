#include <fmt/core.h>

#include <array>
#include <csignal>

#include "actors/io/socket.hpp"
#include "config/schema.hpp"
#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/lines.hpp"
#include "nodes/assembly/node.hpp"
#include "nodes/cli/admin_session.hpp"
#include "nodes/cli/command_line.hpp"
#include "nodes/cli/console.hpp"

namespace weir::cli {
namespace {

constexpr uint16_t cluster_port_distance = 1;
constexpr uint16_t http_port_distance = 2;

/// The file is read only once, since it may be a pipe.
std::string token_of(const Flags& flags) {
  if (flags.token_file.empty()) return client::default_token();
  const auto content = read_file(flags.token_file, 64 * kib);
  if (!content) throw std::runtime_error(content.error().message);
  return std::string(trim(decode_text(*content)));
}

int node(const Flags& flags) {
  NodeOptions options{flags.identity, flags.config, flags.standalone, flags.data,
                      Address::parse(flags.listen).value()};
  if (flags.http_listen.empty() && options.rpc_address.port > UINT16_MAX - http_port_distance) {
    complain("there is no port two above that of --listen; give --http-listen");
    return exit_usage;
  }
  if (flags.cluster_listen.empty() && options.rpc_address.port == UINT16_MAX) {
    complain("there is no port above that of --listen; give --cluster-listen");
    return exit_usage;
  }
  const auto above = [&](uint16_t distance) {
    return Address{options.rpc_address.host,
                   static_cast<uint16_t>(options.rpc_address.port + distance)};
  };
  options.http_address = Address::parse(flags.http_listen).value_or(above(http_port_distance));
  options.cluster_address =
      Address::parse(flags.cluster_listen).value_or(above(cluster_port_distance));
  options.cluster_address_given = !flags.cluster_listen.empty();
  for (const std::string& seed : std::set(flags.join.begin(), flags.join.end()))
    options.seeds.push_back(Address::parse(seed).value());
  options.advertised = parse_advertised(flags.advertise).value_or(Address());
  options.cluster_tls = flags.cluster_tls;
  if (!flags.token_file.empty()) {
    options.token = token_of(flags);
    if (const auto sound = check_token(options.token); !sound)
      return report_failure(sound.error().within(flags.token_file));
  }
  const Result<> ran = run_node(options);
  return ran ? exit_done : report_failure(ran.error());
}

client::ConnectionOptions connection_of(const Flags& flags, Duration default_timeout) {
  const Duration timeout = parse_duration(flags.timeout).value_or(default_timeout);
  return {flags.nodes, std::chrono::duration_cast<std::chrono::milliseconds>(timeout),
          {},          token_of(flags),
          flags.ca,    flags.tls};
}

client::ConsumerOptions consumer_options_of(const Flags& flags) {
  client::ConsumerOptions options{
      flags.stream,     connection_of(flags, flags.no_follow ? 10s : forever),
      flags.group,      flags.from,
      !flags.no_follow, flags.tier,
      flags.until};
  options.batch_records = flags.batch;
  options.lease = std::chrono::duration_cast<std::chrono::milliseconds>(
      parse_duration(flags.lease).value_or(options.lease));
  return options;
}

int run_instance(const Flags& flags) {
  InstanceOptions options = flags.instance;
  options.connection = connection_of(flags, forever);
  options.connection.give_up_after.reset();
  options.grace = parse_duration(flags.timeout).value_or(30s);
  Profile& profile = options.profile;
  profile.site = flags.identity.site;
  if (profile.name.empty())
    profile.name = profile.cluster + '-' + SystemRandom().id().hex().substr(0, 6);
  if (profile.host.empty()) profile.host = host_name();
  for (const std::string& port : flags.ports) profile.ports.push_back(parse_port(port).value());
  if (options.artifact_path.empty())
    options.artifact_path = fmt::format("{}/artifacts/{}", state_directory(), profile.name);
  return instance(std::move(options));
}

int certs(const Flags& flags) {
  const auto report = issue_certificates(flags.certificates).and_then(print);
  return report ? exit_done : report_failure(report.error());
}

/// CLI11's own reading of variables would let one subcommand's overwrite another's flag.
Result<> read_environment(Flags& flags) {
  if (flags.nodes.empty()) flags.nodes = client::default_nodes();
  for (const std::string& node : flags.nodes) {
    if (const auto address = Address::parse(node); !address)
      return fail(address.error().within("WEIR_NODE"));
  }
  if (flags.ca.empty()) flags.ca = client::default_ca();
  if (flags.instance.profile.name.empty())
    flags.instance.profile.name = trim(process_variable("WEIR_MEMBER").value_or(""));
  return {};
}

/// What the completion scripts call, with the words up to the one that is being typed.
int complete(const std::vector<std::string>& words) {
  const auto ask_node = [](const std::vector<std::string>& nodes,
                           const std::vector<std::string>& line) {
    Flags flags{.nodes = nodes};
    return read_environment(flags) ? AdminSession(connection_of(flags, 1s)).complete(line)
                                   : std::vector<std::string>();
  };
  std::string out;
  for (const std::string& one : completions(describe_command_line(), words, ask_node))
    out += one + '\n';
  return print_or_complain(out);
}

/// Fills in the default name and roles, and what follows from the roles.
void settle_identity(Flags& flags) {
  if (flags.identity.name.empty()) flags.identity.name = host_name();
  std::vector<std::string>& roles = flags.identity.roles;
  flags.standalone = flags.config.empty() && roles.empty() && flags.join.empty();
  if (roles.empty())
    roles = flags.join.empty() ? role_names() : std::vector<std::string>{"producer"};
  flags.identity.spools =
      !contains(roles, "collector") && (!flags.join.empty() || contains(roles, "broker"));
}

int dispatch(Flags flags) {
  const std::string command = flags.command;
  if (command == "plugins") return plugins();
  if (command == "man") return print_or_complain(man_page(describe_command_line()));
  if (command == "completions") return print_or_complain(completion_script(flags.shell));
  const bool is_client =
      !contains(std::array{"node", "check", "test", "import", "certs", "graph", "store"}, command);
  if (const auto read = is_client ? read_environment(flags) : Result<>(); !read) {
    complain(read.error().message);
    return exit_usage;
  }
  settle_identity(flags);
  if (command == "instance") return run_instance(flags);
  if (command == "node") return node(flags);
  if (command == "produce") return produce(flags.stream, connection_of(flags, 30s));
  if (command == "shell") return shell(connection_of(flags, forever), flags.commands, flags.json);
  if (command == "status") return shell(connection_of(flags, forever), {"status"}, flags.json);
  if (command == "apm")
    return ask_apm(connection_of(flags, forever), flags.report, flags.parameters, flags.json);
  if (command == "check") return check(flags.config, flags.identity, flags.effective);
  if (command == "test") return test(flags.config, flags.identity, flags.trial);
  if (command == "import") return import_satellite(flags.config);
  if (command == "store") return store(flags.store, flags.json);
  if (command == "certs") return certs(flags);
  if (command == "graph") return graph(flags.config, flags.identity, flags.format);
  if (command == "top")
    return top(connection_of(flags, forever), parse_duration(flags.interval).value_or(1s),
               flags.frames);
  return consume(consumer_options_of(flags), flags.json, flags.limit);
}

int run(int argc, char** argv) {
  std::signal(SIGPIPE, SIG_IGN);
  if (argc > 1 && argv[1] == completion_command) return complete({argv + 2, argv + argc});
  auto flags = parse_command_line(argc, argv);
  return flags ? dispatch(std::move(*flags)) : flags.error();
}

}  // namespace
}  // namespace weir::cli

int main(int argc, char** argv) {
  try {
    return weir::cli::run(argc, argv);
  } catch (const std::exception& exception) {
    weir::cli::complain(exception.what());
    return weir::cli::exit_failed;
  }
}
