#include "actors/plugins/fetchers/tailing/file_scan.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <map>

#include "messages/base/log.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// Within one tick of the file system's clock, app.log.2 is taken to be older than app.log.1.
bool is_older(const FileFacts& left, const FileFacts& right) {
  return std::forward_as_tuple(left.modified, right.path.size(), right.path) <
         std::forward_as_tuple(right.modified, left.path.size(), left.path);
}

}  // namespace

void FileScan::run() {
  has_new_patterns_ = !tracker_.scanned_at_ && tracker_.begin(now_);
  unconfirmed_before_ = std::exchange(tracker_.unconfirmed_, {});
  match();
  outputs_ = *tracker_.settings_.own_outputs.get();
  claimed_ = tracker_.outputs_at(outputs_);
  if (!tracker_.scanned_at_) resume();
  // The newest first, since an older one may have been in the same inode.
  // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile views::reverse.
  for (auto at = tracker_.files_.rbegin(); at != tracker_.files_.rend(); ++at) check(at->second);

  auto& families = tracker_.families_;
  std::vector<FileFacts> unclaimed;
  for (const auto& [path, facts] : matches_) {
    if (!is_unclaimed(facts) || !is_wanted(path) || uncompressed_name(path) != path) continue;
    unclaimed.push_back(facts);
    if (const auto known = families.find(path); known != families.end()) search(known->second, 0s);
  }
  std::ranges::sort(unclaimed, is_older);
  find_by_inode(unclaimed);
  follow_renamed_folders();
  follow_copied_folders(unclaimed);
  for (auto& [origin, family] : families) {
    family.unsettled = family.unreadable = false;
    find_appended(family);
  }
  for (const auto step : {&FileScan::find_by_content, &FileScan::adopt_new}) {
    for (auto& [origin, family] : families) {
      if (!family.searched_until) continue;
      const size_t problems = view_.problems();
      (this->*step)(origin, family);
      family.unreadable = family.unreadable || view_.problems() > problems;
    }
  }
  for (const FileFacts& facts : unclaimed) {
    if (is_unclaimed(facts) && !families.contains(facts.path)) start_family(facts);
  }

  for (auto& [origin, family] : families) {
    if (family.searched_until) retire_missing(family);
  }
  tracker_.forget_oldest_dormant();
  std::erase_if(families, [](const auto& entry) { return entry.second.members.empty(); });
  tracker_.scanned_at_ = now_;
}

// What matches, and what is still in place.

void FileScan::match() {
  for (const std::string& pattern : tracker_.settings_.patterns) {
    FolderView::Matches found = view_.match(pattern);
    const auto remark = [&](const std::string& message) {
      if (found.files.empty())
        view_.report({Code::invalid, fmt::format("{} matches no file: {}", pattern, message)});
      if (!found.files.empty() && !tracker_.scanned_at_) log::warning("{}", message);
    };
    if (!found.special.empty()) remark(found.special + " is no regular file, and is not read");
    if (!found.directory.empty())
      remark(
          fmt::format("{0} is a directory, and is not read; its files are {0}/*", found.directory));
    if (!found.files.empty() && uncompressed_name(pattern) != pattern && !tracker_.scanned_at_)
      remark(pattern + ": a compressed file is read only as a generation of one that is tailed");
    for (FileFacts& facts : found.files)
      matches_.try_emplace(std::string(facts.path), std::move(facts));
  }
  if (matches_.empty() && !tracker_.scanned_at_)
    log::warning("no file matches {} yet", join(tracker_.settings_.patterns, ", "));
}

/// The config may have changed since the checkpoints were written.
void FileScan::resume() {
  for (auto& [origin, family] : tracker_.families_) {
    const bool wanted = is_wanted(origin) && (matches_.contains(origin) || !view_.file_at(origin));
    for (Tracked* member : std::vector(family.members)) {
      TailedFile& file = member->file;
      if (file.dormant) continue;
      member->left_at = now_;
      if (file.lineage.skipped && matches_.contains(file.facts().path)) {
        tracker_.forget(*member);
      } else if (wanted) {
        search(family, 0s);
      } else {
        make_dormant(*member);
      }
    }
  }
}

void FileScan::check(Tracked& tracked) {
  TailedFile& file = tracked.file;
  if (tracked.place == Place::missing) return;
  if (outputs_.contains(file.facts().path)) return make_dormant(tracked);
  const auto search_family = [&](Duration time) {
    search(tracker_.families_.at(file.lineage.origin), time);
  };
  const auto facts = tracked.place == Place::at_path ? file_at(file.facts().path) : std::nullopt;
  if (facts && claim(tracked, *facts)) {
    // Any content follows on from an empty file, so a copy and a truncation can pass unseen.
    const auto last = std::exchange(tracked.looked_at, {{facts->modified, file.offset()}});
    if (!file.rotated() && (!last || (last->second == 0 && last != tracked.looked_at)))
      search_family(0s);
    return;
  }
  if (std::exchange(tracked.place, Place::missing) == Place::at_path) {
    tracked.left_at = now_;
    tracked.searches = 0;
  }
  search_family(rotation_time);
  if (file.is_open()) follow_descriptor(tracked);
  tracker_.record_use(tracked, false);
}

/// The kernel knows where an open file has gone. A deleted one is read until its writer is quiet.
void FileScan::follow_descriptor(Tracked& tracked) {
  TailedFile& file = tracked.file;
  const File& held = file.open().value()->file();
  auto facts = examine(held);
  if (!facts) return;
  std::error_code unknown;
  const std::string path =
      std::filesystem::read_symlink(fmt::format("/proc/self/fd/{}", held.descriptor()), unknown);
  const auto moved = view_.file_at(path);
  if (moved && moved->identity == facts->identity) {
    claim(tracked, *moved);
    return;
  }
  // One that was compressed as soon as it got there still shows where its generations go.
  const std::string last = path.substr(0, path.rfind(" (deleted)"));
  const bool elsewhere = last != path &&
                         folder_of(last) != folder_of(real_path(file.facts().path)) &&
                         rotation_kind_of(file_name_of(last), file_name_of(file.lineage.target)) >=
                             RotationKind::possible;
  facts->path = elsewhere ? last : file.facts().path;
  const auto same = file.refresh(*facts, now_);
  if (elsewhere) tracker_.changed_.insert(tracked.number);
  if (!same) view_.report(same.error());
  if (same == false) return;
  if (!file.is_due(now_, 0s) &&
      now_ - std::max(tracked.left_at, std::min(now_, facts->modified)) >= grace) {
    tracked.left_at = now_;
    return;
  }
  tracked.place = Place::deleted_but_open;
  claimed_.insert(facts->identity);
}

/// Claims the file, if it is still the same one with the same content.
bool FileScan::claim(Tracked& tracked, const FileFacts& facts) {
  TailedFile& file = tracked.file;
  if (!facts.identity.is_still(file.facts().identity) || !is_unclaimed(facts)) return false;
  const bool moved = facts.path != file.facts().path || file.dormant;
  const auto same = file.refresh(facts, now_);
  if (same != false) {
    // One that cannot be read keeps its place for when it can.
    if (!same && same.error().code != Code::not_found) view_.report(same.error());
    claimed_.insert(facts.identity);
    tracked.place = Place::at_path;
    file.dormant = false;
  }
  const bool idle =
      file.finished() && now_ - std::max(facts.modified, tracked.left_at) > rotation_time;
  const bool crowded = tracker_.open_.size() >= tracker_.settings_.max_files;
  if (same != true || (idle && (file.rotated() || crowded))) file.close();
  tracker_.record_use(tracked, moved && same != false);
  return same != false;
}

void FileScan::make_dormant(Tracked& tracked) {
  tracked.file.dormant = true;
  tracked.place = Place::missing;
  tracker_.record_use(tracked, true);
}

void FileScan::retire_missing(Family& family) {
  if (family.unsettled || family.unreadable) return;
  const bool in_reach = std::ranges::any_of(
      family.members, [](const Tracked* member) { return member->place == Place::at_path; });
  for (Tracked* member : std::vector(family.members)) {
    if (member->place != Place::missing || member->file.dormant ||
        now_ - member->left_at < rotation_time)
      continue;
    in_reach && member->file.rotated() ? tracker_.forget(*member) : make_dormant(*member);
  }
  if (now_ >= family.searched_until) family.searched_until.reset();
}

void FileScan::search(Family& family, Duration time) const {
  family.searched_until = std::max(family.searched_until.value_or(now_), now_ + time);
}

std::optional<FileFacts> FileScan::file_at(const std::string& path) {
  const auto match = matches_.find(path);
  return match == matches_.end() ? view_.file_at(path) : match->second;
}

std::optional<FileContent> FileScan::open(const FileFacts& facts) {
  auto content = FileContent::open(facts);
  if (content) return std::move(*content);
  if (content.error().code != Code::not_found) view_.report(content.error());
  return std::nullopt;
}

bool FileScan::is_unclaimed(const FileFacts& facts) const {
  return !claimed_.contains(facts.identity);
}

bool FileScan::is_wanted(const std::string& path) const {
  const std::string name = file_name_of(path);
  const auto excludes = [&](const std::string& pattern) {
    return ::fnmatch(pattern.c_str(),
                     (pattern.find('/') == std::string::npos ? name : path).c_str(), 0) == 0;
  };
  return std::ranges::none_of(tracker_.settings_.excluded, excludes) &&
         std::ranges::none_of(outputs_, [&](const std::string& output) {
           return path.starts_with(output) &&
                  rotation_kind_of(name, file_name_of(output)) >= RotationKind::possible;
         });
}

/// Of the name that it has now, to that which it was written under.
RotationKind FileScan::rotation_kind_in(const TailedFile& file) {
  const std::string name = file_name_of(file.facts().path);
  return std::max(rotation_kind_of(name, file_name_of(file.lineage.origin)),
                  rotation_kind_of(name, file_name_of(file.lineage.target)));
}

/// Oldest first, and backups last. What a compressor has not finished with is left out.
std::vector<FileScan::Relative> FileScan::free_relatives(const std::set<std::string>& folders,
                                                         const std::set<std::string>& names,
                                                         bool below) {
  std::map<FileIdentity, Relative> found;
  for (const std::string& folder : folders) {
    for (const std::string& name : names) {
      for (Relative& relative : view_.relatives(folder, name, below)) {
        const std::string source(uncompressed_name(relative.facts.path));
        if (!is_unclaimed(relative.facts) ||
            (source != relative.facts.path && !names.contains(file_name_of(source)) &&
             file_at(source)))
          continue;
        if (Relative& best = found[relative.facts.identity];
            relative.rotation_kind > best.rotation_kind)
          best = std::move(relative);
      }
    }
  }
  std::vector<Relative> relatives;
  for (auto& [identity, relative] : found) relatives.push_back(std::move(relative));
  std::ranges::sort(relatives, is_older, &Relative::facts);
  std::stable_partition(relatives.begin(), relatives.end(), [](const Relative& one) {
    return one.rotation_kind > RotationKind::backup;
  });
  return relatives;
}

}  // namespace weir
