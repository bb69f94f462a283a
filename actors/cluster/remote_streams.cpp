#include "actors/cluster/remote_streams.hpp"

namespace weir {
namespace {

/// It keeps no state, so it reads its letters on the sender's thread.
class RemoteStreams final : public Mailbox, public Recipient, public protocol::Streams {
 public:
  struct Shared {
    ClusterView cluster;
    CallClient calls;
    Ref<protocol::SiteGateway> gateway;
  };

  RemoteStreams(std::shared_ptr<const Shared> shared, std::string node)
      : shared_(std::move(shared)), node_(std::move(node)) {}

  void post(Letter letter) override { letter(*this); }

  void append(Append request, Attempt attempt, Reply<> done) override {
    shared_->calls.call(node_, calls::append, attempt, std::move(done), request);
  }

  void read(Read request, Duration wait, Attempt attempt, Reply<Chunk> done) override {
    // Mergers and mirrors, who go by the stored size, are their site's only readers of that.
    if (!request.by_stored_size && shared_->cluster.is_far(node_)) {
      return shared_->gateway.tell(&protocol::SiteGateway::read, node_, std::move(request), wait,
                                   std::move(attempt), std::move(done));
    }
    shared_->calls.call_while(node_, calls::read, attempt, std::move(done), request, wait);
  }

  void locate(StreamName stream, std::optional<Start> start, std::string group,
              Reply<Located> done) override {
    shared_->calls.call(node_, calls::locate, {}, std::move(done), stream, start, group);
  }

  void open_cursor(CursorName name, CursorMode mode, Start start, Reply<> done) override {
    shared_->calls.call(node_, calls::open_cursor, {}, std::move(done), name, mode, start);
  }

  void watch_cursor(CursorName name, uint64_t seen, Attempt attempt,
                    Reply<CursorSet> done) override {
    shared_->calls.call_while(node_, calls::watch_cursor, attempt, std::move(done), name, seen);
  }

  void advance(Advance request, Reply<> done) override {
    shared_->calls.call(node_, calls::advance, {}, std::move(done), request);
  }

  void commit_group(CursorName name, std::vector<Position> positions, Reply<> done) override {
    shared_->calls.call(node_, calls::commit_group, {}, std::move(done), name, positions, false);
  }

 private:
  std::shared_ptr<const Shared> shared_;
  std::string node_;
};

using Store = protocol::Store;

void serve_appends(const CallServer& server, const ServedStreams& served) {
  server.serve(calls::append, [cluster = served.cluster, stores = served.stores,
                               in_flight = served.requests_in_flight,
                               credit = served.memory.window(served.memory.limit())](
                                  const Caller& caller, Reply<> done, Append request) {
    if (!request.batch) return done(fail(Code::invalid, "an append has no batch"));
    // Senders forget what they sent to a node that has left, so it takes nothing until it is back.
    if (const auto topology = cluster.topology.get(); topology->find(cluster.name()) == nullptr)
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
    const Ref<Store>& store = stores->of(request.stream);
    store.tell(&Store::append, std::move(request), caller.attempt, std::move(counted));
  });
}

void serve_copies(const CallServer& server, const std::shared_ptr<Stores>& stores,
                  const Watched<const Homes>& known) {
  server.serve(calls::hold, [=](const Caller& caller, Reply<> done, const CursorName& name,
                                const std::vector<Position>& positions) {
    const auto homes = known.get();
    const Home* home = find_home(*homes, name.stream.name);
    if (name.name == merge_cursor && home != nullptr && home->primary != caller.node)
      return done(fail(Code::stale, "it takes " + home->primary + " for the primary"));
    stores->of(name.stream).tell(&Store::hold, name, positions, std::move(done));
  });
  server.serve(calls::remove_cursor, [=](const Caller&, Reply<> done, const CursorName& name) {
    stores->of(name.stream).tell(&Store::release, name, std::move(done));
  });
  server.serve(calls::settle, [=](const Caller&, Reply<> done, const CursorName& name,
                                  const std::vector<OffsetRange>& stretches,
                                  const Cursor& original) {
    auto settled = converting<Cursor>(std::move(done), [](const Cursor&) { return Result<>(); });
    stores->of(name.stream).tell(&Store::settle, name, stretches, original, std::move(settled));
  });
  server.serve(calls::reserve, [=](const Caller& caller, Reply<uint64_t> done, const Share& share,
                                   uint64_t end) {
    stores->of(share.cursor.stream).tell(&Store::reserve, share, caller.node, end, std::move(done));
  });
  server.serve(calls::seize, [=](const Caller& caller, Reply<uint64_t> done, const Share& share) {
    stores->of(share.cursor.stream).tell(&Store::seize, share, caller.node, std::move(done));
  });
  server.route(calls::sync, stores->disk(), &Store::sync_mirror);
  server.route(calls::acknowledge, stores->disk(), &Store::acknowledge);
}

}  // namespace

StreamsAt reach_streams(ClusterView cluster, std::shared_ptr<Stores> stores, CallClient calls,
                        Ref<protocol::SiteGateway> gateway) {
  const auto shared = std::make_shared<const RemoteStreams::Shared>(
      RemoteStreams::Shared{std::move(cluster), std::move(calls), std::move(gateway)});
  return [shared, stores = std::move(stores)](const std::string& node,
                                              const StreamName& stream) -> Ref<protocol::Streams> {
    if (node == shared->cluster.name()) return stores->of(stream);
    return Ref<protocol::Streams>(std::make_shared<RemoteStreams>(shared, node));
  };
}

void serve_streams(const CallServer& server, const ServedStreams& served) {
  const std::shared_ptr<Stores>& stores = served.stores;
  serve_appends(server, served);
  serve_copies(server, stores, served.cluster.homes);
  server.serve(calls::read, [=](const Caller& caller, Reply<Chunk> done, const Read& request,
                                Duration wait) {
    stores->of(request.stream).tell(&Store::read, request, wait, caller.attempt, std::move(done));
  });
  server.serve(calls::locate, [=](const Caller&, Reply<Located> done, const StreamName& stream,
                                  const std::optional<Start>& start, const std::string& group) {
    stores->of(stream).tell(&Store::locate, stream, start, group, std::move(done));
  });
  server.serve(calls::open_cursor, [stores, readers = served.readers](
                                       const Caller& caller, Reply<> done, const CursorName& name,
                                       CursorMode mode, const Start& start) {
    readers.update([&](auto& all) { all[name] = caller.node; });
    stores->of(name.stream).tell(&Store::open_cursor, name, mode, start, std::move(done));
  });
  server.serve(calls::add_cursor, [=](const Caller&, Reply<> done, const CursorName& name,
                                      CursorMode mode, const Start& start) {
    stores->of(name.stream).tell(&Store::open_cursor, name, mode, start, std::move(done));
  });
  server.serve(calls::watch_cursor, [=](const Caller& caller, Reply<CursorSet> done,
                                        const CursorName& name, uint64_t seen) {
    stores->of(name.stream).tell(&Store::watch_cursor, name, seen, caller.attempt, std::move(done));
  });
  server.serve(calls::advance, [=](const Caller&, Reply<> done, const Advance& request) {
    stores->of(request.cursor.stream).tell(&Store::advance, request, std::move(done));
  });
  server.serve(calls::commit_group, [=](const Caller&, Reply<> done, const CursorName& name,
                                        const std::vector<Position>& positions, bool starts) {
    const Ref<Store>& store = stores->of(name.stream);
    starts ? store.tell(&Store::start_group, name, positions, std::move(done))
           : store.tell(&Store::commit_group, name, positions, std::move(done));
  });
  server.route(calls::take_over, stores->disk(), &Store::take_over);
}

}  // namespace weir
