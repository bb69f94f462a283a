#include <fmt/core.h>

#include "messages/base/lookup.hpp"
#include "messages/base/text.hpp"
#include "messages/protocols/pipe.hpp"
#include "nodes/admin/commands.hpp"

namespace weir::admin {
namespace {

constexpr uint64_t default_shown = 20;
constexpr uint64_t most_shown = 10'000;
constexpr uint64_t most_shown_bytes = 4 * mib;

/// One sender's dead letters.
struct DeadLetterQueue {
  CursorName cursor;
  Ref<protocol::Store> store;
  Position first;
  uint64_t count = 0;
  uint64_t replaying = 0;
};

/// Those of a sender ("pipe/sender"), of a pipe, or of all.
Result<std::vector<DeadLetterQueue>> queues_of(const Stores& stores, const Arguments& arguments) {
  const std::string wanted = arguments.word(0);
  const auto matches = [&](const std::string& cursor) {
    return wanted.empty() || names_sender(wanted, cursor);
  };
  WEIR_LET(view, view_streams(stores));
  std::vector<DeadLetterQueue> queues;
  for (const StreamView& stream : view.streams) {
    const LogView& log = stream.logs.front();
    for (const CursorView& cursor : log.cursors) {
      if (cursor.cursor.mode != CursorMode::replay || !matches(cursor.name) ||
          cursor.cursor.offset == log.tail) {
        continue;
      }
      queues.push_back({{stream.name, cursor.name},
                        stream.in_memory ? stores.memory() : stores.disk(),
                        {log.partition, log.id, log.epoch, cursor.cursor.offset},
                        log.tail - cursor.cursor.offset,
                        cursor.held});
    }
  }
  const std::vector<std::string> senders = map_each(sender_ledgers(view), &Ledger::cursor);
  if (!queues.empty() || wanted.empty() || std::ranges::any_of(senders, matches)) return queues;
  return fail(no_such("pipe or sender", wanted, senders));
}

Result<> visit(const DeadLetterQueue& queue, uint64_t limit,
               const std::function<void(const Event&)>& visitor) {
  Read request{.stream = queue.cursor.stream,
               .from = {queue.first},
               .max_bytes = 1 * mib,
               .until = queue.first.offset + std::min(limit, queue.count)};
  for (uint64_t& next = request.from.front().offset; next < request.until;) {
    WEIR_LET(chunk, ask_store<Chunk>(queue.store, &protocol::Store::read, request, 0s, Attempt()));
    if (chunk.entries.empty()) break;
    for (const Entry& entry : chunk.entries) {
      const auto from = static_cast<uint32_t>(std::exchange(next, entry.end) - entry.first);
      if (!entry.batch) continue;
      WEIR_LET(events, entry.inflate());
      events->for_each(from,
                       static_cast<uint32_t>(std::min(entry.end, request.until) - entry.first),
                       [&](uint32_t /*index*/, const Event& event) { visitor(event); });
    }
  }
  return {};
}

Row row_of(const DeadLetterQueue& queue) {
  const auto [pipe, sender] = split_cursor(queue.cursor.name);
  return Row().show("PIPE", "pipe", Fact::of(pipe)).show("SENDER", "sender", Fact::of(sender));
}

Result<Answer> list_dead_letters(const Stores& stores, const Arguments& arguments) {
  WEIR_LET(queues, queues_of(stores, arguments));
  std::vector<Row> rows;
  for (const DeadLetterQueue& queue : queues) {
    std::string reason;
    WEIR_TRY(visit(queue, 1, [&](const Event& event) {
      reason = text_at(event.attributes, dead_reason_attribute);
    }));
    rows.emplace_back(row_of(queue))
        .add("stream", Fact::of(queue.cursor.stream.name))
        .show("COUNT", "count", Fact::count(queue.count))
        .show("REPLAYING", "replaying", Fact::count(queue.replaying))
        .show("FIRST REASON", "reason", Fact::of(reason));
  }
  return table(rows, "no dead letters");
}

Result<Answer> show(const Stores& stores, const Arguments& arguments) {
  WEIR_LET(queues, queues_of(stores, arguments));
  const uint64_t limit = std::min(arguments.number("limit").value_or(default_shown), most_shown);
  std::vector<Row> rows;
  uint64_t total = 0;
  for (const DeadLetterQueue& queue : queues) total += queue.count;
  const uint64_t skip = arguments.number("skip").value_or(0);
  uint64_t to_skip = skip;
  uint64_t bytes = 0;
  for (DeadLetterQueue& queue : queues) {
    const uint64_t skipped = std::min(to_skip, queue.count);
    to_skip -= skipped;
    queue.first.offset += skipped;
    queue.count -= skipped;
    WEIR_TRY(visit(queue, limit - rows.size(), [&](const Event& event) {
      if (bytes > most_shown_bytes) return;
      Fact body = Fact::of(shortened(event.body, 64 * kib));
      bytes += body.json.size();
      body.text = quote(event.body);
      rows.emplace_back(row_of(queue))
          .show("OFFSET", "offset",
                Fact::count(
                    parse_count(text_at(event.attributes, dead_offset_attribute)).value_or(0)))
          .show("TIME", "time", Fact::of(format_timestamp(event.time)))
          .show("REASON", "reason", Fact::of(text_at(event.attributes, dead_reason_attribute)))
          .show("BODY", "body", body)
          .add("size", Fact::count(event.body.size()))
          .add("total", Fact::count(total));
      rows.back().add("number", Fact::count(skip + rows.size()));
    }));
  }
  return table(rows, total > 0 ? "no more dead letters" : "no dead letters");
}

/// It says of each node that has more how to see them.
Result<Answer> merge_shown(std::vector<NodeAnswer> parts) {
  std::string more;
  for (const NodeAnswer& part : parts) {
    if (!part.answer || part.answer->rows.empty()) continue;
    const Row& last = part.answer->rows.back();
    if (last["number"].text == last["total"].text) continue;
    more += fmt::format("{0}up to {1} of {2}; --skip {1} shows the next, and --limit more\n",
                        parts.size() > 1 ? part.node + ": " : "", last["number"].text,
                        last["total"].text);
  }
  WEIR_LET(merged, merge_rows(std::move(parts)));
  merged.text += more;
  return merged;
}

Result<Answer> edit_all(const Stores& stores, CursorEdit::Action action,
                        const Arguments& arguments) {
  WEIR_LET(queues, queues_of(stores, arguments));
  uint64_t total = 0;
  for (const DeadLetterQueue& queue : queues) {
    WEIR_LET(count, ask_store<uint64_t>(queue.store, &protocol::Store::edit_cursor, queue.cursor,
                                        CursorEdit{action}));
    total += count;
  }
  const char* verb = action == CursorEdit::Action::replay ? "replaying" : "purged";
  return Row().add(verb, Fact::count(total)).answer(fmt::format("{} {} dead letters", verb, total));
}

}  // namespace

std::vector<Command> dead_letter_commands(const Stores& stores) {
  return {
      {"deadletters list [SENDER]", "How many dead letters each sender has, and why",
       std::bind_front(list_dead_letters, std::cref(stores)), Scope::every_node},
      {"deadletters show [SENDER] [--limit N] [--skip N]",
       "The dead letters themselves, the oldest first", std::bind_front(show, std::cref(stores)),
       Scope::every_node, merge_shown},
      {"deadletters replay [SENDER] [--wait]",
       "Send dead letters through their sender again; on a terminal it waits",
       std::bind_front(edit_all, std::cref(stores), CursorEdit::Action::replay), Scope::every_node,
       merge_counts},
      {"deadletters purge SENDER", "Discard dead letters for good",
       std::bind_front(edit_all, std::cref(stores), CursorEdit::Action::purge), Scope::every_node,
       merge_counts},
  };
}

}  // namespace weir::admin
