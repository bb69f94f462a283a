#include "messages/codecs/compression.hpp"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

#include <utility>

#include "messages/base/units.hpp"
#include "messages/base/zstd.hpp"

namespace weir {
namespace {

constexpr int gzip_window = 15 + 16;
constexpr int gzip_or_zlib_window = 15 + 32;

void put_gzip(std::string& out, std::string_view bytes) {
  z_stream stream{};
  require(deflateInit2(&stream, 4, Z_DEFLATED, gzip_window, 8, Z_DEFAULT_STRATEGY) == Z_OK,
          "zlib starts");
  const size_t before = out.size();
  out.resize(before + deflateBound(&stream, bytes.size()));
  stream.next_in = reinterpret_cast<const Bytef*>(bytes.data());
  stream.avail_in = static_cast<uInt>(bytes.size());
  stream.next_out = reinterpret_cast<Bytef*>(out.data() + before);
  stream.avail_out = static_cast<uInt>(out.size() - before);
  const int outcome = deflate(&stream, Z_FINISH);
  out.resize(before + stream.total_out);
  deflateEnd(&stream);
  require(outcome == Z_STREAM_END, "zlib compresses into its own bound");
}

class ZstdInflater final : public Inflater {
 public:
  explicit ZstdInflater(Supply supply) : supply_(std::move(supply)) {}

  Result<bool> read(std::string& out, size_t bytes) override {
    if (input_.pos == input_.size) {
      WEIR_LET(next, supply_());
      piece_ = std::move(next);
      input_ = {piece_.data(), piece_.size(), 0};
    }
    if (between_frames_ && input_.pos == input_.size) return false;
    const size_t before = out.size();
    const size_t consumed = input_.pos;
    out.resize(before + bytes);
    ZSTD_outBuffer output{out.data() + before, bytes, 0};
    const size_t hint = ZSTD_decompressStream(context_.get(), &output, &input_);
    out.resize(before + output.pos);
    if (ZSTD_isError(hint) != 0) return fail(Code::damaged, ZSTD_getErrorName(hint));
    between_frames_ = hint == 0;
    if (output.pos == 0 && input_.pos == consumed) return fail(Code::damaged, "it is cut short");
    return true;
  }

 private:
  Supply supply_;
  std::string piece_;
  ZSTD_inBuffer input_{};
  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool between_frames_ = true;
};

class GzipInflater final : public Inflater {
 public:
  explicit GzipInflater(Supply supply) : supply_(std::move(supply)) {
    require(inflateInit2(&stream_, gzip_or_zlib_window) == Z_OK, "zlib starts");
  }
  GzipInflater(const GzipInflater&) = delete;
  GzipInflater& operator=(const GzipInflater&) = delete;
  ~GzipInflater() override { inflateEnd(&stream_); }

  Result<bool> read(std::string& out, size_t bytes) override {
    if (stream_.avail_in == 0) {
      WEIR_LET(next, supply_());
      piece_ = std::move(next);
      stream_.next_in = reinterpret_cast<const Bytef*>(piece_.data());
      stream_.avail_in = static_cast<uInt>(piece_.size());
    }
    if (between_members_ && stream_.avail_in == 0) return false;
    const size_t before = out.size();
    out.resize(before + bytes);
    stream_.next_out = reinterpret_cast<Bytef*>(out.data() + before);
    stream_.avail_out = static_cast<uInt>(bytes);
    const int outcome = ::inflate(&stream_, Z_NO_FLUSH);
    out.resize(out.size() - stream_.avail_out);
    between_members_ = outcome == Z_STREAM_END;
    if (between_members_) inflateReset(&stream_);
    if (between_members_ || outcome == Z_OK) return true;
    return fail(Code::damaged, stream_.msg == nullptr ? "it is cut short" : stream_.msg);
  }

 private:
  Supply supply_;
  std::string piece_;
  z_stream stream_{};
  bool between_members_ = true;
};

}  // namespace

void put_compressed(std::string& out, Compression format, std::string_view bytes) {
  if (format == Compression::gzip) return put_gzip(out, bytes);
  put_zstd(out, bytes, ZstdTuning::file);
}

Result<std::string> inflate(Compression format, std::string bytes, uint64_t max_bytes) {
  const auto inflater = Inflater::of(format, std::move(bytes));
  std::string out;
  while (out.size() <= max_bytes) {
    WEIR_LET(more, inflater->read(out, 64 * kib));
    if (!more) return out;
  }
  return fail(Code::full, "it inflates to more than " + format_size(max_bytes));
}

std::unique_ptr<Inflater> Inflater::of(Compression format, Supply supply) {
  if (format == Compression::zstd) return std::make_unique<ZstdInflater>(std::move(supply));
  return std::make_unique<GzipInflater>(std::move(supply));
}

std::unique_ptr<Inflater> Inflater::of(Compression format, std::string file) {
  return of(format, [rest = std::move(file)]() mutable { return std::exchange(rest, {}); });
}

}  // namespace weir
