#include "persistence/streams/records.hpp"

#include "messages/protocols/packing.hpp"
#include "messages/schemas/stored.capnp.h"
#include "messages/schemas/wire.hpp"

namespace weir::streams {
namespace {

void write_ranges(capnp::List<schema::Range>::Builder out, const Ranges& ranges) {
  wire::fill(out, ranges, [](auto to, const Range& range) {
    to.setFirst(range.first);
    to.setEnd(range.end);
  });
}

Ranges read_ranges(capnp::List<schema::Range>::Reader in) {
  Ranges ranges;
  for (const auto range : in) ranges.push_back({range.getFirst(), range.getEnd()});
  return ranges;
}

}  // namespace

std::string encode(const LogRecord& log) {
  return wire::encode<schema::StoredLog>([&](auto out) {
    out.setNumber(log.number);
    out.setTenant(log.stream.tenant);
    out.setStream(log.stream.name);
    out.setTier(static_cast<uint8_t>(log.stream.tier));
    out.setPartition(log.partition);
    out.setIdHigh(log.id.high);
    out.setIdLow(log.id.low);
    wire::fill(out.initEpochs(wire::size_of(log.epochs)), log.epochs,
               [](auto to, const Epoch& epoch) {
                 to.setNumber(epoch.number);
                 to.setFirst(epoch.first);
               });
    out.setHead(log.head);
    out.setTail(log.tail);
    out.setHeadBytes(log.head_bytes);
    out.setTailBytes(log.tail_bytes);
    out.setLastCommit(to_nanoseconds(log.last_commit));
    out.setSpace(log.space);
    out.setSpaceFrom(log.space_from);
    out.setFiltered(log.filtered);
    out.setDuplicates(log.duplicates);
    out.setLost(log.lost);
    out.setStart(log.start);
    out.setCommitMark(log.commit_mark);
    out.setTruncations(log.truncations);
    write_ranges(out.initLosses(wire::size_of(log.losses)), log.losses);
    write_ranges(out.initHoles(wire::size_of(log.holes)), log.holes);
    out.setMended(log.mended);
    out.setMendedEnd(log.mended_end);
    out.setNextProducerPage(wire::data(log.next_producer_page));
  });
}

Result<LogRecord> decode_log(std::string_view bytes) {
  return wire::decode<schema::StoredLog>(bytes, [](auto in) -> Result<LogRecord> {
    std::vector<Epoch> epochs;
    for (const auto epoch : in.getEpochs()) epochs.push_back({epoch.getNumber(), epoch.getFirst()});
    if (epochs.empty()) return fail(Code::damaged, "a log has no epoch");
    return LogRecord{.number = in.getNumber(),
                     .stream = {in.getStream(), in.getTenant(), static_cast<Tier>(in.getTier())},
                     .partition = in.getPartition(),
                     .id = {in.getIdHigh(), in.getIdLow()},
                     .epochs = std::move(epochs),
                     .head = in.getHead(),
                     .tail = in.getTail(),
                     .head_bytes = in.getHeadBytes(),
                     .tail_bytes = in.getTailBytes(),
                     .last_commit = from_nanoseconds(in.getLastCommit()),
                     .space = in.getSpace(),
                     .space_from = in.getSpaceFrom(),
                     .filtered = in.getFiltered(),
                     .duplicates = in.getDuplicates(),
                     .lost = in.getLost(),
                     .losses = read_ranges(in.getLosses()),
                     .start = in.getStart(),
                     .commit_mark = in.getCommitMark(),
                     .truncations = in.getTruncations(),
                     .holes = read_ranges(in.getHoles()),
                     .mended = in.getMended(),
                     .mended_end = in.getMendedEnd(),
                     .next_producer_page = std::string(wire::view(in.getNextProducerPage()))};
  });
}

std::string encode(const Cursor& cursor) {
  return wire::encode<schema::StoredCursor>([&](auto out) {
    out.setMode(static_cast<uint8_t>(cursor.mode));
    out.setStart(cursor.start);
    out.setOffset(cursor.offset);
    out.setLimit(cursor.limit);
    out.setGeneration(cursor.generation);
    out.setDerived(cursor.tally.derived);
    out.setReplayed(cursor.tally.replayed);
    out.setDelivered(cursor.tally.delivered);
    out.setFiltered(cursor.tally.filtered);
    out.setDropped(cursor.tally.dropped);
    out.setDeadLettered(cursor.tally.dead_lettered);
    out.setExpired(cursor.tally.expired);
    out.setDamaged(cursor.tally.damaged);
    out.setCopied(cursor.copied);
    write_ranges(out.initSettled(wire::size_of(cursor.settled)), cursor.settled);
  });
}

Result<Cursor> decode_cursor(std::string_view bytes) {
  return wire::decode<schema::StoredCursor>(bytes, [](auto in) -> Result<Cursor> {
    return Cursor{.mode = static_cast<CursorMode>(in.getMode()),
                  .start = in.getStart(),
                  .offset = in.getOffset(),
                  .limit = in.getLimit(),
                  .generation = in.getGeneration(),
                  .tally = {.derived = in.getDerived(),
                            .replayed = in.getReplayed(),
                            .delivered = in.getDelivered(),
                            .filtered = in.getFiltered(),
                            .dropped = in.getDropped(),
                            .dead_lettered = in.getDeadLettered(),
                            .expired = in.getExpired(),
                            .damaged = in.getDamaged()},
                  .settled = read_ranges(in.getSettled()),
                  .copied = in.getCopied()};
  });
}

std::string encode(const ProducerRecord& producer) {
  return wire::encode<schema::StoredProducer>([&](auto out) {
    const auto& ranges = producer.sequences.ranges();
    out.setLastSeen(to_nanoseconds(producer.last_seen));
    write_ranges(out.initSequences(wire::size_of(ranges)), ranges);
  });
}

Result<ProducerRecord> decode_producer(std::string_view bytes) {
  return wire::decode<schema::StoredProducer>(bytes, [](auto in) -> Result<ProducerRecord> {
    return ProducerRecord{from_nanoseconds(in.getLastSeen()),
                          SequenceSet(read_ranges(in.getSequences()))};
  });
}

std::string encode(const AuditCount& count) { return pack(count); }

}  // namespace weir::streams
