#include "messages/model/payload.hpp"

#include <fmt/core.h>

namespace weir {
namespace {

constexpr uint8_t sized_flag = 0x80;

/// What an event takes unpacked, beside its body.
uint64_t unpacked_overhead(size_t attribute_bytes) { return 48 + 4 * attribute_bytes; }

Failure malformed(std::string_view what) {
  return fail(Code::invalid, "malformed payload: {}", what);
}

/// Times wrap around, so that any two have a difference.
int64_t wrapping_sum(int64_t left, uint64_t right) {
  return static_cast<int64_t>(static_cast<uint64_t>(left) + right);
}

}  // namespace

Error too_large(uint64_t event_bytes, uint64_t max_event_bytes) {
  return {Code::invalid, fmt::format("an event of {} bytes is too large: the size limit is {} "
                                     "(node.max_event_size)",
                                     event_bytes, format_size(max_event_bytes))};
}

Result<PayloadPtr> Payload::parse(std::string bytes, size_t max_event_bytes) {
  if (bytes.size() < sizeof(uint32_t) || bytes.size() > UINT32_MAX) return malformed("wrong size");
  auto payload = std::make_shared<Payload>();
  payload->bytes_ = std::move(bytes);
  WEIR_TRY(payload->index_groups(max_event_bytes));
  return payload;
}

Result<> Payload::index_groups(size_t max_event_bytes) {
  const size_t trailer_at = bytes_.size() - sizeof(uint32_t);
  bodies_size_ = ByteReader(bytes().substr(trailer_at)).fixed<uint32_t>();
  if (bodies_size_ > trailer_at) return malformed("the bodies end after the payload");
  std::string_view bodies = bytes().substr(0, bodies_size_);
  ByteReader table(bytes().substr(bodies_size_, trailer_at - bodies_size_));
  int64_t time_ns = 0;
  while (!table.empty()) {
    const uint64_t count = table.varint();
    const auto flags = table.fixed<uint8_t>();
    const auto kind = static_cast<uint8_t>(flags & ~sized_flag);
    time_ns = wrapping_sum(time_ns, static_cast<uint64_t>(table.signed_varint()));
    const std::string_view attributes = table.sized();
    if (!table.ok() || !Attributes(attributes).well_formed()) return malformed("broken attributes");
    if (kind >= event_kind_count) return malformed("unknown event kind");
    if (count == 0 || count > max_events - count_) return malformed("wrong event count");
    if (groups_.size() == max_groups && max_event_bytes != SIZE_MAX) {
      return malformed("too many groups");
    }
    const Group& group = groups_.emplace_back(
        Group{.time = from_nanoseconds(time_ns),
              .first = count_,
              .count = static_cast<uint32_t>(count),
              .bodies_at = static_cast<uint32_t>(bodies_size_ - bodies.size()),
              .attributes_at = static_cast<uint32_t>(attributes.data() - bytes_.data()),
              .attributes_size = static_cast<uint32_t>(attributes.size()),
              .kind = static_cast<EventKind>(kind),
              .sized = (flags & sized_flag) != 0});
    for (uint32_t i = 0; i < group.count; ++i) {
      const uint64_t size = group.sized ? table.varint() : bodies.find('\n');
      if (!table.ok() || size >= bodies.size() || bodies[size] != '\n') {
        return malformed("a body does not end where it should");
      }
      if (size + attributes.size() > max_event_bytes) {
        return fail(too_large(size + attributes.size(), max_event_bytes));
      }
      bodies.remove_prefix(size + 1);
    }
    count_ += group.count;
  }
  if (!bodies.empty()) return malformed("there are more bodies than events");
  return {};
}

uint64_t Payload::unpacked_bytes() const {
  uint64_t bytes = bodies_size_;
  for (const Group& group : groups_) {
    bytes += group.count * unpacked_overhead(group.attributes_size);
  }
  return bytes;
}

size_t Payload::group_of(uint32_t index) const {
  const auto after = std::partition_point(groups_.begin(), groups_.end(),
                                          [&](const Group& group) { return group.first <= index; });
  return static_cast<size_t>(after - groups_.begin()) - 1;
}

size_t Payload::body_position(uint32_t index) const {
  if (index >= count_) return bodies_size_;
  const Group& group = groups_[group_of(index)];
  size_t position = group.bodies_at;
  BodyReader bodies(*this, group);
  for (uint32_t i = group.first; i < index; ++i) position += bodies.next().size() + 1;
  return position;
}

std::string_view Payload::lines(uint32_t begin, uint32_t end) const {
  const size_t from = body_position(begin);
  return bytes().substr(from, body_position(end) - from);
}

void PayloadBuilder::add(const Event& event) {
  // Binary records have a newline by chance, which must not break up their group.
  const bool sized =
      continues_group(event, true) || event.body.find('\n') != std::string_view::npos;
  count_in_group(event, sized, 1);
  if (groups_.back().group.sized) put_varint(sizes_, event.body.size());
  make_room(event.body.size() + 1);
  bodies_.append(event.body).push_back('\n');
}

void PayloadBuilder::add_lines(const Event& lines, uint32_t count) {
  if (count == 0) return;
  count_in_group(lines, false, count);
  make_room(lines.body.size());
  bodies_.append(lines.body);
}

void PayloadBuilder::make_room(size_t bytes) {
  // The slack takes the group table, which saves `finish` from copying the bodies.
  constexpr size_t slack = 256;
  if (bodies_.size() + bytes > bodies_.capacity()) bodies_.reserve(bodies_.size() + bytes + slack);
}

bool PayloadBuilder::continues_group(const Event& event, bool sized) const {
  if (groups_.empty()) return false;
  const Payload::Group& last = groups_.back().group;
  return last.sized == sized && last.time == event.time && last.kind == event.kind &&
         std::string_view(attributes_).substr(last.attributes_at) == event.attributes.encoded();
}

void PayloadBuilder::count_in_group(const Event& event, bool sized, uint32_t count) {
  const std::string_view attributes = event.attributes.encoded();
  if (!continues_group(event, sized)) {
    groups_.push_back({{.time = event.time,
                        .first = count_,
                        .bodies_at = static_cast<uint32_t>(bodies_.size()),
                        .attributes_at = static_cast<uint32_t>(attributes_.size()),
                        .attributes_size = static_cast<uint32_t>(attributes.size()),
                        .kind = event.kind,
                        .sized = sized},
                       sizes_.size()});
    attributes_.append(attributes);
  }
  groups_.back().group.count += count;
  count_ += count;
  unpacked_bytes_ += count * unpacked_overhead(attributes.size());
}

PayloadPtr PayloadBuilder::finish() {
  require(size() < UINT32_MAX / 2, "a payload's positions fit 32 bits");
  auto payload = std::make_shared<Payload>();
  payload->count_ = count_;
  payload->bodies_size_ = static_cast<uint32_t>(bodies_.size());
  payload->groups_.reserve(groups_.size());
  std::string& out = payload->bytes_ = std::move(bodies_);
  constexpr size_t usual_group_bytes = 8;
  out.reserve(out.size() + attributes_.size() + sizes_.size() + usual_group_bytes * groups_.size());
  int64_t previous_ns = 0;
  for (size_t i = 0; i < groups_.size(); ++i) {
    Payload::Group group = groups_[i].group;
    put_varint(out, group.count);
    put_fixed(out, static_cast<uint8_t>(static_cast<uint8_t>(group.kind) |
                                        (group.sized ? sized_flag : 0)));
    put_signed(out,
               wrapping_sum(to_nanoseconds(group.time), 0 - static_cast<uint64_t>(previous_ns)));
    previous_ns = to_nanoseconds(group.time);
    put_sized(out,
              std::string_view(attributes_).substr(group.attributes_at, group.attributes_size));
    group.attributes_at = static_cast<uint32_t>(out.size() - group.attributes_size);
    const size_t sizes_end = i + 1 < groups_.size() ? groups_[i + 1].sizes_at : sizes_.size();
    out.append(sizes_, groups_[i].sizes_at, sizes_end - groups_[i].sizes_at);
    payload->groups_.push_back(group);
  }
  put_fixed(out, payload->bodies_size_);
  *this = {};
  return payload;
}

}  // namespace weir
