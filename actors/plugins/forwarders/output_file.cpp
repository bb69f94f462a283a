#include "actors/plugins/forwarders/output_file.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <filesystem>
#include <vector>

#include "messages/base/log.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

/// The offset just after the last newline in `from` up to `size`, or else `from`.
Result<uint64_t> end_of_last_line(const File& file, uint64_t from, uint64_t size) {
  for (uint64_t end = size; end > from;) {
    const uint64_t begin = end - std::min(end - from, 64 * kib);
    WEIR_LET(block, file.read_at(begin, end - begin));
    if (const size_t at = block.rfind('\n'); at != std::string::npos) return begin + at + 1;
    end = begin;
  }
  return from;
}

/// Adds the bytes that it wrote to `written`, also when it fails.
Result<> write_blocks(const File& file, std::span<const std::string_view> blocks,
                      uint64_t& written) {
  std::vector<iovec> pieces;
  pieces.reserve(blocks.size());
  for (const std::string_view block : blocks) {
    pieces.push_back({const_cast<char*>(block.data()), block.size()});
  }
  for (std::span<iovec> rest = pieces; !rest.empty();) {
    const ssize_t put = ::writev(file.descriptor(), rest.data(),
                                 static_cast<int>(std::min<size_t>(rest.size(), IOV_MAX)));
    if (put < 0 && errno != EINTR && errno != EAGAIN) {
      return fail(os_error("cannot write " + file.path()));
    }
    if (put < 0) {
      pollfd wanted{file.descriptor(), POLLOUT, 0};
      ::poll(&wanted, 1, -1);
      continue;
    }
    auto left = static_cast<size_t>(put);
    written += left;
    for (; !rest.empty() && left >= rest[0].iov_len; rest = rest.subspan(1)) {
      left -= rest[0].iov_len;
    }
    if (left > 0) rest[0] = {static_cast<char*>(rest[0].iov_base) + left, rest[0].iov_len - left};
  }
  return {};
}

}  // namespace

Result<OutputFile> OutputFile::open(const std::string& path, std::string note_path) {
  WEIR_TRY(make_directories(std::filesystem::path(path).parent_path()));
  // Without O_NONBLOCK, opening a FIFO would wait for its reader.
  WEIR_LET(file, File::open(path, O_WRONLY | O_CREAT | O_APPEND | O_NONBLOCK));
  WEIR_LET(output, adopt(std::move(file), std::move(note_path)));
  if (output.regular_) {
    WEIR_TRY(sync_parent(path));
    WEIR_TRY(output.mend());
  }
  return std::move(output);
}

Result<OutputFile> OutputFile::standard_output() {
  return adopt({"standard output", Descriptor(::fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0))}, {});
}

Result<OutputFile> OutputFile::adopt(File file, std::string note_path) {
  struct stat status {};
  if (::fstat(file.descriptor(), &status) != 0) return fail(os_error("cannot use " + file.path()));
  OutputFile output;
  output.file_ = std::make_shared<const File>(std::move(file));
  output.note_path_ = std::move(note_path);
  output.regular_ = S_ISREG(status.st_mode);
  output.device_ = status.st_dev;
  output.inode_ = status.st_ino;
  return output;
}

Result<> OutputFile::mend() const {
  WEIR_LET(size, file_->size());
  // A file that we may only write cannot be mended.
  const bool readable = ::access(file_->path().c_str(), R_OK) == 0 || errno != EACCES;
  const auto reader = File::open(file_->path(), O_RDONLY);
  const auto read_last = [&](const File& file) { return file.read_at(size - 1, 1); };
  WEIR_LET(last, readable && size > 0 ? reader.and_then(read_last) : std::string("\n"));
  if (last != "\n") {
    WEIR_LET(text, read_file_or(note_path_, 1 * kib, ""));
    const std::vector<std::string> note = split(text, ' ');
    const bool noted = note.size() == 2 && parse_count(note[0]) == inode_;
    // A file that is shorter than the note says has been truncated since, and so is all ours.
    const uint64_t own_from = noted ? parse_count(note[1]).value_or(size) : size;
    WEIR_LET(whole, end_of_last_line(*reader, own_from <= size ? own_from : 0, size));
    if (whole < size) {
      log::info("{}: removed {} bytes of a line that a crash cut short", file_->path(),
                size - whole);
    }
    WEIR_TRY(whole < size ? file_->truncate(whole) : file_->write("\n"));
    WEIR_TRY(file_->sync());
    size = whole < size ? whole : size + 1;
  }
  // Without the note a crash costs a stray half line. That must not keep a full disk from draining.
  std::ignore = make_directories(std::filesystem::path(note_path_).parent_path()).and_then([&] {
    return replace_file(note_path_, fmt::format("{} {}", inode_, size));
  });
  return {};
}

Result<> OutputFile::append(std::span<const std::string_view> blocks) {
  uint64_t written = 0;
  Result<> outcome = write_blocks(*file_, blocks, written);
  if (outcome || !regular_ || written == 0) return outcome;
  // If this fails too, the next `open` mends the file.
  if (const auto size = file_->size(); size && *size >= written) {
    std::ignore = file_->truncate(*size - written);
  }
  return outcome;
}

bool OutputFile::replaced() const {
  struct stat status {};
  if (note_path_.empty()) return false;
  return ::stat(file_->path().c_str(), &status) != 0 || status.st_dev != device_ ||
         status.st_ino != inode_;
}

void OutputFile::remove_note() const {
  if (!note_path_.empty()) ::unlink(note_path_.c_str());
}

}  // namespace weir
