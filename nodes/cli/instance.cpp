#include <fmt/core.h>
#include <unistd.h>

#include <filesystem>
#include <thread>

#include "actors/cluster/status_reporter.hpp"
#include "actors/io/program.hpp"
#include "actors/io/socket.hpp"
#include "actors/runtime/vitals.hpp"
#include "messages/base/crypto.hpp"
#include "messages/base/text.hpp"
#include "messages/model/control/bus_state.hpp"
#include "nodes/cli/commands.hpp"
#include "nodes/cli/terminal.hpp"
#include "nodes/client/bus_client.hpp"
#include "nodes/client/connection.hpp"

namespace weir::cli {
namespace {

using Phase = StatusReporter::Phase;

constexpr Duration step = 200ms;
/// A program that has run this long on a new artifact, with its ports open, has accepted it.
constexpr Duration least_trial_time = 1s;
constexpr Duration trial_timeout = 30s;
/// How long it tries to tell the broker that it is leaving.
constexpr Duration leave_timeout = 5s;

Instant now() { return std::chrono::steady_clock::now(); }

class Instance {
 public:
  Instance(InstanceFlags options, const client::ConnectionOptions& connection)
      : options_(std::move(options)), bus_(connection, {topics::topology, topics::notifier}) {
    own_.id = own_.incarnation = SystemRandom().id().hex().substr(0, 16);
    own_.managed = true;
  }

  Result<int> run() {
    WEIR_LET(content, read_file_or(options_.artifact_path, 16 * mib, ""));
    content_ = std::move(content);
    own_.config = short_hash(content_);
    // A program is not started for a member that the mesh will not have.
    WEIR_TRY(sync_with_bus());
    if (const auto started = take_first_artifact().and_then([&] { return start(); }); !started) {
      complain(started.error().message);
      code_ = exit_failed;
      phase_ = Phase::done;
      deadline_ = now() + leave_timeout;
    }
    while (true) {
      if (const auto sound = sync_with_bus().and_then([&] { return supervise(); }); !sound) {
        if (program_) program_->stop(options_.grace);
        return fail(sound.error());
      }
      if (phase_ == Phase::done && (topology_.find(own_.name) == nullptr || now() > deadline_))
        return code_;
      if (phase_ == Phase::done || code_ == exit_done) continue;
      // The program has failed. Leaving without a word makes the broker find it faulty, and
      // replace it.
      program_->stop(options_.grace);
      return code_;
    }
  }

 private:
  struct Trial {
    std::string id;
    std::string content;
    Instant began;
  };

  Result<> start() {
    WEIR_LET(started, Program::start(options_.command,
                                     {{"WEIR_MEMBER", own_.name},
                                      {"WEIR_ARTIFACT", options_.artifact_path},
                                      {"WEIR_TOKEN", ""}},
                                     Program::Ties::dies_with_us));
    program_ = started;
    phase_ = Phase::starting;
    return {};
  }

  /// The program may not be able to start without the artifact that is in force.
  Result<> take_first_artifact() {
    for (const Instant deadline = now() + 2s;
         topology_.find(own_.name) == nullptr && now() < deadline;)
      WEIR_TRY(sync_with_bus(10ms));
    if (bus_state_.artifact_for(own_) == nullptr) return {};
    const auto fetched = bus_.artifact(own_.name);
    if (!fetched || fetched->first.empty()) return {};
    std::tie(own_.artifact, content_) = *fetched;
    own_.config = short_hash(content_);
    return write_artifact(content_);
  }

  /// An empty one is none.
  [[nodiscard]] Result<> write_artifact(const std::string& content) const {
    if (content.empty()) {
      ::unlink(options_.artifact_path.c_str());
      return {};
    }
    WEIR_TRY(make_directories(std::filesystem::absolute(options_.artifact_path).parent_path()));
    return replace_file(options_.artifact_path, content, 0600);
  }

  /// One round with the bus. A temporary failure is no error: the program runs on without a broker.
  Result<> sync_with_bus(Duration wait = step) {
    Result<> outcome = bus_.poll(wait).and_then([&](const std::vector<News>& all) {
      for (const News& news : all) bus_state_.apply(news);
      if (!all.empty()) topology_ = bus_state_.topology();
      return report();
    });
    if (outcome || !client::is_retryable(outcome.error())) return outcome;
    std::this_thread::sleep_for(step);
    return {};
  }

  Result<> report() {
    // One whose ports have closed says nothing, and so is found faulty.
    if (phase_ == Phase::active && now() >= probe_at_) {
      probe_at_ = now() + 1s;
      failing_ = !serves();
    }
    if (phase_ == Phase::active && failing_) return {};
    if (const auto status = status_reporter_.report(own_, phase_, topology_, now()))
      WEIR_TRY(bus_.publish(topics::status, *status));
    if (!program_ || now() < ping_at_) return {};
    ping_at_ = now() + 1s - step / 2;
    Vitals vitals = meter_.read(usage_of_group(program_->id()), machine_memory_bytes());
    vitals.in_flight = static_cast<double>(connections_to(own_.ports));
    return bus_.publish(topics::ping, {EventType::ping, Ping{own_.name, vitals}});
  }

  [[nodiscard]] bool serves() const {
    return std::all_of(own_.ports.begin(), own_.ports.end(), [&](const Port& port) {
      return connect_to({"localhost", port.number}, step) ||
             connect_to({own_.host, port.number}, step);
    });
  }

  Result<> supervise() {
    if (phase_ == Phase::done) return {};
    const std::optional<int> code = program_->wait(0s);
    if (phase_ != Phase::draining && (interrupted() || bus_state_.orders_cleanup(own_))) {
      phase_ = Phase::draining;
      deadline_ = now() + options_.grace;
      program_->ask_to_stop();
    } else if (phase_ == Phase::draining) {
      if (program_->group_has_ended() || now() > deadline_) finish();
    } else if (trial_) {
      return check_trial(code);
    } else if (code) {
      code_ = *code;
      code_ == exit_done ? finish()
                         : complain(fmt::format("{} exited with {}", options_.command[0], code_));
    } else {
      if (phase_ == Phase::starting && serves()) phase_ = Phase::active;
      return take_artifact();
    }
    return {};
  }

  void finish() {
    program_->stop(0s);
    phase_ = Phase::done;
    deadline_ = now() + leave_timeout;
  }

  Result<> take_artifact() {
    if (topology_.find(own_.name) == nullptr) return {};
    const Artifact* wanted = bus_state_.artifact_for(own_);
    const std::string id = wanted == nullptr ? "" : wanted->id;
    if (id == own_.artifact || (!id.empty() && id == own_.refused_artifact)) return {};
    // With none in force, a trial that was withdrawn goes back to the file that it found.
    const auto fetched =
        wanted == nullptr ? std::pair(id, first_content_) : bus_.artifact(own_.name);
    if (!fetched || fetched->first != id) return {};
    if (own_.artifact.empty()) first_content_ = content_;
    if (fetched->second == content_) {
      own_.artifact = id;
      return {};
    }
    trial_ = {id, fetched->second, {}};
    WEIR_TRY(restart_with(trial_->content));
    trial_->began = now();
    return {};
  }

  Result<> restart_with(const std::string& content) {
    phase_ = Phase::starting;
    program_->ask_to_stop();
    for (const Instant deadline = now() + options_.grace;
         !program_->group_has_ended() && now() < deadline;)
      WEIR_TRY(sync_with_bus(20ms));
    program_->stop(0s);
    WEIR_TRY(write_artifact(content));
    return start();
  }

  Result<> check_trial(std::optional<int> code) {
    if (!code && now() - trial_->began >= least_trial_time && serves()) {
      own_.artifact = trial_->id;
      content_ = std::move(trial_->content);
      own_.config = short_hash(content_);
      trial_.reset();
      return {};
    }
    if (!code && now() - trial_->began < trial_timeout) return {};
    own_.refused_artifact = std::exchange(trial_, std::nullopt)->id;
    own_.refusal = code ? fmt::format("the program exited with {}", *code)
                        : "the program did not open its ports";
    complain(own_.refusal + " on the new artifact; going back to the old");
    return restart_with(content_);
  }

  InstanceFlags options_;
  Profile own_ = options_.profile;
  client::BusClient bus_;
  BusState bus_state_;
  Topology topology_;
  StatusReporter status_reporter_;
  VitalsMeter meter_;
  Instant ping_at_;
  Instant probe_at_;
  bool failing_ = false;

  std::optional<Program> program_;
  Phase phase_ = Phase::starting;
  Instant deadline_;
  int code_ = exit_done;

  std::string content_;  ///< Of the artifact that the program last ran well on.
  std::string first_content_;
  std::optional<Trial> trial_;
};

}  // namespace

/// Runs a program as a member of the mesh, and returns its exit code; 0 after a cleanup.
Result<int> run_instance(const Flags& flags) {
  WEIR_LET(connection, connection_of(flags));
  connection.give_up_after.reset();
  InstanceFlags options = flags.instance;
  Profile& profile = options.profile;
  profile.site = flags.identity.site;
  if (profile.name.empty()) profile.name = trim(process_variable("WEIR_MEMBER").value_or(""));
  if (profile.name.empty())
    profile.name = profile.cluster + '-' + SystemRandom().id().hex().substr(0, 6);
  if (profile.host.empty()) profile.host = host_name();
  for (const std::string& port : options.ports) profile.ports.push_back(parse_port(port).value());
  if (options.artifact_path.empty())
    options.artifact_path = fmt::format("{}/artifacts/{}", state_directory(), profile.name);
  catch_interrupts();
  return Instance(std::move(options), connection).run();
}

}  // namespace weir::cli
