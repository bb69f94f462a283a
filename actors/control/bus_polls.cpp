// The part of BusActor that serves subscribers.

#include "actors/control/bus.hpp"
#include "actors/control/topic_rules.hpp"

namespace weir {
namespace {

constexpr Duration longest_wait = 60s;
constexpr uint64_t read_bytes = 1 * mib;

Result<BusEvents> events_in(const Chunk& chunk) {
  BusEvents events;
  for (const Entry& entry : chunk.entries) {
    if (!entry.batch) return fail(Code::not_found, "there is a gap");
    WEIR_LET(payload, entry.inflate());
    const auto first =
        static_cast<uint32_t>(std::max(chunk.from.offset, entry.first) - entry.first);
    payload->for_each(first, payload->count(), [&](uint32_t /*index*/, const Event& stored) {
      if (auto event = decode_bus_event(stored.body)) events.push_back(std::move(*event));
    });
  }
  return events;
}

}  // namespace

void BusActor::poll(Poll request, Attempt attempt, Reply<std::vector<News>> done) {
  if (!request.broker.empty() && request.broker != incarnation_) {
    return done(fail(Code::interrupted, "the broker has been restarted"));
  }
  for (const auto& [name, topic] : topics_) {
    if (!topic.tail && wants_topic(request.patterns, name) && find_builtin_topic(name) != nullptr) {
      return done(fail(topic.failure));
    }
  }
  const Instant deadline = now() + std::min(request.wait, longest_wait);
  Waiting waiting{std::move(request), deadline, std::move(attempt), std::move(done)};
  serve(waiting);
  if (waiting.done) waiting_.push_back(std::move(waiting));
}

void BusActor::serve_all() {
  for (Waiting& waiting : waiting_) serve(waiting);
  waiting_.remove_if(
      [](const Waiting& waiting) { return !waiting.done || waiting.attempt.abandoned(); });
}

void BusActor::serve(Waiting& waiting) {
  std::vector<std::string> behind;
  for (const auto& [name, topic] : topics_) {
    if (!topic.tail || !wants_topic(waiting.request.patterns, name)) continue;
    const auto known = waiting.request.known.find(name);
    if (known != waiting.request.known.end() && known->second == *topic.tail) continue;
    if (bus_state_.has_topic(name)) behind.push_back(name);
  }
  if (behind.empty() && now() < waiting.deadline) return alarm_.ring_by(waiting.deadline);
  const Gather<News> all(converting<Gather<News>::Outcomes>(
      std::move(waiting.done),
      [patterns =
           waiting.request.patterns](Gather<News>::Outcomes each) -> Result<std::vector<News>> {
        std::vector<News> news;
        for (Result<News>& one : each) {
          if (!one) return fail(one.error());
          keep_wanted(patterns, *one);
          news.push_back(std::move(*one));
        }
        return news;
      }));
  for (const std::string& name : behind) {
    const auto known = waiting.request.known.find(name);
    if (known == waiting.request.known.end() || known->second.log != topics_.at(name).tail->log) {
      all.reply()(snapshot(name, 0));
    } else {
      catch_up(name, known->second, all.reply());
    }
  }
}

News BusActor::snapshot(const std::string& name, uint64_t missed) const {
  return {name, topics_.at(name).tail.value(), true, missed, bus_state_.snapshot(name)};
}

void BusActor::catch_up(const std::string& name, const Position& from, Reply<News> done) {
  const Position tail = topics_.at(name).tail.value();
  auto on_read = [this, name, from, tail,
                  done = std::move(done)](const Result<Chunk>& chunk) mutable {
    if (!chunk) return done(fail(chunk.error()));
    const Topic& topic = topics_.at(name);
    if (!topic.tail) return done(fail(topic.failure));
    // After a restart the tail is the same, but for its epoch.
    if (chunk->entries.empty() && from.offset == tail.offset) return done(News{name, tail});
    auto events = events_in(*chunk);
    if (!events || chunk->entries.empty() || chunk->from.offset != from.offset) {
      return done(snapshot(name, topic.tail->offset - std::min(from.offset, topic.tail->offset)));
    }
    Position next = tail;
    next.offset = chunk->entries.back().end;
    probe().passed({events->size(), 0});
    done(News{.topic = name, .next = next, .events = std::move(*events)});
  };
  stores_->of(stream_of(name))
      .tell(&protocol::Store::read, {stream_of(name), {from}, read_bytes, tail.offset}, 0s,
            Attempt(), reply<Chunk>(std::move(on_read)));
}

}  // namespace weir
