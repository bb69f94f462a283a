#pragma once

#include "messages/model/stream.hpp"
#include "messages/schemas/weir.capnp.h"
#include "messages/schemas/wire.hpp"

/// Weir's values to and from the RPC schema, for both ends of a connection.
namespace weir::wire {

/// Less than this is published uncompressed, and compressed together with other small calls.
inline constexpr size_t least_frame_bytes = 16 * kib;

/// Ends the reason with which a node aborts a connection too many.
inline constexpr std::string_view connections_at_limit = "RPC connections, which is the limit";

void write(schema::Refusal::Builder out, const Error& error);
Error read(schema::Refusal::Reader in);

/// The refusal in a call's results, if there is one.
template <class Results>
Result<> outcome_of(const Results& results) {
  if (results.hasRefusal()) return fail(read(results.getRefusal()));
  return {};
}

void write(schema::Id::Builder out, const Id& id);
Id read(schema::Id::Reader in);

void write(schema::Position::Builder out, const Position& position);
Position read(schema::Position::Reader in);

void write(capnp::List<schema::Position>::Builder out, const std::vector<Position>& positions);
std::vector<Position> read(capnp::List<schema::Position>::Reader in);

void write(schema::Event::Builder out, const Event& event);
void write(capnp::List<schema::Event>::Builder out, const Payload& events);

/// Checks untrusted events, and gives those without a time `now`.
Result<PayloadPtr> read(capnp::List<schema::Event>::Reader in, Timestamp now,
                        uint64_t max_event_bytes);

}  // namespace weir::wire
