#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "messages/base/bytes.hpp"
#include "messages/base/result.hpp"

namespace weir {

/// How values travel between nodes. A struct names its members in an overload of `fields`, and goes
/// with its size in front. A reader skips members that it does not know and leaves missing ones at
/// their defaults, so a later release may append members, and nothing else.
template <class T>
struct Packing {
  static void put(std::string& out, const T& value) {
    const size_t size_at = out.size();
    put_fixed(out, uint32_t{0});
    const auto members = fields(const_cast<T&>(value));
    Packing<std::remove_const_t<decltype(members)>>::put(out, members);
    const auto size = static_cast<uint32_t>(out.size() - size_at - sizeof(uint32_t));
    std::memcpy(&out[size_at], &size, sizeof size);
  }

  static bool get(ByteReader& in, T& value) {
    ByteReader own(in.take(in.fixed<uint32_t>()));
    auto members = fields(value);
    return in.ok() && Packing<decltype(members)>::get(own, members);
  }
};

/// A struct's members, or a call's arguments, to which a later release may append likewise.
template <class... Members>
struct Packing<std::tuple<Members...>> {
  static void put(std::string& out, const std::tuple<Members...>& all) {
    std::apply([&](auto&... each) { (Packing<std::decay_t<Members>>::put(out, each), ...); }, all);
  }
  static bool get(ByteReader& in, std::tuple<Members...>& all) {
    return std::apply(
        [&](Members&... member) {
          return ((in.empty() || Packing<std::decay_t<Members>>::get(in, member)) && ...);
        },
        all);
  }
};

template <class T>
requires std::is_integral_v<T> || std::is_enum_v<T>
struct Packing<T> {
  static void put(std::string& out, T value) { put_varint(out, static_cast<uint64_t>(value)); }
  static bool get(ByteReader& in, T& value) {
    value = static_cast<T>(in.varint());
    return in.ok();
  }
};

template <>
struct Packing<std::string> {
  static void put(std::string& out, const std::string& text) { put_sized(out, text); }
  static bool get(ByteReader& in, std::string& text) {
    text = in.sized();
    return in.ok();
  }
};

template <>
struct Packing<std::chrono::nanoseconds> {
  static void put(std::string& out, std::chrono::nanoseconds span) {
    put_signed(out, span.count());
  }
  static bool get(ByteReader& in, std::chrono::nanoseconds& span) {
    span = std::chrono::nanoseconds(in.signed_varint());
    return in.ok();
  }
};

template <class Clock, class Span>
struct Packing<std::chrono::time_point<Clock, Span>> {
  using Time = std::chrono::time_point<Clock, Span>;
  static void put(std::string& out, Time time) { put_signed(out, time.time_since_epoch().count()); }
  static bool get(ByteReader& in, Time& time) {
    time = Time(Span(in.signed_varint()));
    return in.ok();
  }
};

template <class T>
struct Packing<std::optional<T>> {
  static void put(std::string& out, const std::optional<T>& value) {
    put_varint(out, value ? 1 : 0);
    if (value) Packing<T>::put(out, *value);
  }
  static bool get(ByteReader& in, std::optional<T>& value) {
    return in.varint() == 0 ? in.ok() : Packing<T>::get(in, value.emplace());
  }
};

template <class T>
struct Packing<std::vector<T>> {
  static void put(std::string& out, const std::vector<T>& items) {
    put_varint(out, items.size());
    for (const T& item : items) Packing<T>::put(out, item);
  }
  static bool get(ByteReader& in, std::vector<T>& items) {
    items.clear();
    for (uint64_t left = in.varint(); left > 0; --left) {
      if (!Packing<T>::get(in, items.emplace_back())) return false;
    }
    return in.ok();
  }
};

template <class T>
struct Packing<std::map<std::string, T>> {
  static void put(std::string& out, const std::map<std::string, T>& items) {
    put_varint(out, items.size());
    for (const auto& [key, item] : items) {
      put_sized(out, key);
      Packing<T>::put(out, item);
    }
  }
  static bool get(ByteReader& in, std::map<std::string, T>& items) {
    for (uint64_t left = in.varint(); left > 0; --left) {
      T& item = items[std::string(in.sized())];
      if (!Packing<T>::get(in, item)) return false;
    }
    return in.ok();
  }
};

template <class T>
std::string pack(const T& value) {
  std::string bytes;
  Packing<T>::put(bytes, value);
  return bytes;
}

template <class T>
Result<T> unpack(std::string_view bytes) {
  T value{};
  if (ByteReader in(bytes); Packing<T>::get(in, value)) return value;
  return fail(Code::damaged, "a message from another node is malformed");
}

}  // namespace weir
