#include "messages/model/stream.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "messages/base/text.hpp"

namespace weir {

uint64_t epoch_before(const std::vector<Epoch>& epochs, uint64_t offset) {
  const auto later = std::ranges::lower_bound(epochs, offset, {}, &Epoch::first);
  return later == epochs.begin() ? 0 : std::prev(later)->number;
}

Result<> check_name(std::string_view what, std::string_view name) {
  constexpr size_t longest = 120;
  if (is_plain_name(name) && name.size() <= longest && is_alphanumeric(name[0])) return {};
  return fail(Code::invalid,
              "{} cannot name a {}: use up to {} letters, digits, '_', '-' and '.', "
              "starting with a letter or digit",
              quote(name), what, longest);
}

std::string_view name_of(Tier tier) {
  constexpr auto names =
      std::to_array<std::string_view>({"local", "merged", "mirror", "spool", "arriving"});
  return names.at(static_cast<size_t>(tier));
}

std::optional<Tier> tier_named(std::string_view name) {
  for (const Tier tier : {Tier::local, Tier::merged, Tier::mirror}) {
    if (name_of(tier) == name) return tier;
  }
  return std::nullopt;
}

Result<StreamName> StreamName::parse(std::string_view text) {
  constexpr size_t longest_internal = 255;
  if (is_internal(text) && text.size() <= longest_internal) return StreamName{std::string(text)};
  StreamName stream;
  if (const size_t slash = text.find('/'); slash != std::string_view::npos) {
    stream.tenant = text.substr(0, slash);
    if (check_name("tenant", stream.tenant)) text.remove_prefix(slash + 1);
  }
  WEIR_TRY(check_name("stream", text));
  stream.name = text;
  return stream;
}

Result<> check_stream_name(std::string_view text) {
  return is_internal(text) ? check_name("stream", text) : check_by<StreamName::parse>(text);
}

std::string StreamName::text() const {
  return tenant == default_tenant ? name : fmt::format("{}/{}", tenant, name);
}

Result<Start> Start::parse(std::string_view text, Timestamp now) {
  if (text == "earliest") return Start{};
  if (text == "latest") return Start{.at = At::latest};
  if (const auto offset = parse_count(text)) return Start{.at = At::offset, .offset = *offset};
  if (const auto time = parse_moment(text, now)) return Start{.at = At::time, .time = *time};
  return fail(Code::invalid,
              "{} is not a place to start: write earliest, latest, an offset, a time "
              "like 2026-01-31T12:00:00Z, or a time ago like -10m",
              quote(text));
}

void Chunk::cut_at(uint64_t offset) {
  std::erase_if(entries,
                [&](const Entry& entry) { return std::max(entry.first, from.offset) >= offset; });
  if (!entries.empty() && entries.back().end > offset) until = std::min(until, offset);
}

Tally& Tally::operator+=(const Tally& other) {
  derived += other.derived;
  replayed += other.replayed;
  delivered += other.delivered;
  filtered += other.filtered;
  dropped += other.dropped;
  dead_lettered += other.dead_lettered;
  expired += other.expired;
  damaged += other.damaged;
  return *this;
}

std::string sender_cursor(std::string_view pipe, std::string_view sender) {
  return fmt::format("{}/{}", pipe, sender);
}

StreamName dead_letter_stream(std::string_view cursor) { return {fmt::format("_dead/{}", cursor)}; }

}  // namespace weir
