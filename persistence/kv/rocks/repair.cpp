#include "persistence/kv/rocks/repair.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <set>

#include "messages/base/file.hpp"
#include "messages/base/log.hpp"
#include "persistence/kv/rocks/database.hpp"
#include "persistence/kv/rocks/log_file.hpp"

namespace weir::rocks {
namespace {

namespace fs = std::filesystem;

constexpr size_t largest_file_bytes = 1 * gib;

/// Where the files wait that are taken out of the database. RocksDB's repair chooses the name.
fs::path rejects_path(const RocksSettings& settings) { return database_path(settings) + "/lost"; }

Result<> move_file(const fs::path& from, const fs::path& to) {
  WEIR_TRY(make_directories(to.parent_path()));
  if (::rename(from.c_str(), to.c_str()) == 0) return sync_parent(to);
  return fail(os_error("cannot move " + from.string()));
}

/// RocksDB's repair would drop whole column families from them. They get another extension, since
/// it moves the empty ones to the same place.
Result<> withdraw_logs(const RocksSettings& settings) {
  WEIR_LET(files, files_in(database_path(settings)));
  for (const fs::path& file : files) {
    std::error_code error;
    if (file.extension() != ".log" || fs::file_size(file, error) == 0) continue;
    WEIR_TRY(move_file(file, rejects_path(settings) / file.filename().replace_extension(".wal")));
  }
  return {};
}

Result<> rebuild_manifest(const RocksSettings& settings) {
  const std::vector<rocksdb::ColumnFamilyDescriptor> known{
      {rocksdb::kDefaultColumnFamilyName, family_options(settings, shared_space)},
      {"records", family_options(settings, records_space)}};
  return to_result(rocksdb::RepairDB(database_path(settings), database_options(settings), known,
                                     family_options(settings, first_own_space)));
}

/// Writes the entries back, except where a later version is there.
Result<> restore(const std::vector<Sealed>& entries, Database& database) {
  std::map<std::pair<Space, std::string_view>, const Sealed*> latest;
  for (const Sealed& entry : entries) latest[{entry.space, entry.key}] = &entry;
  rocksdb::WriteOptions unlogged;
  unlogged.disableWAL = true;
  // `Get` would stop at the first table with the key, and the tables are in no order now.
  std::map<rocksdb::ColumnFamilyHandle*, std::unique_ptr<rocksdb::Iterator>> readers;
  for (const auto& [place, entry] : latest) {
    WEIR_LET(family, database.find_or_create(entry->space));
    std::unique_ptr<rocksdb::Iterator>& stored = readers[family];
    if (!stored) stored.reset(database.db().NewIterator({}, family));
    stored->Seek(entry->key);
    WEIR_TRY(to_result(stored->status()));
    const auto present = stored->Valid() ? unseal(stored->value().ToStringView()) : std::nullopt;
    if (present && present->key == entry->key && present->version >= entry->version) continue;
    WEIR_TRY(to_result(database.db().Put(unlogged, family, entry->key, seal(*entry))));
  }
  for (const auto& [family, reader] : readers) WEIR_TRY(to_result(database.db().Flush({}, family)));
  return {};
}

Result<> salvage(const fs::path& file, const RocksSettings& settings, Database& database) {
  WEIR_LET(bytes, read_file(file, largest_file_bytes));
  std::vector<Sealed> entries;
  std::optional<WriteAheadLog> wal;
  if (file.extension() == ".wal") {
    entries = wal.emplace(bytes).entries();
  } else {
    find_sealed(bytes, [&](const Sealed& entry) { entries.push_back(entry); });
  }
  WEIR_TRY(restore(entries, database));
  if (wal && !wal->lacks_entries()) return {};
  log::error("the damaged file {} is set aside in {}/damaged; {} sound entries were kept",
             file.filename().string(), settings.directory, entries.size());
  return move_file(file, fs::path(settings.directory) / "damaged" / file.filename());
}

}  // namespace

Result<> check_frames(const RocksSettings& settings) {
  WEIR_LET(files, files_in(database_path(settings)));
  // A crash during a start can leave half of the next manifest, which nothing reads.
  const std::string current =
      read_file(fs::path(database_path(settings)) / "CURRENT", largest_file_bytes).value_or("");
  const auto is_current = [&](const fs::path& file) {
    return current == file.filename().string() + '\n';
  };
  const bool has_current = std::ranges::any_of(files, is_current);
  for (const fs::path& file : files) {
    const bool is_manifest =
        has_current ? is_current(file) : file.filename().string().starts_with("MANIFEST-");
    if (!is_manifest && file.extension() != ".log") continue;
    WEIR_LET(bytes, read_file(file, largest_file_bytes));
    // With a manifest that ends early, RocksDB would delete the tables that it does not list.
    if (is_manifest ? bytes.empty() || first_broken_frame(bytes)
                    : WriteAheadLog::hides_commits(bytes))
      return fail(Code::damaged, "{} has a broken record", file.string());
  }
  return {};
}

Result<bool> repair_unfinished(const RocksSettings& settings) {
  return files_in(database_path(settings)).map([&](const std::vector<fs::path>& files) {
    return std::ranges::find(files, rejects_path(settings)) != files.end();
  });
}

Result<> repair(const RocksSettings& settings) {
  WEIR_TRY(make_directories(rejects_path(settings)));
  WEIR_TRY(withdraw_logs(settings));
  WEIR_TRY(rebuild_manifest(settings));
  WEIR_LET(database, Database::open(settings, Database::Mode::repairing));
  WEIR_LET(rejects, files_in(rejects_path(settings)));
  for (const fs::path& file : rejects) {
    if (file.extension() == ".sst" || file.extension() == ".wal")
      WEIR_TRY(salvage(file, settings, *database));
  }
  if (auto* records = database->find(records_space)) {
    // Puts the versions of each record back in order.
    WEIR_TRY(to_result(database->db().CompactRange({}, records, nullptr, nullptr)));
  }
  std::error_code error;
  fs::remove_all(rejects_path(settings), error);
  if (error) return fail(Code::unavailable, "cannot finish the repair: " + error.message());
  return sync_parent(rejects_path(settings));
}

}  // namespace weir::rocks
