// The part of Shipper that lets go of a merged stream's spool once the merger has the events.

#include "actors/replication/shipper.hpp"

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
    Reply<Located> answer([done = std::move(done)](const Result<Located>& found) mutable {
      done(found || found.error().code != Code::not_found ? found : Located());
    });
    stores->of(stream).tell(&protocol::Streams::locate, stream, std::nullopt, merge_cursor,
                            std::move(answer));
  });
}

void Shipper::release_second_copy(const StreamName& spool) {
  const auto merged = merged_.get();
  if (!*merged || !(*merged)->contains(spool.name) || !routes_.contains(spool) ||
      !routes_.at(spool).reader || std::exchange(routes_.at(spool).releasing, true))
    return;
  const auto on_held = [this, spool](const Result<Located>& held) {
    held && held->from != held->tails ? await_merge_of_sent(spool) : end_release(spool, !held);
  };
  after(copy_look_interval, [this, spool, on_held] {
    access_.stores->disk().tell(&protocol::Streams::locate, spool, std::nullopt, second_copy_cursor,
                                reply<Located>(on_held));
  });
}

void Shipper::end_release(const StreamName& spool, bool again) {
  if (routes_.contains(spool)) routes_.at(spool).releasing = false;
  if (again) release_second_copy(spool);
}

void Shipper::await_merge_of_sent(const StreamName& spool) {
  const auto on_sent = [this, spool](const Result<Located>& sent) {
    if (!sent || !routes_.contains(spool)) return end_release(spool, true);
    const auto milestone = std::make_shared<Milestone>(Milestone{spool, sent->from});
    for (const auto& [node, id] : routes_.at(spool).custodians) milestone->tails[node];
    await_merge(milestone);
  };
  access_.stores->disk().tell(&protocol::Streams::locate, spool, std::nullopt, spool_cursor,
                              reply<Located>(on_sent));
}

void Shipper::await_merge(const std::shared_ptr<Milestone>& milestone) {
  const StreamName& spool = milestone->spool;
  if (!routes_.contains(spool)) return;
  Route& route = routes_.at(spool);
  const bool is_merged = merged_.get()->value().contains(spool.name);
  if (!is_merged) {
    route.releasing = false;
    return;
  }
  if (milestone->tails.empty()) {
    auto on_held = [this, milestone](const Result<>& held) {
      if (!held) return after(copy_look_interval, [this, milestone] { await_merge(milestone); });
      end_release(milestone->spool, true);
    };
    return access_.stores->disk().tell(&protocol::Holds::hold, {spool, second_copy_cursor},
                                       milestone->sent, reply(on_held));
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
  const auto on_rewound = [this, spool](const Result<uint64_t>& rewound) {
    if (!rewound) return after(copy_look_interval, [this, spool] { send_unmerged_again(spool); });
    end_release(spool, true);
  };
  access_.stores->disk().tell(&protocol::Holds::rewind_to, {spool, spool_cursor},
                              second_copy_cursor, reply<uint64_t>(on_rewound));
}

}  // namespace weir
