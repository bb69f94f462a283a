#pragma once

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

}  // namespace weir
