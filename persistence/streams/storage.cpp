#include "persistence/streams/storage.hpp"

#include <algorithm>

#include "messages/base/log.hpp"

namespace weir::streams {

bool Storage::maintain(Timestamp now) {
  if (journal.is_closed()) return false;
  if (const std::optional<Error> failure = journal.failure()) {
    // Opening needs room to write out the WAL. Until there is some, the old state serves reads.
    const uint64_t needed_bytes = std::min(journal.settings().reserve_bytes / 4, 16 * mib);
    if (failure->code == Code::full && journal.disk().free_bytes() < needed_bytes) return false;
    if (journal.open(now) && journal.writable())
      log::info("the store has recovered from: {}", failure->message);
    return true;
  }
  journal.recent().forget_before(now - 1s);
  handovers.expire(now);
  // A failure in any step is noted by the journal, and dealt with by the next call.
  std::ignore = retention.expire(now).and_then([&] { return journal.sync_and_sweep(); });
  return false;
}

Result<StoreView> Storage::view(const std::set<CursorName>& in_use) {
  StoreView all{.refusal = retention.refusal().value_or(Error()).message};
  for (const auto& [name, logs] : journal.streams()) {
    if (is_control(name)) continue;
    all.streams.push_back({name, catalog.policy_of(name), {}, retention.refusal_of(name)});
    for (const Log* log : logs) {
      WEIR_LET(shown, journal.checked(log->view()));
      for (CursorView& cursor : shown.cursors) cursor.in_use = in_use.contains({name, cursor.name});
      all.streams.back().logs.push_back(std::move(shown));
    }
  }
  return all;
}

}  // namespace weir::streams
