#include "persistence/search/column.hpp"

#include <numeric>

#include "messages/base/bytes.hpp"
#include "messages/base/units.hpp"
#include "messages/base/zstd.hpp"

namespace weir::search {
namespace {

/// Less than this is not worth a frame.
constexpr size_t least_compressed = 64;

/// A size, and then the bytes as they are or in zstd.
void put_section(std::string& out, std::string_view bytes) {
  put_varint(out, bytes.size());
  if (bytes.size() < least_compressed) return void(out += bytes);
  const size_t size_at = out.size();
  put_fixed(out, uint32_t{0});
  put_zstd(out, bytes, ZstdTuning::store);
  const auto size = static_cast<uint32_t>(out.size() - size_at - sizeof(uint32_t));
  std::memcpy(&out[size_at], &size, sizeof size);
}

/// The room of this thread's last large section, which is still in the processor's caches. zstd
/// fills it a third faster than fresh memory.
thread_local std::string spare_room;
constexpr size_t least_spared = 128 * kib;
constexpr size_t most_spared = 4 * mib;

/// Makes each id `count` less its byte. Returns whether all of them are then below `count`.
[[gnu::noinline]] bool subtract_from(uint32_t count, const uint8_t* __restrict in,
                                     uint32_t* __restrict out, size_t size) {
  uint32_t wrong = 0;
  const auto subtract = [&](size_t at) { wrong |= (out[at] = count - in[at]) >= count ? 1 : 0; };
  size_t at = 0;
  // The compiler makes vector instructions of a loop whose length it knows.
  for (; at + 32 <= size; at += 32) {
    for (size_t lane = 0; lane < 32; ++lane) subtract(at + lane);
  }
  for (; at < size; ++at) subtract(at);
  return wrong == 0;
}

}  // namespace

void throw_damaged() { throw Fault({Code::damaged, "a block of rows is damaged"}); }

Section::Section(ByteReader& in) : size_(in.varint()) {
  if (size_ > 1 * gib) throw_damaged();
  if (size_ >= least_spared) room_.swap(spare_room);
  if (room_.size() < size_) room_.assign(size_ + size_ / 8, '\0');
  if (size_ < least_compressed
          ? in.take(size_).copy(room_.data(), size_) != size_
          : !inflate_zstd(in.take(in.fixed<uint32_t>()), {room_.data(), size_}))
    throw_damaged();
}

Section::~Section() {
  if (room_.size() > std::max(least_spared, spare_room.size()) && room_.size() <= most_spared)
    room_.swap(spare_room);
}

size_t ColumnBuilder::set(uint32_t row, std::string_view value) {
  if (ids_.size() > row) return 0;
  const size_t before = text_.size();
  if (ids_.size() < row || row == 0 || !are_same({text_.data() + last_.start, last_.size}, value)) {
    fill_to(row);
    last_.id = id_of(value);
    last_.start = starts_[last_.id];
    last_.size = static_cast<uint32_t>(value.size());
  }
  ids_.push_back(last_.id);
  ++filled_;
  return text_.size() - before;
}

std::string_view ColumnBuilder::take(uint32_t row) {
  if (ids_.size() <= row) return {};
  ids_.pop_back();
  --filled_;
  return value(last_.id);
}

void ColumnBuilder::fill_to(uint32_t rows) {
  if (ids_.size() < rows) ids_.resize(rows, id_of(""));
}

[[gnu::noinline]] uint16_t ColumnBuilder::id_of(std::string_view wanted) {
  const auto slot_for = [&](uint32_t hash, auto is_it) -> uint32_t& {
    for (size_t at = hash;; ++at) {
      uint32_t& slot = slots_[at & (slots_.size() - 1)];
      if (slot == 0 || (slot >> 16U == hash && is_it(slot))) return slot;
    }
  };
  if (size_t{2} * count() >= slots_.size()) {
    const size_t larger = std::max<size_t>(4, 4 * slots_.size());
    for (const uint32_t slot : std::exchange(slots_, std::vector<uint32_t>(larger))) {
      if (slot != 0) slot_for(slot >> 16U, [](uint32_t) { return false; }) = slot;
    }
  }
  const auto hash = static_cast<uint32_t>(quick_hash(wanted) >> 48U);
  uint32_t& slot = slot_for(
      hash, [&](uint32_t known) { return are_same(value((known & 0xFFFFU) - 1), wanted); });
  if (slot == 0) {
    text_.append(wanted).push_back('\n');
    starts_.push_back(static_cast<uint32_t>(text_.size()));
    slot = hash << 16U | count();
  }
  return static_cast<uint16_t>(slot - 1);
}

std::string ColumnBuilder::encode(uint32_t rows) {
  fill_to(rows);
  std::string ids;
  // As a distance back from the next new value, which makes the ids of rare repeats cheap.
  uint32_t known = 0;
  const bool is_implied = count() == 1 || (count() == rows && ids_.back() == rows - 1);
  for (uint32_t row = 0; row < rows && !is_implied; ++row) {
    put_varint(ids, known - ids_[row]);
    known += ids_[row] == known ? 1 : 0;
  }
  std::string sizes;
  for (uint32_t id = 0; id < count(); ++id) put_varint(sizes, value(id).size());
  std::string encoded;
  put_varint(encoded, count());
  for (const std::string* section : {&text_, &sizes, &ids}) put_section(encoded, *section);
  return encoded;
}

StoredColumn::StoredColumn(std::string_view encoded, uint32_t first, uint32_t rows) {
  ByteReader in(encoded);
  const uint64_t count = in.varint();
  if (count == 0 || count > rows + 1) throw_damaged();
  text = text_.emplace(in).bytes();
  const Section sizes(in);
  ByteReader size(sizes.bytes());
  values.reserve(count);
  for (std::string_view rest = text; values.size() < count;) {
    const uint64_t own = size.varint();
    if (own >= rest.size()) throw_damaged();
    values.emplace_back(rest.data(), own);
    rest.remove_prefix(own + 1);
  }
  ids.resize(rows);
  if (count > 1) read_ids(Section(in).bytes());
  ids.erase(ids.begin(), ids.begin() + first);
}

void StoredColumn::read_ids(std::string_view distances) {
  if (distances.empty() && values.size() != ids.size()) throw_damaged();
  if (distances.empty()) return std::iota(ids.begin(), ids.end(), 0);
  const auto count = static_cast<uint32_t>(values.size());
  ByteReader in(distances);
  uint32_t known = 0;
  uint32_t highest = 0;
  std::span<uint32_t> left(ids);
  // Once all values are known and each distance is one byte, many go at a time.
  for (; !left.empty() && (known < count || in.rest().size() != left.size());
       left = left.subspan(1)) {
    const uint32_t id = left[0] = known - static_cast<uint32_t>(in.varint());
    known += id == known ? 1 : 0;
    highest = std::max(highest, id);
  }
  const auto* bytes = reinterpret_cast<const uint8_t*>(in.rest().data());
  if (highest >= count || !subtract_from(count, bytes, left.data(), left.size())) throw_damaged();
}

std::string encode_numbers(std::span<const uint64_t> numbers) {
  const auto step_to = [&](size_t at) {
    return static_cast<int64_t>(numbers[at] - numbers[at - 1]);
  };
  // Most clocks give whole seconds, milliseconds or microseconds.
  int64_t unit = 1'000'000'000;
  for (size_t at = 1; at < numbers.size() && unit > 1; ++at) {
    while (step_to(at) % unit != 0) unit /= 1000;
  }
  std::string steps;
  for (size_t at = 1; at < numbers.size(); ++at) put_signed(steps, step_to(at) / unit);
  std::string encoded;
  put_varint(encoded, numbers.front());
  put_varint(encoded, unit);
  put_section(encoded, steps);
  return encoded;
}

std::vector<uint64_t> decode_numbers(std::string_view encoded, uint32_t rows) {
  ByteReader in(encoded);
  std::vector<uint64_t> numbers(rows, in.varint());
  const uint64_t unit = in.varint();
  const Section steps(in);
  ByteReader step(steps.bytes());
  for (size_t at = 1; at < rows; ++at)
    numbers[at] = numbers[at - 1] + static_cast<uint64_t>(step.signed_varint()) * unit;
  if (!in.ok() || !step.ok()) throw_damaged();
  return numbers;
}

}  // namespace weir::search
