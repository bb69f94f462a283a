#include "nodes/admin/taps.hpp"

#include "actors/runtime/await.hpp"
#include "actors/store/stores.hpp"
#include "nodes/admin/names.hpp"

namespace weir::admin {
namespace {

TappedEvents take_from(Tap& tap) {
  Tap::Catch caught = tap.take();
  const PayloadPtr events = caught.shown();
  return {std::string(events->bytes()), caught.missed};
}

}  // namespace

Result<Tapping> Taps::open(const std::string& node, const std::string& path) const {
  if (node == calls_.self()) {
    WEIR_LET(tap, attach(path));
    return Tapping{
        [tap](Reply<> done) { tap->when_ready([done = std::move(done)]() mutable { done({}); }); },
        [tap](Reply<TappedEvents> done) { done(take_from(*tap)); }};
  }
  const auto take = [client = calls_, node, path,
                     id = runtime_.random().id()](Reply<TappedEvents> done) {
    client.call(node, calls::tap, {}, std::move(done), path, id);
  };
  WEIR_TRY(await<TappedEvents>(node, 10s, take));
  return Tapping{nullptr, take};
}

Result<TappedEvents> Taps::take_for_peer(const std::string& path, const Id& id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(taps_, [](const auto& entry) { return entry.second->has_lapsed(); });
  if (!taps_.contains(id)) {
    WEIR_LET(attached, attach(path));
    taps_[id] = attached;
  }
  taps_[id]->keep_for(10s);
  return take_from(*taps_[id]);
}

Result<std::shared_ptr<Tap>> Taps::attach(const std::string& path) const {
  Directory& directory = runtime_.directory();
  WEIR_LET(cell, find_actor(directory, path));
  const auto config = config_.current();
  for (const PipeConfig& pipe : config->pipes) {
    const std::string pipe_path = "/pipes/" + pipe.name;
    const std::string queue_path = pipe_path + "/queue";
    if (cell->path() != pipe_path && cell->path() != queue_path) continue;
    // What it reads from other nodes passes no store here.
    const bool reads_remote =
        pipe.in_place && !pipe.senders.empty() && topology_.get()->nodes().size() > 1;
    if (reads_remote) return directory.at(queue_path)->probe().attach_tap();
    // At the store, which also sees what reaches the stream without passing the pipe's gatherer.
    const char* store =
        config->memory_streams.contains(pipe.queue.name) ? Stores::memory_name : Stores::disk_name;
    return directory.at(std::string("/") + store)->probe().attach_tap(pipe.queue.name);
  }
  if (const auto chain = directory.find(cell->path() + "/filter_chain")) {
    return chain->probe().attach_tap();
  }
  const std::string kind = cell->status().kind;
  if (kind != "supervisor" && kind != "store" && kind != "client") {
    return cell->probe().attach_tap();
  }
  return fail(Code::invalid,
              "{} is a {}, which has no events to show; tap a pipe, a sender or a stage",
              cell->path(), kind);
}

}  // namespace weir::admin
