#include "messages/codecs/protobuf/scrub.hpp"

#include "messages/base/text.hpp"
#include "messages/codecs/text/utf8.hpp"

namespace weir::proto {
namespace {

constexpr uint32_t key_number = 1;
constexpr uint32_t value_number = 2;
constexpr uint32_t any_text_number = 1;

using Change = std::optional<std::string>;

bool is_pair(const Definition& definition) {
  return definition.members.size() == 2 && definition.members[0].type == Type::text &&
         definition.members[1].name == "value";
}

bool is_id(const Member& member) { return member.name.ends_with("Id") || member.name == "uuid"; }

bool is_plain_text(std::string_view bytes) {
  return is_utf8(bytes) &&
         std::ranges::none_of(bytes, [](char c) { return static_cast<uint8_t>(c) < ' '; });
}

/// As an entry of a map looks.
bool looks_like_pair(std::string_view message) {
  const std::vector<Field> fields = fields_of(message);
  return fields.size() == 2 && fields[0].number == key_number && fields[1].number == value_number &&
         fields[1].is_sized() && !fields[0].bytes.empty() && is_plain_text(fields[0].bytes);
}

Change text_field(uint32_t number, const Change& text) {
  return text ? Change(wrap(number, valid_utf8(*text))) : text;
}

Change sized_field(uint32_t number, const Change& bytes) {
  return bytes ? Change(wrap(number, *bytes)) : bytes;
}

struct Scrubber {
  /// The field numbered `spared` stays as it is.
  [[nodiscard]] Change message(std::string_view bytes, const Definition* definition, int depth,
                               uint32_t spared = 0) const {
    if (depth >= deepest || (is_any(definition) && !scrubbing.mask)) return std::nullopt;
    Change result;
    const bool whole = for_each(bytes, [&](const Field& field) {
      const Change change =
          field.number == spared ? std::nullopt : any_field(field, definition, depth);
      if (change && !result) result.emplace(bytes.data(), field.raw.data());
      if (result) result->append(change ? *change : field.raw);
    });
    return whole ? result : std::nullopt;
  }

  [[nodiscard]] Change any_field(const Field& field, const Definition* owner, int depth) const {
    const Member* member = owner == nullptr ? nullptr : owner->find(field.number);
    if (member == nullptr) return field.is_sized() ? unknown_field(field, depth) : std::nullopt;
    if (field.wire != member->wire() || is_id(*member)) return std::nullopt;
    if (is_any(owner) && member->type == Type::int64)
      return text_field(any_text_number, scrubbing.rewrite(to_text(member->value_of(field.bits))));
    switch (member->type) {
      case Type::text: return text_field(field.number, scrubbing.rewrite(field.bytes));
      case Type::bytes: return sized_field(field.number, scrubbing.rewrite(field.bytes));
      case Type::message:
        return is_pair(*member->of)
                   ? pair_field(field, member->of, depth)
                   : sized_field(field.number, message(field.bytes, member->of, depth + 1));
      default: return std::nullopt;
    }
  }

  [[nodiscard]] Change unknown_field(const Field& field, int depth) const {
    const bool is_message = for_each(field.bytes, [](const Field&) {});
    if (is_message) {
      Change change = looks_like_pair(field.bytes)
                          ? pair_field(field, nullptr, depth)
                          : sized_field(field.number, message(field.bytes, nullptr, depth + 1));
      if (change) return change;
    }
    // Some texts are also well-formed as messages.
    const bool is_text = is_message ? is_plain_text(field.bytes) : is_utf8(field.bytes);
    return is_text ? text_field(field.number, scrubbing.rewrite(field.bytes)) : std::nullopt;
  }

  [[nodiscard]] Change pair_field(const Field& field, const Definition* pair, int depth) const {
    if (!scrubbing.picks(find(field.bytes, key_number).bytes))
      return sized_field(field.number, message(field.bytes, pair, depth + 1, key_number));
    const bool is_maskable =
        pair != nullptr || is_plain_text(find(field.bytes, value_number).bytes);
    if (!scrubbing.mask || !is_maskable) return "";
    const bool holds_any = pair != nullptr && is_any(pair->members[1].of);
    const std::string mask = holds_any ? wrap(any_text_number, *scrubbing.mask) : *scrubbing.mask;
    return wrap(field.number, without(field.bytes, value_number) + wrap(value_number, mask));
  }

  const Scrubbing& scrubbing;
};

}  // namespace

std::optional<std::string> scrub(std::string_view message, const Definition* definition,
                                 const Scrubbing& scrubbing) {
  return Scrubber{scrubbing}.message(message, definition, 0);
}

}  // namespace weir::proto
