#pragma once

#include "actors/io/port.hpp"
#include "messages/codecs/framing.hpp"

namespace weir {

/// Messages that came together from one peer.
struct Frames {
  std::string peer;
  std::vector<Frame> frames;
  std::optional<Error> fault;            ///< Why the connection is being closed, if it is.
  std::shared_ptr<Credit::Grant> grant;  ///< For their memory.
};

using FramesPtr = std::shared_ptr<const Frames>;

struct FramedProtocol {
  std::function<std::unique_ptr<Framing>(uint64_t max_bytes)> framing;
  /// Answers with the bytes to send back. After an error it gets the same frames again, unless the
  /// remedy is not to retry, which closes the connection.
  std::function<void(FramesPtr, Reply<std::string>)> handle;
  /// Whether clients send again what was not answered, and so may be closed when memory is short.
  /// Otherwise a message that has stalled then is cut.
  bool acknowledged = false;
};

/// A connection is read only once its last frames have been dealt with, so TCP pushes back.
ListeningPort::SessionMaker sessions_of(FramedProtocol protocol);

}  // namespace weir
