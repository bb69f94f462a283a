#pragma once

#include <yaml-cpp/yaml.h>

#include <map>
#include <set>

#include "config/substitute.hpp"

namespace weir::satellite {

/// What has been read of a config so far.
struct ReadState {
  const Variables& variables;
  std::set<std::string> taken;  ///< Paths.
  std::set<std::string> fixed_variables;
};

/// A part of Satellite's config. What is read from it counts as carried over.
class Block {
 public:
  Block(const YAML::Node& node, std::string path, ReadState& state)
      : node_(node), path_(std::move(path)), state_(state) {}

  explicit operator bool() const { return node_.IsDefined() && !node_.IsNull(); }
  [[nodiscard]] const std::string& path() const { return path_; }

  Block operator[](const std::string& key) const;
  [[nodiscard]] std::vector<Block> items() const;

  /// With its variable filled in.
  [[nodiscard]] std::string text(const std::string& fallback = "") const;
  /// With its variable in Weir's notation.
  [[nodiscard]] std::string live_text() const;
  /// Without counting it as carried over.
  [[nodiscard]] std::string peek() const;
  void take() const { state_.taken.insert(path_); }

  /// The paths of the values in it that have not been read, and are not empty.
  void list_unread(std::vector<std::string>& paths) const;

 private:
  struct Placeholder {
    std::string name;  ///< Empty if the value is no variable.
    std::string fallback;
  };

  [[nodiscard]] Placeholder placeholder() const;

  YAML::Node node_;
  std::string path_;
  ReadState& state_;
};

}  // namespace weir::satellite
