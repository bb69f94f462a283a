// The part of FileScan that finds content which has left its file.

#include <fmt/core.h>

#include <algorithm>
#include <iterator>

#include "actors/plugins/fetchers/tailing/file_scan.hpp"
#include "messages/base/log.hpp"

namespace weir {
namespace {

using Held = TailedFile::Held;

/// A file that has not grown for this long is no longer being copied into.
constexpr Duration copier_pause = 1s;

/// logrotate's `olddir` is mostly a folder below. A search there is not worth many repeats.
bool looks_below(const FileTracker::Tracked& tracked) { return tracked.searches < 2; }

}  // namespace

void FileScan::note_loss(const Tracked& tracked) {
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
std::set<std::string> FileScan::folders_near(const TailedFile& file) const {
  std::set<std::string> folders{folder_of(file.lineage.origin), folder_of(file.facts().path),
                                folder_of(file.lineage.target)};
  if (!file.rotated()) {
    for (const Tracked* member : tracker_.families_.at(file.lineage.origin).members)
      folders.insert(folder_of(member->file.facts().path));
  }
  folders.erase("");
  return folders;
}

void FileScan::find_by_inode(const std::vector<FileFacts>& unclaimed) {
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
void FileScan::find_appended(Family& family) {
  if (family.members.size() < 2) return;
  for (Tracked* old : std::vector(family.members)) {
    old->awaits_truncation = false;
    TailedFile& file = old->file;
    const bool grown = file.lineage.skipped ? file.facts().size > file.offset() : !file.finished();
    if (old->place != Place::at_path || !file.rotated() || !grown) continue;
    const auto live = std::find_if(
        family.members.rbegin(), family.members.rend(),
        [](const Tracked* one) { return rotation_kind_in(one->file) < RotationKind::possible; });
    if (live == family.members.rend() || *live == old || !(*live)->file.has_sample()) continue;
    const Held held =
        file.open()
            .and_then([&](FileContent* all) { return (*live)->file.held_by(*all, file.offset()); })
            .value_or(Held::too_short_to_tell);
    tracker_.record_use(*old, false);
    auto content =
        (*live)->place != Place::at_path && held >= Held::start ? open(file.facts()) : std::nullopt;
    if (content && move(**live, std::move(*content), held == Held::start, file.offset())) {
      tracker_.forget(*old);
    } else if ((*live)->file.offset() > 0 ? held != Held::none
                                          : held == Held::all && file.offset() > 0) {
      old->awaits_truncation = std::chrono::abs(now_ - file.facts().modified) <
                               (held == Held::too_short_to_tell ? copier_pause : rotation_time);
    }
  }
}

void FileScan::find_by_content(const std::string& origin, Family& family) {
  const auto is_sought = [](const Tracked* member) {
    return member->place == Place::missing && (!member->file.dormant || member->file.is_distinct());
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
std::vector<FileScan::Relative> FileScan::candidates_for(const Tracked& tracked) {
  const TailedFile& file = tracked.file;
  const std::string& origin = file.lineage.origin;
  std::set<std::string> names{file_name_of(origin), file_name_of(file.lineage.target),
                              file_name_of(file.facts().path)};
  // A pattern may have matched it as app.log.1, and it goes on to app.log.2.gz.
  for (const Original& original : originals_of(file_name_of(origin))) {
    if (tracker_.families_.contains(folder_of(origin) + original.name)) names.insert(original.name);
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
bool FileScan::find_copy(Tracked& tracked, bool shorter) {
  TailedFile& file = tracked.file;
  if (shorter ? file.offset() == 0 : !file.has_sample()) return false;
  for (const Relative& candidate : candidates_for(tracked)) {
    const Duration earlier = file.facts().modified - candidate.facts.modified;
    if (shorter && (candidate.rotation_kind < RotationKind::possible || earlier > grace)) continue;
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
bool FileScan::find_inside(Tracked& tracked) {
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
void FileScan::claim_archive(Tracked& tracked) {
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
bool FileScan::is_replaceable(const Tracked& tracked) const {
  const TailedFile& file = tracked.file;
  const bool stayed = tracked.is_live() ||
                      (tracked.place == Place::at_path && file.facts().path == file.lineage.target);
  return !stayed && !tracked.archived &&
         !(file.rotated() && rotation_kind_in(file) >= RotationKind::possible) &&
         (file.is_distinct() || (!file.dormant && tracker_.scanned_at_ < tracked.left_at + grace));
}

/// Goes on in a new file at the origin that begins with all of an old one, or waits for that.
void FileScan::find_replacement(const std::string& origin, Family& family) {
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
void FileScan::find_rotated_replacement(Tracked& tracked) {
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

bool FileScan::move(Tracked& tracked, FileContent content, bool shorter, uint64_t base) {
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

}  // namespace weir
