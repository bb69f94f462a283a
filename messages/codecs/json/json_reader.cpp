#include "messages/codecs/json/json_reader.hpp"

#include <array>
#include <unordered_set>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json_scanner.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir {
namespace {

Result<std::string> decoded(std::string_view base64) {
  if (auto bytes = from_base64(base64)) return std::move(*bytes);
  return fail(Code::invalid, "its base64 is malformed");
}

/// A list or an object stays JSON text.
void read_attributes(JsonScanner& json, AttributeList& attributes) {
  std::string storage;
  std::unordered_set<uint64_t> seen;
  json.members([&](std::string_view name) {
    if (const auto value = json.value(storage))
      seen.insert(checksum(name)).second ? attributes.add(name, *value)
                                         : attributes.set(name, *value);
  });
}

void flatten(JsonScanner& json, std::string& prefix, const JsonVisitor& visit) {
  // Longer names would let a small text make a huge event.
  constexpr size_t longest_prefix = 256;
  const size_t length = prefix.size();
  std::string storage;
  json.members([&](std::string_view key) {
    if (json.peek() == '{' && length + key.size() <= longest_prefix) {
      flatten(json, prefix.append(key) += '.', visit);
    } else if (const auto value = json.value(storage); value && json.ok()) {
      visit(length == 0 ? key : prefix.append(key), *value);
    }
    if (prefix.size() > length) prefix.resize(length);
  });
}

/// Returns the key of the path that is missing, if any.
std::string_view find_texts(JsonScanner& json, std::string_view path,
                            std::vector<std::string>& texts) {
  std::string_view missing;
  std::string storage;
  const std::string_view wanted = path.substr(0, path.find('/'));
  const char first = json.peek();
  if (first == '[') {
    json.items([&] { missing = std::max(missing, find_texts(json, path, texts)); });
    return missing;
  }
  missing = wanted;
  if (first == '"' && path.empty()) {
    texts.emplace_back(json.text(storage));
  } else if (first != '{' || path.empty()) {
    json.skip();
  } else {
    json.members([&](std::string_view key) {
      if (key != wanted) return json.skip();
      missing = find_texts(json, path.substr(std::min(path.size(), key.size() + 1)), texts);
    });
  }
  return missing;
}

}  // namespace

Result<> check_json(std::string_view json) {
  JsonScanner scanner(json);
  scanner.skip();
  return scanner.finish();
}

Result<> for_each_json_item(std::string_view json, const JsonItemVisitor& visit) {
  WEIR_TRY(check_json(json));
  JsonScanner scanner(json);
  std::string storage;
  if (scanner.peek() != '[') return visit(scanner.compact(storage));
  Result<> outcome;
  scanner.items([&] {
    if (outcome = visit(scanner.compact(storage)); !outcome) scanner.stop("");
  });
  return outcome;
}

Result<std::vector<std::string>> json_items(std::string_view json) {
  std::vector<std::string> items;
  WEIR_TRY(for_each_json_item(json, [&](std::string_view item) {
    items.emplace_back(item);
    return Result<>();
  }));
  return items;
}

Result<> flatten_json(std::string_view json, const JsonVisitor& visit) {
  JsonScanner scanner(json);
  if (scanner.peek() != '{') return fail(Code::invalid, "it is not a JSON object");
  std::string prefix;
  flatten(scanner, prefix, visit);
  return scanner.finish();
}

Result<> read_json_event(std::string_view json, PayloadBuilder& events) {
  constexpr auto keys =
      std::to_array<std::string_view>({"time", "kind", "body", "body_base64", "attributes_base64"});
  std::array<std::optional<std::string_view>, keys.size()> texts;
  std::array<std::string, keys.size()> storage;
  AttributeList attributes;
  JsonScanner scanner(json);
  scanner.members([&](std::string_view key) {
    if (key == "attributes" && scanner.peek() == '{') return read_attributes(scanner, attributes);
    const auto index = static_cast<size_t>(std::ranges::find(keys, key) - keys.begin());
    if (index == keys.size() || scanner.peek() != '"') return scanner.skip();
    texts.at(index) = scanner.text(storage.at(index));
  });
  WEIR_TRY(scanner.finish());
  const auto& [time_text, kind_text, body, body_base64, attributes_base64] = texts;
  const auto kind = event_kind_named(kind_text.value_or(""));
  const auto time = parse_timestamp(time_text.value_or(""));
  if (!body || !kind || !time) return fail(Code::invalid, "it lacks a body, a kind or a time");
  if (attributes_base64) {
    WEIR_LET(encoded, decoded(*attributes_base64));
    if (!Attributes(encoded).well_formed())
      return fail(Code::invalid, "its attributes_base64 is malformed");
    attributes = AttributeList(Attributes(encoded));
  }
  WEIR_LET(exact, body_base64 ? decoded(*body_base64) : std::string());
  events.add({*kind, *time, attributes.view(), body_base64 ? exact : *body});
  return {};
}

Result<std::vector<std::string>> json_texts(std::string_view json, std::string_view path) {
  JsonScanner scanner(json);
  std::vector<std::string> texts;
  const std::string_view missing = find_texts(scanner, path, texts);
  WEIR_TRY(scanner.finish());
  if (!missing.empty()) return fail(Code::invalid, "it has no {}", quote(missing));
  return texts;
}

}  // namespace weir
