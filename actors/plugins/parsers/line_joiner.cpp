#include "actors/plugins/parsers/line_joiner.hpp"

#include "messages/protocols/packing.hpp"

namespace weir {
namespace {

constexpr size_t most_sources = 4096;
constexpr uint64_t most_held_bytes = 16 * mib;

/// Memory, whether a record is held, and its time, attributes and body.
using Stored = std::tuple<std::string, bool, Timestamp, std::string, std::string>;

}  // namespace

std::vector<Option> LineJoiner::options_with(std::vector<Option> own, const char* flush_after) {
  own.push_back(duration_option("flush_after", "How long a record waits for its next line.",
                                flush_after, {0s, 1h}));
  own.push_back(size_option("max_size", "A longer record goes on in pieces, which are marked.",
                            "1MiB", {1, 8 * mib}));
  return own;
}

LineJoiner::Source& LineJoiner::source_of(const Event& event, std::string_view stream) {
  key_ = stream;
  std::string_view file_id;
  event.attributes.for_each([&](const Attribute& attribute) {
    const auto* text = std::get_if<std::string_view>(&attribute.value);
    if (text != nullptr && is_origin(attribute.name)) key_.append(1, ' ').append(*text);
    if (text != nullptr && attribute.name == file_id_attribute) file_id = *text;
  });
  if (!file_id.empty()) key_by_file(file_id.substr(0, file_id.find(' ')), stream, event);
  if (!changed_.contains(key_)) changed_.insert(key_);
  Source& source = sources_[key_];
  source.idle_before = std::exchange(source.idle, {});
  source.last_use = ++uses_;
  return source;
}

void LineJoiner::key_by_file(std::string_view file_id, std::string_view stream,
                             const Event& event) {
  const auto by_path = sources_.find(key_);
  key_.assign(stream).append(" #").append(file_id);
  if (const auto output = event.attributes.find("stream")) key_ += ' ' + to_text(*output);
  if (by_path == sources_.end() || sources_.contains(key_)) return;
  // 0.1.0 stored a file's state under its path.
  changed_.insert(by_path->first);
  sources_[key_] = std::exchange(by_path->second, {});
}

void LineJoiner::hold(Source& source, const Event& event) {
  source.held.emplace(event);
  ++holding_;
}

OwnedEvent LineJoiner::release(Source& source) {
  --holding_;
  return std::exchange(source.held, std::nullopt).value();
}

std::vector<OwnedEvent> LineJoiner::age(Duration time) {
  std::vector<std::pair<const std::string, Source>*> waiting;
  uint64_t bytes = 0;
  for (auto& entry : sources_) {
    if (!entry.second.held) continue;
    waiting.push_back(&entry);
    bytes += entry.second.held->body.size() + entry.second.memory.size();
  }
  std::ranges::sort(waiting, {}, [](const auto* entry) { return entry->second.last_use; });
  std::vector<OwnedEvent> records;
  for (auto* entry : waiting) {
    auto& [key, source] = *entry;
    source.idle += time;
    if (source.idle <= flush_after_ && bytes <= most_held_bytes && holding_ <= most_sources)
      continue;
    bytes -= source.held->body.size() + source.memory.size();
    std::ranges::move(flush(source), std::back_inserter(records));
    changed_.insert(key);
  }
  return records;
}

std::vector<Checkpoint> LineJoiner::take_changes() {
  if (sources_.size() > kept_sources_ + holding_ + most_sources) {
    std::vector<std::pair<uint64_t, std::string>> idle;
    for (const auto& [key, source] : sources_) {
      if (!source.held) idle.emplace_back(source.last_use, key);
    }
    std::ranges::sort(idle, std::greater());
    uint64_t bytes = 0;
    kept_sources_ = 0;
    for (const auto& [use, key] : idle) {
      bytes += sizeof(Source) + key.size() + sources_.at(key).memory.size();
      if (bytes <= most_held_bytes) {
        ++kept_sources_;
        continue;
      }
      sources_.at(key).memory.clear();
      changed_.insert(key);
    }
  }
  std::vector<Checkpoint> changes;
  for (const std::string& key : std::exchange(changed_, {})) {
    const Source& source = sources_.at(key);
    if (!source.held && source.memory.empty()) {
      sources_.erase(key);
      changes.push_back({key});
      continue;
    }
    const Event held = source.held ? source.held->view() : Event();
    changes.push_back({key, pack(Stored(source.memory, source.held.has_value(), held.time,
                                        held.attributes.encoded(), held.body))});
  }
  return changes;
}

void LineJoiner::restore(const Checkpoint& checkpoint) {
  const auto stored = unpack<Stored>(checkpoint.value.value_or(""));
  if (!stored) return;
  const auto& [memory, holds, time, attributes, body] = *stored;
  Source& source = sources_[checkpoint.key];
  source.memory = memory;
  if (holds) hold(source, {EventKind::log, time, Attributes(attributes), body});
}

}  // namespace weir
