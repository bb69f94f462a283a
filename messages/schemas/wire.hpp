#pragma once

#include <capnp/message.h>
#include <capnp/serialize.h>
#include <kj/io.h>

#include <array>
#include <cstring>
#include <string>
#include <string_view>
#include <type_traits>

#include "messages/base/result.hpp"

/// Cap'n Proto messages as byte strings. KJ's exceptions stop here.
namespace weir::wire {

inline std::string_view view(capnp::Data::Reader data) {
  return {reinterpret_cast<const char*>(data.begin()), data.size()};
}

inline std::string_view view(capnp::Text::Reader text) { return {text.begin(), text.size()}; }

inline capnp::Data::Reader data(std::string_view bytes) {
  return {reinterpret_cast<const kj::byte*>(bytes.empty() ? "" : bytes.data()), bytes.size()};
}

template <class Container>
unsigned size_of(const Container& items) {
  return static_cast<unsigned>(items.size());
}

/// Calls `write(element, item)` for each item and the list element of the same index.
template <class List, class Container, class Writer>
void fill(List list, const Container& items, Writer write) {
  unsigned index = 0;
  for (const auto& item : items) write(list[index++], item);
}

template <class Struct, class Writer>
std::string encode(Writer write) {
  std::array<capnp::word, 64> first_segment{};
  capnp::MallocMessageBuilder message(kj::arrayPtr(first_segment.data(), first_segment.size()));
  write(message.initRoot<Struct>());
  std::string bytes(capnp::computeSerializedSizeInWords(message) * sizeof(capnp::word), '\0');
  kj::ArrayOutputStream out(kj::arrayPtr(reinterpret_cast<kj::byte*>(bytes.data()), bytes.size()));
  capnp::writeMessage(out, message);
  return bytes;
}

/// Returns what `read(root)` returns, which is a `Result`, or `Code::damaged`.
template <class Struct, class Reader>
auto decode(std::string_view bytes, Reader read)
    -> std::invoke_result_t<Reader, typename Struct::Reader> {
  if (bytes.empty() || bytes.size() % sizeof(capnp::word) != 0) {
    return fail(Code::damaged, "malformed record: not a whole number of words");
  }
  // Copied, because the reader needs aligned words.
  auto words = kj::heapArray<capnp::word>(bytes.size() / sizeof(capnp::word));
  std::memcpy(words.asBytes().begin(), bytes.data(), bytes.size());
  try {
    // The limit keeps a list of empty structs from costing more than the bytes that carry it.
    capnp::FlatArrayMessageReader message(words, {.traversalLimitInWords = 4 * words.size()});
    return read(message.getRoot<Struct>());
  } catch (const kj::Exception& exception) {
    return fail(Code::damaged,
                "malformed record: " + std::string(exception.getDescription().cStr()));
  }
}

}  // namespace weir::wire
