#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include "actors/plugins/fetchers/tailing/file_facts.hpp"
#include "actors/plugins/fetchers/tailing/rotated_names.hpp"

namespace weir {

/// One look at the file system, in which a folder is indexed once however many files ask about it.
/// Folders are named with a slash at their end.
class FolderView {
 public:
  struct Matches {
    std::vector<FileFacts> files;  ///< The regular ones.
    std::string special;           ///< A pipe, socket or device that it matches, if any.
    std::string directory;         ///< One that a pattern without `**` matches, if any.
  };

  struct Relative {
    FileFacts facts;
    RotationKind rotation_kind = RotationKind::none;
  };

  /// `pattern` is absolute, and as in bash with `globstar`.
  Matches match(const std::string& pattern);

  /// The files whose names may have been made from `name`, in `folder` or else one level `below`.
  std::vector<Relative> relatives(const std::string& folder, const std::string& name, bool below);
  std::optional<FileFacts> find(const FileIdentity& identity, const std::string& folder,
                                bool below);

  /// Nothing if there is no regular file, or if that cannot be told, which is a problem.
  std::optional<FileFacts> file_at(const std::string& path);

  void report(const Error& error) {
    problem_ = error;
    ++problems_;
  }
  [[nodiscard]] size_t problems() const { return problems_; }
  [[nodiscard]] const std::optional<Error>& problem() const { return problem_; }

  /// About how long the look has taken.
  [[nodiscard]] Duration effort() const { return effort_; }

 private:
  struct Entry {
    std::string name;
    uint64_t inode = 0;
    bool directory = false;  ///< And not a link to one.
  };

  struct Index {
    std::unordered_multimap<std::string, std::pair<std::string, RotationKind>> by_original;
    std::unordered_multimap<uint64_t, std::string> by_inode;
  };

  std::optional<FileFacts> look_at(const std::string& path);
  std::vector<Entry> list(const std::string& folder, bool needed);
  void walk(const std::string& folder, std::string_view pattern, Matches& matches);
  const Index& index_of(const std::string& folder, bool below);

  std::map<std::pair<std::string, bool>, Index> indices_;
  std::optional<Error> problem_;
  size_t problems_ = 0;
  Duration effort_{};
};

}  // namespace weir
