#include "actors/cluster/mesh_record.hpp"

#include "persistence/state/state_store.hpp"

namespace weir {
namespace {

constexpr const char* record_key = "mesh";

}  // namespace

const std::vector<std::string>& MeshRecord::topics() {
  static const std::vector<std::string> all{topics::topology, topics::tenant, topics::notifier,
                                            topics::catalog};
  return all;
}

Result<MeshRecord> MeshRecord::load(streams::Journal& journal, Random& random, Timestamp now) {
  const auto read = [&] { return StateStore(journal).list(StateTable::membership, record_key); };
  // Opening the store again mends the damage that a read has come upon.
  WEIR_LET(kept, read().or_else([&](const Error&) { return journal.open(now).and_then(read); }));
  if (kept.empty()) return MeshRecord{random.id().hex()};
  return unpack<MeshRecord>(kept.front().value.value_or(""));
}

std::vector<StateEntry> MeshRecord::entries() const {
  // Twice, since one damaged record would make this another node, and one that asks for no tokens.
  const std::string packed = pack(*this);
  return {{record_key, packed}, {record_key + std::string(" 2"), packed}};
}

BusState MeshRecord::bus_state() const {
  BusState known;
  for (const BusEvent& event : events) known.apply(std::string(event.topic()), event);
  for (const auto& [topic, snapshot] : topic_copies)
    known.apply({.topic = topic, .events = snapshot});
  return known;
}

std::map<std::string, BusEvents> topic_copies_in(const BusState& bus_state) {
  std::map<std::string, BusEvents> copies;
  for (const std::string& topic : bus_state.topics()) {
    if (find_builtin_topic(topic) == nullptr && !bus_state.page(topic).empty())
      copies[topic] = bus_state.snapshot(topic);
  }
  return copies;
}

BusEvents kept_events(const BusState& bus_state) {
  BusEvents events;
  for (const std::string& topic : MeshRecord::topics()) {
    for (const auto& [key, event] : bus_state.page(topic)) events.push_back(event);
  }
  return events;
}

}  // namespace weir
