#include "config/import/foreign_config.hpp"

#include <fmt/core.h>

#include <filesystem>
#include <map>

#include "config/reader.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir::importing {
namespace {

bool is_of_bounded_size(const YAML::Node& node, size_t depth, size_t& count) {
  if (depth > 50 || ++count > 1'000'000) return false;
  return std::all_of(node.begin(), node.end(), [&](const auto& part) {
    return is_of_bounded_size(node.IsMap() ? part.second : YAML::Node(part), depth + 1, count);
  });
}

/// A note for each alternative. What several items of a list have is named once.
void note_unread(const Block& root, std::span<const Alternative> alternatives) {
  std::vector<std::string> paths;
  root.list_unread(paths);
  std::map<std::string_view, std::vector<std::string>> by_alternative;
  std::set<std::string> seen;
  for (std::string& path : paths) {
    if (path.starts_with("pipes[")) path.erase(6, path.find(']') - 6);
    const auto found = std::ranges::find_if(
        alternatives, [&](const auto& one) { return fits(one.first, to_lower(path)); });
    if (seen.insert(path).second)
      by_alternative[found == alternatives.end() ? "Weir has no such setting" : found->second]
          .push_back(printable(path));
  }
  for (const auto& [instead, named] : by_alternative)
    root.note(fmt::format("not carried over: {} ({})", join(named, ", "), instead));
}

}  // namespace

Block Block::member(const std::string& key, const YAML::Node& node) const {
  return {node, path_.empty() ? key : path_ + '.' + key, reading_};
}

Block Block::operator[](const std::string& key) const {
  if (!*this || !node_.IsMap()) return member(key, YAML::Node());
  if (node_[key].IsDefined()) return member(key, node_[key]);
  for (const auto& one : node_) {
    if (to_lower(one.first.Scalar()) == to_lower(key))
      return member(one.first.Scalar(), one.second);
  }
  return member(key, YAML::Node());
}

std::vector<Block> Block::items() const {
  std::vector<Block> all;
  if (*this && !node_.IsSequence()) all.push_back(*this);
  for (size_t i = 0; *this && node_.IsSequence() && i < node_.size(); ++i)
    all.emplace_back(node_[i], fmt::format("{}[{}]", path_, i), reading_);
  return all;
}

std::vector<std::string> Block::keys() const {
  std::vector<std::string> all;
  if (!*this || !node_.IsMap()) return all;
  for (const auto& one : node_) all.push_back(one.first.Scalar());
  return all;
}

std::string Block::text(const std::string& fallback) const {
  if (*this && node_.IsScalar()) take();
  if (const std::string name = placeholder().first; !name.empty())
    reading_.fixed_variables.insert(name);
  return peek().empty() ? fallback : peek();
}

std::string Block::live_text() const {
  const auto [name, fallback] = placeholder();
  if (name.empty() || name.find('-') != std::string::npos) return text();
  take();
  return fmt::format("${{{}:-{}}}", name, fallback);
}

std::string Block::peek() const {
  const auto [name, fallback] = placeholder();
  const std::string set = name.empty() ? "" : reading_.variables(name).value_or("");
  return set.empty() ? fallback : set;
}

bool Block::flag() const { return contains(std::array{"on", "yes", "true"}, to_lower(text())); }

std::string Block::file_path() const {
  std::error_code ignored;
  return (std::filesystem::absolute(reading_.file, ignored).parent_path() / text())
      .lexically_normal();
}

YAML::Node Block::copy() const {
  take();
  YAML::Node made(!*this ? YAML::NodeType::Null : node_.Type());
  for (const std::string& key : keys()) made[key] = (*this)[key].copy();
  for (const Block& item : made.IsSequence() ? items() : std::vector<Block>()) {
    made.push_back(item.copy());
    if (item.keys().empty()) made.SetStyle(YAML::EmitterStyle::Flow);
  }
  if (!made.IsScalar()) return made;
  return YAML::Node(replaced(peek(), "${", "$${"));
}

void Block::note(const std::string& note) const {
  if (!contains(reading_.notes, note)) reading_.notes.push_back(note);
}

void Block::leave_out(const std::string& reason) const {
  take();
  note(fmt::format("{} is left out: {}", printable(path_), reason));
}

void Block::list_unread(std::vector<std::string>& paths) const {
  if (!*this || reading_.taken.contains(path_)) return;
  if (node_.IsScalar() && !peek().empty()) paths.push_back(path_);
  for (const Block& item : node_.IsSequence() ? items() : std::vector<Block>())
    item.list_unread(paths);
  if (!node_.IsMap()) return;
  for (const auto& one : node_) member(one.first.Scalar(), one.second).list_unread(paths);
}

std::pair<std::string, std::string> Block::placeholder() const {
  const std::string written = *this && node_.IsScalar() ? node_.Scalar() : "";
  const size_t colon = written.find(':');
  if (!reading_.variables || !fits("${*:*}", written)) return {"", written};
  std::string fallback = written.substr(colon + 1, written.size() - colon - 2);
  if (fallback.size() > 1 && fallback.starts_with('"') && fallback.ends_with('"'))
    fallback = fallback.substr(1, fallback.size() - 2);
  return {written.substr(2, colon - 2), fallback};
}

Result<YAML::Node> load_foreign_yaml(std::string_view text, const std::string& file) {
  Problems problems(file);
  const auto document = load_yaml(text, problems);
  WEIR_TRY(problems.result());
  if (size_t count = 0; !is_of_bounded_size(document.value(), 0, count))
    return fail(Code::invalid, "{}: it is too large, or an alias makes a part contain itself",
                file);
  return *document;
}

Result<Imported> convert(const YAML::Node& document, Reading reading,
                         std::span<const Alternative> alternatives,
                         const std::function<Result<YAML::Node>(const Block&)>& translate) {
  try {
    const Block root(document, "", reading);
    const Result<YAML::Node> config = translate(root);
    if (!config) return fail(config.error().within(reading.file));
    note_unread(root, alternatives);
    if (const auto& fixed = reading.fixed_variables; !fixed.empty())
      root.note("filled in with their present values: " + join({fixed.begin(), fixed.end()}, ", "));
    return Imported{YAML::Dump(*config) + '\n', std::move(reading.notes)};
  } catch (const YAML::Exception& error) {
    return fail(Code::invalid, "{}:{}: invalid YAML: {}", reading.file, error.mark.line + 1,
                error.msg);
  }
}

YAML::Node list_of(const std::string& commas) {
  YAML::Node list(YAML::NodeType::Sequence);
  list.SetStyle(YAML::EmitterStyle::Flow);
  for (const std::string& item : split(commas, ',')) list.push_back(std::string(trim(item)));
  return list;
}

YAML::Node plugin_of(const std::string& type) {
  YAML::Node plugin;
  plugin["type"] = type;
  return plugin;
}

std::string fresh_name(std::string wanted, const YAML::Node& taken) {
  wanted.resize(std::min<size_t>(wanted.size(), 50));
  std::ranges::replace_if(
      wanted, [](char c) { return !is_alphanumeric(c) && c != '_'; }, '-');
  if (wanted.empty() || !is_alphanumeric(wanted[0])) wanted.insert(0, "p");
  std::string name = wanted;
  for (size_t number = taken.size() + 1; taken[name]; ++number)
    name = fmt::format("{}-{}", wanted, number);
  return name;
}

std::string basic_authorization(const std::string& user, const std::string& password) {
  return "Basic " + to_base64(user + ':' + password);
}

}  // namespace weir::importing
