#include "actors/plugins/fetchers/tailing/folder_view.hpp"

#include <dirent.h>
#include <fnmatch.h>

#include <cerrno>
#include <filesystem>
#include <memory>

#include "messages/base/text.hpp"

namespace weir {
namespace {

constexpr Duration effort_of_a_file = 4us;
constexpr Duration effort_of_a_name = 1us;

/// The patterns that `{a,b}` stands for.
std::vector<std::string> without_braces(const std::string& pattern) {
  const size_t close = pattern.find('}');
  const size_t open = pattern.rfind('{', close);
  if (close == std::string::npos || open == std::string::npos ||
      (open > 0 && pattern[open - 1] == '\\'))
    return {pattern};
  std::vector<std::string> all;
  for (const std::string& choice : split(pattern.substr(open + 1, close - open - 1), ',')) {
    for (std::string& each :
         without_braces(std::string(pattern).replace(open, close - open + 1, choice)))
      all.push_back(std::move(each));
  }
  return all;
}

}  // namespace

std::optional<FileFacts> FolderView::look_at(const std::string& path) {
  effort_ += effort_of_a_file;
  auto facts = examine(path);
  if (!facts && facts.error().code != Code::not_found) report(facts.error());
  return facts ? std::optional(std::move(*facts)) : std::nullopt;
}

std::optional<FileFacts> FolderView::file_at(const std::string& path) {
  auto facts = look_at(path);
  return facts && facts->regular ? std::move(facts) : std::nullopt;
}

std::vector<FolderView::Entry> FolderView::list(const std::string& folder, bool needed) {
  std::vector<Entry> entries;
  const std::unique_ptr<DIR, int (*)(DIR*)> stream(::opendir(folder.c_str()), ::closedir);
  while (stream) {
    errno = 0;
    const dirent* entry = ::readdir(stream.get());
    if (entry == nullptr) break;
    const std::string name = entry->d_name;
    if (name == "." || name == "..") continue;
    std::error_code ignored;
    entries.push_back({name, entry->d_ino,
                       entry->d_type == DT_DIR || (entry->d_type == DT_UNKNOWN &&
                                                   is_directory(std::filesystem::symlink_status(
                                                       folder + name, ignored)))});
  }
  if (needed && errno != 0 && errno != ENOENT && errno != ENOTDIR)
    report(os_error("cannot list " + folder));
  effort_ += effort_of_a_file + effort_of_a_name * entries.size();
  return entries;
}

void FolderView::walk(const std::string& folder, std::string_view pattern, Matches& matches) {
  const size_t slash = pattern.find('/');
  const std::string part(pattern.substr(0, slash));
  const auto enter = [&](const std::string& name) {
    if (slash != std::string_view::npos)
      return walk(folder + name + '/', pattern.substr(slash + 1), matches);
    auto facts = look_at(folder + name);
    if (facts && !facts->regular)
      (facts->directory ? matches.directory : matches.special) = facts->path;
    if (facts && facts->regular) matches.files.push_back(std::move(*facts));
  };
  if (part.find_first_of("*?[\\") == std::string::npos) return enter(part);
  const bool any_depth = part.starts_with("**");
  const bool only_depth = part == "**" && slash != std::string_view::npos;
  if (only_depth) walk(folder, pattern.substr(slash + 1), matches);
  for (const Entry& entry : list(folder, true)) {
    if (any_depth && entry.directory && entry.name[0] != '.')
      walk(folder + entry.name + '/', pattern, matches);
    // A name may only look like a pattern.
    if (!only_depth &&
        (entry.name == part || ::fnmatch(part.c_str(), entry.name.c_str(), FNM_PERIOD) == 0))
      enter(entry.name);
  }
}

FolderView::Matches FolderView::match(const std::string& pattern) {
  Matches matches;
  for (const std::string& each : without_braces(pattern)) walk("/", each.substr(1), matches);
  if (matches.files.empty() && pattern.find('{') != std::string::npos)
    walk("/", pattern.substr(1), matches);
  if (pattern.find("**") != std::string::npos) matches.directory.clear();
  return matches;
}

const FolderView::Index& FolderView::index_of(const std::string& folder, bool below) {
  const auto [known, fresh] = indices_.try_emplace({folder, below});
  Index& index = known->second;
  if (!fresh) return index;
  const auto add = [&](const std::string& path, const Entry& entry) {
    effort_ += effort_of_a_name;
    index.by_inode.emplace(entry.inode, path);
    for (Original& original : originals_of(entry.name))
      index.by_original.emplace(std::move(original.name), std::pair{path, original.rotation_kind});
  };
  for (const Entry& entry : list(folder, true)) {
    if (!below) add(folder + entry.name, entry);
    if (!below || !entry.directory) continue;
    const std::string inner = folder + entry.name + '/';
    for (const Entry& lower : list(inner, false)) add(inner + lower.name, lower);
  }
  return index;
}

std::vector<FolderView::Relative> FolderView::relatives(const std::string& folder,
                                                        const std::string& name, bool below) {
  std::vector<Relative> found;
  for (auto [at, end] = index_of(folder, below).by_original.equal_range(name); at != end; ++at) {
    if (auto facts = file_at(at->second.first))
      found.push_back({std::move(*facts), at->second.second});
  }
  return found;
}

std::optional<FileFacts> FolderView::find(const FileIdentity& identity, const std::string& folder,
                                          bool below) {
  for (auto [at, end] = index_of(folder, below).by_inode.equal_range(identity.inode); at != end;
       ++at) {
    if (auto facts = file_at(at->second); facts && facts->identity.is_still(identity)) return facts;
  }
  return std::nullopt;
}

}  // namespace weir
