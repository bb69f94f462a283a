#include "messages/codecs/capnp/rpc.hpp"

#include "messages/base/lookup.hpp"

namespace weir::wire {
namespace {

using Cause = schema::Refusal::Cause;

Cause cause_of(Code code) {
  switch (code) {
    case Code::unavailable:
    case Code::interrupted:
    case Code::stale: return Cause::UNAVAILABLE;
    case Code::full: return Cause::FULL;
    case Code::denied: return Cause::DENIED;
    case Code::not_found: return Cause::NOT_FOUND;
    case Code::lease_lost: return Cause::LEASE_LOST;
    case Code::damaged:
    case Code::invalid: return Cause::INVALID;
    case Code::gave_up:
    case Code::internal: break;
  }
  return Cause::INTERNAL;
}

Result<Value> read_value(schema::Attribute::Reader in) {
  switch (in.which()) {
    case schema::Attribute::TEXT: return Value(view(in.getText()));
    case schema::Attribute::INTEGER: return Value(in.getInteger());
    case schema::Attribute::NUMBER: return Value(in.getNumber());
    case schema::Attribute::FLAG: return Value(in.getFlag());
  }
  return fail(Code::invalid, "an attribute has a type that this release does not know");
}

void write_attribute(schema::Attribute::Builder out, const Attribute& attribute) {
  out.setName(std::string(attribute.name));
  if (const auto* text = std::get_if<std::string_view>(&attribute.value)) {
    out.setText(data(*text));
  } else if (const auto* integer = std::get_if<int64_t>(&attribute.value)) {
    out.setInteger(*integer);
  } else if (const auto* number = std::get_if<double>(&attribute.value)) {
    out.setNumber(*number);
  } else {
    out.setFlag(std::get<bool>(attribute.value));
  }
}

}  // namespace

void write(schema::Refusal::Builder out, const Error& error) {
  out.setCause(cause_of(error.code));
  out.setRetryable(error.remedy() == Remedy::retry && error.code != Code::denied);
  out.setMessage(error.message);
}

Error read(schema::Refusal::Reader in) {
  const Cause cause = in.getCause();
  Code code = Code::internal;
  if (in.getRetryable()) {
    code = cause == Cause::FULL ? Code::full : Code::unavailable;
  } else if (cause == Cause::DENIED) {
    code = Code::denied;
  } else if (cause == Cause::LEASE_LOST) {
    code = Code::lease_lost;
  } else if (cause != Cause::INTERNAL) {
    code = cause == Cause::NOT_FOUND ? Code::not_found : Code::invalid;
  }
  return {code, in.getMessage()};
}

void write(schema::Id::Builder out, const Id& id) {
  out.setHigh(id.high);
  out.setLow(id.low);
}

Id read(schema::Id::Reader in) { return {in.getHigh(), in.getLow()}; }

void write(schema::Position::Builder out, const Position& position) {
  out.setPartition(position.partition);
  write(out.initLog(), position.log);
  out.setEpoch(position.epoch);
  out.setOffset(position.offset);
}

Position read(schema::Position::Reader in) {
  return {in.getPartition(), read(in.getLog()), in.getEpoch(), in.getOffset()};
}

void write(capnp::List<schema::Position>::Builder out, const std::vector<Position>& positions) {
  fill(out, positions, [](auto to, const Position& position) { write(to, position); });
}

std::vector<Position> read(capnp::List<schema::Position>::Reader in) {
  return map_each(in, [](auto position) { return read(position); });
}

void write(schema::Event::Builder out, const Event& event) {
  out.setBody(data(event.body));
  out.setTime(to_nanoseconds(event.time));
  out.setKind(static_cast<schema::Kind>(event.kind));
  unsigned count = 0;
  event.attributes.for_each([&](const Attribute& /*attribute*/) { ++count; });
  if (count == 0) return;
  auto attributes = out.initAttributes(count);
  unsigned index = 0;
  event.attributes.for_each(
      [&](const Attribute& attribute) { write_attribute(attributes[index++], attribute); });
}

void write(capnp::List<schema::Event>::Builder out, const Payload& events) {
  events.for_each([&](uint32_t index, const Event& event) { write(out[index], event); });
}

Result<PayloadPtr> read(capnp::List<schema::Event>::Reader in, Timestamp now,
                        uint64_t max_event_bytes) {
  constexpr size_t most_events = Payload::max_groups / 2;
  if (in.size() > most_events) {
    return fail(Code::invalid, "a call holds {} events, and the limit is {}", in.size(),
                most_events);
  }
  PayloadBuilder builder;
  for (const auto given : in) {
    if (static_cast<size_t>(given.getKind()) >= event_kind_count) {
      return fail(Code::invalid, "an event has a kind that this release does not know");
    }
    AttributeList attributes;
    for (const auto attribute : given.getAttributes()) {
      WEIR_LET(value, read_value(attribute));
      attributes.add(view(attribute.getName()), value);
    }
    const Event event{static_cast<EventKind>(given.getKind()),
                      given.getTime() == 0 ? now : from_nanoseconds(given.getTime()),
                      attributes.view(), view(given.getBody())};
    if (event.size() > max_event_bytes) return fail(too_large(event.size(), max_event_bytes));
    builder.add(event);
  }
  return builder.finish();
}

}  // namespace weir::wire
