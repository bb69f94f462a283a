#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "actors/io/socket_stream.hpp"
#include "actors/runtime/credit.hpp"
#include "messages/base/file.hpp"
#include "messages/base/resend_window.hpp"
#include "messages/codecs/text/lines.hpp"
#include "messages/protocols/ingest.hpp"

namespace weir {

/// All that a TCP server must not lose: its sockets, and what it has read from them and not yet
/// stored. Plain TCP cannot ask for anything again, so this outlives crashes and reloads.
struct TcpPort {
  struct Connection {
    Descriptor socket;
    SocketStream stream;
    std::string peer;
    AttributeList attributes;
    LineSplitter splitter;
    std::string partial;  ///< The start of a line.
    Credit::Grant partial_grant;
  };

  /// The lines of the connections that go to one partition, numbered as one producer's.
  struct Shard {
    Id producer;
    uint64_t next_sequence = 0;
    PayloadBuilder builder;
    uint64_t last_connection = 0;
  };

  struct Unstored {
    Submission submission;
    std::shared_ptr<Credit::Grant> grant;  ///< One for all the pipes that it goes to.
  };

  /// What one receiver has yet to store. It follows the receiver to another port.
  using Backlog = ResendWindow<Unstored>;

  Descriptor listener;
  Credit credit;
  std::map<uint64_t, Connection> connections;
  uint64_t next_connection = 0;
  uint64_t partial_bytes = 0;
  std::map<uint64_t, Shard> shards;
};

}  // namespace weir
