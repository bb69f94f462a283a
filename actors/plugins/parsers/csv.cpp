#include <fmt/core.h>

#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/parsers/csv_row.hpp"
#include "actors/plugins/parsers/fields.hpp"
#include "actors/plugins/parsers/line_joiner.hpp"
#include "actors/transform/pattern.hpp"
#include "messages/base/text.hpp"
#include "messages/protocols/packing.hpp"

namespace weir {
namespace {

using Row = std::vector<std::string>;
using Fault = CsvRow::Fault;

constexpr std::string_view title_reason = "it stands above the header";

/// What is known of one file or connection.
struct Layout {
  std::string delimiter;
  Row columns;
  /// The header's line, until a row has confirmed it. It may be a title with a comma in it.
  std::string tentative;
  /// Whether a row has made sense only with backslashes as escapes.
  bool backslashes = false;
  /// How many of the last columns the header has left unnamed. A row need not have them.
  uint64_t unnamed = 0;
  /// The names in a wider first row, which is the header if the other is a title after all.
  Row alternative;
  std::string inode;
  bool has_numbers = false;  ///< In its first row.

  [[nodiscard]] size_t named() const { return columns.size() - unnamed; }

  friend auto fields(Layout& it) {
    return std::tie(it.delimiter, it.columns, it.tentative, it.backslashes, it.unnamed,
                    it.alternative, it.inode, it.has_numbers);
  }
};

/// Spreadsheets pad every row to the widest.
size_t used_width(const Row& row) {
  return row.rend() -
         std::find_if(row.rbegin(), row.rend(), [](const auto& field) { return !field.empty(); });
}

/// A spreadsheet leaves the cells empty that a heading of several columns spans.
bool names_groups(const Row& header) {
  const auto is_empty = [](const std::string& field) { return field.empty(); };
  const auto first = std::ranges::find_if_not(header, is_empty);
  const auto last = header.begin() + static_cast<ptrdiff_t>(used_width(header));
  return first < last && std::any_of(first, last, is_empty) &&
         2 * static_cast<size_t>(std::ranges::count_if(header, is_empty)) >= header.size();
}

Row names_in(Row header) {
  header.resize(std::min(header.size(), Fields::most));
  std::set<std::string> taken;
  for (size_t i = 0; i < header.size(); ++i) {
    // Each row repeats the names.
    header[i] = std::string(header[i].empty() ? "column" : shortened(header[i], 256));
    while (!taken.insert(header[i]).second) header[i] += fmt::format("_{}", i + 1);
  }
  return header;
}

/// Names begin with no digit, as numbers and dates do.
bool has_only_names(const Row& row) {
  return std::ranges::none_of(row, [](const std::string& field) { return is_digit(field[0]); });
}

bool is_number_or_time(std::string_view field) {
  return field.find_first_of("0123456789") == 0 &&
         field.find_first_not_of("0123456789+-./:, TZ") == std::string_view::npos;
}

/// A column's value may be anywhere in a row that was not read.
std::string possible_columns(const Layout& layout) {
  constexpr size_t most_bytes = 4 * kib;
  const std::string all = join(layout.columns, ",") +
                          (layout.alternative.empty() ? "" : ',' + join(layout.alternative, ","));
  return all.size() <= most_bytes ? all : all.substr(0, all.rfind(',', most_bytes)) + ",*";
}

enum class FirstLine : uint8_t { header, row, either };

/// Some writers begin each file of a path with a header, and some only the first.
FirstLine judge_first_line(const Row& row, const Layout& earlier, bool truncated) {
  const size_t width = used_width(row);
  if (row.size() < earlier.named() || width > earlier.columns.size() || width < 2)
    return FirstLine::header;
  size_t known = 0;
  for (size_t i = 0; i < width; ++i) {
    if (row[i] == earlier.columns[i]) return FirstLine::header;
    if (contains(earlier.columns, row[i])) ++known;
  }
  if (known == width) return FirstLine::header;
  if (std::ranges::any_of(row, is_number_or_time) || (truncated && !earlier.has_numbers))
    return FirstLine::row;
  return earlier.has_numbers && !truncated ? FirstLine::header : FirstLine::either;
}

class Csv final : public LineJoiner {
 public:
  explicit Csv(const Setting& options)
      : LineJoiner(options),
        given_{options["delimiter"].text, options["columns"].texts()},
        body_(options["body"].text) {}

  [[nodiscard]] bool needs_blank_lines() const override { return true; }

 private:
  bool take_line(EventDraft& draft) override {
    Source& source = source_of(draft.event());
    if (source.memory != packed_) {
      layout_ = unpack<Layout>(source.memory).value_or(given_);
      packed_ = source.memory;
    }
    inode_.reset();
    if (const auto id = draft.event().attributes.find(file_id_attribute)) {
      inode_ = to_text(*id);
      inode_->erase(0, inode_->find(' '));
      draft.remove_attribute(file_id_attribute);
    }
    if (source.held) {
      const std::string_view line = draft.event().body;
      source.held->body.append(1, '\n').append(line);
      // Looking at this line alone spares reading a long field again for each.
      if (!may_end_record(source.held->body, line) && fits(source, 0)) return false;
      draft.replace(release(source));
    }
    // A line keeps the CR of its CRLF, which is data only inside quotes.
    std::string_view text = draft.event().body;
    if (text.ends_with('\r')) text.remove_suffix(1);
    if (layout_.columns.empty() && text.size() == 5 && text.starts_with("sep=")) {
      remember(source, {std::string(text.substr(4))});
      return false;
    }
    const char delimiter = delimiter_for(text);
    const CsvRow row = read(source, text, delimiter);
    if (row.fault == Fault::open_quote) {
      hold(source, draft.event());
      if (fits(source, 0)) return false;
      draft.replace(flush(source).front());
      return true;
    }
    if (text.size() < draft.event().body.size()) draft.set_body(text);
    if (row.fault == Fault::text_after_quote) return refuse(draft, "text follows a closing quote");
    return used_width(row.fields) > 0 && take(draft, source, row.fields, std::string(1, delimiter));
  }

  std::vector<OwnedEvent> flush(Source& source) override {
    OwnedEvent record = release(source);
    if (record.body.ends_with('\r')) record.body.pop_back();
    record.attributes.set(unparsed_attribute, std::string_view("a quote is never closed"));
    const Layout layout = unpack<Layout>(source.memory).value_or(given_);
    if (!layout.columns.empty()) record.attributes.set(columns_attribute, possible_columns(layout));
    return {std::move(record)};
  }

  /// For a line that begins inside quotes.
  [[nodiscard]] bool may_end_record(std::string_view record, std::string_view line) const {
    if (line.find('"') == std::string_view::npos) return false;
    const char delimiter = delimiter_for(record.substr(0, 512));
    return split_row('"' + std::string(line), delimiter, layout_.backslashes).fault !=
           Fault::open_quote;
  }

  [[nodiscard]] bool suits_columns(const CsvRow& row) const {
    const size_t columns = layout_.columns.size();
    return row.fault == Fault::none && (columns == 0 || (row.fields.size() >= layout_.named() &&
                                                         used_width(row.fields) <= columns));
  }

  /// With the escapes that the source has used so far, or else with the others.
  CsvRow read(Source& source, std::string_view text, char delimiter) {
    CsvRow usual = split_row(text, delimiter, layout_.backslashes);
    if (suits_columns(usual) || text.find('\\') == std::string_view::npos) return usual;
    CsvRow other = split_row(text, delimiter, !layout_.backslashes);
    if (usual.fault == Fault::open_quote && layout_.backslashes) return usual;
    const bool goes_on = usual.fault == Fault::text_after_quote && other.fault == Fault::open_quote;
    if (!goes_on && !suits_columns(other)) return usual;
    Layout changed = layout_;
    changed.backslashes = !changed.backslashes;
    remember(source, std::move(changed));
    return other;
  }

  /// While the header may be a title, its delimiter counts only if it gives this row as many
  /// fields.
  [[nodiscard]] char delimiter_for(std::string_view text) const {
    if (!given_.delimiter.empty()) return given_.delimiter[0];
    if (layout_.delimiter.empty()) return guess_delimiter(text);
    if (layout_.tentative.empty()) return layout_.delimiter[0];
    const CsvRow row = split_row(text, layout_.delimiter[0]);
    const bool fitting = row.fault == Fault::open_quote || row.fields.size() >= layout_.named();
    const char guessed = guess_delimiter(text);
    return fitting || text.find(guessed) == std::string_view::npos ? layout_.delimiter[0] : guessed;
  }

  void remember(Source& source, Layout layout) {
    layout_ = std::move(layout);
    source.memory = packed_ = pack(layout_);
  }

  /// What is known of the latest file at the event's path.
  std::string& memory_of_path(const Event& event) { return source_of(event, "latest").memory; }

  /// Also for the next file at its path.
  void remember_columns(const Event& event, Source& source, Layout layout) {
    if (layout.inode.empty()) layout.inode = inode_.value_or("");
    remember(source, std::move(layout));
    if (inode_ && given_.columns.empty()) memory_of_path(event) = packed_;
  }

  /// The row goes on unread, and names the columns whose values lie somewhere in it.
  bool refuse(EventDraft& draft, std::string_view reason) const {
    flag_unparsed(draft, reason);
    if (!layout_.columns.empty()) draft.set_attribute(columns_attribute, possible_columns(layout_));
    return true;
  }

  /// Whether this row shows that what was taken for the header is a title.
  [[nodiscard]] bool replaces_header(const Row& row, std::string_view text,
                                     const std::string& delimiter) const {
    if (layout_.tentative.empty() || !has_only_names(row)) return false;
    if (used_width(row) < layout_.named()) return false;
    if (layout_.named() == 1 && layout_.unnamed > 0 && used_width(row) > 1) return true;
    if (!contains(row, "") && names_groups(split_row(layout_.tentative, delimiter[0]).fields))
      return true;
    static const auto date = compile_pattern(R"(\b(?:19|20)\d\d\b)");
    const auto is_prose = [&](std::string_view line) {
      return line.find(delimiter + ' ') != std::string_view::npos;
    };
    return delimiter != layout_.delimiter || layout_.columns[0].ends_with(':') ||
           (is_prose(layout_.tentative) && !is_prose(text)) ||
           (used_width(row) > layout_.named() && RE2::PartialMatch(layout_.tentative, *date));
  }

  /// Returns whether the draft goes on.
  bool take_header(EventDraft& draft, Source& source, const Row& row,
                   const std::string& delimiter) {
    if (used_width(row) < 2 && layout_.delimiter.empty()) return refuse(draft, title_reason);
    if (is_number_or_time(row[0]))
      return refuse(draft, "no header stands above it; give 'columns'");
    std::string title = layout_.tentative;
    Layout layout{delimiter, names_in(row), std::string(draft.event().body), layout_.backslashes};
    layout.unnamed = layout.columns.size() - used_width(row);
    remember_columns(draft.event(), source, std::move(layout));
    if (title.empty()) return false;
    draft.set_body(title);
    return flag_unparsed(draft, title_reason);
  }

  bool take_first_line(EventDraft& draft, Source& source, const Row& row,
                       const std::string& delimiter) {
    auto earlier = unpack<Layout>(inode_ ? memory_of_path(draft.event()) : "");
    if (!earlier || earlier->delimiter != delimiter)
      return take_header(draft, source, row, delimiter);
    const FirstLine line =
        judge_first_line(row, *earlier, !earlier->inode.empty() && earlier->inode == inode_);
    if (line == FirstLine::row) {
      earlier->inode.clear();
      remember_columns(draft.event(), source, std::move(*earlier));
      return take_row(draft, source, row, delimiter);
    }
    const bool goes_on = take_header(draft, source, row, delimiter);
    if (goes_on || line == FirstLine::header) return goes_on;
    flag_unparsed(draft, "it is taken for a new header, but may be a row; give 'columns'");
    draft.set_attribute(columns_attribute, possible_columns(*earlier));
    return true;
  }

  bool take(EventDraft& draft, Source& source, const Row& row, const std::string& delimiter) {
    if (used_width(row) > Fields::most)
      return refuse(draft, fmt::format("it has over {} fields", Fields::most));
    if (layout_.columns.empty()) return take_first_line(draft, source, row, delimiter);
    if (replaces_header(row, draft.event().body, delimiter))
      return take_header(draft, source, row, delimiter);
    return take_row(draft, source, row, delimiter);
  }

  bool take_row(EventDraft& draft, Source& source, const Row& row, const std::string& delimiter) {
    const size_t width = used_width(row);
    const size_t named = layout_.named();
    // Files that were joined, or sent over one connection, repeat the header.
    if (width == named && row[0] == layout_.columns[0] &&
        std::equal(layout_.columns.data(), layout_.columns.data() + named, names_in(row).begin()))
      return false;
    if (!layout_.tentative.empty() && layout_.alternative.empty() &&
        width > std::min(named + 1, layout_.columns.size()) && has_only_names(row)) {
      Layout changed = layout_;
      changed.alternative = row;
      remember(source, std::move(changed));
    }
    // A row that is longer than its header has slipped, so nothing of it is in an unnamed column.
    const bool uses_unnamed = row.size() <= layout_.columns.size() && layout_.alternative.empty();
    if (row.size() < named || (width > named && !uses_unnamed)) {
      return refuse(draft, fmt::format("it has {} fields, and there are {} columns",
                                       row.size() < named ? row.size() : width, named));
    }
    if (layout_.delimiter.empty() || !layout_.tentative.empty()) {
      Layout confirmed = layout_;
      confirmed.delimiter = delimiter;
      confirmed.tentative.clear();
      confirmed.alternative.clear();
      confirmed.has_numbers = std::ranges::any_of(row, is_number_or_time);
      remember_columns(draft.event(), source, std::move(confirmed));
    }
    fields_.begin(draft.event());
    for (size_t i = 0; i < width; ++i) {
      if (!row[i].empty()) fields_.add_typed(layout_.columns[i], row[i]);
    }
    fields_.finish(draft, body_);
    return true;
  }

  Layout given_;
  std::string body_;
  Layout layout_ = given_;
  std::string packed_;                ///< What `layout_` was unpacked from.
  std::optional<std::string> inode_;  ///< Of the line in hand, if it is from a file.
  Fields fields_;
};

Result<> check_delimiter(std::string_view text) {
  if (text.size() == 1 && text != "\"") return {};
  return fail(Code::invalid, R"(expected one character; write a tab as "\t", in double quotes)");
}

}  // namespace

Plugin csv_parser() {
  return {
      {.role = PluginRole::parser,
       .name = "csv",
       .summary = "Makes a row's fields attributes, named by each file's or connection's header. "
                  "Quoted fields may hold newlines. Headers and blank rows are no events.",
       .options = LineJoiner::options_with(
           {text_option("columns", "The names, for input without a header or with one column.")
                .list(),
            text_option(
                "delimiter",
                "By default the one of comma, semicolon, tab and bar that the header has most of.",
                {}, check_delimiter),
            body_option()},
           "5s"),
       .before_queue = true},
      filter_maker<Csv>()};
}

}  // namespace weir
