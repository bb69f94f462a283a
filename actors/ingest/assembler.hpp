#pragma once

#include "actors/runtime/runtime.hpp"
#include "actors/transform/filter.hpp"
#include "messages/protocols/pipe.hpp"

namespace weir {

struct AssemblerSettings {
  FilterChainFactory filters;
  std::string pipe;
  std::string version;  ///< A hash of the parsers' options. State saved under another is dropped.
  Ref<protocol::Queue> queue;
  std::function<StreamName(StreamName)> entrance;  ///< As `Ingest::entrance`.
};

/// Stands between a gatherer and its queue, and runs the parsers and filters that have a memory or
/// make more events. They must see each event once, so it seals each batch once and keeps it until
/// it is stored. What the parsers hold, and how far it has come, commit with the batches.
ActorFactory assembler_actor(const AssemblerSettings& settings);

}  // namespace weir
