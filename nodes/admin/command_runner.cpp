#include "nodes/admin/command_runner.hpp"

#include <fmt/core.h>

#include "nodes/admin/metrics.hpp"

namespace weir::admin {
CommandRunner::CommandRunner(NodeAccess node) : node_(std::move(node)) {
  node_.mesh.server.serve(
      run_call, [this](const Caller&, Reply<Answer> done, std::vector<std::string> words) {
        for_peers_.run(std::move(done),
                       [this, words = std::move(words)] { return interpreter_.run_here(words); });
      });
  node_.mesh.server.serve(
      calls::check_config, [this](const Caller&, Reply<std::string> done, std::string text) {
        for_peers_.run(std::move(done),
                       [this, text = std::move(text)] { return node_.config.check(text); });
      });
  node_.mesh.server.serve(
      calls::tap, [this](const Caller&, Reply<TapCatch> done, std::string path, Id id) {
        for_peers_.run(std::move(done),
                       [this, path = std::move(path), id] { return empty_tap(path, id); });
      });
}

void CommandRunner::close() {
  apm_.close();
  for_operators_.close();
  for_peers_.close();
  for_tails_.close();
}

void CommandRunner::run(std::vector<std::string> words, std::string input, Reply<Answer> done) {
  for_operators_.run(std::move(done), [this, words = std::move(words), input = std::move(input)] {
    return interpreter_.run(words, input);
  });
}

void CommandRunner::complete(std::vector<std::string> words, Reply<std::vector<std::string>> done) {
  for_operators_.run(std::move(done),
                     [this, words = std::move(words)] { return interpreter_.complete(words); });
}

void CommandRunner::metrics(Reply<std::string> done) {
  for_peers_.run(std::move(done), [this] { return render_metrics(node_); });
}

void CommandRunner::tail(TailOrder order, Reply<Answer> done) {
  for_tails_.run(std::move(done),
                 [this, order = std::move(order)] { return read_tail(node_, order); });
}

void CommandRunner::tap(std::string path, Reply<Tapping> done) {
  for_operators_.run(std::move(done), [this, path = std::move(path)]() -> Result<Tapping> {
    WEIR_LET(place, interpreter_.locate(path));
    Tapping tapping{nullptr, place.node, place.path, node_.runtime.random().id()};
    if (tapping.node == node_.identity.name)
      return attach(tapping.path).map([](auto own) { return Tapping{own}; });
    WEIR_TRY(await<TapCatch>(tapping.node, 10s, [&](Reply<TapCatch> attached) {
      node_.mesh.calls.call(tapping.node, calls::tap, {}, std::move(attached), tapping.path,
                            tapping.id);
    }));
    return tapping;
  });
}

Result<TapCatch> CommandRunner::empty_tap(const std::string& path, const Id& id) {
  constexpr Duration abandoned_after = 10s;
  const Instant now = node_.runtime.now();
  const std::lock_guard lock(taps_mutex_);
  std::erase_if(taps_, [&](const auto& entry) {
    return entry.first != id && now - entry.second.last_used > abandoned_after;
  });
  if (!taps_.contains(id)) {
    WEIR_LET(attached, attach(path));
    taps_[id].tap = attached;
  }
  taps_[id].last_used = now;
  Tap::Catch caught = taps_[id].tap->take();
  const PayloadPtr events = caught.shown();
  return TapCatch{std::string(events->bytes()), caught.missed};
}

Result<std::shared_ptr<Tap>> CommandRunner::attach(const std::string& path) const {
  WEIR_LET(cell, node_.actor(path));
  const auto config = node_.config.current();
  for (const PipeConfig& pipe : config->pipes) {
    const std::string pipe_path = "/pipes/" + pipe.name;
    const std::string queue_path = pipe_path + "/queue";
    if (cell->path() != pipe_path && cell->path() != queue_path) continue;
    // What it reads from other nodes passes no store here.
    const bool reads_afar =
        pipe.in_place && !pipe.senders.empty() && node_.mesh.topology.get()->nodes().size() > 1;
    if (reads_afar) return node_.runtime.directory().at(queue_path)->probe().attach_tap();
    // At the store, which also sees what reaches the stream without passing the pipe's gatherer.
    const char* store =
        config->memory_streams.contains(pipe.queue.name) ? Stores::memory_name : Stores::disk_name;
    return node_.runtime.directory()
        .at(std::string("/") + store)
        ->probe()
        .attach_tap(pipe.queue.name);
  }
  if (const auto chain = node_.runtime.directory().find(cell->path() + "/filter_chain")) {
    return chain->probe().attach_tap();
  }
  const std::string kind = cell->status().kind;
  if (kind != "supervisor" && kind != "store" && kind != "client") {
    return cell->probe().attach_tap();
  }
  return fail(
      Code::invalid,
      fmt::format("{} is a {}, which has no events to show; tap a pipe, a sender or a stage",
                  cell->path(), kind));
}

}  // namespace weir::admin
