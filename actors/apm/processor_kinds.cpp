#include "actors/apm/accumulator.hpp"
#include "messages/base/text.hpp"
#include "messages/model/apm/place.hpp"

namespace weir::apm {
namespace {

using Kind = Message::Kind;

std::span<const Message> messages_of(const FlatBatch& input, const Tree& tree) {
  return std::span(input.flat.messages).subspan(tree.first, tree.end - tree.first);
}

template <class Visitor>
void for_each_message(const FlatBatch& input, Visitor visit) {
  for (const Tree& tree : input.flat.trees) {
    for (const Message& message : messages_of(input, tree)) visit(tree, message);
  }
}

Measure measure_of(Report report, const Tree& tree, const Message& message) {
  return {{report, 0, tree.service, tree.host, message.type, message.name, message.status},
          {message.time, message.duration, !message.success, tree.trace_id, tree.id},
          message.kind == Kind::transaction};
}

template <Kind kind, Report report>
void count_all(const FlatBatch& input, Accumulator& accumulator) {
  for_each_message(input, [&](const Tree& tree, const Message& message) {
    if (message.kind == kind)
      accumulator.count_or_note_absurd(input, measure_of(report, tree, message));
  });
}

/// The first line, with numbers and ids masked, so that logs of one cause make one problem.
std::string gist_of(std::string_view text) {
  constexpr size_t longest = 120;
  std::string gist;
  for (const std::string& word : split(shortened(text.substr(0, text.find('\n')), longest), ' ')) {
    const bool varies = word.find_first_of("0123456789") != std::string::npos;
    gist.append(gist.empty() ? "" : " ").append(varies ? "#" : word);
  }
  return gist;
}

void find_problems(const FlatBatch& input, Accumulator& accumulator) {
  for_each_message(input, [&](const Tree& tree, const Message& message) {
    const bool is_slow = accumulator.settings().is_slow(message);
    if (message.success && !is_slow) return;
    Measure measure = measure_of(Report::problem, tree, message);
    measure.detail = message.data;
    const auto count_as = [&](std::string_view type, std::string_view place) {
      const std::string name = name_with_place(message.name, place);
      std::tie(measure.key.type, measure.key.name) = std::tie(type, name);
      accumulator.count(input, measure);
    };
    if (!message.success) count_as(message.type, place_in(message.data));
    if (is_slow) count_as("long-" + to_lower(message.type), "");
  });
  for (const Log& log : input.flat.logs) {
    if (log.level < Level::error) continue;
    const std::string name =
        name_with_place(log.exception.empty() ? gist_of(log.text) : std::string(log.exception),
                        place_in(log.stack_trace.empty() ? log.text : log.stack_trace));
    std::string detail(log.text);
    if (!log.stack_trace.empty()) detail.append(1, '\n').append(log.stack_trace);
    accumulator.count(
        input, {.key = {Report::problem, 0, log.service, log.host, "Log", name, name_of(log.level)},
                .candidate = {log.time, {}, true, log.trace_id},
                .detail = detail});
  }
}

void trace_dependencies(const FlatBatch& input, Accumulator& accumulator) {
  for_each_message(input, [&](const Tree& tree, const Message& message) {
    if (message.peer.empty()) return;
    const bool calls = !message.is_entry();
    accumulator.count(input, {{calls ? Report::dependency : Report::address, 0, tree.service,
                               calls ? tree.host : "", calls ? message.type : "", message.peer},
                              {message.time, message.duration, !message.success},
                              calls});
  });
}

void read_heartbeats(const FlatBatch& input, Accumulator& accumulator) {
  for (const Reading& it : input.flat.readings) {
    if (!it.is_countable()) continue;
    accumulator.count_or_note_absurd(
        input, {.key = {Report::heartbeat, 0, it.service.empty() ? unknown_service : it.service,
                        it.host, it.group, it.name},
                .candidate = {it.time},
                .value = it.value});
  }
}

void keep_business(const FlatBatch& input, Accumulator& accumulator) {
  for (const OwnedEvent& row : input.flat.business)
    accumulator.bundle_for(input, Dataset::business, row.view()).describe_business(row.view());
}

void keep_trees(const FlatBatch& input, Accumulator& accumulator) {
  // Smaller ones compress much better together.
  constexpr size_t least_bytes = 32 * kib;
  if (accumulator.settings().keeps_all_trees && input.batch &&
      input.batch->count() == input.flat.trees.size() &&
      input.events->bytes().size() >= least_bytes)
    return accumulator.keep_batch(input, Dataset::trees);
  for (const Tree& tree : input.flat.trees) {
    bool keeps = accumulator.settings().keeps_all_trees;
    for (const Message& message : keeps ? std::span<const Message>() : messages_of(input, tree)) {
      const Report report = message.kind == Kind::transaction ? Report::transaction : Report::event;
      keeps |= accumulator.may_be_sample(input, measure_of(report, tree, message)) ||
               !message.success || accumulator.settings().is_slow(message);
    }
    if (keeps) accumulator.bundle_for(input, Dataset::trees, tree.source).describe(tree);
  }
}

void keep_logs(const FlatBatch& input, Accumulator& accumulator) {
  const bool is_all_logs = input.batch && input.batch->count() == input.flat.logs.size();
  if (is_all_logs) accumulator.keep_batch(input, Dataset::logs);
  // A batch has few sources, so most logs only add to a count here.
  std::array<std::pair<const Log*, uint64_t>, 256> alike{};
  const auto count = [&](const Log* log, uint64_t times) {
    if (log == nullptr) return;
    accumulator.count_or_note_absurd(
        input, {.key = {Report::log, 0, log->service, log->host, name_of(log->level)},
                .candidate = {log->time},
                .times = times});
  };
  for (const Log& log : input.flat.logs) {
    if (!is_all_logs) accumulator.bundle_for(input, Dataset::logs, log.source).describe(log);
    const uint64_t hash = (quick_hash(log.service) + 3 * quick_hash(log.host)) >> 56U;
    auto& [first, times] = alike[(hash + static_cast<size_t>(log.level)) % alike.size()];
    if (first == nullptr || first->level != log.level || !are_same(first->service, log.service) ||
        !are_same(first->host, log.host) || minute_of(first->time) != minute_of(log.time) ||
        accumulator.is_absurd(input, first->time) || accumulator.is_absurd(input, log.time))
      count(std::exchange(first, &log), std::exchange(times, 0));
    ++times;
  }
  for (const auto& [first, times] : alike) count(first, times);
}

}  // namespace

std::span<const ProcessorKind> processor_kinds() {
  static constexpr auto all = std::to_array<ProcessorKind>({
      {"transactions", count_all<Kind::transaction, Report::transaction>},
      {"events", count_all<Kind::event, Report::event>},
      {"problems", find_problems},
      {"dependencies", trace_dependencies},
      {"heartbeats", read_heartbeats},
      {"business", keep_business},
      {"trees", keep_trees},
      {"logs", keep_logs},
  });
  return all;
}

}  // namespace weir::apm
