#pragma once

#include "messages/base/zstd.hpp"
#include "messages/metrics/labels.hpp"

/// The entries of parts and journals are their size, and then one zstd frame.
namespace weir::metrics {

inline std::string packed(std::string_view bytes) {
  std::string entry;
  put_varint(entry, bytes.size());
  put_zstd(entry, bytes, ZstdTuning::store);
  return entry;
}

/// Throws `Fault` with `Code::damaged`.
inline std::string unpacked(std::string_view entry) {
  ByteReader in(entry);
  std::string bytes(static_cast<uint32_t>(in.varint()), '\0');
  if (!inflate_zstd(in.rest(), bytes)) throw Fault({Code::damaged, "an entry does not inflate"});
  return bytes;
}

}  // namespace weir::metrics
