#include "persistence/kv/rocks/seal.hpp"

#include "messages/base/bytes.hpp"

namespace weir::rocks {
namespace {

constexpr std::string_view value_magic = "\x89WR\x01";
constexpr std::string_view removal_magic = "\x89WR\x02";
constexpr std::string_view either_magic = "\x89WR";

/// Moves `bytes` past the entry, if it is sound.
std::optional<Sealed> take_sealed(std::string_view& bytes) {
  ByteReader reader(bytes);
  const std::string_view magic = reader.take(value_magic.size());
  if (magic != value_magic && magic != removal_magic) return std::nullopt;
  Sealed entry{static_cast<Space>(reader.varint()), reader.fixed<uint64_t>(), reader.sized()};
  if (magic == value_magic) entry.value = reader.sized();
  const std::string_view covered = bytes.substr(0, bytes.size() - reader.rest().size());
  const auto expected = reader.fixed<uint64_t>();
  if (!reader.ok() || checksum(covered) != expected) return std::nullopt;
  bytes = reader.rest();
  return entry;
}

}  // namespace

std::string seal(const Sealed& entry) {
  std::string bytes;
  bytes.reserve(entry.key.size() + entry.value.value_or("").size() + 48);
  bytes.append(entry.value ? value_magic : removal_magic);
  put_varint(bytes, entry.space);
  put_fixed(bytes, entry.version);
  put_sized(bytes, entry.key);
  if (entry.value) put_sized(bytes, *entry.value);
  put_fixed(bytes, checksum(bytes));
  return bytes;
}

std::optional<Sealed> unseal(std::string_view bytes) { return take_sealed(bytes); }

bool is_removal(std::string_view bytes) { return bytes.starts_with(removal_magic); }

void find_sealed(std::string_view bytes, const std::function<void(const Sealed&)>& visit) {
  for (size_t at = 0; (at = bytes.find(either_magic)) != std::string_view::npos;) {
    bytes.remove_prefix(at);
    if (const auto entry = take_sealed(bytes)) {
      visit(*entry);
    } else {
      bytes.remove_prefix(1);
    }
  }
}

}  // namespace weir::rocks
