#include "messages/base/zstd.hpp"

#include <zstd.h>

#include <array>
#include <memory>

namespace weir {
namespace {

using Compressor = std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)>;

Compressor make_compressor(ZstdTuning tuning) {
  Compressor made(ZSTD_createCCtx(), ZSTD_freeCCtx);
  if (tuning == ZstdTuning::file) {
    ZSTD_CCtx_setParameter(made.get(), ZSTD_c_checksumFlag, 1);
    return made;
  }
  ZSTD_CCtx_setParameter(made.get(), ZSTD_c_compressionLevel, 1);
  // A quarter of that level's own table of matches, which then stays in the processor's first
  // cache. That is about 13% faster. Logs come out no larger, and JSON with random fields a tenth.
  ZSTD_CCtx_setParameter(made.get(), ZSTD_c_hashLog, 12);
  // The level has this only for larger inputs. It is a little faster, for the same size within 1%.
  if (tuning == ZstdTuning::batch) ZSTD_CCtx_setParameter(made.get(), ZSTD_c_minMatch, 7);
  return made;
}

}  // namespace

void put_zstd(std::string& out, std::string_view bytes, ZstdTuning tuning) {
  thread_local const std::array contexts{make_compressor(ZstdTuning::batch),
                                         make_compressor(ZstdTuning::store),
                                         make_compressor(ZstdTuning::file)};
  const size_t bound = ZSTD_compressBound(bytes.size());
  const auto frame = std::make_unique_for_overwrite<char[]>(bound);  // NOLINT(*-c-arrays)
  const size_t size = ZSTD_compress2(contexts.at(static_cast<size_t>(tuning)).get(), frame.get(),
                                     bound, bytes.data(), bytes.size());
  require(ZSTD_isError(size) == 0, "zstd compresses into its own bound");
  out.append(frame.get(), size);
}

Result<uint64_t> inflated_size(std::string_view frame) {
  const uint64_t size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size != ZSTD_CONTENTSIZE_ERROR && size != ZSTD_CONTENTSIZE_UNKNOWN &&
      ZSTD_findFrameCompressedSize(frame.data(), frame.size()) == frame.size())
    return size;
  return fail(Code::invalid, "malformed frame: expected one zstd frame that states its size");
}

Result<> inflate_zstd(std::string_view frame, std::span<char> out) {
  thread_local const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context(ZSTD_createDCtx(),
                                                                                  ZSTD_freeDCtx);
  const size_t size =
      ZSTD_decompressDCtx(context.get(), out.data(), out.size(), frame.data(), frame.size());
  if (size == out.size()) return {};
  return fail(Code::invalid, "malformed frame: {}",
              ZSTD_isError(size) != 0 ? ZSTD_getErrorName(size) : "it is too short");
}

}  // namespace weir
