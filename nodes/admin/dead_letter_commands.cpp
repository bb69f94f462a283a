#include <fmt/core.h>

#include "actors/pipe/dead_letters.hpp"
#include "messages/base/text.hpp"
#include "nodes/admin/command.hpp"

namespace weir::admin {
namespace {

constexpr uint64_t default_shown = 20;
constexpr uint64_t most_shown = 10'000;

/// One sender's dead letters.
struct Box {
  CursorName cursor;
  Ref<protocol::Store> store;
  Position first;
  uint64_t count = 0;
  uint64_t replaying = 0;
};

/// Those of a sender ("pipe/sender"), of a pipe, or of all.
Result<std::vector<Box>> boxes_of(const NodeAccess& node, const Arguments& arguments) {
  const std::string wanted = arguments.word(0);
  const auto matches = [&](const std::string& cursor) {
    return wanted.empty() || names_sender(wanted, cursor);
  };
  WEIR_LET(view, node.streams());
  std::vector<Box> boxes;
  for (const StreamView& stream : view.streams) {
    const LogView& log = stream.logs.front();
    for (const CursorView& cursor : log.cursors) {
      if (cursor.cursor.mode != CursorMode::replay || !matches(cursor.name) ||
          cursor.cursor.offset == log.tail) {
        continue;
      }
      boxes.push_back({{stream.name, cursor.name},
                       stream.in_memory ? node.stores.memory() : node.stores.disk(),
                       {log.partition, log.id, log.epoch, cursor.cursor.offset},
                       log.tail - cursor.cursor.offset,
                       cursor.held});
    }
  }
  std::vector<std::string> senders;
  for (const Ledger& ledger : sender_ledgers(view)) senders.push_back(ledger.cursor);
  if (!boxes.empty() || wanted.empty() || std::any_of(senders.begin(), senders.end(), matches)) {
    return boxes;
  }
  return fail(Code::not_found, fmt::format("there is no pipe or sender {}; {}", quote(wanted),
                                           suggest(wanted, senders)));
}

Result<> visit(const Box& box, uint64_t limit, const std::function<void(const Event&)>& visitor) {
  Read request{.stream = box.cursor.stream,
               .from = {box.first},
               .max_bytes = 1 * mib,
               .until = box.first.offset + std::min(limit, box.count)};
  for (uint64_t& next = request.from.front().offset; next < request.until;) {
    WEIR_LET(chunk, ask_store<Chunk>([&](Reply<Chunk> done) {
               box.store.tell(&protocol::Store::read, request, 0s, Attempt(), std::move(done));
             }));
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

std::string attribute_of(const Event& event, std::string_view name) {
  return to_text(event.attributes.find(name).value_or(""));
}

Row row_of(const Box& box) {
  const auto [pipe, sender] = split_cursor(box.cursor.name);
  Row row;
  row.show("PIPE", "pipe", Fact::of(pipe)).show("SENDER", "sender", Fact::of(sender));
  return row;
}

Result<Answer> list_dead_letters(const NodeAccess& node, const Arguments& arguments) {
  WEIR_LET(boxes, boxes_of(node, arguments));
  std::vector<Row> rows;
  for (const Box& box : boxes) {
    std::string reason;
    WEIR_TRY(visit(
        box, 1, [&](const Event& event) { reason = attribute_of(event, dead_reason_attribute); }));
    rows.emplace_back(row_of(box))
        .add("stream", Fact::of(box.cursor.stream.name))
        .show("COUNT", "count", Fact::count(box.count))
        .show("REPLAYING", "replaying", Fact::count(box.replaying))
        .show("FIRST REASON", "reason", Fact::of(reason));
  }
  return table(rows, "no dead letters");
}

Result<Answer> show(const NodeAccess& node, const Arguments& arguments) {
  WEIR_LET(boxes, boxes_of(node, arguments));
  const uint64_t limit = std::min(arguments.number("limit").value_or(default_shown), most_shown);
  std::vector<Row> rows;
  uint64_t total = 0;
  for (const Box& box : boxes) {
    total += box.count;
    WEIR_TRY(visit(box, limit - rows.size(), [&](const Event& event) {
      Fact body = Fact::of(event.body.substr(0, 64 * kib));
      body.text = quote(event.body);
      rows.emplace_back(row_of(box))
          .show("OFFSET", "offset",
                Fact::count(parse_count(attribute_of(event, dead_offset_attribute)).value_or(0)))
          .show("TIME", "time", Fact::of(format_timestamp(event.time)))
          .show("REASON", "reason", Fact::of(attribute_of(event, dead_reason_attribute)))
          .show("BODY", "body", body);
    }));
  }
  Answer answer = table(rows, "no dead letters");
  if (total > rows.size()) {
    answer.text += fmt::format("{} of {}; --limit shows more\n", rows.size(), total);
  }
  return answer;
}

Result<Answer> edit_all(const NodeAccess& node, const Arguments& arguments,
                        CursorEdit::Action action) {
  WEIR_LET(boxes, boxes_of(node, arguments));
  uint64_t total = 0;
  for (const Box& box : boxes) {
    WEIR_LET(count, ask_store<uint64_t>([&](Reply<uint64_t> done) {
               box.store.tell(&protocol::Store::edit_cursor, box.cursor, {action}, std::move(done));
             }));
    total += count;
  }
  const char* verb = action == CursorEdit::Action::replay ? "replaying" : "purged";
  return Row().add(verb, Fact::count(total)).answer(fmt::format("{} {} dead letters", verb, total));
}

}  // namespace

std::vector<Command> dead_letter_commands() {
  return {
      {"deadletters list",
       {"[SENDER]"},
       {},
       "How many dead letters each sender has, and why",
       list_dead_letters,
       Reach::everywhere,
       merge_rows},
      {"deadletters show",
       {"[SENDER]"},
       {"--limit N"},
       "The oldest dead letters themselves",
       show,
       Reach::everywhere,
       merge_rows},
      {"deadletters replay",
       {"[SENDER]"},
       {"--wait"},
       "Send dead letters through their sender again; on a terminal it waits",
       [](const NodeAccess& node, const Arguments& arguments) {
         return edit_all(node, arguments, CursorEdit::Action::replay);
       },
       Reach::everywhere,
       merge_counts},
      {"deadletters purge",
       {"SENDER"},
       {},
       "Discard dead letters for good",
       [](const NodeAccess& node, const Arguments& arguments) {
         return edit_all(node, arguments, CursorEdit::Action::purge);
       },
       Reach::everywhere,
       merge_counts},
  };
}

}  // namespace weir::admin
