#include "persistence/kv/rocks/copy.hpp"

#include <fcntl.h>

#include <filesystem>

#include "messages/base/file.hpp"

namespace weir::rocks {
namespace {

namespace fs = std::filesystem;

Result<> copy_one(const fs::path& from, const fs::path& to, Copy kind) {
  const bool is_table = from.extension() == ".sst";
  if (is_table && kind == Copy::scratch) {
    fs::create_symlink(fs::absolute(from), to);
    return {};
  }
  std::error_code unlinkable;
  if (is_table) fs::create_hard_link(from, to, unlinkable);
  if (!is_table || unlinkable) fs::copy_file(from, to);
  if (kind == Copy::scratch) {
    fs::permissions(to, fs::perms::owner_write, fs::perm_options::add);
    return {};
  }
  return File::open(to, O_RDONLY).and_then(std::mem_fn(&File::sync));
}

Result<uint64_t> copy_tree(const fs::path& from, const fs::path& to, Copy kind) {
  if (!fs::exists(from)) return 0;
  if (!fs::is_directory(from)) {
    WEIR_TRY(make_directories(to.parent_path()));
    return copy_one(from, to, kind).map([&] { return fs::file_size(from); });
  }
  WEIR_TRY(make_directories(to));
  uint64_t total = 0;
  for (const auto& file : fs::directory_iterator(from)) {
    WEIR_LET(bytes, copy_tree(file.path(), to / file.path().filename(), kind));
    total += bytes;
  }
  if (kind == Copy::lasting) WEIR_TRY(sync_parent(to / "any"));
  return total;
}

}  // namespace

Result<uint64_t> copy_stores(const std::string& from, const std::string& to, Copy kind) {
  uint64_t total = 0;
  try {
    for (const char* name : {"/MARKS", "/store", "/apm/MARKS", "/apm/store"}) {
      WEIR_LET(bytes, copy_tree(from + name, to + name, kind));
      total += bytes;
    }
  } catch (const fs::filesystem_error& error) {
    return fail(Code::unavailable, "cannot copy {} to {}: {}", error.path1().string(), to,
                error.code().message());
  }
  return total;
}

}  // namespace weir::rocks
