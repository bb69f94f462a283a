#include "actors/pipe/cursor_reader.hpp"

#include <algorithm>

namespace weir {

void CursorReader::open(CursorMode mode, Start start, Reply<> done) {
  opened_as_ = mode;
  // What comes in before a second try is not to be skipped.
  const Start again = start.at == Start::At::latest
                          ? Start{.at = Start::At::time, .time = actor_.runtime().wall()}
                          : start;
  if (before_opening_) before_opening_(cursor(), mode, start);
  settings_.store.tell(
      &protocol::Streams::open_cursor, cursor(), mode, start,
      actor_.reply([this, life = life_, mode, again,
                    done = std::move(done)](const Result<>& opened) mutable {
        done({});
        if (life.abandoned()) return;
        if (opened) {
          actor_.probe().unstuck();
          return follow();
        }
        // A merged stream that is yet to be created is no fault of the reader's.
        if (opened.error().code != Code::interrupted && opened.error().code != Code::stale) {
          actor_.probe().stuck(opened.error().within(cursor().name));
        }
        after(backoff_, [this, mode, again] { open(mode, again, {}); });
      }));
}

void CursorReader::watch(uint64_t seen) {
  std::exchange(watch_, Attempt()).abandon();
  settings_.store.tell(
      &protocol::Streams::watch_cursor, cursor(), seen, watch_,
      actor_.reply<CursorSet>([this, attempt = watch_](const Result<CursorSet>& set) {
        if (attempt.abandoned()) return;
        if (set) return on_cursors(*set);
        after(backoff_, [this, attempt] {
          if (!attempt.abandoned()) follow();
        });
      }));
}

void CursorReader::on_cursors(const CursorSet& set) {
  backoff_.reset();
  if (stops_) return;
  if (set.partitions.empty()) feeds_.clear();
  // Damage can take the cursor. Starting over repeats events, where waiting would strand them. And
  // a primary that is restored from its mirror has only a copy of the cursor, which no ledger
  // shows.
  const auto is_copy = [](const CursorSet::Member& member) { return member.cursor.copied; };
  if (opened_as_ && (set.partitions.empty() || std::ranges::any_of(set.partitions, is_copy)))
    return open(*opened_as_, Start(), {});
  for (const CursorSet::Member& member : set.partitions) {
    const uint32_t partition = member.position.partition;
    std::unique_ptr<Feed>& feed = feeds_[partition];
    // A power cut takes a cursor back, which a feed with nothing more to pass would never notice.
    if (!feed || feed->generation() != member.cursor.generation ||
        feed->committed() > member.cursor.offset) {
      feed.reset();
      feed = std::make_unique<Feed>(actor_, settings_, member, [this, partition] {
        feeds_.erase(partition);
        if (opened_as_) return open(*opened_as_, Start(), {});
        follow();
      });
    }
    if (recovering_) continue;
    feed->read_until(member.cursor.mode == CursorMode::replay ? member.cursor.limit : UINT64_MAX);
  }
  watch(set.stamp);
}

void CursorReader::keep_receipts(std::shared_ptr<SenderReceipts> receipts,
                                 SenderReceipts::Recovery recovery) {
  settings_.receipts = std::move(receipts);
  recovering_ = true;
  recovery.then = [this, life = life_, then = std::move(recovery.then)](bool whole) {
    if (life.abandoned()) return;
    recovering_ = false;
    then(whole);
    if (stops_) return read_up_to_stops();
    if (!feeds_.empty()) follow();
  };
  settings_.receipts->recover(std::move(recovery));
}

void CursorReader::stop_at(const std::vector<Position>& tails) {
  stops_.emplace();
  for (const Position& tail : tails) (*stops_)[tail.partition] = tail.offset;
  read_up_to_stops();
}

void CursorReader::read_up_to_stops() {
  for (const auto& [partition, feed] : feeds_) {
    const uint64_t stop = stops_.value()[partition];
    if (!recovering_) feed->read_until(stop);
  }
}

bool CursorReader::finished() const {
  return stops_ && std::ranges::all_of(feeds_, [&](const auto& entry) {
           return entry.second->idle() && entry.second->committed() >= stops_->at(entry.first);
         });
}

Flow CursorReader::in_flight() const {
  Flow total;
  for (const auto& [partition, feed] : feeds_) total += feed->in_flight();
  return total;
}

}  // namespace weir
