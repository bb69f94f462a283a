#include <CLI/CLI.hpp>
#include <fmt/core.h>

#include "config/schema.hpp"
#include "messages/base/text.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"
#include "nodes/cli/usage.hpp"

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

CLI::Validator one_of(const Words& words) { return CLI::IsMember(words).description(""); }

template <class Number>
CLI::Validator between(Number least, Number most) {
  return CLI::Range(least, most).description("");
}

Result<> check_role(const std::string& role) {
  if (contains(role_names(), role)) return {};
  return fail(Code::invalid, "unknown role {}; {}", quote(role), suggest(role, role_names()));
}

Result<> check_until(const std::string& text) {
  if (Start::parse(text, Timestamp()).value_or(Start()).at == Start::At::time) return {};
  return fail(Code::invalid,
              quote(text) + " is not a time like 2026-01-31T12:00:00Z, or a time ago like -10m");
}

Result<Duration> parse_interval(std::string_view text) {
  WEIR_LET(interval, parse_duration(text));
  if (interval >= 100ms && interval <= 1h) return interval;
  return fail(Code::invalid, "it must be from 100ms to 1h");
}

Result<std::chrono::milliseconds> parse_milliseconds(std::string_view text) {
  WEIR_LET(duration, parse_duration(text));
  return std::chrono::floor<std::chrono::milliseconds>(duration);
}

/// Reads HOST or HOST:PORT.
Result<Address> parse_advertised(const std::string& text) {
  if (auto address = Address::parse(text)) return address;
  const bool bare_ipv6 = !text.starts_with('[') && std::count(text.begin(), text.end(), ':') > 1;
  if (text.empty() || (text.find(':') != std::string::npos && !text.ends_with(']') && !bare_ipv6))
    return Address::parse(text);
  WEIR_LET(address, Address::parse((bare_ipv6 ? '[' + text + ']' : text) + ":1"));
  return Address{address.host, 0};
}

/// Declares a command's arguments. A `form` is as in the help: "--name NAME", or "DIR" for a
/// parameter. A value that ends in ",..." is a list.
struct Syntax {
  CLI::App& app;
  Flags& flags;

  Syntax command(const std::string& name, const std::string& summary, const std::string& example,
                 Command* run = nullptr) const {
    CLI::App& inner = *app.add_subcommand(name, summary)->footer("Example:\n  " + example);
    if (run == nullptr) return {*inner.require_subcommand(1), flags};
    inner.callback([&out = flags, name, run] {
      out.command = name;
      out.run = run;
    });
    return {inner, flags};
  }

  /// A command that talks to a node.
  Syntax client_command(const std::string& name, const std::string& summary,
                        const std::string& example, Command* run) const {
    const Syntax inner = command(name, summary, example, run);
    inner.option("--node HOST:PORT,...", flags.connection.nodes,
                 fmt::format("One or more nodes' --listen addresses (default: $WEIR_NODE, else {})",
                             default_address),
                 parsed_by(Address::parse));
    inner.option("--token-file FILE", flags.token_file,
                 "A file with the token (default: $WEIR_TOKEN)");
    inner.option("--ca FILE", flags.connection.ca,
                 "Use TLS, and trust the authorities in this PEM file (default: $WEIR_CA)",
                 parsed_by(TlsContext::for_client));
    inner.app.add_flag("--tls", flags.connection.tls,
                       "Use TLS, and without --ca trust the system's authorities");
    return inner;
  }

  template <class Target>
  CLI::Option* option(const std::string& form, Target& target, const std::string& summary,
                      const CLI::Validator& check = {}) const {
    const Words words = split(form, ' ');
    CLI::Option* added = app.add_option(words[0], target, summary)->check(check);
    if (form.ends_with(",...")) added->delimiter(',');
    return words.size() == 1 ? added : added->type_name(words[1])->allow_extra_args(false);
  }

  /// Stores what `parse` makes of the text.
  template <class Target, class Parser>
  void parsed(const std::string& form, Target& target, const std::string& summary,
              Parser parse) const {
    const Words words = split(form, ' ');
    const auto store = [&target, parse](const std::string& text) { target = parse(text).value(); };
    app.add_option_function<std::string>(words[0], store, summary)
        ->type_name(words[1])
        ->check(parsed_by(parse));
  }

  /// One of `Flags::parameters`, which the node checks.
  CLI::Option* parameter(const std::string& form, const std::string& summary) const {
    const Words words = split(form, ' ');
    const auto note = [&out = flags,
                       name = to_lower(words[0].substr(words[0].find_first_not_of('-')))](
                          const std::string& value) { out.parameters.emplace_back(name, value); };
    return app.add_option_function<std::string>(words[0], note, summary)
        ->type_name(words.size() == 1 ? "" : words[1]);
  }

  void time_range() const {
    parameter("--since TIME", "A time, or a time ago (default: 1h, unless QUERY filters on _time)");
    parameter("--until TIME", "A time, or a time ago");
  }

  void tenant() const {
    parameter("--tenant NAME", "Whose data, for an admin (default: the token's)");
  }

  void json() const { app.add_flag("--json", flags.json, "Answer in JSON"); }
};

void add_identity(const Syntax& command, NodeIdentity& node) {
  command.option("--name NAME", node.name, "The node's name (default: the host's)",
                 name_of_a("node"));
  command.option("--site SITE", node.site, "The node's site (default: default)", name_of_a("site"));
  command.option("--role ROLE,...", node.roles,
                 "Its roles (default: all; with --join, producer): " + join(role_names(), ", "),
                 parsed_by(check_role));
}

void add_node(const Syntax& program, Flags& flags) {
  const Syntax node =
      program.command("node", "Run a node",
                      "weir node --config weir.yaml --data /var/lib/weir/data", run_node_command);
  NodeOptions& own = flags.node;
  node.option("--config FILE", flags.config,
              "The pipes to run; SIGHUP reloads it (default: the broker's)");
  node.option("--data DIR", own.data_directory,
              "The data directory (default: $XDG_STATE_HOME/weir, else ~/.local/state/weir)");
  add_identity(node, flags.identity);
  node.parsed("--listen HOST:PORT", own.rpc_address,
              fmt::format("The RPC address (default: {})", default_address), Address::parse);
  node.parsed("--http-listen HOST:PORT", flags.http_listen,
              "The HTTP address (default: the RPC port plus 2)", Address::parse);
  node.option("--join HOST:PORT,...", flags.join,
              "The --listen addresses of one or more nodes of the mesh", parsed_by(Address::parse));
  node.parsed("--cluster-listen HOST:PORT", flags.cluster_listen,
              "The address for other nodes (default: the RPC port plus 1)", Address::parse);
  node.parsed("--advertise HOST[:PORT]", own.advertised,
              "Where others reach it; a port is the cluster port's (default: as it listens)",
              parse_advertised);
  node.option(
      "--token-file FILE", flags.token_file,
      "An admin token, which its ports take and which makes it a peer of nodes that have it");
  auto* cert = node.option("--cert FILE", own.cluster_tls.cert,
                           "Its certificate for links, in place of the config's cluster.tls");
  auto* key = node.option("--key FILE", own.cluster_tls.key, "That certificate's key");
  auto* ca = node.option("--ca FILE", own.cluster_tls.ca,
                         "The authorities whose certificates make a node a peer");
  cert->needs(key->needs(cert), ca->needs(cert));
}

void add_produce(const Syntax& program, Flags& flags) {
  const Syntax produce =
      program.client_command("produce", "Publish each line of standard input as an event",
                             "weir produce app < app.log", run_produce);
  produce
      .option("STREAM", flags.stream, "The stream; its first event creates it",
              parsed_by(check_stream_name))
      ->required();
  produce.parsed("--timeout DURATION", flags.timeout,
                 "Give up after this long without an acknowledgement (default: 30s)",
                 parse_duration);
}

void add_consume(const Syntax& program, Flags& flags) {
  const Syntax consume =
      program.client_command("consume", "Print a stream's events, a body a line",
                             "weir consume app --from -10m --no-follow", run_consume);
  client::ConsumerOptions& own = flags.consumer;
  consume.option("STREAM", own.stream, "The stream")->required();
  consume.option(
      "--from START", own.from,
      "earliest, latest, an offset, a time or -10m (default: the group's position, else earliest)",
      parsed_by([](const std::string& text) { return Start::parse(text, Timestamp()); }));
  consume.option("--group NAME", own.group,
                 "Keep the position under this name; without --from, share the stream with the "
                 "group's other members",
                 name_of_a("group"));
  consume.option(
      "--tier TIER", own.tier,
      "local, merged or mirror (default: the nearest copy of the merged stream, else local)",
      one_of({"local", "merged", "mirror"}));
  consume.option("--until TIME", own.until, "End at what was stored by this time, or time ago",
                 parsed_by(check_until));
  consume.option("--limit N", flags.limit, "End after this many events",
                 between<size_t>(1, SIZE_MAX));
  consume.option("--batch N", own.batch_records, "Take at most this many events at once");
  consume.parsed(
      "--lease DURATION", own.lease,
      "How long a member of a group may stall before others get its events (default: 30s)",
      parse_milliseconds);
  consume.app.add_flag("--no-follow", flags.no_follow, "End at what is stored now");
  consume.app.add_flag("--json", flags.json,
                       "Print each event as JSON, with its offset, time and attributes");
  consume.parsed("--timeout DURATION", flags.timeout,
                 "Give up after this long without a node (default: never; 10s with --no-follow)",
                 parse_duration);
}

void add_shell(const Syntax& program, Flags& flags) {
  const Syntax shell = program.client_command("shell", "Inspect and steer the mesh",
                                              "weir shell -c ledger", run_shell);
  shell.option("-c,--command COMMAND", flags.commands, "Run this and exit; may be repeated");
  shell.json();
}

void add_apm(const Syntax& program, Flags& flags) {
  const Syntax group =
      program.command("apm", "Ask what is slow, what is failing, and for an example",
                      "weir apm transactions --service shop --since 10m");
  for (const apm::View& view : apm::views()) {
    const Syntax report = group.client_command(
        view.name, view.summary, fmt::format("weir apm {} {}", view.name, view.example), run_apm);
    const auto add = [&](const std::string& flag, const apm::Parameter& parameter) {
      const auto note = [&flags, name = parameter.name](const std::vector<std::string>& values) {
        for (const std::string& value : values) flags.parameters.emplace_back(name, value);
      };
      const std::string summary =
          parameter.summary + (parameter.name == "by" ? " (default: " + view.by + ')' : "");
      CLI::Option* option =
          parameter.name == "field"
              ? report.app.add_option_function<std::vector<std::string>>(flag, note, summary)
              : report.app.add_option_function<std::string>(
                    flag, [note](const std::string& value) { note({value}); }, summary);
      return option->type_name(parameter.value)->allow_extra_args(false);
    };
    for (const apm::Parameter& parameter : apm::parameters()) {
      if (!contains(view.parameters, parameter.name)) continue;
      parameter.name == "id" ? add("ID", parameter)->required()->type_name("")
                             : add("--" + parameter.name, parameter);
    }
    report.tenant();
    report.json();
  }
}

void add_logs(const Syntax& program, Flags& flags) {
  const Syntax logs = program.client_command("logs", "Search, count or follow logs", "", run_logs);
  logs.app.footer(
      "Examples:\n  weir logs 'timeout service:=shop' --since 1d\n"
      "  weir logs '_level:=error | stats by (service) count()'\n  weir logs 'order_id:=4711' "
      "--follow");
  logs.parameter("QUERY", "In LogsQL: words, \"a phrase\", field:=value (default: *, all logs)");
  logs.time_range();
  logs.parameter("--limit N", "The newest so many, printed oldest first (default: 100)");
  logs.app.add_flag("-f,--follow", flags.follow, "Go on to print logs as they arrive")
      ->excludes("--until");
  logs.tenant();
  logs.app.add_flag("--json", flags.json, "Print each row as JSON, on a line of its own");
}

void add_traces(const Syntax& program, Flags& /*flags*/) {
  const Syntax traces =
      program.client_command("traces", "Find traces by any field of their spans, newest first",
                             "weir traces 'service:=shop duration:>500ms' --since 1d", run_traces);
  traces.parameter("QUERY", "A filter in LogsQL that one span passes (default: *, all spans)");
  traces.time_range();
  traces.parameter("--limit N", "At most this many (default: 100)");
  traces.tenant();
  traces.json();
}

void add_metrics(const Syntax& program, Flags& /*flags*/) {
  const Syntax metrics = program.client_command(
      "metrics", "Show metrics as they are now, or draw them over time", "", run_metrics);
  metrics.app.footer(
      "Examples:\n  weir metrics 'up == 0'\n"
      "  weir metrics 'sum by (service) (rate(weir_apm_requests_total[5m]))' --since 6h");
  metrics.parameter("QUERY", "In PromQL")->required();
  metrics.parameter("--since TIME", "Draw a chart from this time, or time ago");
  metrics.parameter("--until TIME", "A time, or a time ago (default: now)");
  metrics.parameter("--step DURATION",
                    "Between a chart's points (default: for at most 250); alone, it draws 1h");
  metrics.tenant();
  metrics.json();
}

void add_instance(const Syntax& program, Flags& flags) {
  const Syntax instance = program.client_command(
      "instance", "Run any program as a member of the mesh",
      "weir instance --service shop --cluster web --port http=8080 -- ./server", run_instance);
  InstanceFlags& own = flags.instance;
  instance.option("--service NAME", own.profile.service, "What it is", name_of_a("service"))
      ->required();
  instance
      .option("--cluster NAME", own.profile.cluster, "The group that it is scaled and drained with",
              name_of_a("cluster"))
      ->required();
  instance.option("--name NAME", own.profile.name,
                  "Its name (default: $WEIR_MEMBER, else the cluster's and a random ending)",
                  name_of_a("member"));
  instance.option("--site SITE", flags.identity.site, "Its site (default: default)",
                  name_of_a("site"));
  instance.option("--advertise HOST", own.profile.host,
                  "Where others reach it (default: the host's name)");
  instance.option("--port [NAME=]PORT,...", own.ports,
                  "A port that it serves; it is active while all are open", parsed_by(parse_port));
  instance.option("--artifact FILE", own.artifact_path,
                  "The file that 'rollout --cluster' replaces (default: one of its own, named in "
                  "$WEIR_ARTIFACT)");
  instance.parsed("--grace DURATION", own.grace, "How long it may take to stop (default: 30s)",
                  parse_duration);
  instance.option("COMMAND", own.command, "The program and its arguments, after --")->required();
}

void add_store(const Syntax& program, Flags& flags) {
  StoreFlags& own = flags.store;
  const Syntax group = program.command("store", "Work on the data directory of a stopped node",
                                       "weir store verify /var/lib/weir/data");
  const auto add = [&](const std::string& action, const char* summary, const char* example = "") {
    const Syntax command = group.command(
        action, summary, "weir store " + action + " /var/lib/weir/data" + example, run_store);
    command.option("DIR", own.directory, "The data directory, or a backup")->required();
    command.json();
    return command;
  };
  add("verify", "Read everything and name what is lost, changing nothing; exit 1 on new damage");
  add("repair", "Set damaged files aside, keep all that is sound, and name what is lost");
  const Syntax dump =
      add("dump", "List the logs and cursors, or print a stream's events", " app --from 1000");
  CLI::Option* stream = dump.option("STREAM", own.stream, "The stream to print");
  dump.option("--tier TIER", own.tier, "spool, local, merged or mirror (default: the only one)",
              one_of({"spool", "local", "merged", "mirror", "arriving"}))
      ->needs(stream);
  dump.option("--partition N", own.partition, "Only this one")->needs(stream);
  dump.option("--from OFFSET", own.from, "The first offset", CLI::NonNegativeNumber.description(""))
      ->needs(stream);
}

void add_tools(const Syntax& program, Flags& flags) {
  const Syntax top =
      program.client_command("top", "Watch rates, lag and restarts across the mesh; q ends it",
                             "weir top --interval 2s", run_top);
  top.parsed("--interval DURATION", flags.interval, "The time between two looks (default: 1s)",
             parse_interval);
  top.option("--count N", flags.frames,
             "End after this many looks (default: on a terminal never, else 1)",
             between<uint64_t>(1, UINT64_MAX));

  program
      .client_command("status", "Name whatever is stuck; exit 1 if anything is",
                      "weir status --node 127.0.0.1:7400", run_status)
      .json();

  program
      .client_command("alerts", "Show the alerts that are firing or pending", "weir alerts --json",
                      run_alerts)
      .json();

  const Syntax certs =
      program.command("certs", "Make or renew an authority and nodes' certificates",
                      "weir certs certs node1 --host node1.example.com,10.0.0.5", run_certs);
  CertsFlags& own = flags.certs;
  certs.option("DIR", own.directory, "Where the files are kept")->required();
  certs.option("NAME", own.name, "The node to make or renew a certificate for", name_of_a("node"));
  certs.option(
      "--host HOST,...", own.hosts,
      "The names and addresses that clients use (default: as before, else NAME and loopback)");
  certs.option("--days N", own.days, "How long the node's certificate is valid (default: 365)",
               between(1, 3650));
  certs.app.add_flag("--renew-ca", own.renew_authority,
                     "Extend the authority by ten years, with the same key");
}

void add_config_commands(const Syntax& program, Flags& flags) {
  const Syntax check =
      program.command("check", "Check a config, and say what a node would run",
                      "weir check weir.yaml --role producer --effective", run_check);
  check.option("CONFIG", flags.config, "The config file")->required();
  add_identity(check, flags.identity);
  check.app.add_flag("--effective", flags.effective,
                     "Print the config with every default filled in");

  const Syntax test =
      program.command("test", "Run a config's tests of its parsers and filters", "", run_test);
  test.app.footer(
      "Examples:\n  weir test weir.yaml\n  weir test weir.yaml --pipe app --input app.log");
  test.option("CONFIG", flags.config, "The config file")->required();
  auto* input = test.option("--input FILE", flags.test.input,
                            "Print what becomes of this file's lines instead; - is standard input");
  auto* pipe = test.option("--pipe NAME", flags.test.pipe, "The pipe that they go through");
  input->needs(pipe->needs(input));
  test.option("--sender NAME", flags.test.sender, "A sender whose filters run too")->needs(input);

  const Syntax graph =
      program.command("graph", "Draw a config's pipes and streams",
                      "weir graph weir.yaml --format dot | dot -Tsvg > weir.svg", run_graph);
  graph.option("CONFIG", flags.config, "The config file")->required();
  graph.option("--format FORMAT", flags.format, "mermaid (the default) or dot",
               one_of({"mermaid", "dot"}));

  const Syntax importer =
      program.command("import", "Turn another tool's config into Weir's",
                      "weir import fluent-bit fluent-bit.conf > weir.yaml", run_import);
  importer
      .option("TOOL", flags.tool, "fluent-bit, prometheus or satellite",
              one_of({"fluent-bit", "prometheus", "satellite"}))
      ->required();
  importer.option("FILE", flags.config, "Its config")->required();
}

void add_help_commands(const Syntax& program, Flags& flags) {
  program.command("plugins", "Print every config key and plugin, with defaults",
                  "weir plugins | less", run_plugins);
  program.command("man", "Print the man page", "weir man | man -l -", run_man);
  program
      .command("completions", "Print a script that makes a shell complete these commands",
               "source <(weir completions bash)", run_completions)
      .option("SHELL", flags.shell, "bash, zsh or fish", one_of({"bash", "zsh", "fish"}))
      ->required();
}

std::unique_ptr<CLI::App> make_parser(Flags& flags) {
  auto app = std::make_unique<CLI::App>(
      "Weir collects telemetry, keeps it on disk and delivers it, and accounts for every event.",
      "weir");
  app->set_version_flag("--version", "weir " WEIR_VERSION);
  app->require_subcommand(1);
  for (const auto add :
       {add_node, add_produce, add_consume, add_shell, add_logs, add_traces, add_metrics, add_apm,
        add_instance, add_store, add_tools, add_config_commands, add_help_commands})
    add({*app, flags}, flags);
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

Result<Port> parse_port(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string name = equals == std::string::npos ? "main" : text.substr(0, equals);
  WEIR_TRY(check_name("port", name));
  const auto number = parse_count(text.substr(equals + 1));
  if (number && *number > 0 && *number <= UINT16_MAX)
    return Port{name, static_cast<uint16_t>(*number)};
  return fail(Code::invalid, quote(text) + " is not a port; write it like http=8080");
}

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
  return flags;
}

Usage describe_command_line() {
  Flags unused;
  return usage_of(*make_parser(unused));
}

}  // namespace weir::cli
