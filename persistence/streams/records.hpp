#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "messages/model/audit.hpp"
#include "messages/model/store_view.hpp"
#include "persistence/kv/key_value_store.hpp"
#include "persistence/streams/sequence_set.hpp"

/// The records of the stored format, and their encoding.
namespace weir::streams {

/// `schemas/stored.capnp` describes the fields.
struct LogRecord {
  uint32_t number = 0;
  StreamName stream;
  std::string site;
  uint32_t partition = 0;
  Id id;
  std::vector<Epoch> epochs;
  uint64_t head = 0;
  uint64_t tail = 0;
  uint64_t head_bytes = 0;
  uint64_t tail_bytes = 0;
  Timestamp last_commit;
  Space space = shared_space;
  uint64_t space_from = 0;
  uint64_t filtered = 0;
  uint64_t duplicates = 0;
  uint64_t lost = 0;
  std::vector<Loss> losses;
  uint64_t start = 0;
};

struct ProducerRecord {
  Timestamp last_seen;
  SequenceSet sequences;
};

std::string encode(const LogRecord& log);
std::string encode(const Cursor& cursor);
std::string encode(const ProducerRecord& producer);
std::string encode(const AuditCount& count);

Result<LogRecord> decode_log(std::string_view bytes);
Result<Cursor> decode_cursor(std::string_view bytes);
Result<ProducerRecord> decode_producer(std::string_view bytes);

}  // namespace weir::streams
