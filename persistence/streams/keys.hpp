#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "messages/base/bytes.hpp"
#include "messages/base/random.hpp"

/// The keys of the stored format. Numbers are big-endian, so that keys sort as they do.
namespace weir::keys {

/// The first byte of a key in the records space.
enum class Record : char {
  audit = 'a',
  checkpoint = 'k',
  cursor = 'c',
  inheritance = 'i',
  log = 'l',
  producer = 'p',
  spare_cursor = 'b',
  state = 's',
};

inline constexpr size_t record_prefix_bytes = 1 + sizeof(uint32_t);

/// A batch is keyed by its last offset, so that seeking to any offset lands on the batch with it.
inline std::string batch(uint32_t log, uint64_t last_offset) {
  return big_endian(log) + big_endian(last_offset);
}

inline uint64_t last_offset_in(std::string_view batch_key) {
  return read_big_endian<uint64_t>(batch_key.substr(sizeof(uint32_t)));
}

inline std::string record(Record type, uint32_t log, std::string_view name = {}) {
  std::string key(1, static_cast<char>(type));
  return key.append(big_endian(log)).append(name);
}

inline std::string_view name_in(std::string_view key) { return key.substr(record_prefix_bytes); }

inline std::string producer(uint32_t log, const Id& id) {
  std::string key = record(Record::producer, log);
  put_fixed(key, id.high);
  put_fixed(key, id.low);
  return key;
}

inline Id producer_in(std::string_view producer_key) {
  ByteReader in(name_in(producer_key));
  return {in.fixed<uint64_t>(), in.fixed<uint64_t>()};
}

inline uint32_t log_in(std::string_view record_key) {
  return read_big_endian<uint32_t>(record_key.substr(1));
}

inline std::string first(Record type) { return record(type, 0); }
inline std::string end(Record type) { return record(type, UINT32_MAX); }

}  // namespace weir::keys
