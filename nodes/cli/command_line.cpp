#include "nodes/cli/command_line.hpp"

#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "config/schema.hpp"
#include "messages/base/text.hpp"
#include "nodes/cli/console.hpp"
#include "nodes/client/version.hpp"

namespace weir::cli {
namespace {

/// A validator made of one of our parsers, so that flags and the config give the same messages.
template <class Parser>
CLI::Validator parsed_by(Parser parse) {
  return {[parse](std::string& text) {
            const auto parsed = parse(text);
            return parsed ? std::string() : parsed.error().message;
          },
          ""};
}

CLI::Validator name_of_a(const char* what) {
  return parsed_by([what](const std::string& text) { return check_name(what, text); });
}

void add_identity(CLI::App& command, Flags& flags) {
  const auto check_role = [](const std::string& role) -> Result<> {
    if (contains(role_names(), role)) return {};
    return fail(Code::invalid,
                fmt::format("unknown role {}; {}", quote(role), suggest(role, role_names())));
  };
  command.add_option("--name", flags.identity.name, "The node's name (default: the host's)")
      ->type_name("NAME")
      ->check(name_of_a("node"));
  command.add_option("--site", flags.identity.site, "The node's site (default: default)")
      ->type_name("SITE")
      ->check(name_of_a("site"));
  command
      .add_option("--role", flags.identity.roles,
                  "Its roles (default: all; with --join, producer): " + join(role_names(), ", "))
      ->type_name("ROLE,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(parsed_by(check_role));
}

CLI::App& add_client(CLI::App& app, const char* name, const char* summary, const char* example,
                     Flags& flags) {
  CLI::App& command =
      *app.add_subcommand(name, summary)->footer(fmt::format("Example:\n  {}", example));
  command
      .add_option(
          "--node", flags.nodes,
          fmt::format("One or more nodes' --listen addresses (default: $WEIR_NODE, else {})",
                      default_address))
      ->type_name("HOST:PORT,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(parsed_by(Address::parse));
  command
      .add_option("--token-file", flags.token_file, "A file with the token (default: $WEIR_TOKEN)")
      ->type_name("FILE");
  command
      .add_option("--ca", flags.ca,
                  "Use TLS, and trust the authorities in this PEM file (default: $WEIR_CA)")
      ->type_name("FILE")
      ->check(parsed_by(TlsContext::for_client));
  command.add_flag("--tls", flags.tls, "Use TLS, and without --ca trust the system's authorities");
  return command;
}

void add_help_commands(CLI::App& app, Flags& flags) {
  app.add_subcommand("plugins", "Print every config key and plugin, with defaults")
      ->footer("Example:\n  weir plugins | less");
  app.add_subcommand("man", "Print the man page")->footer("Example:\n  weir man | man -l -");
  app.add_subcommand("completions", "Print a script that makes a shell complete these commands")
      ->footer("Example:\n  source <(weir completions bash)")
      ->add_option("SHELL", flags.shell, "bash, zsh or fish")
      ->required()
      ->check(CLI::IsMember({"bash", "zsh", "fish"}).description(""));
}

void add_tools(CLI::App& app, Flags& flags) {
  CLI::App& top = add_client(app, "top", "Watch rates, lag and restarts across the mesh; q ends it",
                             "weir top --interval 2s", flags);
  top.add_option("--interval", flags.interval, "The time between two looks (default: 1s)")
      ->type_name("DURATION")
      ->check(parsed_by([](const std::string& text) -> Result<> {
        WEIR_LET(interval, parse_duration(text));
        return interval >= 100ms && interval <= 1h
                   ? Result<>()
                   : fail(Code::invalid, "it must be from 100ms to 1h");
      }));
  top.add_option("--count", flags.frames,
                 "End after this many looks (default: on a terminal never, else 1)")
      ->type_name("N")
      ->check(CLI::Range(uint64_t{1}, UINT64_MAX).description(""));

  add_client(app, "status", "Name whatever is stuck; exit 1 if anything is",
             "weir status --node 127.0.0.1:7400", flags)
      .add_flag("--json", flags.json, "Answer in JSON");

  CertificateOrder& order = flags.certificates;
  CLI::App& certs =
      *app.add_subcommand("certs", "Make or renew an authority and nodes' certificates")
           ->footer("Example:\n  weir certs certs node1 --host node1.example.com,10.0.0.5");
  certs.add_option("DIR", order.directory, "Where the files are kept")->required();
  certs.add_option("NAME", order.name, "The node to make or renew a certificate for")
      ->check(name_of_a("node"));
  certs
      .add_option(
          "--host", order.hosts,
          "The names and addresses that clients use (default: as before, else NAME and loopback)")
      ->type_name("HOST,...")
      ->delimiter(',')
      ->allow_extra_args(false);
  certs.add_option("--days", order.days, "How long the node's certificate is valid (default: 365)")
      ->type_name("N")
      ->check(CLI::Range(1, 3650).description(""));
  certs.add_flag("--renew-ca", order.renew_authority,
                 "Extend the authority by ten years, with the same key");
}

void add_apm(CLI::App& app, Flags& flags) {
  CLI::App& group =
      *app.add_subcommand("apm", "Ask what is slow, what is failing, and for an example")
           ->footer("Example:\n  weir apm transactions --service shop --since 10m")
           ->require_subcommand(1);
  for (const apm::View& view : apm::views()) {
    const std::string example = fmt::format("weir apm {} {}", view.name, view.example);
    CLI::App& command =
        add_client(group, view.name.c_str(), view.summary.c_str(), example.c_str(), flags);
    command.callback([&flags, &view] { flags.report = view.name; });
    const auto add = [&](const std::string& flag, const apm::Parameter& parameter) {
      const auto note = [&flags, name = parameter.name](const std::vector<std::string>& values) {
        for (const std::string& value : values) flags.parameters.emplace_back(name, value);
      };
      const std::string summary =
          parameter.summary + (parameter.name == "by" ? " (default: " + view.by + ')' : "");
      CLI::Option* option =
          parameter.name == "field"
              ? command.add_option_function<std::vector<std::string>>(flag, note, summary)
              : command.add_option_function<std::string>(
                    flag, [note](const std::string& value) { note({value}); }, summary);
      return option->type_name(parameter.value)->allow_extra_args(false);
    };
    for (const apm::Parameter& parameter : apm::parameters()) {
      if (!contains(view.parameters, parameter.name)) continue;
      parameter.name == "id" ? add("ID", parameter)->required()->type_name("")
                             : add("--" + parameter.name, parameter);
    }
    add("--tenant", {"tenant", "NAME", "Whose data, for an admin (default: the token's)"});
    command.add_flag("--json", flags.json, "Answer in JSON");
  }
}

void add_mesh_flags(CLI::App& node, Flags& flags) {
  node.add_option("--join", flags.join, "The --listen addresses of one or more nodes of the mesh")
      ->type_name("HOST:PORT,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(parsed_by(Address::parse));
  node.add_option("--cluster-listen", flags.cluster_listen,
                  "The address for other nodes (default: the RPC port plus 1)")
      ->type_name("HOST:PORT")
      ->check(parsed_by(Address::parse));
  node.add_option("--advertise", flags.advertise,
                  "Where others reach it; a port is the cluster port's (default: as it listens)")
      ->type_name("HOST[:PORT]")
      ->check(parsed_by(parse_advertised));
  node.add_option("--token-file", flags.token_file,
                  "An admin token, which its ports take and which makes it a peer of nodes that "
                  "have it")
      ->type_name("FILE");
  auto* cert = node.add_option("--cert", flags.cluster_tls.cert,
                               "Its certificate for links, in place of the config's cluster.tls");
  auto* key = node.add_option("--key", flags.cluster_tls.key, "That certificate's key");
  auto* ca = node.add_option("--ca", flags.cluster_tls.ca,
                             "The authorities whose certificates make a node a peer");
  cert->type_name("FILE")->needs(key, ca);
  key->type_name("FILE")->needs(cert);
  ca->type_name("FILE")->needs(cert);
}

void add_instance(CLI::App& app, Flags& flags) {
  CLI::App& command =
      add_client(app, "instance", "Run any program as a member of the mesh",
                 "weir instance --service shop --cluster web --port http=8080 -- ./server", flags);
  Profile& profile = flags.instance.profile;
  command.add_option("--service", profile.service, "What it is")
      ->type_name("NAME")
      ->required()
      ->check(name_of_a("service"));
  command.add_option("--cluster", profile.cluster, "The group that it is scaled and drained with")
      ->type_name("NAME")
      ->required()
      ->check(name_of_a("cluster"));
  command
      .add_option("--name", profile.name,
                  "Its name (default: $WEIR_MEMBER, else the cluster's and a random ending)")
      ->type_name("NAME")
      ->check(name_of_a("member"));
  command.add_option("--site", flags.identity.site, "Its site (default: default)")
      ->type_name("SITE")
      ->check(name_of_a("site"));
  command
      .add_option("--advertise", profile.host, "Where others reach it (default: the host's name)")
      ->type_name("HOST");
  command
      .add_option("--port", flags.ports, "A port that it serves; it is active while all are open")
      ->type_name("[NAME=]PORT,...")
      ->delimiter(',')
      ->allow_extra_args(false)
      ->check(parsed_by(parse_port));
  command
      .add_option("--artifact", flags.instance.artifact_path,
                  "The file that 'rollout --cluster' replaces (default: one of its own, named in "
                  "$WEIR_ARTIFACT)")
      ->type_name("FILE");
  command.add_option("--grace", flags.timeout, "How long it may take to stop (default: 30s)")
      ->type_name("DURATION")
      ->check(parsed_by(parse_duration));
  command.add_option("COMMAND", flags.instance.command, "The program and its arguments, after --")
      ->required();
}

void add_node(CLI::App& app, Flags& flags) {
  CLI::App& node = *app.add_subcommand("node", "Run a node")
                        ->footer("Example:\n  weir node --config weir.yaml --data /var/lib/weir");
  node.add_option("--config", flags.config,
                  "The pipes to run; SIGHUP reloads it (default: the broker's)")
      ->type_name("FILE");
  node.add_option("--data", flags.data,
                  "The data directory (default: $XDG_STATE_HOME/weir, else ~/.local/state/weir)")
      ->type_name("DIR");
  add_identity(node, flags);
  node.add_option("--listen", flags.listen,
                  fmt::format("The RPC address (default: {})", default_address))
      ->type_name("HOST:PORT")
      ->check(parsed_by(Address::parse));
  node.add_option("--http-listen", flags.http_listen,
                  "The HTTP address (default: the RPC port plus 2)")
      ->type_name("HOST:PORT")
      ->check(parsed_by(Address::parse));

  add_mesh_flags(node, flags);
}

void add_config_commands(CLI::App& app, Flags& flags) {
  CLI::App& check = *app.add_subcommand("check", "Check a config, and say what a node would run")
                         ->footer("Example:\n  weir check weir.yaml --role producer --effective");
  check.add_option("CONFIG", flags.config, "The config file")->required();
  add_identity(check, flags);
  check.add_flag("--effective", flags.effective, "Print the config with every default filled in");

  CLI::App& test = *app.add_subcommand("test", "Run a config's tests of its parsers and filters")
                        ->footer(
                            "Examples:\n  weir test weir.yaml\n  weir test weir.yaml --pipe app "
                            "--input app.log");
  test.add_option("CONFIG", flags.config, "The config file")->required();
  CLI::Option* input =
      test.add_option("--input", flags.trial.input,
                      "Print what becomes of this file's lines instead; - is standard input")
          ->type_name("FILE");
  input->needs(test.add_option("--pipe", flags.trial.pipe, "The pipe that they go through")
                   ->type_name("NAME")
                   ->needs(input));
  test.add_option("--sender", flags.trial.sender, "A sender whose filters run too")
      ->type_name("NAME")
      ->needs(input);

  CLI::App& graph =
      *app.add_subcommand("graph", "Draw a config's pipes and streams")
           ->footer("Example:\n  weir graph weir.yaml --format dot | dot -Tsvg > weir.svg");
  graph.add_option("CONFIG", flags.config, "The config file")->required();
  graph.add_option("--format", flags.format, "mermaid (the default) or dot")
      ->type_name("FORMAT")
      ->check(CLI::IsMember({"mermaid", "dot"}).description(""));

  CLI::App& importer =
      *app.add_subcommand("import", "Turn another tool's config into Weir's")
           ->footer("Example:\n  weir import satellite satellite_config.yaml > weir.yaml");
  importer.add_option("TOOL", "satellite")
      ->required()
      ->check(CLI::IsMember({"satellite"}).description(""));
  importer.add_option("FILE", flags.config, "Its config")->required();
}

void add_store(CLI::App& app, Flags& flags) {
  CLI::App& group = *app.add_subcommand("store", "Work on the data directory of a stopped node")
                         ->footer("Example:\n  weir store verify /var/lib/weir")
                         ->require_subcommand(1);
  StoreOrder& order = flags.store;
  const auto add = [&](const char* action, const char* summary, const char* example) {
    CLI::App* command = group.add_subcommand(action, summary)
                            ->footer(fmt::format("Example:\n  weir store {} {}", action, example));
    command->callback([&order, action] { order.action = action; });
    command->add_option("DIR", order.directory, "The data directory, or a backup")->required();
    command->add_flag("--json", flags.json, "Answer in JSON");
    return command;
  };
  add("verify", "Read everything and name what is lost, changing nothing; exit 1 on new damage",
      "/var/lib/weir");
  add("repair", "Set damaged files aside, keep all that is sound, and name what is lost",
      "/var/lib/weir");
  CLI::App* dump = add("dump", "List the logs and cursors, or print a stream's events",
                       "/var/lib/weir app --from 1000");
  CLI::Option* stream = dump->add_option("STREAM", order.stream, "The stream to print");
  dump->add_option("--tier", order.tier, "spool, local, merged or mirror (default: the only one)")
      ->type_name("TIER")
      ->check(CLI::IsMember({"spool", "local", "merged", "mirror", "arriving"}).description(""))
      ->needs(stream);
  dump->add_option("--partition", order.partition, "Only this one")->type_name("N")->needs(stream);
  dump->add_option("--from", order.from, "The first offset")
      ->type_name("OFFSET")
      ->check(CLI::NonNegativeNumber.description(""))
      ->needs(stream);
}

void add_reading_flags(CLI::App& consume, Flags& flags) {
  consume
      .add_option(
          "--tier", flags.tier,
          "local, merged or mirror (default: the nearest copy of the merged stream, else local)")
      ->type_name("TIER")
      ->check(CLI::IsMember({"local", "merged", "mirror"}).description(""));
  consume.add_option("--until", flags.until, "End at what was stored by this time, or time ago")
      ->type_name("TIME")
      ->check(parsed_by([](const std::string& text) -> Result<> {
        if (Start::parse(text, Timestamp()).value_or(Start()).at == Start::At::time) return {};
        return fail(
            Code::invalid,
            quote(text) + " is not a time like 2026-01-31T12:00:00Z, or a time ago like -10m");
      }));
  consume.add_option("--limit", flags.limit, "End after this many events")
      ->type_name("N")
      ->check(CLI::Range(size_t{1}, SIZE_MAX).description(""));
  consume.add_option("--batch", flags.batch, "Take at most this many events at once")
      ->type_name("N");
  consume
      .add_option(
          "--lease", flags.lease,
          "How long a member of a group may stall before others get its events (default: 30s)")
      ->type_name("DURATION")
      ->check(parsed_by(parse_duration));
}

void add_commands(CLI::App& app, Flags& flags) {
  add_node(app, flags);
  CLI::App& produce = add_client(app, "produce", "Publish each line of standard input as an event",
                                 "weir produce app < app.log", flags);
  produce.add_option("STREAM", flags.stream, "The stream; its first event creates it")
      ->required()
      ->check(parsed_by(check_stream_name));
  produce
      .add_option("--timeout", flags.timeout,
                  "Give up after this long without an acknowledgement (default: 30s)")
      ->type_name("DURATION")
      ->check(parsed_by(parse_duration));

  CLI::App& consume = add_client(app, "consume", "Print a stream's events, a body a line",
                                 "weir consume app --from -10m --no-follow", flags);
  consume.add_option("STREAM", flags.stream, "The stream")->required();
  consume
      .add_option("--from", flags.from,
                  "earliest, latest, an offset, a time or -10m (default: the group's position, "
                  "else earliest)")
      ->type_name("START")
      ->check(parsed_by([](const std::string& text) { return Start::parse(text, Timestamp()); }));
  consume
      .add_option("--group", flags.group,
                  "Keep the position under this name; without --from, share the stream with the "
                  "group's other members")
      ->type_name("NAME")
      ->check(name_of_a("group"));
  add_reading_flags(consume, flags);
  consume.add_flag("--no-follow", flags.no_follow, "End at what is stored now");
  consume.add_flag("--json", flags.json,
                   "Print each event as JSON, with its offset, time and attributes");
  consume
      .add_option("--timeout", flags.timeout,
                  "Give up after this long without a node (default: never; 10s with --no-follow)")
      ->type_name("DURATION")
      ->check(parsed_by(parse_duration));

  CLI::App& shell =
      add_client(app, "shell", "Inspect and steer the mesh", "weir shell -c ledger", flags);
  shell.add_option("-c,--command", flags.commands, "Run this and exit; may be repeated")
      ->type_name("COMMAND")
      ->allow_extra_args(false);
  shell.add_flag("--json", flags.json, "Answer in JSON");

  add_apm(app, flags);
  add_instance(app, flags);
  add_store(app, flags);
  add_tools(app, flags);
  add_config_commands(app, flags);
  add_help_commands(app, flags);
}

std::unique_ptr<CLI::App> make_parser(Flags& flags) {
  auto app = std::make_unique<CLI::App>(
      "Weir collects telemetry, keeps it on disk and delivers it, and accounts for every event.",
      "weir");
  app->set_version_flag("--version", fmt::format("weir {}", version));
  app->require_subcommand(1);
  add_commands(*app, flags);
  app->footer("Example:\n  weir node --config weir.yaml\n\nEach command has its own --help.");
  return app;
}

Usage usage_of(const CLI::App& command) {
  Usage usage{command.get_name(), command.get_description()};
  for (const std::string& line : split(command.get_footer(), '\n')) {
    if (line.starts_with(' ')) usage.examples.emplace_back(trim(line));
  }
  for (const CLI::Option* option : command.get_options()) {
    const std::string type = option->get_expected_max() == 0 ? "" : option->get_type_name();
    (option->get_positional() ? usage.parameters : usage.options)
        .push_back({option->get_name(), type, option->get_description(), option->get_required()});
  }
  for (const CLI::App* inner : command.get_subcommands({}))
    usage.commands.push_back(usage_of(*inner));
  return usage;
}

std::string explain(const CLI::App& app, const CLI::ParseError& error) {
  const CLI::App* command = &app;
  std::string path = app.get_name();
  while (!command->get_subcommands().empty()) {
    command = command->get_subcommands().front();
    path += ' ' + command->get_name();
  }
  std::vector<std::string> known;
  for (const CLI::App* inner : command->get_subcommands({})) known.push_back(inner->get_name());
  if (known.empty()) return fmt::format("{}\nsee '{} --help'", error.what(), path);
  const std::vector<std::string> rest = command->remaining();
  return rest.empty()
             ? fmt::format("'{}' needs one of: {}", path, join(known, ", "))
             : fmt::format("unknown command {}; {}", quote(rest[0]), suggest(rest[0], known));
}

}  // namespace

tl::expected<Flags, int> parse_command_line(int argc, char** argv) {
  Flags flags;
  const auto app = make_parser(flags);
  try {
    app->parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    if (error.get_exit_code() == 0) return tl::unexpected(app->exit(error));
    argc == 1 ? fmt::print(stderr, "{}", app->help()) : complain(explain(*app, error));
    return tl::unexpected(exit_usage);
  }
  flags.command = app->get_subcommands().front()->get_name();
  return flags;
}

Usage describe_command_line() {
  Flags unused;
  return usage_of(*make_parser(unused));
}

}  // namespace weir::cli
