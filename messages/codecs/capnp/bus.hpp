#pragma once

#include "messages/model/control/bus_event.hpp"
#include "messages/schemas/bus.capnp.h"
#include "messages/schemas/weir.capnp.h"

/// Bus events to and from their schema.
namespace weir::wire {

void write(schema::BusEvent::Builder out, const BusEvent& event);
Result<BusEvent> read(schema::BusEvent::Reader in);

void write(capnp::List<schema::Bus::Place>::Builder out, const TopicPositions& positions);
TopicPositions read(capnp::List<schema::Bus::Place>::Reader in);

void write(schema::Bus::News::Builder out, const News& news);
/// Events of types that only a later release knows are left out.
News read(schema::Bus::News::Reader in);

}  // namespace weir::wire
