#include "nodes/admin/command_runner.hpp"

#include "nodes/admin/commands.hpp"

namespace weir::admin {

CommandRunner::CommandRunner(Settings settings, std::vector<Command> commands,
                             CommandTable::Values values, const CallServer& server)
    : settings_(std::move(settings)), table_(std::move(commands), std::move(values)) {
  // The handlers outlive this object, but by then their queue is closed.
  const auto serve_with = [&](auto method, auto work) {
    server.serve(method, [queue = for_peers_, work](const Caller&, auto done, auto... arguments) {
      queue.run(std::move(done), std::bind_front(work, std::move(arguments)...));
    });
  };
  serve_with(run_call, std::bind_front(&CommandRouter::run_here, &router_));
  serve_with(calls::check_config, std::bind_front(&NodeConfig::check, &settings_.config));
  serve_with(calls::tap, std::bind_front(&Taps::take_for_peer, &taps_));
}

CommandRunner::~CommandRunner() {
  for (WorkQueue* queue : {&for_operators_, &for_peers_, &for_tails_}) queue->close();
}

void CommandRunner::run(std::vector<std::string> words, std::string input, Reply<Answer> done) {
  for_operators_.run(std::move(done), [this, words = std::move(words), input = std::move(input)] {
    return router_.run(words, input);
  });
}

void CommandRunner::complete(std::vector<std::string> words, Reply<std::vector<std::string>> done) {
  for_operators_.run(std::move(done),
                     [this, words = std::move(words)] { return table_.complete(words); });
}

void CommandRunner::metrics(Reply<std::string> done) {
  for_peers_.run(std::move(done), settings_.metrics);
}

void CommandRunner::tap(std::string path, Reply<Tapping> done) {
  for_operators_.run(std::move(done), [this, path = std::move(path)]() -> Result<Tapping> {
    WEIR_LET(place, router_.locate(path));
    return taps_.open(place.node, place.path);
  });
}

void CommandRunner::tail(TailRequest request, Reply<Answer> done) {
  for_tails_.run(std::move(done), [this, request = std::move(request)] {
    return read_tail(settings_.runtime, settings_.streams, request);
  });
}

void CommandRunner::tenant(std::string name, Reply<Answer> done) {
  done(Answer{describe_tenant(*settings_.tenants.get(), name).fact().json});
}

}  // namespace weir::admin
