#include <fcntl.h>

#include <filesystem>

#include "actors/io/object_store/object_store.hpp"
#include "messages/base/file.hpp"

namespace weir {
namespace {

class DirectoryStore final : public ObjectStore {
 public:
  explicit DirectoryStore(std::string root) : root_(std::move(root) + '/') {}

  Result<> put(const std::string& path, std::string_view bytes, const std::string& draft,
               const Cancelled& cancelled) override {
    WEIR_LET(file, File::open(root_ + draft, O_WRONLY | O_CREAT | O_TRUNC));
    WEIR_TRY(file.write(bytes));
    WEIR_TRY(file.sync());
    if (cancelled()) return fail(Code::interrupted, "the file was cancelled");
    if (::rename(file.path().c_str(), (root_ + path).c_str()) != 0)
      return fail(os_error("cannot create " + root_ + path));
    return sync_parent(root_ + path);
  }

  Result<std::string> get(const std::string& path) override {
    return read_file(root_ + path, max_file_bytes);
  }

  Result<std::vector<std::string>> list(const std::string& directory) override {
    std::vector<std::string> names;
    std::error_code error;
    for (std::filesystem::directory_iterator at(root_ + directory, error), end; !error && at != end;
         at.increment(error))
      names.push_back(at->path().filename());
    if (!error || error == std::errc::no_such_file_or_directory) return names;
    return fail(Code::unavailable, "cannot list {}{}: {}", root_, directory, error.message());
  }

  Result<> make_directory(const std::string& directory) override {
    return make_directories(root_ + directory);
  }

  Result<> remove(const std::string& path) override {
    std::error_code error;
    std::filesystem::remove_all(root_ + path, error);
    if (!error || error == std::errc::no_such_file_or_directory) return {};
    return fail(Code::unavailable, "cannot remove {}{}: {}", root_, path, error.message());
  }

 private:
  std::string root_;
};

}  // namespace

std::unique_ptr<ObjectStore> directory_store(std::string root) {
  return std::make_unique<DirectoryStore>(std::move(root));
}

}  // namespace weir
