#include "messages/codecs/agent_log.hpp"

#include <array>
#include <cmath>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"

namespace weir {
namespace {

/// The best first.
constexpr auto message_names =
    std::to_array<std::string_view>({"message", "MESSAGE", "msg", "@message", "log", "line"});
constexpr size_t most_agent_fields = 1000;

void put_json_member(std::string& object, std::string_view name, const Value& value) {
  if (object.empty()) object = "{";
  put_json_value(put_json_name(object, name), value);
}

}  // namespace

std::string fields_as_json(const Attributes& attributes) {
  std::string object;
  attributes.for_each([&](const Attribute& one) {
    if (one.name != agent_address_attribute && one.name != no_message_attribute)
      put_json_member(object, one.name, one.value);
  });
  return object.empty() ? "{}" : object + '}';
}

std::string_view host_of_peer(std::string_view peer) {
  const std::string_view host = peer.substr(0, peer.rfind(':'));
  return host.starts_with('[') ? host.substr(1, host.size() - 2) : host;
}

std::optional<Timestamp> agent_time(const Value& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    if (const auto whole = parse_integer(*text)) return agent_time(*whole);
    if (const auto number = parse_number(*text)) return agent_time(*number);
    const auto time = parse_timestamp(*text).or_else(
        [&](const Error&) { return parse_timestamp(std::string(*text) + 'Z'); });
    return time ? std::optional(*time) : std::nullopt;
  }
  const auto* whole = std::get_if<int64_t>(&value);
  const auto* real = std::get_if<double>(&value);
  const double size = whole != nullptr ? static_cast<double>(*whole) : real != nullptr ? *real : 0;
  for (int64_t unit = 1'000'000'000; size > 0 && unit > 0; unit /= 1000) {
    const double nanoseconds = size * static_cast<double>(unit);
    if (nanoseconds >= 9e18) continue;
    // A double has no more digits than for microseconds.
    return from_nanoseconds(whole != nullptr ? *whole * unit
                                             : std::llround(nanoseconds / 1e3) * 1000);
  }
  return std::nullopt;
}

std::string series_name(std::string_view name) {
  std::string spelt = (name.empty() || is_digit(name[0]) ? "_" : "") + std::string(name);
  // Names in other scripts would all become the same.
  std::ranges::replace_if(
      spelt, [](char c) { return !is_alphanumeric(c) && (c & 0x80) == 0; }, '_');
  return spelt;
}

AgentLog::AgentLog(RequestEvents& events, std::string_view peer) : events_(events) {
  if (!peer.empty()) add_attribute(agent_address_attribute, host_of_peer(peer));
  own_ = shared_ = fields_;
}

void AgentLog::add(std::string_view name, const Value& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  const auto rank = static_cast<size_t>(
      std::ranges::find_if(message_names, [&](auto known) { return are_same(known, name); }) -
      message_names.begin());
  if (rank < message_names.size() && message_rank_ != no_message) has_other_message_ = true;
  if (text == nullptr || rank == message_names.size() || rank >= message_rank_)
    return add_attribute(name, value);
  set_message(*text);
  message_rank_ = rank;
}

void AgentLog::set_message(std::string_view text) {
  if (message_rank_ != no_message)
    add_attribute(message_names.at(message_rank_), std::string_view(message_));
  if (text.ends_with('\n')) text.remove_suffix(text.ends_with("\r\n") ? 2 : 1);
  message_ = text;
  message_rank_ = 0;
}

bool AgentLog::has(std::string_view name) const {
  return contains(fields_.hashes, quick_hash(name));
}

void AgentLog::add_attribute(std::string_view name, const Value& value) {
  if (name.starts_with("weir.")) return add_attribute('_' + std::string(name), value);
  if (fields_.hashes.size() >= most_agent_fields)
    return put_json_member(fields_.surplus, name, value);
  const uint64_t hash = quick_hash(name);
  if (contains(fields_.hashes, hash))
    return add_attribute(std::string(name) + '#' + std::to_string(fields_.hashes.size()), value);
  fields_.hashes.push_back(hash);
  fields_.list.add(name, value);
}

void AgentLog::share() {
  events_.count_copy(fields_.list.view().encoded().size() + fields_.surplus.size());
  shared_ = fields_;
}

void AgentLog::finish(std::optional<Timestamp> time) {
  if (!fields_.surplus.empty())
    fields_.list.set("other_fields", std::string_view(fields_.surplus += '}'));
  // Only a body can be cut into pieces.
  const bool is_too_large = fields_.list.view().encoded().size() > events_.max_event_bytes() / 2;
  const bool has_message = message_rank_ != no_message;
  // A search shows an attribute such as `msg` in place of the body, unless there is a better one.
  if (has_message && (is_too_large || (has_other_message_ && message_rank_ < 3)))
    fields_.list.set(message_names.at(message_rank_), std::string_view(message_));
  if (is_too_large || !has_message) message_ = fields_as_json(fields_.list.view());
  if (!has_message) fields_.list.add(no_message_attribute, true);
  events_.add_in_pieces({EventKind::log, time.value_or(events_.arrival()),
                         (is_too_large ? own_ : fields_).list.view(), message_});
  begin();
}

void AgentLog::finish_unparsed(std::string_view bytes, std::string_view reason) {
  begin();
  fields_.list.add(unparsed_attribute, reason);
  set_message(bytes);
  finish(std::nullopt);
}

void AgentLog::begin() {
  fields_ = shared_;
  message_rank_ = no_message;
  has_other_message_ = false;
}

}  // namespace weir
