#include "messages/model/store_view.hpp"

#include <algorithm>
#include <map>

namespace weir {
namespace {

void add(Ledger& ledger, const CursorView& view) {
  ledger.received += view.received;
  ledger.tally += view.cursor.tally;
  ledger.held += view.held;
  ledger.held_bytes += view.held_bytes;
  if (view.oldest_held) {
    ledger.oldest_held = std::min(*view.oldest_held, ledger.oldest_held.value_or(Timestamp::max()));
  }
}

}  // namespace

std::vector<Ledger> ledgers_of(const StoreView& store) {
  std::map<StreamName, const LogView*> first_logs;
  for (const StreamView& stream : store.streams) {
    if (!stream.logs.empty()) first_logs[stream.name] = &stream.logs.front();
  }
  std::vector<Ledger> ledgers;
  for (const StreamView& stream : store.streams) {
    std::map<std::string, Ledger> by_cursor;
    for (const LogView& log : stream.logs) {
      for (const CursorView& view : log.cursors) {
        if (view.cursor.mode == CursorMode::replay) continue;
        // A sender's account is where it reads.
        const bool is_copy = view.cursor.copied && !is_group(view.name);
        // Its dead letters stay where it read when it made them.
        if (is_copy && !first_logs.contains(dead_letter_stream(view.name))) continue;
        Ledger& ledger = by_cursor[view.name];
        if (is_copy) continue;
        add(ledger, view);
        ledger.in_use = view.in_use;
        ledger.holds = view.cursor.mode == CursorMode::hold;
      }
    }
    for (auto& [name, ledger] : by_cursor) {
      ledger.stream = stream.name.text();
      ledger.cursor = name;
      const auto dead = first_logs.find(dead_letter_stream(name));
      if (dead != first_logs.end()) {
        for (const CursorView& view : dead->second->cursors) {
          if (view.cursor.mode != CursorMode::replay) continue;
          add(ledger, view);
          ledger.dead_letters = dead->second->tail - view.cursor.limit;
        }
      }
      ledgers.push_back(std::move(ledger));
    }
  }
  return ledgers;
}

}  // namespace weir
