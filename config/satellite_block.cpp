#include "config/satellite_block.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"

namespace weir::satellite {

Block Block::operator[](const std::string& key) const {
  const auto path_to = [&](const std::string& name) {
    return path_.empty() ? name : path_ + '.' + name;
  };
  if (!*this || !node_.IsMap()) return {YAML::Node(), path_to(key), state_};
  if (node_[key].IsDefined()) return {node_[key], path_to(key), state_};
  // Satellite ignores case, and its own examples spell some keys in two ways.
  for (const auto& member : node_) {
    if (to_lower(member.first.Scalar()) == to_lower(key))
      return {member.second, path_to(member.first.Scalar()), state_};
  }
  return {YAML::Node(), path_to(key), state_};
}

std::vector<Block> Block::items() const {
  std::vector<Block> all;
  for (size_t i = 0; *this && node_.IsSequence() && i < node_.size(); ++i)
    all.emplace_back(node_[i], fmt::format("{}[{}]", path_, i), state_);
  return all;
}

Block::Placeholder Block::placeholder() const {
  const std::string written = *this && node_.IsScalar() ? node_.Scalar() : "";
  const size_t colon = written.find(':');
  if (!written.starts_with("${") || !written.ends_with('}') || colon == std::string::npos)
    return {"", written};
  std::string fallback = written.substr(colon + 1, written.size() - colon - 2);
  if (fallback.size() > 1 && fallback.starts_with('"') && fallback.ends_with('"'))
    fallback = fallback.substr(1, fallback.size() - 2);
  return {written.substr(2, colon - 2), fallback};
}

std::string Block::peek() const {
  const auto [name, fallback] = placeholder();
  const std::string set = name.empty() ? "" : state_.variables(name).value_or("");
  return set.empty() ? fallback : set;
}

std::string Block::text(const std::string& fallback) const {
  take();
  if (const std::string name = placeholder().name; !name.empty())
    state_.fixed_variables.insert(name);
  return peek().empty() ? fallback : peek();
}

std::string Block::live_text() const {
  const auto [name, fallback] = placeholder();
  if (name.empty() || name.find('-') != std::string::npos) return text();
  take();
  return fmt::format("${{{}:-{}}}", name, fallback);
}

void Block::list_unread(std::vector<std::string>& paths) const {
  // An alias can make a part contain itself.
  constexpr size_t longest_path = 200;
  constexpr size_t most_paths = 10'000;
  if (!*this || state_.taken.contains(path_) || path_.size() > longest_path ||
      paths.size() > most_paths)
    return;
  if (node_.IsScalar() && !peek().empty()) paths.push_back(path_);
  for (const Block& item : items()) item.list_unread(paths);
  if (!node_.IsMap()) return;
  for (const auto& member : node_) (*this)[member.first.Scalar()].list_unread(paths);
}

}  // namespace weir::satellite
