#include "messages/codecs/batch.hpp"

#include "messages/schemas/batch.capnp.h"
#include "messages/schemas/wire.hpp"

namespace weir {
namespace {

constexpr uint16_t batch_version = 1;

/// Cuts the runs where the kind of event changes.
std::vector<Run> split_by_kind(std::span<const Run> runs, const Payload& events) {
  std::vector<Run> pieces;
  const auto groups = events.groups();
  size_t group = 0;
  uint32_t index = 0;
  for (Run rest : runs) {
    const uint32_t end = index + rest.count;
    require(end <= events.count() && rest.span >= rest.count, "runs describe the payload's events");
    for (uint32_t start = index; index < end;) {
      const uint32_t group_end = groups[group].first + groups[group].count;
      if (index > start && groups[group].kind != rest.kind) {
        const uint32_t count = index - start;
        pieces.push_back({rest.producer, rest.first_sequence, count, count, rest.kind});
        rest = {rest.producer, rest.first_sequence + count, rest.count - count, rest.span - count};
        start = index;
      }
      rest.kind = groups[group].kind;
      index = std::min(end, group_end);
      if (index == group_end) ++group;
    }
    pieces.push_back(rest);
  }
  require(index == events.count(), "every event belongs to a run");
  return pieces;
}

std::string encode_header(const BatchHeader& header, uint64_t frame_checksum) {
  return wire::encode<schema::BatchHeader>([&](auto out) {
    out.setVersion(batch_version);
    out.setTenant(header.tenant);
    out.setEncoding(schema::BatchHeader::Encoding::EVENTS);
    out.setInflatedSize(header.inflated_bytes);
    out.setChecksum(frame_checksum);
    wire::fill(out.initRuns(wire::size_of(header.runs)), header.runs, [](auto to, const Run& run) {
      to.setProducerHigh(run.producer.high);
      to.setProducerLow(run.producer.low);
      to.setFirstSequence(run.first_sequence);
      to.setCount(run.count);
      to.setSpan(run.span);
      to.setKind(static_cast<schema::Kind>(run.kind));
    });
    wire::fill(out.initMinutes(wire::size_of(header.minutes)), header.minutes,
               [](auto to, const MinuteCount& minute) {
                 to.setMinute(static_cast<int32_t>(minute.minute));
                 to.setCount(minute.count);
                 to.setMeanMs(minute.mean_ms);
               });
  });
}

Result<BatchHeader> decode_header(schema::BatchHeader::Reader in, std::string_view frame) {
  if (in.getVersion() != batch_version ||
      in.getEncoding() != schema::BatchHeader::Encoding::EVENTS) {
    return fail(Code::invalid,
                "the batch has format version {} and encoding {}, which "
                "this release does not read",
                in.getVersion(), static_cast<int>(in.getEncoding()));
  }
  if (in.getChecksum() != checksum(frame)) {
    return fail(Code::damaged, "the batch fails its checksum");
  }
  BatchHeader header{.tenant = in.getTenant(), .inflated_bytes = in.getInflatedSize()};
  for (const auto run : in.getRuns()) {
    if (run.getCount() > Payload::max_events - header.count || run.getSpan() < run.getCount() ||
        static_cast<size_t>(run.getKind()) >= event_kind_count) {
      return fail(Code::damaged, "the batch has an impossible run");
    }
    header.count += run.getCount();
    header.runs.push_back({{run.getProducerHigh(), run.getProducerLow()},
                           run.getFirstSequence(),
                           run.getCount(),
                           run.getSpan(),
                           static_cast<EventKind>(run.getKind())});
  }
  for (const auto minute : in.getMinutes()) {
    header.minutes.push_back({minute.getMinute(), minute.getCount(), minute.getMeanMs()});
  }
  return header;
}

}  // namespace

BatchPtr seal_batch(std::string_view tenant, std::span<const Run> runs, const Payload& events) {
  return wrap_batch(tenant, runs, events, compress(events));
}

BatchPtr empty_batch(std::string_view tenant) {
  return seal_batch(tenant, {}, *PayloadBuilder().finish());
}

BatchPtr wrap_batch(std::string_view tenant, std::span<const Run> runs, const Payload& events,
                    std::string_view frame) {
  BatchHeader header{std::string(tenant), split_by_kind(runs, events),
                     count_by_minute(events, 0, events.count()), events.count(),
                     static_cast<uint32_t>(events.bytes().size())};
  const std::string encoded = encode_header(header, checksum(frame));
  std::string bytes;
  bytes.reserve(sizeof(uint32_t) + encoded.size() + frame.size());
  put_fixed(bytes, static_cast<uint32_t>(encoded.size()));
  bytes.append(encoded).append(frame);
  return std::make_shared<Batch>(std::move(header), std::move(bytes), frame.size());
}

Result<BatchPtr> parse_batch(std::string bytes) {
  ByteReader reader(bytes);
  const std::string_view encoded = reader.take(reader.fixed<uint32_t>());
  if (!reader.ok()) return fail(Code::damaged, "the batch ends inside its header");
  const std::string_view frame = reader.rest();
  WEIR_LET(header, wire::decode<schema::BatchHeader>(
                       encoded, [&](auto in) { return decode_header(in, frame); }));
  return std::make_shared<Batch>(std::move(header), std::move(bytes), frame.size());
}

}  // namespace weir
