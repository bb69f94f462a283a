// The part of Store that answers queries, and feeds outside stores.

#include <fmt/core.h>

#include "messages/batch.hpp"
#include "messages/common/text.hpp"
#include "persistence/apm/store.hpp"

namespace weir::apm {
namespace {

constexpr Duration longest_search = 10s;

/// The newest events that match, up to the query's limit.
class Newest {
 public:
  explicit Newest(const Query& query) : query_(query) {}

  [[nodiscard]] bool has_room_for(Timestamp time) const {
    return !is_full() || time >= events_.begin()->first.first;
  }

  void look_in(const Payload& events) {
    // Reading an event takes much longer than finding that its bytes lack the text.
    const bool by_text = !query_.text.empty();
    const std::string lower = by_text ? to_lower(events.bytes()) : "";
    const bool in_attributes =
        by_text &&
        lower.find(query_.text, events.lines(0, events.count()).size()) != std::string::npos;
    events.for_each([&](uint32_t /*index*/, const Event& event) {
      if (by_text && !in_attributes &&
          std::string_view(lower)
                  .substr(event.body.data() - events.bytes().data(), event.body.size())
                  .find(query_.text) == std::string_view::npos)
        return;
      if (const auto time = query_.match(event); time && has_room_for(*time)) add(*time, event);
    });
  }

  Findings finish() {
    Findings findings;
    if (bytes_ > most_found_bytes) findings.warning = too_much_found;
    for (auto& [rank, event] : events_) findings.events.push_back(std::move(event));
    return findings;
  }

 private:
  [[nodiscard]] bool is_full() const {
    return !events_.empty() && (events_.size() >= query_.limit || bytes_ > most_found_bytes);
  }

  void add(Timestamp time, const Event& event) {
    const bool was_full = is_full();
    events_.emplace(std::pair(time, ++count_), OwnedEvent(event));
    bytes_ += event.size();
    if (was_full) bytes_ -= events_.extract(events_.begin()).mapped().view().size();
  }

  const Query& query_;
  std::map<std::pair<Timestamp, uint64_t>, OwnedEvent> events_;
  uint64_t count_ = 0;
  uint64_t bytes_ = 0;
};

}  // namespace

Result<Findings> Store::read_reports(const Query& query, Timestamp now) {
  return transact(now, [&](Draft& draft) -> Result<Findings> {
    Findings findings;
    WEIR_TRY(apm::read_reports(draft, query, calendar(now), findings.groups));
    return findings;
  });
}

/// Takes the lock for each step alone, so that commits go on meanwhile.
Result<Findings> Store::search(const Query& query, Timestamp now) {
  const Volumes& shelf = volumes_of(query.shelf.value());
  WEIR_LET(volumes,
           transact(now, [&](Draft&) { return Result<std::vector<Volume>>(shelf.list()); }));
  const Instant deadline = std::chrono::steady_clock::now() + longest_search;
  Newest newest(query);
  for (; !volumes.empty(); volumes.pop_back()) {
    const Volume* volume = &volumes.back();
    if (volume->latest < query.since || volume->earliest >= query.until ||
        !newest.has_room_for(volume->latest))
      continue;
    WEIR_LET(bundles,
             transact(now, [&](Draft& draft) { return shelf.candidates(draft, *volume, query); }));
    std::ranges::sort(bundles, std::greater(),
                      [](const Volumes::Listed& one) { return one.label.latest; });
    for (const Volumes::Listed& bundle : bundles) {
      if (!newest.has_room_for(bundle.label.latest)) break;
      if (std::chrono::steady_clock::now() > deadline) {
        Findings findings = newest.finish();
        findings.warning =
            fmt::format("the search got as far back as {} in {}; go on with --until",
                        format_timestamp(bundle.label.latest), format_duration(longest_search));
        return findings;
      }
      WEIR_LET(opened,
               transact(now, [&](Draft& draft) { return shelf.read_from(draft, bundle.number); }));
      if (!opened || opened->number != bundle.number) continue;
      WEIR_LET(events, opened->events());
      newest.look_in(*events);
    }
  }
  return newest.finish();
}

Result<Store::Unsent> Store::unsent_blocks(const std::string& after, size_t most_bytes,
                                           Timestamp now) {
  return transact(now, [&](Draft& draft) -> Result<Unsent> {
    Unsent unsent{head_.node, head_.rolled_until};
    Result<Block> block;
    size_t bytes = 0;
    WEIR_TRY(disk_->scan(records_space, key_of(Record::unsent, after) + '\0',
                         end_of(key_of(Record::unsent)),
                         [&](std::string_view key, std::string_view /*value*/) {
                           if (!(block = Block::load(draft, key.substr(1)))) return false;
                           bytes += block->figures.size() + block->samples.size();
                           unsent.blocks.push_back(std::move(*block));
                           return bytes < most_bytes;
                         }));
    WEIR_TRY(block);
    return unsent;
  });
}

Result<> Store::mark_sent(const std::vector<Block>& blocks, Timestamp now) {
  return transact(now, [&](Draft& draft) -> Result<> {
    for (const Block& block : blocks) {
      const std::string key = key_of(Record::unsent, block.name.encoded());
      WEIR_LET(latest, draft.get(key));
      if (block.figures.empty() || latest == big_endian(block.version())) draft.remove(key);
    }
    return {};
  });
}

Result<std::optional<Volumes::Opened>> Store::unsent_bundle(Shelf shelf, uint64_t number,
                                                            Timestamp now) {
  return transact(now, [&](Draft& draft) {
    return volumes_of(shelf).read_from(draft, std::max(number, volumes_of(shelf).sent));
  });
}

Result<> Store::mark_sent(Shelf shelf, uint64_t end, Timestamp now) {
  return transact(now, [&](Draft& draft) -> Result<> {
    volumes_of(shelf).sent = end;
    volumes_of(shelf).save(draft);
    return {};
  });
}

}  // namespace weir::apm
