// The part of FileScan that follows whole folders which were renamed or copied.

#include <algorithm>
#include <map>

#include "actors/plugins/fetchers/tailing/file_scan.hpp"

namespace weir {

/// Generations that a pattern matched in their own right go along, if they are gone too.
void FileScan::move_family(const std::string& origin, const std::string& path) {
  auto& families = tracker_.families_;
  const auto is_gone = [](const Tracked* member) { return member->place != Place::at_path; };
  std::vector<std::string> endings;
  for (auto at = families.lower_bound(origin);
       at != families.end() && at->first.starts_with(origin); ++at) {
    if (at->first == origin || (rotation_kind_of(file_name_of(at->first), file_name_of(origin)) ==
                                    RotationKind::generation &&
                                std::ranges::all_of(at->second.members, is_gone)))
      endings.push_back(at->first.substr(origin.size()));
  }
  for (const std::string& ending : endings) {
    if (!families.contains(path + ending))
      search(tracker_.rename_family(origin + ending, path + ending), rotation_time);
  }
}

/// A live file that matches in another folder is live there, and its generations are sought there.
void FileScan::follow_renamed_folders() {
  std::map<std::string, std::string> moves;
  for (const auto& [origin, family] : tracker_.families_) {
    if (!family.searched_until) continue;
    for (const Tracked* member : family.members) {
      const std::string& path = member->file.facts().path;
      if (member->place == Place::at_path && matches_.contains(path) &&
          file_name_of(path) == file_name_of(origin) && !file_at(origin))
        moves[origin] = path;
    }
  }
  for (const auto& [origin, path] : moves) move_family(origin, path);
}

/// A move to another file system makes copies and deletes the originals. A new file takes the place
/// of one with its name that is gone, if it or a generation beside it holds what that one did.
void FileScan::follow_copied_folders(const std::vector<FileFacts>& unclaimed) {
  if (unclaimed.empty()) return;
  // By the size of the head, the longest first, and by its checksum.
  using Heads = std::map<uint64_t, std::multimap<uint64_t, const TailedFile*>, std::greater<>>;
  std::map<std::string, Heads> by_name;
  for (const auto& [origin, family] : tracker_.families_) {
    if (std::ranges::any_of(family.members, &Tracked::is_live)) continue;
    for (const Tracked* member : family.members) {
      const auto [size, hash] = member->file.head();
      if (size > 0) by_name[file_name_of(origin)][size].emplace(hash, &member->file);
    }
  }
  const auto original_of = [&](const FileFacts& facts, const Heads& heads) -> const TailedFile* {
    auto copy = open(facts);
    if (!copy || !copy->readable()) return nullptr;
    const std::string head = copy->read_at(0, FileContent::sample_bytes).value_or("");
    for (const auto& [size, by_hash] : heads) {
      for (auto [at, end] = by_hash.equal_range(checksum(head.substr(0, size))); at != end; ++at) {
        const TailedFile& file = *at->second;
        // A short start may be any new file's, so it takes another sign.
        const bool telling = facts.identity.is_still(file.facts().identity) ||
                             (is_unclaimed(facts) && (file.is_distinct() || facts.copied));
        if (telling && !file_at(file.lineage.origin) &&
            file.held_by(*copy) == TailedFile::Held::all)
          return &file;
      }
    }
    return nullptr;
  };
  for (const FileFacts& facts : unclaimed) {
    const auto heads = by_name.find(file_name_of(facts.path));
    if (heads == by_name.end() || !is_unclaimed(facts) || tracker_.families_.contains(facts.path))
      continue;
    const TailedFile* original = original_of(facts, heads->second);
    for (const Relative& relative : view_.relatives(folder_of(facts.path), heads->first, false)) {
      if (original == nullptr && relative.rotation_kind >= RotationKind::possible)
        original = original_of(relative.facts, heads->second);
    }
    if (original != nullptr) move_family(std::string(original->lineage.origin), facts.path);
  }
}

}  // namespace weir
