#include "actors/plugins/fetchers/tailing/file_facts.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

namespace weir {
namespace {

int64_t nanoseconds_of(const statx_timestamp& time) {
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

Result<FileFacts> examine_at(int directory, const char* name, int flags, const std::string& path) {
  struct statx status {};
  if (::statx(directory, name, flags, STATX_BASIC_STATS | STATX_BTIME, &status) != 0) {
    if (errno == ENOENT || errno == ENOTDIR) return fail(Code::not_found, path + " is gone");
    return fail(os_error("cannot examine " + path));
  }
  const int64_t born_ns =
      (status.stx_mask & STATX_BTIME) != 0 ? nanoseconds_of(status.stx_btime) : 0;
  return FileFacts{
      path,
      {makedev(status.stx_dev_major, status.stx_dev_minor), status.stx_ino, born_ns},
      status.stx_size,
      from_nanoseconds(nanoseconds_of(status.stx_mtime)),
      status.stx_nlink > 0,
      S_ISREG(status.stx_mode),
      S_ISDIR(status.stx_mode),
      std::min(nanoseconds_of(status.stx_atime), nanoseconds_of(status.stx_mtime)) < born_ns};
}

}  // namespace

Result<FileFacts> examine(const std::string& path) {
  return examine_at(AT_FDCWD, path.c_str(), 0, path);
}

Result<FileFacts> examine(const File& file) {
  return examine_at(file.descriptor(), "", AT_EMPTY_PATH, file.path());
}

std::string real_path(const std::string& path) {
  std::error_code error;
  const std::string real = std::filesystem::weakly_canonical(path, error);
  return error ? path : real;
}

}  // namespace weir
