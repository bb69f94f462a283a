#include "actors/plugins/common/archive/writer_note.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"

namespace weir::archive {
namespace {

constexpr std::string_view heading = "weir-archive 1\n";
constexpr size_t most_marks = 1024;

}  // namespace

Result<WriterNote> WriterNote::parse(std::string_view text) {
  const Error unreadable{Code::damaged, "it is damaged, or from a later release"};
  if (!text.starts_with(heading) || !text.ends_with('\n')) return fail(unreadable);
  WriterNote note;
  for (const std::string& line : split(trim(text.substr(heading.size())), '\n')) {
    const std::vector<std::string> words = split(line, ' ');
    const auto time = parse_timestamp(words.size() < 2 ? "" : words[1]);
    const auto end = words.size() == 4 ? parse_count(words[3]) : std::nullopt;
    if (words.size() == 2 && words[0] == "file") {
      note.file = words[1];
    } else if (time && words[0] == "written") {
      note.written = *time;
    } else if (time && words[0] == "minute") {
      note.minute = minute_of(*time);
    } else if (time && end) {
      (words[0] == "has" ? note.marks : note.added)[words[2]] = {*end, *time};
    } else {
      return fail(unreadable);
    }
  }
  return note;
}

std::string WriterNote::text() const {
  std::string lines = fmt::format("{}written {}\nminute {}\n", heading, format_timestamp(written),
                                  format_timestamp(minute));
  if (!file.empty()) lines += fmt::format("file {}\n", file);
  for (const auto& [word, list] : {std::pair{"has", &marks}, {"adds", &added}}) {
    for (const auto& [source, mark] : *list)
      lines += fmt::format("{} {} {} {}\n", word, format_timestamp(mark.written), source, mark.end);
  }
  return lines;
}

void WriterNote::raise(const Marks& others) {
  for (const auto& [source, mark] : others) {
    if (Mark& own = marks[source]; mark.end > own.end) own = mark;
  }
  const auto written_at = [](const auto& entry) { return entry.second.written; };
  while (marks.size() > most_marks) marks.erase(std::ranges::min_element(marks, {}, written_at));
}

}  // namespace weir::archive
