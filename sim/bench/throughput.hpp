#pragma once

#include "sim/bench/harness.hpp"

/// Passing lines through a program, and the table of what that took.
namespace weir::bench {

struct Sample {
  double seconds = 0;
  double cpu_seconds = 0;
  double peak_bytes = 0;
  double disk_bytes = 0;  ///< Below "data" in the scratch directory.
};

Sample timed(const Scratch& scratch, const Process& process, const std::function<void()>& work);

/// Sends `lines` to a TCP port, until the file "out" in `scratch` is `expected_bytes` long.
Sample time_relay(const Scratch& scratch, const Process& process, const Address& address,
                  std::string_view lines, size_t expected_bytes);
void await_output(const Scratch& scratch, size_t bytes);

/// A config with one pipe into that file.
std::string pipe_to_file(const Scratch& scratch, const std::string& gatherer,
                         const std::string& filters = "[]");

/// Through a node's `tcp` gatherer, which may have further `options`.
Sample relay(std::string_view lines, const std::string& filters = "[]",
             const std::string& options = "", std::string_view kept = {});
void publish_all(const NodeProcess& node, std::string_view lines,
                 const std::string& stream = "bench");
Sample publish(std::string_view lines);

/// Runs Fluent Bit with a queue on disk, and these inputs, filters and outputs. It has the parser
/// "json".
std::vector<std::string> fluent_bit_with(const Scratch& scratch, const std::string& sections,
                                         const std::string& sync = "normal");
/// The same, from `input` and its options to the file "out", which gets
/// each record's `key`.
std::vector<std::string> fluent_bit_command(const Scratch& scratch, const std::string& input,
                                            const Address& address, const std::string& key,
                                            const std::string& sync);

struct Contestant {
  std::string name;
  std::string program;  ///< What it needs on the path, if anything.
  std::function<Sample()> run;
};

/// They take turns, so that a busy host slows them alike. Each one's samples go to `print`.
void take_turns(const std::vector<Contestant>& all, int runs,
                const std::function<void(std::string_view, const std::vector<Sample>&)>& print);
/// The same, into a table of their throughput.
void compare(std::string_view title, const std::vector<Contestant>& all, std::string_view lines,
             int runs);

void print_throughput_heading(std::string_view title);
/// `sent_bytes` is the size of the input, if that is more than the lines.
void print_throughput(std::string_view name, std::string_view lines,
                      const std::vector<Sample>& samples, size_t sent_bytes = 0);

}  // namespace weir::bench
