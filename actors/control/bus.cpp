#include "actors/control/bus.hpp"

#include <fmt/core.h>

#include "actors/control/topic_rules.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/batch.hpp"

namespace weir {
namespace {

constexpr Duration reload_pause = 200ms;
constexpr size_t most_edits_waiting = 10'000;

}  // namespace

void BusActor::boot(Reply<> done) {
  for (const BuiltinTopic& topic : builtin_topics()) load(topic.name);
  done({});
}

Details BusActor::inspect() const {
  Details details{{"subscribers waiting", std::to_string(waiting_.size())}};
  for (const auto& [name, topic] : topics_) {
    details.emplace_back(
        name, topic.tail ? fmt::format("{} events", topic.tail->offset) : topic.failure.message);
  }
  return details;
}

void BusActor::append(const std::string& name, const BusEvents& events, Reply<Position> done) {
  Append request{stream_of(name)};
  PayloadBuilder builder;
  for (const BusEvent& event : events) {
    std::string bytes = encode(event);
    builder.add({EventKind::record, event.time, {}, bytes});
    if (std::string key = event.key(); !key.empty()) {
      request.checkpoints.push_back(
          {std::move(key), event.erases() ? std::nullopt : std::optional(std::move(bytes))});
    }
  }
  request.events = builder.finish();
  const uint32_t count = request.events->count();
  const std::array run{Run{producer_, sequences_[name], count, count}};
  sequences_[name] += count;
  request.batch = seal_batch(default_tenant, run, *request.events);
  const Ref<protocol::Store> store = stores_->of(request.stream);
  store.tell(&protocol::Store::append, std::move(request), Attempt(),
             reply([store, name, done = std::move(done)](const Result<>& stored) mutable {
               if (!stored) return done(fail(stored.error()));
               store.tell(&protocol::Store::locate, stream_of(name), Start(), "",
                          converting<Located>(std::move(done), [](const Located& found) {
                            return found.tails.front();
                          }));
             }));
}

void BusActor::load(const std::string& name) {
  topics_[name].busy = true;
  // Appending nothing creates the stream. This actor is its only writer, so the tail and the
  // checkpoints agree.
  append(name, {}, reply<Position>([this, name](const Result<Position>& tail) {
           if (!tail) return give_up(name, tail.error());
           stores_->of(stream_of(name))
               .tell(&protocol::Store::checkpoints, stream_of(name), "",
                     reply<std::vector<Checkpoint>>([this, name, tail](const auto& kept) {
                       kept ? on_loaded(name, *kept, *tail) : give_up(name, kept.error());
                     }));
         }));
}

void BusActor::on_loaded(const std::string& name, const std::vector<Checkpoint>& kept,
                         const Position& tail) {
  Topic& topic = topics_.at(name);
  News all{.topic = name, .snapshot = true};
  for (const Checkpoint& checkpoint : kept) {
    auto event = decode_bus_event(checkpoint.value.value_or(""));
    if (!event) return give_up(name, event.error());
    topic.latest = std::max(topic.latest, event->time);
    all.events.push_back(std::move(*event));
  }
  bus_state_.apply(all);
  topic.tail = tail;
  topic.busy = false;
  for (const std::string& other : bus_state_.topics()) {
    if (!topics_.contains(other)) load(other);
    write(other);
  }
  serve_all();
}

void BusActor::give_up(const std::string& name, const Error& cause) {
  Topic& topic = topics_.at(name);
  topic.tail.reset();
  topic.failure = cause.within("the broker cannot store topic " + name);
  for (auto& [change, done] : std::exchange(topic.edits, {})) done(fail(topic.failure));
  after(reload_pause, [this, name] { load(name); });
}

void BusActor::edit(std::string topic, Author author, Edit change, Reply<> done) {
  if (const auto allowed = check_author(topic, author); !allowed) return done(allowed);
  if (!topics_.at(topics::catalog).tail && !topics_.contains(topic)) {
    return done(fail(topics_.at(topics::catalog).failure));
  }
  if (const auto known = bus_state_.topics(); !contains(known, topic)) {
    return done(fail(Code::not_found,
                     fmt::format("there is no topic {}; {}", quote(topic), suggest(topic, known))));
  }
  auto& edits = topics_.at(topic).edits;
  if (edits.size() >= most_edits_waiting) return done(fail(Code::full, "the broker is busy"));
  edits.emplace_back(std::move(change), std::move(done));
  write(topic);
}

void BusActor::publish(std::string node, std::string topic, BusEvents events, bool from_client,
                       Reply<> done) {
  if (from_client && waiting_events_.available() == 0)
    return done(fail(Code::full, "the broker is busy"));
  Credit::Grant grant = waiting_events_.take(from_client ? pack(events).size() : 0);
  edit(
      topic, Author::member,
      [topic, grant = std::move(grant), speaker = from_client ? "" : std::move(node),
       events = std::move(events)](const BusState& bus_state) mutable -> Result<BusEvents> {
        WEIR_TRY(check_events(bus_state, topic, speaker, events));
        for (BusEvent& event : events) event.time = {};
        return std::move(events);
      },
      std::move(done));
}

void BusActor::write(const std::string& name) {
  Topic& topic = topics_.at(name);
  // An edit may look at the topology, whichever topic it is for.
  if (topic.busy || !topic.tail || !topics_.at(topics::topology).tail) return;
  BusEvents events;
  std::vector<Reply<>> answers;
  // An edit that changes the snapshot must be stored before the next one looks.
  for (bool keyed = false; !keyed && !topic.edits.empty(); topic.edits.pop_front()) {
    auto& [change, done] = topic.edits.front();
    auto made = change(bus_state_);
    if (!made || made->empty()) {
      done(made.map([](const BusEvents&) {}));
      continue;
    }
    for (BusEvent& event : *made) {
      // Events that are inherited from an earlier broker keep their time.
      if (event.time == Timestamp())
        event.time = std::max(runtime().wall(), topic.latest + Duration(1));
      topic.latest = std::max(topic.latest, event.time);
      keyed = keyed || !event.key().empty();
      events.push_back(std::move(event));
    }
    answers.push_back(std::move(done));
  }
  if (events.empty()) return;
  topic.busy = true;
  probe().took({events.size(), 0});
  append(name, events,
         reply<Position>([this, name, events,
                          answers = std::move(answers)](const Result<Position>& tail) mutable {
           if (!tail) {
             give_up(name, tail.error());
             for (Reply<>& done : answers) done(fail(topics_.at(name).failure));
             return;
           }
           for (const BusEvent& event : events) bus_state_.apply(name, event);
           topics_.at(name).tail = *tail;
           topics_.at(name).busy = false;
           for (const std::string& other :
                name == topics::catalog ? bus_state_.topics() : std::vector<std::string>()) {
             if (!topics_.contains(other)) load(other);
           }
           serve_all();
           for (Reply<>& done : answers) done({});
           write(name);
         }));
}

}  // namespace weir
