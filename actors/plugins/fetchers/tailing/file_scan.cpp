#include "actors/plugins/fetchers/tailing/file_scan.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iterator>
#include <map>
#include <unordered_map>

#include "actors/plugins/fetchers/tailing/folder_view.hpp"
#include "messages/base/log.hpp"
#include "messages/base/text.hpp"

namespace weir {
namespace {

/// Within one tick of the file system's clock, app.log.2 is taken to be older than app.log.1.
bool is_older(const FileFacts& left, const FileFacts& right) {
  return std::forward_as_tuple(left.modified, right.path.size(), right.path) <
         std::forward_as_tuple(right.modified, left.path.size(), left.path);
}

using Held = TailedFile::Held;

/// A file that has not grown for this long is no longer being copied into.
constexpr Duration copier_pause = 1s;

/// logrotate's `olddir` is mostly a folder below. A search there is not worth many repeats.
bool looks_below(const FileTracker::Tracked& tracked) { return tracked.searches < 2; }

}  // namespace

/// All known content claims its file first, by inode and then by hashes. Only what is left can be
/// new. Files move while it looks, so a relative of a known file must look new in two scans in a
/// row, between which all known content has been found again.
class FileScan {
 public:
  FileScan(FileTracker& tracker, Timestamp now) : tracker_(tracker), now_(now) {}

  ScanOutcome run() {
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
      if (const auto known = families.find(path); known != families.end())
        search(known->second, 0s);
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
    return {view_.problem(), loss_, view_.effort()};
  }

 private:
  using Tracked = FileTracker::Tracked;
  using Family = FileTracker::Family;
  using Place = FileTracker::Place;
  using Relative = FolderView::Relative;
  enum class Verdict : uint8_t { known, unconfirmed, fresh };

  /// How long a rotation is taken to be under way, and a rotated file stays open.
  static constexpr Duration rotation_time = 1min;
  /// How long a deleted file stays open, and how long after a small file has gone another that
  /// begins with all of it is taken for its copy.
  static constexpr Duration grace = 5s;

  // What matches, and what is still in place.

  void match() {
    for (const std::string& pattern : tracker_.settings_.patterns) {
      FolderView::Matches found = view_.match(pattern);
      const auto remark = [&](const std::string& message) {
        if (found.files.empty())
          view_.report({Code::invalid, fmt::format("{} matches no file: {}", pattern, message)});
        if (!found.files.empty() && !tracker_.scanned_at_) log::warning("{}", message);
      };
      if (!found.special.empty()) remark(found.special + " is no regular file, and is not read");
      if (!found.directory.empty())
        remark(fmt::format("{0} is a directory, and is not read; its files are {0}/*",
                           found.directory));
      if (!found.files.empty() && uncompressed_name(pattern) != pattern && !tracker_.scanned_at_)
        remark(pattern + ": a compressed file is read only as a generation of one that is tailed");
      for (FileFacts& facts : found.files)
        matches_.try_emplace(std::string(facts.path), std::move(facts));
    }
    if (matches_.empty() && !tracker_.scanned_at_)
      log::warning("no file matches {} yet", join(tracker_.settings_.patterns, ", "));
  }

  /// The config may have changed since the checkpoints were written.
  void resume() {
    for (auto& [origin, family] : tracker_.families_) {
      const bool wanted =
          is_wanted(origin) && (matches_.contains(origin) || !view_.file_at(origin));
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

  void check(Tracked& tracked) {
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
  void follow_descriptor(Tracked& tracked) {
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
    const bool elsewhere =
        last != path && folder_of(last) != folder_of(real_path(file.facts().path)) &&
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
  bool claim(Tracked& tracked, const FileFacts& facts) {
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

  void make_dormant(Tracked& tracked) {
    tracked.file.dormant = true;
    tracked.place = Place::missing;
    tracker_.record_use(tracked, true);
  }

  void retire_missing(Family& family) {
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

  void search(Family& family, Duration time) const {
    family.searched_until = std::max(family.searched_until.value_or(now_), now_ + time);
  }

  std::optional<FileFacts> file_at(const std::string& path) {
    const auto match = matches_.find(path);
    return match == matches_.end() ? view_.file_at(path) : match->second;
  }

  std::optional<FileContent> open(const FileFacts& facts) {
    auto content = FileContent::open(facts);
    if (content) return std::move(*content);
    if (content.error().code != Code::not_found) view_.report(content.error());
    return std::nullopt;
  }

  [[nodiscard]] bool is_unclaimed(const FileFacts& facts) const {
    return !claimed_.contains(facts.identity);
  }

  [[nodiscard]] bool is_wanted(const std::string& path) const {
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
  static RotationKind rotation_kind_in(const TailedFile& file) {
    const std::string name = file_name_of(file.facts().path);
    return std::max(rotation_kind_of(name, file_name_of(file.lineage.origin)),
                    rotation_kind_of(name, file_name_of(file.lineage.target)));
  }

  /// Oldest first, and backups last. What a compressor has not finished with is left out.
  std::vector<Relative> free_relatives(const std::set<std::string>& folders,
                                       const std::set<std::string>& names, bool below) {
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

  // Where missing content has gone.

  void note_loss(const Tracked& tracked) {
    const TailedFile& file = tracked.file;
    const auto there = file_at(file.facts().path);
    const bool truncated = there && there->identity.is_still(file.facts().identity);
    const uint64_t unread = file.facts().size - std::min(file.facts().size, file.offset());
    // What was written while the node was down cannot be counted.
    if (truncated ? unread == 0 && (tracked.looked_at || file.rotated())
                  : file.finished() && (file.rotated() || !file.facts().linked))
      return;
    // An empty file cannot be recognised, but what it has become is read as a generation.
    const auto follows = [&](const Relative& candidate) {
      return candidate.rotation_kind == RotationKind::generation &&
             candidate.facts.modified >= file.facts().modified;
    };
    if (!file.has_sample() && std::ranges::any_of(candidates_for(tracked), follows)) return;
    loss_ = truncated && unread > 0
                ? fmt::format("{} was truncated with {} unread, and no copy of it was found",
                              file.lineage.origin, format_size(unread))
                : fmt::format("{} {}, and anything that followed its first {} was not read",
                              file.facts().path, truncated ? "was truncated" : "is gone",
                              format_size(file.offset()));
    log::warning("{}", loss_);
  }

  /// A file that was live may have gone where the generations before it are.
  [[nodiscard]] std::set<std::string> folders_near(const TailedFile& file) const {
    std::set<std::string> folders{folder_of(file.lineage.origin), folder_of(file.facts().path),
                                  folder_of(file.lineage.target)};
    if (!file.rotated()) {
      for (const Tracked* member : tracker_.families_.at(file.lineage.origin).members)
        folders.insert(folder_of(member->file.facts().path));
    }
    folders.erase("");
    return folders;
  }

  void find_by_inode(const std::vector<FileFacts>& unclaimed) {
    std::unordered_multimap<uint64_t, const FileFacts*> by_inode;
    for (const FileFacts& facts : unclaimed) by_inode.emplace(facts.identity.inode, &facts);
    // NOLINTNEXTLINE(modernize-loop-convert): Clang 14 cannot compile views::reverse.
    for (auto at = tracker_.files_.rbegin(); at != tracker_.files_.rend(); ++at) {
      Tracked& tracked = at->second;
      const auto missing = [&] { return tracked.place == Place::missing; };
      if (!missing()) continue;
      const FileIdentity identity = tracked.file.facts().identity;
      for (auto [match, end] = by_inode.equal_range(identity.inode); match != end && missing();
           ++match)
        claim(tracked, *match->second);
      if (!tracker_.families_.at(tracked.file.lineage.origin).searched_until) continue;
      for (const std::string& folder : folders_near(tracked.file)) {
        for (const bool below : {false, true}) {
          if (!missing() || (below && !looks_below(tracked))) continue;
          if (const auto facts = view_.find(identity, folder, below)) claim(tracked, *facts);
        }
      }
    }
  }

  /// `gzip -c app.log >> app.log.1.gz` adds the live file to a generation. Once it is truncated, it
  /// goes on there in that generation's stead.
  void find_appended(Family& family) {
    if (family.members.size() < 2) return;
    for (Tracked* old : std::vector(family.members)) {
      old->awaits_truncation = false;
      TailedFile& file = old->file;
      const bool grown =
          file.lineage.skipped ? file.facts().size > file.offset() : !file.finished();
      if (old->place != Place::at_path || !file.rotated() || !grown) continue;
      const auto live = std::find_if(
          family.members.rbegin(), family.members.rend(),
          [](const Tracked* one) { return rotation_kind_in(one->file) < RotationKind::possible; });
      if (live == family.members.rend() || *live == old || !(*live)->file.has_sample()) continue;
      const Held held = file.open()
                            .and_then([&](FileContent* all) {
                              return (*live)->file.held_by(*all, file.offset());
                            })
                            .value_or(Held::too_short_to_tell);
      tracker_.record_use(*old, false);
      auto content = (*live)->place != Place::at_path && held >= Held::start ? open(file.facts())
                                                                             : std::nullopt;
      if (content && move(**live, std::move(*content), held == Held::start, file.offset())) {
        tracker_.forget(*old);
      } else if ((*live)->file.offset() > 0 ? held != Held::none
                                            : held == Held::all && file.offset() > 0) {
        old->awaits_truncation = std::chrono::abs(now_ - file.facts().modified) <
                                 (held == Held::too_short_to_tell ? copier_pause : rotation_time);
      }
    }
  }

  void find_by_content(const std::string& origin, Family& family) {
    const auto is_sought = [](const Tracked* member) {
      return member->place == Place::missing &&
             (!member->file.dormant || member->file.is_distinct());
    };
    for (Tracked* member : family.members) {
      if (member->place != Place::missing && is_replaceable(*member))
        find_rotated_replacement(*member);
      if (member->place == Place::deleted_but_open) claim_archive(*member);
      // The folder may have been listed in the middle of a rotation.
      if (is_sought(member) && !find_copy(*member, false) && member->searches++ == 0)
        family.unsettled = true;
    }
    if (family.unsettled) {
      // The archive may only now have been found.
      find_appended(family);
      // Their time to find a replacement has not begun.
      for (Tracked* member : family.members) {
        if (member->place == Place::missing && tracker_.scanned_at_ < member->left_at + grace)
          member->left_at = now_;
      }
      return;
    }
    find_replacement(origin, family);
    for (Tracked* member : family.members) {
      TailedFile& file = member->file;
      if (!is_sought(member) || file.dormant || (!file.rotated() && find_copy(*member, true)))
        continue;
      if (member->searches == 2 && !find_inside(*member)) note_loss(*member);
    }
  }

  /// The files in which its content may be, other than the one at its origin.
  std::vector<Relative> candidates_for(const Tracked& tracked) {
    const TailedFile& file = tracked.file;
    const std::string& origin = file.lineage.origin;
    std::set<std::string> names{file_name_of(origin), file_name_of(file.lineage.target),
                                file_name_of(file.facts().path)};
    // A pattern may have matched it as app.log.1, and it goes on to app.log.2.gz.
    for (const Original& original : originals_of(file_name_of(origin))) {
      if (tracker_.families_.contains(folder_of(origin) + original.name))
        names.insert(original.name);
    }
    std::vector<Relative> candidates = free_relatives(folders_near(file), names, false);
    if (const auto own = file_at(file.facts().path); own && is_unclaimed(*own))
      candidates.push_back({*own, rotation_kind_in(file)});
    if (looks_below(tracked))
      std::ranges::move(free_relatives(folders_near(file), names, true),
                        std::back_inserter(candidates));
    const auto live = file_at(origin);
    // If it was replaced, a copy of the replacement holds it too, and is not where it goes on.
    auto replacement =
        live && is_unclaimed(*live) && is_replaceable(tracked) ? open(*live) : std::nullopt;
    const auto copies_replacement = [&](const FileFacts& facts) {
      auto content = replacement && facts.identity.born_ns >= live->identity.born_ns ? open(facts)
                                                                                     : std::nullopt;
      return content && !content->compressed() && content->is_start_of(*replacement) == true;
    };
    const std::set<std::string> own_folders{folder_of(origin), folder_of(file.facts().path),
                                            folder_of(file.lineage.target)};
    std::erase_if(candidates, [&](const Relative& candidate) {
      // A folder with a live file of that name has its own generations.
      const std::string folder = folder_of(candidate.facts.path);
      const bool foreign = !own_folders.contains(folder) && file_at(folder + file_name_of(origin));
      return foreign || (live && live->identity == candidate.facts.identity) ||
             candidate.facts.size == 0 ||
             (candidate.facts.modified <= file.lineage.horizon &&
              candidate.facts.modified < file.facts().modified) ||
             copies_replacement(candidate.facts);
    });
    return candidates;
  }

  /// A copy is `shorter` than the offset if lines were written and read before the truncation.
  bool find_copy(Tracked& tracked, bool shorter) {
    TailedFile& file = tracked.file;
    if (shorter ? file.offset() == 0 : !file.has_sample()) return false;
    for (const Relative& candidate : candidates_for(tracked)) {
      const Duration earlier = file.facts().modified - candidate.facts.modified;
      if (shorter && (candidate.rotation_kind < RotationKind::possible || earlier > grace))
        continue;
      auto content = open(candidate.facts);
      if (content && (!content->readable() || content->read_at(0, 1) == std::string())) continue;
      const auto held = content ? file.held_by(*content) : Held::none;
      if (!held) view_.report(held.error());
      // What cannot be read must not pass for new, since it may be the copy.
      if (!held || !content) claimed_.insert(candidate.facts.identity);
      const bool fits =
          shorter ? held == Held::start || (held == Held::too_short_to_tell && earlier >= 0s)
                  : held == Held::all;
      if (fits) return move(tracked, std::move(content.value()), shorter);
    }
    return false;
  }

  /// It may have been added to an archive from before the pipe began.
  bool find_inside(Tracked& tracked) {
    const TailedFile& file = tracked.file;
    if (rotation_kind_in(file) >= RotationKind::possible || !file.has_sample()) return false;
    for (const Relative& candidate : candidates_for(tracked)) {
      const bool since = candidate.facts.modified >= file.facts().modified;
      auto content = since && candidate.rotation_kind == RotationKind::generation
                         ? open(candidate.facts)
                         : std::nullopt;
      if (!content || !content->readable() || !content->compressed()) continue;
      // A short start, such as a banner, may as well be found in a later generation.
      if (!file.is_distinct() && candidate.facts.identity.born_ns > file.facts().identity.born_ns &&
          from_nanoseconds(candidate.facts.identity.born_ns) > file.lineage.horizon)
        continue;
      if (const auto base = file.base_in(*content).value_or(std::nullopt))
        return move(tracked, std::move(*content), false, *base);
    }
    return false;
  }

  /// A deleted file's writer may add to it, so its compressed copy is only reserved for later.
  void claim_archive(Tracked& tracked) {
    const auto head = tracked.file.open().and_then(
        [](FileContent* content) { return content->read_at(0, FileContent::sample_bytes); });
    for (const Relative& candidate : candidates_for(tracked)) {
      auto content =
          candidate.rotation_kind < RotationKind::possible ? std::nullopt : open(candidate.facts);
      if (!content) continue;
      const auto its_head = content->read_at(0, FileContent::sample_bytes);
      if (head && its_head && (its_head->empty() || !head->starts_with(*its_head))) continue;
      claimed_.insert(candidate.facts.identity);
      tracked.archived = true;
      return;
    }
  }

  /// Whether it has left its origin in the way of an editor or a copier, and not of a rotation.
  [[nodiscard]] bool is_replaceable(const Tracked& tracked) const {
    const TailedFile& file = tracked.file;
    const bool stayed = tracked.is_live() || (tracked.place == Place::at_path &&
                                              file.facts().path == file.lineage.target);
    return !stayed && !tracked.archived &&
           !(file.rotated() && rotation_kind_in(file) >= RotationKind::possible) &&
           (file.is_distinct() ||
            (!file.dormant && tracker_.scanned_at_ < tracked.left_at + grace));
  }

  /// Goes on in a new file at the origin that begins with all of an old one, or waits for that.
  void find_replacement(const std::string& origin, Family& family) {
    const auto facts = file_at(origin);
    if (!facts || !is_unclaimed(*facts)) return;
    auto fresh = open(*facts);
    family.unsettled = !fresh && view_.problems() == 0;
    for (auto at = family.members.rbegin(); fresh && at != family.members.rend(); ++at) {
      Tracked& member = **at;
      if (!is_replaceable(member)) continue;
      const Held held = member.file.held_by(*fresh).value_or(Held::too_short_to_tell);
      FileContent* old =
          member.place == Place::missing ? nullptr : member.file.open().value_or(nullptr);
      const bool known = old == nullptr ? member.file.has_sample() : old->size() != uint64_t{0};
      const bool whole = held == Held::all && (old == nullptr || old->is_start_of(*fresh) == true);
      const bool part = held != Held::none && (old == nullptr || fresh->is_start_of(*old) == true);
      tracker_.record_use(member, false);
      if (known && whole) {
        family.unsettled = !move(member, std::move(*fresh), false);
        return;
      }
      const FileFacts& now = fresh->facts();
      const bool growing = now.size == 0 || std::chrono::abs(now_ - now.modified) < copier_pause;
      const bool unproven = held == Held::too_short_to_tell && now.size > 0;
      if (known && part && growing && now_ - member.left_at < (unproven ? grace : rotation_time))
        family.unsettled = true;
    }
  }

  /// The file that replaced it may have been rotated before it was seen.
  void find_rotated_replacement(Tracked& tracked) {
    for (const Relative& candidate : candidates_for(tracked)) {
      auto content =
          candidate.rotation_kind < RotationKind::possible ? std::nullopt : open(candidate.facts);
      FileContent* old = content ? tracked.file.open().value_or(nullptr) : nullptr;
      if (old == nullptr || old->size() == uint64_t{0} || old->is_start_of(*content) != true)
        continue;
      if (tracked.place == Place::at_path || content->size().value_or(0) > old->size().value_or(0))
        move(tracked, std::move(*content), false);
      break;
    }
    tracker_.record_use(tracked, false);
  }

  bool move(Tracked& tracked, FileContent content, bool shorter, uint64_t base = 0) {
    claimed_.insert(content.facts().identity);
    const auto moved = tracked.file.move_into(std::move(content), shorter, base, now_);
    if (!moved) view_.report(moved.error());
    if (moved) {
      tracked.place = Place::at_path;
      tracked.archived = tracked.file.dormant = false;
      if (!tracked.file.rotated())
        tracked.file.lineage.target = real_path(tracked.file.lineage.origin);
    }
    if (tracked.file.compressed()) tracked.file.close();
    tracker_.record_use(tracked, moved.has_value());
    return moved.has_value();
  }

  // Where a file has gone together with its generations.

  /// Generations that a pattern matched in their own right go along, if they are gone too.
  void move_family(const std::string& origin, const std::string& path) {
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

  /// A live file that matches in another folder is live there, and its generations are sought
  /// there.
  void follow_renamed_folders() {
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

  /// A move to another file system makes copies and deletes the originals. A new file takes the
  /// place of one with its name that is gone, if it or a generation beside it holds what that one
  /// did.
  void follow_copied_folders(const std::vector<FileFacts>& unclaimed) {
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
        for (auto [at, end] = by_hash.equal_range(checksum(head.substr(0, size))); at != end;
             ++at) {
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

  // What is new.

  /// Adopts the generations that were written and rotated away between two looks, and after them
  /// the file at the origin.
  void adopt_new(const std::string& origin, Family& family) {
    for (Tracked* member : std::vector(family.members)) {
      if (!member->file.lineage.target.empty()) continue;
      // 0.1.0 stored no target, and forgot the generations that it had read.
      member->file.lineage.target = real_path(origin);
      tracker_.record_use(*member, true);
      if (member->is_live() && member->file.offset() > 0) skip_generations(origin, family);
    }
    std::vector<FileFacts> missed;
    if (!family.members.empty())
      missed = targets_between(family.members.back()->file.lineage.target, real_path(origin));
    for (const Relative& relative : generations_of(origin, family))
      missed.push_back(relative.facts);
    std::erase_if(missed, [&](const FileFacts& facts) {
      const Verdict verdict =
          facts.modified <= family.horizon ? Verdict::known : classify(facts, origin);
      if (verdict == Verdict::unconfirmed) family.unsettled = true;
      return verdict != Verdict::fresh;
    });
    if (family.unsettled) return;
    for (const FileFacts& facts : missed) {
      if (is_unclaimed(facts)) adopt(facts, origin, family);
    }
    const auto match = matches_.find(origin);
    if (match != matches_.end() && is_unclaimed(match->second) && is_wanted(origin))
      adopt(match->second, origin, family);
  }

  std::vector<Relative> generations_of(const std::string& origin, const Family& family) {
    const std::string target = real_path(origin);
    std::set<std::string> folders{folder_of(origin), folder_of(target)};
    std::set<std::string> names{file_name_of(origin), file_name_of(target)};
    // A name like app-1.log may be another writer's, unless a generation has had one of that form.
    std::set<std::string> forms;
    for (const Tracked* member : family.members) {
      const TailedFile& file = member->file;
      if (file.dormant && file.lineage.target.empty()) continue;
      folders.insert(folder_of(file.lineage.target));
      names.insert(file_name_of(file.lineage.target));
      const RotationKind rotation_kind = rotation_kind_in(file);
      const std::string name = file_name_of(file.facts().path);
      if (rotation_kind <
          (is_dated(name, file_name_of(origin)) ? RotationKind::backup : RotationKind::possible))
        continue;
      forms.insert(form_of(name));
      const std::string folder = folder_of(file.facts().path);
      if (!folders.contains(folder) && !file_at(folder + file_name_of(origin)))
        folders.insert(folder);
    }
    folders.erase("");
    const auto live = file_at(origin);
    std::vector<Relative> generations = free_relatives(folders, names, false);
    std::erase_if(generations, [&](const Relative& one) {
      return (one.rotation_kind < RotationKind::generation &&
              !forms.contains(form_of(file_name_of(one.facts.path)))) ||
             !is_wanted(one.facts.path) || (live && live->identity == one.facts.identity);
    });
    return generations;
  }

  /// The dated files that a link has pointed to between two that it was seen to, oldest first.
  std::vector<FileFacts> targets_between(const std::string& first, const std::string& last) {
    const auto pattern = pattern_between(first, last);
    if (!pattern) return {};
    std::vector<FileFacts> targets = view_.match(*pattern + "{,.gz,.zst}").files;
    std::erase_if(targets, [&](const FileFacts& facts) {
      const std::string path(uncompressed_name(facts.path));
      return path <= first || path >= last || !is_unclaimed(facts) || !is_wanted(facts.path) ||
             (path != facts.path && file_at(path));
    });
    std::ranges::sort(targets, {}, &FileFacts::path);
    return targets;
  }

  /// The generations that are there when a pipe begins are not read, whatever becomes of them.
  void skip_generations(const std::string& origin, Family& family) {
    for (const Relative& relative : generations_of(origin, family)) {
      const FileFacts& facts = relative.facts;
      auto content = uncompressed_name(facts.path) == facts.path ? open(facts) : std::nullopt;
      if (content && is_copy(*content, origin)) continue;
      family.horizon = std::max(family.horizon, facts.modified);
      if (!content || content->compressed() || matches_.contains(facts.path)) continue;
      Tracked* old = adopt(facts, origin, family);
      if (old == nullptr) continue;
      old->file.lineage.skipped = true;
      if (const auto moved = old->file.move_to(facts.size); !moved) view_.report(moved.error());
      old->file.close();
      tracker_.record_use(*old, true);
    }
    for (Tracked* member : family.members) member->file.lineage.horizon = family.horizon;
  }

  /// Whether all of it is at the origin too, as before a truncation, or in another generation.
  bool is_copy(FileContent& content, const std::string& origin) {
    const FileFacts& facts = content.facts();
    const auto lies_in = [&](const FileFacts& other) {
      auto whole = FileContent::open(other);
      const auto same = whole.and_then([&](FileContent& it) { return content.is_start_of(it); });
      if (!same && same.error().code != Code::not_found) view_.report(same.error());
      return same != false;
    };
    // A generation that is older than the file at the origin was renamed, however alike they begin.
    const auto live = file_at(origin);
    const bool renamed =
        live && facts.identity.born_ns < live->identity.born_ns &&
        rotation_kind_of(file_name_of(facts.path), file_name_of(origin)) != RotationKind::backup;
    if (live && !renamed && lies_in(*live)) return true;
    const auto family = tracker_.families_.find(origin);
    return facts.size >= FileContent::sample_bytes && family != tracker_.families_.end() &&
           std::ranges::any_of(family->second.members, [&](const Tracked* member) {
             return member->place == Place::at_path && member->file.rotated() &&
                    !member->file.compressed() && lies_in(member->file.facts());
           });
  }

  Verdict classify(const FileFacts& facts, const std::string& origin) {
    if (facts.size == 0) return Verdict::known;
    const size_t problems = view_.problems();
    auto content = open(facts);
    if (!content) return view_.problems() > problems ? Verdict::known : Verdict::unconfirmed;
    if (!content->readable() || is_copy(*content, origin)) return Verdict::known;
    tracker_.unconfirmed_.insert(facts.identity);
    return unconfirmed_before_.contains(facts.identity) ? Verdict::fresh : Verdict::unconfirmed;
  }

  void start_family(const FileFacts& facts) {
    auto& families = tracker_.families_;
    for (const Original& original : originals_of(file_name_of(facts.path))) {
      const std::string origin = folder_of(facts.path) + original.name;
      const auto family = families.find(origin);
      const bool known = family != families.end();
      if (!known && !matches_.contains(origin)) continue;
      // An editor's backup, which is there before the file that it saves.
      if (facts.path == origin + '~') return;
      // job-1.log may well say the same as job.log, but only for a moment be its copy.
      const bool suspect = facts.path.starts_with(origin) || now_ - facts.modified < grace;
      const Verdict verdict = suspect ? classify(facts, origin) : Verdict::fresh;
      if (verdict == Verdict::known ||
          (known && (verdict != Verdict::fresh || family->second.unsettled)))
        return;
    }
    Family& family = families[facts.path];
    // The file system's clock is coarser than the node's.
    family.horizon =
        (has_new_patterns_ ? std::min(now_, facts.modified) : tracker_.began_at_) - 10ms;
    if (has_new_patterns_) skip_generations(facts.path, family);
    adopt_new(facts.path, family);
  }

  Tracked* adopt(const FileFacts& facts, const std::string& origin, const Family& family) {
    TextEncoding encoding = TextEncoding::unknown;
    std::string target = real_path(origin);
    for (const Tracked* member : family.members) {
      if (member->file.encoding() != TextEncoding::unknown) encoding = member->file.encoding();
    }
    const auto serial = static_cast<uint64_t>(to_nanoseconds(now_)) + tracker_.next_number_;
    TailedFile file(facts, {origin, std::move(target), family.horizon, serial}, encoding);
    const auto refreshed = file.refresh(facts, now_);
    if (!refreshed && refreshed.error().code != Code::not_found) view_.report(refreshed.error());
    if (refreshed != true || (file.compressed() && !file.rotated())) return nullptr;
    if (file.compressed()) file.close();
    claimed_.insert(facts.identity);
    Tracked& tracked = tracker_.add(std::move(file));
    tracker_.record_use(tracked, true);
    return &tracked;
  }

  FileTracker& tracker_;
  Timestamp now_;
  FolderView view_;
  bool has_new_patterns_ = false;
  std::unordered_map<std::string, FileFacts> matches_;
  std::set<std::string> outputs_;
  std::set<FileIdentity> claimed_;
  std::set<FileIdentity> unconfirmed_before_;
  std::string loss_;
};

ScanOutcome scan_files(FileTracker& tracker, Timestamp now) { return FileScan(tracker, now).run(); }

}  // namespace weir
