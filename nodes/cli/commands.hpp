#pragma once

#include <weir/client.hpp>

#include <string>
#include <string_view>
#include <vector>

#include "config/config.hpp"

/// The subcommands of `weir`, once their flags are parsed. Each returns the exit code.
namespace weir::cli {

int produce(const std::string& stream, client::ConnectionOptions connection);
int consume(client::ConsumerOptions options, bool json, size_t limit);

/// Runs the commands; with none, those on standard input, interactively on a terminal.
int shell(const client::ConnectionOptions& connection, const std::vector<std::string>& commands,
          bool json);

int ask_apm(const client::ConnectionOptions& connection, const std::string& report,
            const std::vector<std::pair<std::string, std::string>>& parameters, bool json);

int check(const std::string& path, const NodeIdentity& node, bool effective);

/// Prints all of a config's pipes, wherever they are placed, as "mermaid" or "dot".
int graph(const std::string& path, const NodeIdentity& node, const std::string& format);

/// With no number of `frames`: on a terminal until it is ended, and elsewhere one.
int top(const client::ConnectionOptions& connection, Duration interval, uint64_t frames);

/// A file to try on a pipe, in place of the config's tests.
struct TrialOrder {
  std::string input;
  std::string pipe;
  std::string sender;
};

int test(const std::string& path, const NodeIdentity& node, const TrialOrder& order);

/// Prints the config, and on standard error what it lacks.
int import_satellite(const std::string& path);

/// Prints the reference of the config and its plugins, as Markdown.
int plugins();

}  // namespace weir::cli
