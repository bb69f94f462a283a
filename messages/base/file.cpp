#include "messages/base/file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>

#include "messages/base/units.hpp"

namespace weir {
namespace {

std::string parent_of(const std::string& path) {
  const std::filesystem::path parent = std::filesystem::path(path).parent_path();
  return parent.empty() ? "." : parent.string();
}

}  // namespace

Descriptor::~Descriptor() {
  if (number_ >= 0) ::close(number_);
}

Result<File> File::open(std::string path, int flags, unsigned mode) {
  Descriptor descriptor(::open(path.c_str(), flags | O_CLOEXEC, mode));
  if (descriptor) return File(std::move(path), std::move(descriptor));
  const bool missing = errno == ENOENT && (flags & O_CREAT) == 0;
  Error error = os_error("cannot open " + path);
  if (missing) error.code = Code::not_found;
  return fail(std::move(error));
}

Result<uint64_t> File::size() const {
  struct stat status {};
  if (::fstat(descriptor(), &status) != 0) return fail(os_error("cannot examine " + path_));
  return static_cast<uint64_t>(status.st_size);
}

Result<std::string> File::read_at(uint64_t offset, size_t size) const {
  std::string bytes(size, '\0');
  size_t filled = 0;
  while (filled < size) {
    const ssize_t got =
        ::pread(descriptor(), &bytes[filled], size - filled, static_cast<off_t>(offset + filled));
    if (got == 0) break;
    if (got < 0 && errno != EINTR) return fail(os_error("cannot read " + path_));
    if (got > 0) filled += static_cast<size_t>(got);
  }
  bytes.resize(filled);
  return bytes;
}

Result<> File::write_at(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put =
        ::pwrite(descriptor(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) return fail(os_error("cannot write " + path_));
    bytes.remove_prefix(static_cast<size_t>(put));
    offset += static_cast<uint64_t>(put);
  }
  return {};
}

Result<> File::write(std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = ::write(descriptor(), bytes.data(), bytes.size());
    if (put < 0 && errno == EINTR) continue;
    if (put < 0) return fail(os_error("cannot write " + path_));
    bytes.remove_prefix(static_cast<size_t>(put));
  }
  return {};
}

Result<> File::truncate(uint64_t size) const {
  if (::ftruncate(descriptor(), static_cast<off_t>(size)) == 0) return {};
  return fail(os_error("cannot truncate " + path_));
}

Result<> File::sync() const {
  if (::fdatasync(descriptor()) != 0) return fail(os_error("cannot sync " + path_));
  return {};
}

Result<std::string> read_file(const std::string& path, size_t max_bytes) {
  WEIR_LET(file, File::open(path, O_RDONLY));
  std::string content;
  std::array<char, 16 * kib> block{};
  while (content.size() <= max_bytes) {
    const ssize_t got = ::read(file.descriptor(), block.data(), block.size());
    if (got == 0) return content;
    if (got < 0 && errno != EINTR) return fail(os_error("cannot read " + path));
    if (got > 0) content.append(block.data(), static_cast<size_t>(got));
  }
  return fail(Code::invalid, "{} is larger than {}", path, format_size(max_bytes));
}

Result<std::string> read_file_or(const std::string& path, size_t max_bytes, std::string otherwise) {
  auto content = read_file(path, max_bytes);
  if (!content && content.error().code == Code::not_found) return otherwise;
  return content;
}

Result<> replace_file(const std::string& path, std::string_view content, unsigned mode) {
  const std::string draft = path + ".new";
  WEIR_LET(file, File::open(draft, O_WRONLY | O_CREAT | O_TRUNC, mode));
  WEIR_TRY(file.write(content));
  WEIR_TRY(file.sync());
  if (::rename(draft.c_str(), path.c_str()) != 0) return fail(os_error("cannot replace " + path));
  return sync_parent(path);
}

Result<> sync_parent(const std::string& path) {
  WEIR_LET(directory, File::open(parent_of(path), O_RDONLY | O_DIRECTORY));
  if (::fsync(directory.descriptor()) == 0 || errno == EINVAL) return {};
  return fail(os_error("cannot sync " + directory.path()));
}

Result<> make_directories(const std::string& path) {
  std::error_code ignored;
  if (std::filesystem::is_directory(path, ignored)) return {};
  if (parent_of(path) != path) WEIR_TRY(make_directories(parent_of(path)));
  if (::mkdir(path.c_str(), 0777) != 0) {
    Error error = os_error("cannot create the directory " + path);
    if (!std::filesystem::is_directory(path, ignored)) return fail(std::move(error));
  }
  return sync_parent(path);
}

}  // namespace weir
