#include "persistence/search/word_filter.hpp"

#include <array>

#include "messages/base/bytes.hpp"
#include "messages/base/lanes.hpp"
#include "messages/codecs/text/utf8.hpp"
#include "messages/logsql/words.hpp"

namespace weir::search {
namespace {

// These and the hash are part of the stored format.
constexpr size_t shard_bits = 32'768;
constexpr int bits_set = 8;
constexpr size_t bits_a_word = 16;

uint64_t mix(uint64_t left, uint64_t right) {
  __extension__ const auto product = static_cast<unsigned __int128>(left) * right;
  return static_cast<uint64_t>(product) ^ static_cast<uint64_t>(product >> 64U);
}

/// The bit that makes each of ASCII's capitals among eight bytes a small letter.
uint64_t case_bits_of(uint64_t bytes) {
  constexpr uint64_t each = 0x0101'0101'0101'0101;
  return ((bytes + (0x80 - 'A') * each) & ~(bytes + (0x7F - 'Z') * each) & 0x80 * each) >> 2U;
}

struct Hashed {
  uint64_t hash;
  bool has_capitals;  ///< If it is ASCII.
};

/// It may read 16 bytes from `word` on, and from any later byte of it. Only ASCII can be folded.
template <bool folds>
[[gnu::always_inline]] inline Hashed hash_of(uint64_t seed, const char* word, size_t size) {
  static constexpr auto masks = [] {
    std::array<char, 32> all{};
    std::fill_n(all.begin(), 16, '\xFF');
    return all;
  }();
  for (uint64_t capitals = 0;; word += 16, size -= 16) {
    std::array<uint64_t, 2> bytes{};
    std::array<uint64_t, 2> mask{};
    std::memcpy(&bytes, word, sizeof bytes);
    std::memcpy(&mask, masks.data() + 16 - std::min<size_t>(size, 16), sizeof mask);
    const auto half = [&](size_t index) {
      const uint64_t own = bytes[index] & mask[index];
      capitals |= case_bits_of(own);
      return folds ? own | case_bits_of(own) : own;
    };
    seed = mix(half(0) ^ 0x9E37'79B9'7F4A'7C15U, half(1) ^ seed);
    if (size <= 16) return {seed, capitals != 0};
  }
}

uint64_t hash_of(uint64_t seed, std::string_view word) {
  const std::string padded = std::string(word).append(16, '\0');
  return hash_of<false>(seed, padded.data(), word.size()).hash;
}

/// A bit for each of 64 bytes that is a letter, a digit or '_', or no ASCII.
uint64_t word_bytes_in(const char* text) {
  uint64_t bits = 0;
  for (unsigned at = 0; at < 64; at += 16) {
    const Lanes bytes = lanes_at(text + at);
    const auto in_word =
        ((bytes | 0x20) - 'a' < 26) | (bytes - '0' < 10) | (bytes == '_') | (bytes >= 0x80);
    bits |= uint64_t{bits_of(in_word)} << at;
  }
  return bits;
}

/// Where each run of word bytes begins and ends, in turn. `text` ends in 64 zeros.
std::span<const uint32_t> edges_in(std::string_view text, std::vector<uint32_t>& room) {
  if (room.size() < text.size()) room.resize(text.size());
  uint32_t* out = room.data();
  uint64_t before = 0;
  for (uint32_t at = 0; at + 64 <= text.size(); at += 64) {
    const uint64_t bits = word_bytes_in(text.data() + at);
    for (uint64_t edges = bits ^ (bits << 1U | before); edges != 0; edges &= edges - 1)
      *out++ = at + static_cast<uint32_t>(std::countr_zero(edges));
    before = bits >> 63U;
  }
  return {room.data(), out};
}

/// Visits the bits of a shard that stand for a word in a block.
void for_each_bit(uint64_t hash, uint32_t block, auto visit) {
  const uint64_t both = mix(hash + block, 0xD6E8'FEB8'6659'FD93U);
  uint64_t bits = both;
  for (int n = 0; n < bits_set; ++n, bits += both >> 32U | 1U) visit(bits % shard_bits);
}

}  // namespace

uint64_t word_hash(std::string_view field, std::string_view word) {
  return hash_of(checksum(field), word);
}

uint64_t capitals_hash(std::string_view field, std::string_view word) {
  return hash_of(~checksum(field), logsql::folded(word));
}

void add_words(std::string_view field, std::string_view text, WordHashes& hashes) {
  constexpr size_t piece_bytes = 4096;
  const uint64_t seed = checksum(field);
  // It forgets a word when another takes its slot, which only makes the filter a little larger.
  std::vector<uint64_t> seen(std::bit_ceil(std::min<size_t>(text.size() / 2, 32'768)), ~seed);
  // Without a branch, since nothing foretells which words are new.
  uint64_t* out = nullptr;
  const auto add = [slots = seen.data(), last = seen.size() - 1, &out](uint64_t hash) {
    *out = hash;
    const bool is_new = std::exchange(slots[hash & last], hash) != hash;
    out += is_new ? 1 : 0;
    return is_new;
  };
  std::vector<uint64_t> fresh;
  std::string padded;
  std::vector<uint32_t> room;
  while (!text.empty()) {
    const std::string_view piece = text.substr(0, text.find_first_of("\n ,", piece_bytes));
    text.remove_prefix(piece.size());
    padded.assign(piece).append(64, '\0');
    const bool is_plain = is_ascii(piece);
    const std::span<const uint32_t> edges = edges_in(padded, room);
    if (fresh.size() < piece.size() + 2) fresh.resize(piece.size() + 2);
    out = fresh.data();
    for (const uint32_t* edge = edges.data(); edge != edges.data() + edges.size(); edge += 2) {
      const std::string_view run(padded.data() + edge[0], edge[1] - edge[0]);
      if (is_plain || is_ascii(run)) {
        const auto [hash, has_capitals] = hash_of<false>(seed, run.data(), run.size());
        // One condition that is seldom true costs less than two that often are.
        if (static_cast<int>(add(hash)) + static_cast<int>(has_capitals) == 2)
          add(hash_of<true>(~seed, run.data(), run.size()).hash);
        continue;
      }
      for (const std::string_view word : logsql::words_in(run)) {
        if (add(hash_of(seed, word)) && logsql::folded(word) != word)
          add(capitals_hash(field, word));
      }
    }
    hashes.insert(hashes.end(), fresh.data(), out);
  }
}

std::vector<std::string> make_word_filter(std::span<const WordHashes* const> blocks) {
  size_t words = 0;
  for (const WordHashes* hashes : blocks) words += hashes->size();
  const auto count = static_cast<uint32_t>(words * bits_a_word / shard_bits + 1);
  std::vector<std::string> shards(count, std::string(shard_bits / 8, '\0'));
  for (uint32_t block = 0; block < blocks.size(); ++block) {
    for (const uint64_t hash : *blocks[block]) {
      auto* shard = reinterpret_cast<uint8_t*>(shards[shard_of(hash, count)].data());
      for_each_bit(hash, block,
                   [&](size_t bit) { shard[bit / 8] |= static_cast<uint8_t>(1U << bit % 8); });
    }
  }
  return shards;
}

uint32_t shard_of(uint64_t hash, uint32_t shards) {
  return static_cast<uint32_t>((hash >> 32U) * shards >> 32U);
}

bool may_have(std::string_view shard, uint64_t hash, uint32_t block) {
  if (shard.size() != shard_bits / 8) return true;
  bool has_all = true;
  for_each_bit(hash, block, [&](size_t bit) {
    has_all &= (static_cast<uint8_t>(shard[bit / 8]) >> bit % 8 & 1U) != 0;
  });
  return has_all;
}

}  // namespace weir::search
