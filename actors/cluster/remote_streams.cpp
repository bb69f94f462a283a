#include "actors/cluster/remote_streams.hpp"

#include "actors/cluster/common_end.hpp"
#include "persistence/streams/stream_store.hpp"

namespace weir {
namespace {

/// It keeps no state, so it reads its letters on the sender's thread.
class RemoteStreams final : public Mailbox, public Recipient, public protocol::Streams {
 public:
  RemoteStreams(const Mesh& mesh, std::string node) : mesh_(mesh), node_(std::move(node)) {}

  void post(Letter letter) override { letter(*this); }

  void append(Append request, Attempt attempt, Reply<> done) override {
    mesh_.call(node_, calls::append, std::move(attempt), std::move(done), request);
  }

  void read(Read request, Duration wait, Attempt attempt, Reply<Chunk> done) override {
    // Mergers and mirrors, who go by the stored size, are their site's only readers of that.
    if (!request.by_stored_size && mesh_.is_far(node_)) {
      return mesh_.site_gateway().tell(&protocol::SiteGateway::read, node_, std::move(request),
                                       wait, std::move(attempt), std::move(done));
    }
    mesh_.call_while(node_, calls::read, attempt, std::move(done), request, wait);
  }

  void locate(StreamName stream, std::optional<Start> start, std::string group,
              Reply<Located> done) override {
    mesh_.call(node_, calls::locate, {}, std::move(done), stream, start, group);
  }

  void open_cursor(CursorName name, CursorMode mode, Start start, Reply<> done) override {
    mesh_.call(node_, calls::open_cursor, {}, std::move(done), name, mode, start);
  }

  void watch_cursor(CursorName name, uint64_t seen, Attempt attempt,
                    Reply<CursorSet> done) override {
    mesh_.call_while(node_, calls::watch_cursor, attempt, std::move(done), name, seen);
  }

  void advance(Advance request, Reply<> done) override {
    mesh_.call(node_, calls::advance, {}, std::move(done), request);
  }

  void commit_group(CursorName name, std::vector<Position> positions, Reply<> done) override {
    mesh_.call(node_, calls::commit_group, {}, std::move(done), name, positions, false);
  }

 private:
  const Mesh& mesh_;
  std::string node_;
};

using Caller = Mesh::Caller;
using Store = protocol::Store;

void serve_appends(Mesh& mesh, const Credit& memory) {
  // Shared with replies, which can be answered after the mesh is gone.
  const auto in_flight = mesh.requests_in_flight;
  mesh.serve(calls::append, [&mesh, in_flight, credit = memory.window(memory.limit())](
                                const Caller& caller, Reply<> done, Append request) {
    if (!request.batch) return done(fail(Code::invalid, "an append has no batch"));
    // Senders forget what they sent to a node that has left, so it takes nothing until it is back.
    if (const auto topology = mesh.topology.get(); topology->find(mesh.name()) == nullptr)
      return done(fail(Code::unavailable, "it is not a member of the mesh now"));
    if (credit.available() == 0) {
      return done(fail(Code::full, "the node is busy: its memory budget (node.memory) is in use"));
    }
    ++*in_flight;
    Reply<> counted([in_flight, grant = credit.take(request.batch->bytes().size() + 1 * kib),
                     done = std::move(done)](const Result<>& outcome) mutable {
      --*in_flight;
      done(outcome);
    });
    const Ref<Store>& store = mesh.stores().of(request.stream);
    store.tell(&Store::append, std::move(request), caller.attempt, std::move(counted));
  });
}

void serve_copies(Mesh& mesh) {
  Stores& stores = mesh.stores();
  mesh.serve(calls::hold, [&](const Caller& caller, Reply<> done, const CursorName& name,
                              const std::vector<Position>& positions) {
    const auto homes = mesh.homes.get();
    const Home* home = find_home(*homes, name.stream.name);
    if (name.name == merge_cursor && home != nullptr && home->primary != caller.node)
      return done(fail(Code::stale, "it takes " + home->primary + " for the primary"));
    stores.run(name.stream, std::move(done), [=](StreamStore& store, Timestamp) {
      return store.place(name, CursorMode::hold, positions);
    });
  });
  mesh.serve(calls::remove_cursor, [&](const Caller&, Reply<> done, const CursorName& name) {
    stores.run(name.stream, std::move(done), [=](StreamStore& store, Timestamp) {
      return store.edit_cursor(name, {CursorEdit::Action::remove}).map([](uint64_t) {});
    });
  });
  mesh.serve(calls::settle, [&](const Caller&, Reply<> done, const CursorName& name,
                                const std::vector<Stretch>& stretches, const Cursor& lessors) {
    stores.run(name.stream, std::move(done), [=](StreamStore& store, Timestamp now) {
      return store.settle(name, stretches, now).and_then([&] {
        return name.stream.tier == Tier::mirror ? store.follow_reset(name, lessors) : Result<>();
      });
    });
  });
  mesh.serve(calls::sync, [&](const Caller&, Reply<StreamState> done, const CursorName& name,
                              const StreamState& theirs) {
    stores.run(name.stream, std::move(done),
               [=](StreamStore& store, Timestamp now) -> Result<StreamState> {
                 WEIR_LET(own, store.state(name.stream));
                 if (name.stream.tier != Tier::merged || own.logs.empty() ||
                     !own.logs.front().cursors.contains(name.name))
                   return std::move(own);
                 const StreamState::LogState& log = own.logs.front();
                 const uint64_t common =
                     theirs.logs.empty() ? 0 : common_end(theirs.logs.front(), own);
                 // The cursors of a copy that has gone its own way tell of other events. It holds
                 // nothing, since what it has to give back needs room.
                 const bool strayed = !theirs.logs.empty() && common < theirs.logs.front().tail;
                 WEIR_TRY(store.place(name, strayed ? CursorMode::follow : CursorMode::hold,
                                      {{0, log.id, UINT64_MAX, std::max(common, log.head)}}));
                 if (!strayed) WEIR_TRY(store.merge_state(name.stream, theirs, now));
                 return store.state(name.stream);
               });
  });
}

}  // namespace

Ref<protocol::Streams> remote_streams(const Mesh& mesh, std::string node) {
  return Ref<protocol::Streams>(std::make_shared<RemoteStreams>(mesh, std::move(node)));
}

void serve_streams(Mesh& mesh, const Credit& memory) {
  Stores& stores = mesh.stores();
  serve_appends(mesh, memory);
  serve_copies(mesh);
  mesh.serve(calls::read, [&](const Caller& caller, Reply<Chunk> done, const Read& request,
                              Duration wait) {
    stores.of(request.stream).tell(&Store::read, request, wait, caller.attempt, std::move(done));
  });
  mesh.serve(calls::read_across, [&](const Caller& caller, Reply<Chunk> done,
                                     const std::string& node, const Read& request, Duration wait) {
    mesh.site_gateway().tell(&protocol::SiteGateway::read_for_site, node, request, wait,
                             caller.attempt, std::move(done));
  });
  mesh.serve(calls::locate, [&](const Caller&, Reply<Located> done, const StreamName& stream,
                                const std::optional<Start>& start, const std::string& group) {
    stores.of(stream).tell(&Store::locate, stream, start, group, std::move(done));
  });
  mesh.serve(calls::open_cursor, [&](const Caller& caller, Reply<> done, const CursorName& name,
                                     CursorMode mode, const Start& start) {
    mesh.readers.update([&](auto& readers) { readers[name] = caller.node; });
    stores.of(name.stream).tell(&Store::open_cursor, name, mode, start, std::move(done));
  });
  mesh.serve(calls::watch_cursor, [&](const Caller& caller, Reply<CursorSet> done,
                                      const CursorName& name, uint64_t seen) {
    stores.of(name.stream).tell(&Store::watch_cursor, name, seen, caller.attempt, std::move(done));
  });
  mesh.serve(calls::advance, [&](const Caller&, Reply<> done, const Advance& request) {
    stores.of(request.cursor.stream).tell(&Store::advance, request, std::move(done));
  });
  mesh.serve(calls::commit_group, [&](const Caller&, Reply<> done, const CursorName& name,
                                      const std::vector<Position>& positions, bool starts) {
    if (starts) {
      return stores.run(name.stream, std::move(done), [=](StreamStore& store, Timestamp) {
        return store.start_group(name, positions);
      });
    }
    stores.of(name.stream).tell(&Store::commit_group, name, positions, std::move(done));
  });
  mesh.route(calls::take_over, stores.disk(), &Store::take_over);
}

}  // namespace weir
