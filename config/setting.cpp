#include "config/setting.hpp"

#include <yaml-cpp/yaml.h>

#include "messages/base/bytes.hpp"

namespace weir {
namespace {

void emit(YAML::Emitter& out, const Setting& setting) {
  if (setting.shape == Setting::Shape::scalar) {
    if (setting.quoted) out << YAML::DoubleQuoted;
    out << setting.shown;
    return;
  }
  const bool map = setting.shape == Setting::Shape::map;
  if (setting.items.empty() || (!map && setting.items[0].shape == Setting::Shape::scalar)) {
    out << YAML::Flow;
  }
  out << (map ? YAML::BeginMap : YAML::BeginSeq);
  for (const Setting& item : setting.items) {
    if (map) out << YAML::Key << item.key << YAML::Value;
    emit(out, item);
  }
  out << (map ? YAML::EndMap : YAML::EndSeq);
}

}  // namespace

const Setting& Setting::operator[](std::string_view name) const {
  static const Setting absent;
  for (const Setting& item : items) {
    if (item.key == name) return item;
  }
  return absent;
}

std::string Setting::fingerprint() const {
  std::string print;
  put_sized(print, key);
  // Quotes matter only where they keep a text from being read as a number or a flag.
  put_sized(print, number != 0 ? std::to_string(number) : text + (quoted ? "\"" : ""));
  for (const Setting& item : items) put_sized(print, item.fingerprint());
  return print;
}

std::string Setting::to_yaml() const {
  YAML::Emitter out;
  emit(out, *this);
  return std::string(out.c_str()) + '\n';
}

}  // namespace weir
