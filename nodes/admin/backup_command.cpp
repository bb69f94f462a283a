#include <fmt/core.h>

#include <filesystem>

#include "actors/apm/service.hpp"
#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "nodes/admin/commands.hpp"
#include "persistence/kv/rocks/copy.hpp"

namespace weir::admin {
namespace {

namespace fs = std::filesystem;

/// The streams come first: APM may then have counted beyond their cursors, and never falls short.
Result<> take_snapshots(const BackupDeps& node, const std::string& directory) {
  WEIR_TRY(await("the store", 10min, [&](Reply<> done) {
    node.stores.disk().tell(&protocol::StoreAdmin::snapshot, directory, std::move(done));
  }));
  std::error_code ignored;
  if (!fs::exists(node.data_directory + "/apm", ignored)) return {};
  return node.apm.store()->snapshot(directory + "/apm", node.clock.wall());
}

Result<uint64_t> copy_node(const BackupDeps& node, const std::string& snapshot,
                           const std::string& to) {
  WEIR_TRY(take_snapshots(node, snapshot));
  WEIR_LET(bytes, rocks::copy_stores(snapshot, to, rocks::Copy::lasting));
  WEIR_TRY(replace_file(to + "/LOCK", ""));
  for (const std::string name : {"/config.yaml", "/FORMAT"}) {
    const auto content = read_file(node.data_directory + name, 16 * mib);
    if (!content && content.error().code == Code::not_found) continue;
    WEIR_TRY(content.and_then(
        [&](const std::string& text) { return replace_file(to + name, text, 0600); }));
  }
  return bytes;
}

Result<Answer> backup(const BackupDeps& node, const Arguments& arguments) {
  static std::mutex one_at_a_time;
  const std::unique_lock lock(one_at_a_time, std::try_to_lock);
  if (!lock) return fail(Code::unavailable, "another backup of this node is under way");
  fs::path target = fs::path(arguments.word(0)).lexically_normal();
  if (!target.has_filename()) target = target.parent_path();
  if (!target.is_absolute())
    return fail(Code::invalid, quote(arguments.word(0)) +
                                   " is a path on the node's machine, so it must start with /");
  // A backup that was cut short must not pass for a whole one.
  const std::string partial = target.string() + ".partial";
  std::error_code error;
  for (const std::string& path : {target.string(), partial}) {
    if (fs::exists(path, error))
      return fail(Code::invalid, quote(path) + " exists; remove it, or name a new directory");
  }
  WEIR_TRY(make_directories(partial));
  fs::permissions(partial, fs::status(node.data_directory, error).permissions(), error);
  const std::string snapshot = node.data_directory + "/snapshot";
  fs::remove_all(snapshot, error);
  const auto bytes =
      copy_node(node, snapshot, partial).and_then([&](uint64_t size) -> Result<uint64_t> {
        if (::rename(partial.c_str(), target.c_str()) != 0)
          return fail(os_error("cannot make " + target.string()));
        return sync_parent(target).map([&] { return size; });
      });
  for (const std::string& path : {snapshot, partial}) fs::remove_all(path, error);
  if (!bytes) return fail(bytes.error().within("no backup was made"));
  return Row()
      .add("node", Fact::of(node.name))
      .add("directory", Fact::of(target.string()))
      .add("bytes", Fact::size(*bytes))
      .answer(fmt::format("{} has copied {} to {}", node.name, format_size(*bytes),
                          printable(target.string())));
}

}  // namespace

Command backup_command(const BackupDeps& node) {
  return {.usage = "backup DIR",
          .summary = "Copy a node's data, as of this moment, to a new directory on its machine",
          .run = std::bind_front(backup, node),
          .scope = Scope::this_node,
          .timeout = 24h};
}

}  // namespace weir::admin
