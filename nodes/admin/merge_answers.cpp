#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "nodes/admin/command.hpp"

namespace weir::admin {
namespace {

/// Takes out the parts that failed, and returns a warning that names them, except those that merely
/// lack what was named. If all failed, it returns the most helpful of their errors.
Result<std::string> keep_answers(std::vector<NodeAnswer>& parts) {
  std::vector<std::string> missing;
  std::optional<Error> best;
  for (const NodeAnswer& part : parts) {
    if (part.answer) continue;
    const Error& error = part.answer.error();
    if (error.code != Code::not_found)
      missing.push_back(fmt::format("without {}: {}", part.node, error.message));
    if (!best || (best->code == Code::not_found &&
                  (error.code == Code::invalid || has_suggestion(error.message))))
      best = error;
  }
  const size_t asked = parts.size();
  std::erase_if(parts, [](const NodeAnswer& part) { return !part.answer; });
  if (!parts.empty()) return join(missing, "\n");
  // The choices after the quoted name are cut off: they are one node's, and not the mesh's.
  if (asked > 1 && best->code == Code::not_found && !has_suggestion(best->message))
    best->message.resize(std::min(best->message.rfind("'; "), best->message.size() - 1) + 1);
  if (asked > 1 && best->code == Code::not_found && !missing.empty()) {
    return fail(Code::unavailable, "on the nodes that answered: {}\n{}", best->message,
                join(missing, "\n"));
  }
  return fail(*best);
}

}  // namespace

Result<Answer> merge_rows(std::vector<NodeAnswer> parts) {
  const bool several = parts.size() > 1;
  WEIR_LET(warning, keep_answers(parts));
  std::vector<Row> rows;
  bool healthy = true;
  for (const NodeAnswer& part : parts) {
    healthy = healthy && part.answer->healthy;
    for (Row row : part.answer->rows)
      rows.push_back(std::move(row.lead(several ? "NODE" : "", "node", Fact::of(part.node))));
  }
  Answer merged = table(rows, "");
  if (!several || rows.empty()) merged.text = parts.front().answer->text;
  if (rows.empty() && !warning.empty()) merged.text = "unknown: none on the nodes that answered\n";
  merged.healthy = healthy;
  merged.warning = warning;
  return merged;
}

Result<Answer> merge_counts(std::vector<NodeAnswer> parts) {
  const bool several = parts.size() > 1;
  WEIR_LET(warning, keep_answers(parts));
  if (!several) return parts.front().answer;
  // Each answer is {"KEY":COUNT}.
  const std::string key = split(parts.front().answer->json, '"').at(1);
  uint64_t total = 0;
  std::string text;
  for (const NodeAnswer& part : parts) {
    const uint64_t count = parse_count(part.answer->rows.at(0)[key].json).value_or(0);
    total += count;
    if (count > 0) text += part.node + ": " + part.answer->text;
  }
  // A change that missed a node is not done.
  return Answer{Row().add(key, Fact::count(total)).fact().json,
                text.empty() ? parts.front().answer->text : text,
                warning.empty(),
                {},
                warning};
}

}  // namespace weir::admin
