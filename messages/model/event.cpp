#include "messages/model/event.hpp"

#include <fmt/format.h>

#include <array>

#include "messages/base/lanes.hpp"

namespace weir {
namespace {

constexpr std::array<std::string_view, event_kind_count> kind_names{"log", "metric", "span", "tree",
                                                                    "record"};

/// A list seldom has only one attribute, and doubling from nothing takes six allocations.
constexpr size_t usual_list_bytes = 500;

/// Every event is asked for Weir's marks, and few have one. A search for "weir." says so sooner
/// than a walk, unless the values are long.
bool surely_lacks_marks(std::string_view encoded) {
  constexpr size_t reach = sizeof(Lanes) + 4;
  if (encoded.size() < reach || encoded.size() > usual_list_bytes) return false;
  const auto hits = [](const char* at) {
    return (lanes_at(at) == 'w') & (lanes_at(at + 3) == 'r') & (lanes_at(at + 4) == '.');
  };
  auto all = hits(encoded.data() + encoded.size() - reach);
  for (size_t at = 0; at + reach < encoded.size(); at += sizeof(Lanes))
    all |= hits(encoded.data() + at);
  return bits_of(all) == 0;
}

}  // namespace

std::string_view name_of(EventKind kind) { return kind_names.at(static_cast<size_t>(kind)); }

std::optional<EventKind> event_kind_named(std::string_view name) {
  for (size_t i = 0; i < kind_names.size(); ++i) {
    if (kind_names.at(i) == name) return static_cast<EventKind>(i);
  }
  return std::nullopt;
}

std::string to_text(const Value& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return std::string(*text);
  if (const auto* integer = std::get_if<int64_t>(&value)) return fmt::format_int(*integer).str();
  return std::visit([](const auto& held) { return fmt::format("{}", held); }, value);
}

[[gnu::flatten]] bool Attributes::well_formed() const {
  for (ByteReader reader(encoded_); !reader.empty();) {
    reader.sized();
    if (Value unused; !read_value(reader, unused)) return false;
  }
  return true;
}

[[gnu::flatten]] std::string_view Attributes::locate(std::string_view name) const {
  if (name.starts_with("weir.") && surely_lacks_marks(encoded_)) return {};
  for (ByteReader reader(encoded_); !reader.empty();) {
    const char* first = reader.rest().data();
    const bool is_it = are_same(reader.sized(), name);
    if (Value unused; !read_value(reader, unused)) break;
    if (is_it) return {first, reader.rest().data()};
  }
  return {};
}

std::optional<Value> Attributes::find(std::string_view name) const {
  std::optional<Value> value;
  if (ByteReader reader(locate(name)); !reader.empty()) {
    reader.sized();
    read_value(reader, value.emplace());
  }
  return value;
}

[[gnu::flatten]] AttributeList& AttributeList::add(std::string_view name, const Value& value) {
  if (encoded_.capacity() < usual_list_bytes) encoded_.reserve(usual_list_bytes);
  put_sized(encoded_, name);
  encoded_.push_back(static_cast<char>(value.index()));
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    put_sized(encoded_, *text);
  } else if (const auto* integer = std::get_if<int64_t>(&value)) {
    put_signed(encoded_, *integer);
  } else if (const auto* number = std::get_if<double>(&value)) {
    put_fixed(encoded_, *number);
  } else {
    put_fixed(encoded_, static_cast<uint8_t>(std::get<bool>(value)));
  }
  return *this;
}

AttributeList& AttributeList::remove(std::string_view name) {
  const std::string wanted(name);
  // A producer can give a name twice.
  for (size_t at = 0;;) {
    const std::string_view found = Attributes(std::string_view(encoded_).substr(at)).locate(wanted);
    if (found.empty()) return *this;
    at = found.data() - encoded_.data();
    encoded_.erase(at, found.size());
  }
}

AttributeList& AttributeList::set(std::string_view name, const Value& value) {
  // A copy, since both may point into this list.
  thread_local AttributeList one;
  one.encoded_.clear();
  name = ByteReader(one.add(name, value).encoded_).sized();
  // A producer can give a name twice.
  size_t at = 0;
  for (std::string_view found;
       !(found = Attributes(std::string_view(encoded_).substr(at)).locate(name)).empty();
       at += one.encoded_.size())
    encoded_.replace(at = found.data() - encoded_.data(), found.size(), one.encoded_);
  if (at == 0) encoded_ += one.encoded_;
  if (one.encoded_.capacity() > 4 * usual_list_bytes) std::string().swap(one.encoded_);
  return *this;
}

std::string text_at(const Attributes& attributes, std::string_view name) {
  const auto value = attributes.find(name);
  return value ? to_text(*value) : "";
}

}  // namespace weir
