#include "actors/replication/second_copy.hpp"

namespace weir {
namespace {

/// How far a stream is merged at the node with this data directory; `Code::stale` from any other.
constexpr Call<Located(StreamName, std::string)> merge_progress_call{"spool.custody"};

}  // namespace

void SecondCopy::serve(const CallServer& server, std::shared_ptr<Stores> stores,
                       std::string own_id) {
  server.serve(merge_progress_call, [stores = std::move(stores), own_id = std::move(own_id)](
                                        const Caller&, Reply<Located> done,
                                        const StreamName& stream, const std::string& id) {
    if (id != own_id) return done(fail(Code::stale, "it has lost its disk"));
    Reply<Located> answer([done = std::move(done)](const Result<Located>& found) mutable {
      done(found || found.error().code != Code::not_found ? found : Located());
    });
    stores->of(stream).tell(&protocol::Streams::locate, stream, std::nullopt, merge_cursor,
                            std::move(answer));
  });
}

bool SecondCopy::is_merged() const {
  const auto merged = settings_.merged.get();
  return *merged && (*merged)->contains(settings_.spool.name);
}

void SecondCopy::retry(void (SecondCopy::*step)()) {
  after(250ms, [this, step] { (this->*step)(); });
}

void SecondCopy::release() {
  if (in_round_ || !is_merged()) return;
  in_round_ = true;
  retry(&SecondCopy::look);
}

void SecondCopy::end_round(bool again) {
  in_round_ = false;
  if (again) release();
}

void SecondCopy::look() {
  const auto locate = [this](const char* cursor, auto then) {
    settings_.store.tell(&protocol::Streams::locate, settings_.spool, std::nullopt, cursor,
                         reply<Located>(then));
  };
  locate(second_copy_cursor, [this, locate](const Result<Located>& held) {
    if (!held || held->from == held->tails) return end_round(!held);
    locate(spool_cursor, [this](const Result<Located>& sent) {
      if (!sent) return end_round(true);
      sent_ = sent->from;
      awaited_.clear();
      for (const auto& [node, id] : holders_) awaited_[node];
      await_merge();
    });
  });
}

void SecondCopy::await_merge() {
  const StreamName& spool = settings_.spool;
  if (!is_merged()) return end_round(false);
  if (awaited_.empty()) {
    return settings_.store.tell(&protocol::Holds::hold, {spool, second_copy_cursor}, sent_,
                                reply([this](const Result<>& held) {
                                  held ? end_round(true) : retry(&SecondCopy::await_merge);
                                }));
  }
  const std::string& node = awaited_.begin()->first;
  settings_.calls.call(node, merge_progress_call, {},
                       reply<Located>(std::bind_front(&SecondCopy::on_progress, this)),
                       StreamName{spool.name, spool.tenant}, holders_.at(node));
}

void SecondCopy::on_progress(const Result<Located>& found) {
  auto& [node, tails] = *awaited_.begin();
  if (!found) {
    // What a node that is out of reach may hold goes to the one that has taken its place.
    const std::string wanted = settings_.next_destination();
    const bool is_replaced =
        found.error().code != Code::interrupted && !wanted.empty() && wanted != node;
    return found.error().code == Code::stale || is_replaced ? send_unmerged_again()
                                                            : retry(&SecondCopy::await_merge);
  }
  if (!tails) tails = found->tails;
  for (const Position& tail : *tails) {
    // A log is handed over only once it is merged.
    const auto cursor = std::ranges::find(found->from, tail.log, &Position::log);
    if (cursor != found->from.end() && cursor->offset < tail.offset)
      return retry(&SecondCopy::await_merge);
  }
  if (node != settings_.destination && found->from == found->tails) holders_.erase(node);
  awaited_.erase(awaited_.begin());
  await_merge();
}

void SecondCopy::send_unmerged_again() {
  holders_.clear();
  settings_.store.tell(&protocol::Holds::rewind_to, {settings_.spool, spool_cursor},
                       second_copy_cursor, reply<uint64_t>([this](const Result<uint64_t>& rewound) {
                         rewound ? end_round(true) : retry(&SecondCopy::send_unmerged_again);
                       }));
}

}  // namespace weir
