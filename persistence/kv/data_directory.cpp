#include "persistence/kv/data_directory.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir {
namespace {

constexpr std::string_view format_prefix = "weir data format ";

Result<File> lock(const std::string& directory, bool writable) {
  WEIR_LET(file, File::open(directory + "/LOCK", (writable ? O_RDWR : O_RDONLY) | O_CREAT));
  struct flock whole {};
  whole.l_type = writable ? F_WRLCK : F_RDLCK;
  if (::fcntl(file.descriptor(), F_OFD_SETLK, &whole) != 0) {
    if (errno != EAGAIN && errno != EACCES) return fail(os_error("cannot lock " + file.path()));
    const auto holder = parse_count(trim(file.read_at(0, 32).value_or("")));
    return fail(Code::unavailable,
                "the data directory {} is locked: it is in use by another node{}; stop "
                "that one, or choose another --data",
                directory, holder ? fmt::format(" (process {})", *holder) : "");
  }
  // The process id only improves the message above, so a full disk must not stop the node here.
  if (writable && file.truncate(0)) std::ignore = file.write(fmt::format("{}\n", ::getpid()));
  return std::move(file);
}

std::string format_text() {
  return fmt::format("{}{}\n", format_prefix, DataDirectory::format_version);
}

/// Returns the directory's version.
Result<uint64_t> check_format(const std::string& directory) {
  const std::string path = directory + "/FORMAT";
  const auto content = read_file(path, 4 * kib);
  if (!content && content.error().code == Code::not_found) {
    return replace_file(path, format_text()).map([] {
      return uint64_t{DataDirectory::format_version};
    });
  }
  if (!content) return fail(content.error());
  const auto version = content->starts_with(format_prefix)
                           ? parse_count(trim(content->substr(format_prefix.size())))
                           : std::nullopt;
  if (!version) {
    return fail(Code::damaged,
                "{} holds {} where a format version should be; if this release wrote "
                "the directory, remove that file",
                path, quote(*content));
  }
  if (*version > DataDirectory::format_version) {
    return fail(Code::invalid,
                "the data directory {} has format version {}, which is newer than this "
                "release reads ({}); run a newer release",
                directory, *version, DataDirectory::format_version);
  }
  return *version;
}

}  // namespace

Result<DataDirectory> DataDirectory::open(const std::string& path) {
  WEIR_TRY(make_directories(path));
  WEIR_LET(held, lock(path, true));
  WEIR_LET(version, check_format(path));
  if (version < format_version) {
    // In place, which needs no room: a node on a full disk must still start.
    WEIR_LET(file, File::open(path + "/FORMAT", O_WRONLY));
    WEIR_TRY(file.write_at(0, format_text()).and_then([&] { return file.sync(); }));
  }
  return DataDirectory(path, std::move(held));
}

Result<DataDirectory> DataDirectory::open_existing(const std::string& path, bool writable) {
  const auto has = [&](const char* name) { return ::access((path + name).c_str(), F_OK) == 0; };
  if (!has("/FORMAT") && !has("/MARKS")) {
    return fail(
        Code::invalid, "{} is not a node's data directory: {}", quote(path),
        errno == ENOENT ? "it has no file FORMAT" : os_error("cannot look into it").message);
  }
  WEIR_LET(held, lock(path, writable));
  if (writable || has("/FORMAT")) WEIR_TRY(check_format(path));
  return DataDirectory(path, std::move(held));
}

}  // namespace weir
