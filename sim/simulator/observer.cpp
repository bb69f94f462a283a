#include "sim/simulator/observer.hpp"

#include <fmt/core.h>

namespace weir::sim {

Observer::Observer(World& world, Picker pick, bool consumes)
    : world_(world), pick_(std::move(pick)) {
  later(0s, [this] { poll(); });
  if (consumes) later(0s, [this] { consume(); });
}

void Observer::later(Duration delay, Task task) {
  world_.after(delay, [life = life_, task = std::move(task)]() mutable {
    if (!life.abandoned()) task();
  });
}

void Observer::poll() {
  MeshMachine* node = pick_();
  if (node == nullptr) return later(100ms, [this] { poll(); });
  using All = Result<std::vector<News>>;
  node->state().broker_client.call(
      calls::poll, Reply<std::vector<News>>([this, life = life_](All all) {
        if (life.abandoned()) return;
        later(world_.random().up_to(300ms), [this, all = std::move(all)] {
          for (const News& news : all.value_or(std::vector<News>())) on_news(news);
          poll();
        });
      }),
      Poll{{topics::topology, topic}, topics_, 1s});
}

void Observer::on_news(const News& news) {
  const auto before = topics_.find(news.topic);
  world_.expect(!news.snapshot || before == topics_.end() || before->second.log != news.next.log ||
                    (excuses_gaps && news.missed > 0),
                "a subscriber needs no second snapshot of " + news.topic + " from one broker");
  topics_[news.topic] = news.next;
  if (news.topic == topic) {
    if (news.snapshot) snapshot_at_ = world_.runtime().wall();
    for (const BusEvent& event : news.events) {
      world_.expect(numbers_.insert(std::stoull(event.as<Custom>().data)).second,
                    "no event of a topic comes twice");
    }
    return;
  }
  if (news.snapshot) bus_state_.apply(news);
  for (const BusEvent& event : news.snapshot ? BusEvents() : news.events) {
    const auto* member = std::get_if<Member>(&event.body);
    const Topology known = bus_state_.topology();
    const Member* was = member == nullptr || event.type == EventType::member_forgotten
                            ? nullptr
                            : known.find(member->name);
    if (was != nullptr) {
      world_.note(fmt::format("{} is {}", member->name, name_of(member->state)));
      world_.expect(is_legal(was->state, member->state),
                    fmt::format("{} does not go from {} to {}", member->name, name_of(was->state),
                                name_of(member->state)));
    }
    bus_state_.apply(news.topic, event);
  }
  topology_ = bus_state_.topology();
}

bool Observer::has_number(uint64_t number, Timestamp published) const {
  return numbers_.contains(number) || published <= snapshot_at_;
}

void Observer::consume() {
  later(250ms, [this] { consume(); });
  if (world_.random().one_in(40)) disconnect();
  MeshMachine* node = reader_ ? nullptr : pick_();
  if (node != nullptr) {
    StreamReader::Plan plan{
        .stream = {stream}, .now = world_.runtime().wall(), .tier = Tier::local};
    for (const auto& [log, position] : positions_) plan.known.push_back(position);
    opened_ = false;
    reader_ = std::make_unique<StreamReader>(
        node->state().stream_access(), std::move(plan), node->runtime().memory().delivery,
        [&world = world_](Task task) { world.after(0s, std::move(task)); });
    reader_->open(Reply<std::vector<Position>>([this, life = life_](const auto& starts) {
      if (!life.abandoned() && starts) opened_ = true;
    }));
  }
  if (!reader_ || !opened_) return;
  reader_->next({256 * kib, UINT64_MAX, world_.runtime().wall()},
                Reply<std::optional<Chunk>>([this](const Result<std::optional<Chunk>>& next) {
                  if (next && *next) on_chunk(**next);
                }));
}

void Observer::on_chunk(const Chunk& chunk) {
  const auto known = positions_.find(chunk.from.log);
  world_.expect(known == positions_.end() || known->second.offset == chunk.from.offset,
                "a consumer goes on where it was");
  for (const Entry& entry : chunk.entries) {
    if (!entry.batch) continue;
    const PayloadPtr events = entry.inflate().value();
    events->for_each(static_cast<uint32_t>(std::max(chunk.from.offset, entry.first) - entry.first),
                     events->count(), [&](uint32_t /*index*/, const Event& event) {
                       world_.expect(bodies_[std::string(event.body)].insert(chunk.from.log).second,
                                     "no log has an event twice");
                     });
  }
  (positions_[chunk.from.log] = chunk.from).offset = chunk.entries.back().end;
}

}  // namespace weir::sim
