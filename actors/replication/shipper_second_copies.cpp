// The part of Shipper that lets go of a merged stream's spool once the merger has the events.

#include "actors/replication/shipper.hpp"
#include "persistence/streams/stream_store.hpp"

namespace weir {
namespace {

constexpr Duration copy_look_interval = 250ms;

/// How far a stream is merged at the node with this data directory; `Code::stale` from any other.
constexpr Call<Located(StreamName, std::string)> custody_call{"spool.custody"};

}  // namespace

/// How far a spool had been sent at one moment, and where its custodians' logs then ended.
struct Shipper::Milestone {
  StreamName spool;
  std::vector<Position> sent;
  std::map<std::string, std::optional<std::vector<Position>>> tails;
};

void Shipper::serve(const CallServer& server, std::shared_ptr<Stores> stores, std::string own_id) {
  server.serve(custody_call, [stores = std::move(stores), own_id = std::move(own_id)](
                                 const Caller&, Reply<Located> done, const StreamName& stream,
                                 const std::string& id) {
    if (id != own_id) return done(fail(Code::stale, "it has lost its disk"));
    stores->run(stream, std::move(done), [stream](StreamStore& store, Timestamp) {
      auto found = store.locate(stream, std::nullopt, merge_cursor);
      return found || found.error().code != Code::not_found ? found : Located();
    });
  });
}

void Shipper::release_second_copy(const StreamName& spool) {
  const auto merged = access_.stores->merged.get();
  if (!*merged || !(*merged)->contains(spool.name) || !routes_.contains(spool) ||
      !routes_.at(spool).reader || std::exchange(routes_.at(spool).releasing, true))
    return;
  auto on_cursors = [this, spool](const Result<std::optional<std::vector<Position>>>& sent) {
    if (!routes_.contains(spool)) return;
    if (!sent || !*sent) {
      routes_.at(spool).releasing = false;
      if (!sent) release_second_copy(spool);
      return;
    }
    const auto milestone = std::make_shared<Milestone>(Milestone{spool, **sent});
    for (const auto& [node, id] : routes_.at(spool).custodians) milestone->tails[node];
    await_merge(milestone);
  };
  // Nothing if the second copy is let go of entirely.
  const auto sent_so_far = [spool](StreamStore& store, Timestamp) {
    return store.locate(spool, std::nullopt, second_copy_cursor).map([&](const Located& held) {
      std::vector<Position> sent;
      for (const auto& member : store.cursors({spool, spool_cursor}).partitions)
        sent.push_back(member.position);
      return held.from == held.tails ? std::nullopt : std::optional(sent);
    });
  };
  after(copy_look_interval, [this, spool, on_cursors, sent_so_far] {
    access_.stores->run(spool, reply<std::optional<std::vector<Position>>>(on_cursors),
                        sent_so_far);
  });
}

void Shipper::await_merge(const std::shared_ptr<Milestone>& milestone) {
  const StreamName& spool = milestone->spool;
  if (!routes_.contains(spool)) return;
  Route& route = routes_.at(spool);
  const bool is_merged = access_.stores->merged.get()->value().contains(spool.name);
  if (!is_merged) {
    route.releasing = false;
    return;
  }
  if (milestone->tails.empty()) {
    auto on_held = [this, milestone](const Result<>& held) {
      if (!held) return after(copy_look_interval, [this, milestone] { await_merge(milestone); });
      if (routes_.contains(milestone->spool)) routes_.at(milestone->spool).releasing = false;
      release_second_copy(milestone->spool);
    };
    return access_.calls.call(access_.cluster.name(), calls::hold, {}, reply(on_held),
                              CursorName{spool, second_copy_cursor}, milestone->sent);
  }
  const auto custodian = route.custodians.find(milestone->tails.begin()->first);
  if (custodian == route.custodians.end()) return send_unmerged_again(spool);
  access_.calls.call(custodian->first, custody_call, {},
                     reply<Located>(std::bind_front(&Shipper::on_custody, this, milestone)),
                     StreamName{spool.name, spool.tenant}, custodian->second);
}

void Shipper::on_custody(const std::shared_ptr<Milestone>& milestone,
                         const Result<Located>& found) {
  const StreamName& spool = milestone->spool;
  if (!routes_.contains(spool)) return;
  Route& route = routes_.at(spool);
  const auto later = [&] {
    after(copy_look_interval, [this, milestone] { await_merge(milestone); });
  };
  auto& [node, tails] = *milestone->tails.begin();
  if (!found) {
    // What a node that is out of reach may hold goes to the one that has taken its place.
    const std::string wanted = destination(spool, route.destination);
    const bool is_replaced =
        found.error().code != Code::interrupted && !wanted.empty() && wanted != node;
    return found.error().code == Code::stale || is_replaced ? send_unmerged_again(spool) : later();
  }
  if (!tails) tails = found->tails;
  for (const Position& tail : *tails) {
    // A log is handed over only once it is merged.
    const auto cursor = std::ranges::find(found->from, tail.log, &Position::log);
    if (cursor != found->from.end() && cursor->offset < tail.offset) return later();
  }
  if (node != route.destination && found->from == found->tails) route.custodians.erase(node);
  milestone->tails.erase(milestone->tails.begin());
  await_merge(milestone);
}

void Shipper::send_unmerged_again(const StreamName& spool) {
  if (!routes_.contains(spool)) return;
  routes_.at(spool).custodians.clear();
  access_.stores->run(spool, reply<uint64_t>([this, spool](const Result<uint64_t>& rewound) {
                        if (!rewound)
                          return after(copy_look_interval,
                                       [this, spool] { send_unmerged_again(spool); });
                        if (routes_.contains(spool)) routes_.at(spool).releasing = false;
                        release_second_copy(spool);
                      }),
                      [spool](StreamStore& store, Timestamp) {
                        return store.rewind_to({spool, spool_cursor}, second_copy_cursor);
                      });
}

}  // namespace weir
