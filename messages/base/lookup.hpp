#pragma once

#include <functional>

#include "messages/base/result.hpp"
#include "messages/base/text.hpp"

namespace weir {

template <class Map>
std::vector<std::string> keys_of(const Map& map) {
  std::vector<std::string> keys;
  keys.reserve(map.size());
  for (const auto& entry : map) keys.push_back(entry.first);
  return keys;
}

template <class Map>
std::vector<typename Map::mapped_type> values_of(const Map& map) {
  std::vector<typename Map::mapped_type> values;
  values.reserve(map.size());
  for (const auto& entry : map) values.push_back(entry.second);
  return values;
}

/// The error for a name that is none of the `known` ones.
inline Error no_such(const std::string& noun, std::string_view name,
                     const std::vector<std::string>& known) {
  return {Code::not_found, "there is no " + noun + ' ' + quote(name) + "; " + suggest(name, known)};
}

/// What `project` makes of each item.
template <class Items, class Projection>
auto map_each(const Items& items, Projection project) {
  std::vector<std::decay_t<decltype(std::invoke(project, *items.begin()))>> all;
  all.reserve(items.size());
  for (const auto& item : items) all.push_back(std::invoke(project, item));
  return all;
}

}  // namespace weir
