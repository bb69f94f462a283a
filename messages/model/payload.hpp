#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "messages/base/result.hpp"
#include "messages/base/units.hpp"
#include "messages/model/event.hpp"

namespace weir {

/// The refusal of an event over the size limit.
Error too_large(uint64_t event_bytes, uint64_t max_event_bytes);

class Payload;
using PayloadPtr = std::shared_ptr<const Payload>;

/// The events of one batch, uncompressed and immutable. `docs/internals/formats.md` has the layout.
///
/// All bodies come first, each followed by a newline, so that lines go in and out as one block.
/// After them, each group describes consecutive events with the same kind, time and attributes.
class Payload {
 public:
  /// The size at which builders stop adding: large enough to compress well, and fits the L2 cache.
  static constexpr size_t target_bytes = 256 * kib;
  static constexpr uint32_t max_events = 1U << 22U;

  /// Bounds the index of a payload from outside, which is one parsed with a size limit.
  static constexpr size_t max_groups = 1U << 16U;

  struct Group {
    Timestamp time;
    uint32_t first = 0;  ///< Index of its first event.
    uint32_t count = 0;
    uint32_t bodies_at = 0;
    uint32_t attributes_at = 0;
    uint32_t attributes_size = 0;
    EventKind kind = EventKind::log;
    bool sized = false;  ///< Body sizes follow the attributes; otherwise newlines end the bodies.
  };

  /// Checks untrusted bytes completely, so that reading events afterwards cannot fail.
  static Result<PayloadPtr> parse(std::string bytes, size_t max_event_bytes = SIZE_MAX);

  [[nodiscard]] uint32_t count() const { return count_; }
  [[nodiscard]] std::string_view bytes() const { return bytes_; }
  [[nodiscard]] std::span<const Group> groups() const { return groups_; }
  [[nodiscard]] size_t memory_bytes() const {
    return sizeof(Payload) + bytes_.capacity() + groups_.capacity() * sizeof(Group);
  }

  [[nodiscard]] Attributes attributes_of(const Group& group) const {
    return Attributes(bytes().substr(group.attributes_at, group.attributes_size));
  }

  /// About what the events take when each is written out with its attributes, as in a list.
  [[nodiscard]] uint64_t unpacked_bytes() const;

  /// The bodies of events `begin` up to `end`, each followed by a newline.
  [[nodiscard]] std::string_view lines(uint32_t begin, uint32_t end) const;

  /// Calls `visit(index, event)` for events `begin` up to `end`.
  template <class Visitor>
  void for_each(uint32_t begin, uint32_t end, Visitor visit) const {
    if (begin >= end) return;
    for (size_t at = group_of(begin); at < groups_.size() && groups_[at].first < end; ++at) {
      const Group& group = groups_[at];
      Event event{group.kind, group.time, attributes_of(group), {}};
      BodyReader bodies(*this, group);
      for (uint32_t i = group.first; i < std::min(end, group.first + group.count); ++i) {
        event.body = bodies.next();
        if (i >= begin) visit(i, std::as_const(event));
      }
    }
  }

  template <class Visitor>
  void for_each(Visitor visit) const {
    for_each(0, count_, std::move(visit));
  }

 private:
  friend class PayloadBuilder;

  class BodyReader {
   public:
    BodyReader(const Payload& payload, const Group& group)
        : rest_(payload.bytes().substr(group.bodies_at)),
          sizes_(payload.bytes().substr(size_t{group.attributes_at} + group.attributes_size)),
          sized_(group.sized) {}

    std::string_view next() {
      const std::string_view body = rest_.substr(0, sized_ ? sizes_.varint() : rest_.find('\n'));
      rest_.remove_prefix(body.size() + 1);
      return body;
    }

   private:
    std::string_view rest_;
    ByteReader sizes_;
    bool sized_;
  };

  Result<> index_groups(size_t max_event_bytes);
  [[nodiscard]] size_t group_of(uint32_t index) const;
  [[nodiscard]] size_t body_position(uint32_t index) const;

  std::string bytes_;
  std::vector<Group> groups_;
  uint32_t bodies_size_ = 0;
  uint32_t count_ = 0;
};

/// Gathers events into a payload.
class PayloadBuilder {
 public:
  void add(const Event& event);

  /// Adds `count` events at once. `lines.body` holds their bodies, each followed by a newline.
  void add_lines(const Event& lines, uint32_t count);

  /// For about this much more of bodies, which then need not be moved as they grow.
  void make_room(size_t bytes);

  [[nodiscard]] uint32_t count() const { return count_; }
  [[nodiscard]] bool empty() const { return count_ == 0; }
  [[nodiscard]] size_t size() const { return bodies_.size() + attributes_.size() + sizes_.size(); }
  [[nodiscard]] bool full() const {
    return size() >= Payload::target_bytes || unpacked_bytes_ >= 16 * Payload::target_bytes ||
           groups_.size() >= Payload::max_groups / 4;
  }

  /// Leaves the builder empty.
  PayloadPtr finish();

 private:
  struct OpenGroup {
    Payload::Group group;  ///< `attributes_at` points into `attributes_`.
    size_t sizes_at = 0;
  };

  [[nodiscard]] bool continues_group(const Event& event, bool sized) const;
  void count_in_group(const Event& event, bool sized, uint32_t count);

  std::string bodies_;
  std::string attributes_;
  std::string sizes_;
  std::vector<OpenGroup> groups_;
  uint64_t unpacked_bytes_ = 0;
  uint32_t count_ = 0;
};

}  // namespace weir
