#include "actors/parsers/csv.hpp"

#include <fmt/core.h>

#include "actors/parsers/csv_row.hpp"
#include "actors/parsers/fields.hpp"
#include "actors/parsers/joiner.hpp"
#include "messages/common/text.hpp"
#include "messages/packing.hpp"

namespace weir {
namespace {

using Row = std::vector<std::string>;

constexpr std::string_view title_reason = "it stands above the header";

/// What is known of one file or connection.
struct Layout {
  std::string delimiter;
  Row columns;
  /// The header's line, until a row has borne it out. It may be a title with a comma in it.
  std::string unproven;

  friend auto fields(Layout& it) { return std::tie(it.delimiter, it.columns, it.unproven); }
};

/// Spreadsheets pad every row to the widest.
size_t used_width(const Row& row) {
  return row.rend() -
         std::find_if(row.rbegin(), row.rend(), [](const auto& field) { return !field.empty(); });
}

Row names_in(Row header) {
  header.resize(used_width(header));
  std::set<std::string> taken;
  for (size_t i = 0; i < header.size(); ++i) {
    if (header[i].empty()) header[i] = "column";
    while (!taken.insert(header[i]).second) header[i] += fmt::format("_{}", i + 1);
  }
  return header;
}

class Csv final : public Joiner {
 public:
  explicit Csv(const Setting& options)
      : Joiner(options),
        given_{options["delimiter"].text, options["columns"].texts()},
        body_(options["body"].text) {}

 private:
  bool take_line(EventDraft& draft) override {
    Source& source = source_of(draft.event());
    if (source.memory != packed_) {
      layout_ = unpack<Layout>(source.memory).value_or(given_);
      packed_ = source.memory;
    }
    if (source.held) {
      const std::string_view line = draft.event().body;
      source.held->body.append(1, '\n').append(line);
      // Only a quote can end it, which spares reading a long field again for each line.
      if (line.find('"') == std::string_view::npos && fits(source, 0)) return false;
      draft.replace(release(source));
    }
    const std::string_view text = draft.event().body;
    if (layout_.columns.empty() && text.size() == 5 && text.starts_with("sep=")) {
      remember(source, {std::string(text.substr(4))});
      return false;
    }
    if (layout_.columns.empty() && text.find('\r') != std::string_view::npos) {
      flag_unparsed(draft, "its lines end in CR alone; save it with LF or CRLF");
      return true;
    }
    const char delimiter = !given_.delimiter.empty() ? given_.delimiter[0]
                           : layout_.delimiter.empty() || !layout_.unproven.empty()
                               ? best_delimiter(text)
                               : layout_.delimiter[0];
    const auto row = split_row(text, delimiter);
    if (row) return used_width(*row) > 0 && take(draft, source, *row, std::string(1, delimiter));
    hold(source, draft.event());
    if (fits(source, 0)) return false;
    OwnedEvent record = release(source);
    mark_unfinished(record);
    draft.replace(std::move(record));
    return true;
  }

  void mark_unfinished(OwnedEvent& record) const override {
    record.attributes.set(unparsed_attribute, std::string_view("a quote is never closed"));
  }

  /// The header's, if it gives this row as many fields.
  [[nodiscard]] char best_delimiter(std::string_view text) const {
    const auto row =
        layout_.delimiter.empty() ? std::nullopt : split_row(text, layout_.delimiter[0]);
    const bool fitting =
        !layout_.delimiter.empty() && (!row || row->size() >= layout_.columns.size());
    return fitting ? layout_.delimiter[0] : guess_delimiter(text);
  }

  void remember(Source& source, Layout layout) {
    layout_ = std::move(layout);
    source.memory = packed_ = pack(layout_);
  }

  bool take(EventDraft& draft, Source& source, const Row& row, const std::string& delimiter) {
    const size_t width = used_width(row);
    if (width > Fields::most) {
      flag_unparsed(draft, fmt::format("it has over {} fields", Fields::most));
      return true;
    }
    const bool replaces =
        !layout_.unproven.empty() && width > layout_.columns.size() && is_header(row);
    if (layout_.columns.empty() || replaces) {
      if (width < 2 && layout_.delimiter.empty()) {
        flag_unparsed(draft, title_reason);
        return true;
      }
      std::string title = layout_.unproven;
      remember(source, {delimiter, names_in(row), std::string(draft.event().body)});
      if (!replaces) return false;
      draft.set_body(std::move(title));
      flag_unparsed(draft, title_reason);
      return true;
    }
    // Each file that follows a rotation has the header again.
    if (width == layout_.columns.size() && row[0] == layout_.columns[0] &&
        names_in(row) == layout_.columns)
      return false;
    if (width > layout_.columns.size() || row.size() < layout_.columns.size()) {
      flag_unparsed(draft, fmt::format("it has {} fields, and there are {} columns",
                                       row.size() < layout_.columns.size() ? row.size() : width,
                                       layout_.columns.size()));
      return true;
    }
    if (layout_.delimiter.empty() || !layout_.unproven.empty())
      remember(source, {delimiter, layout_.columns});
    fields_.begin(draft.event());
    for (size_t i = 0; i < width; ++i) {
      if (!row[i].empty()) fields_.add_typed(layout_.columns[i], row[i]);
    }
    fields_.finish(draft, body_);
    return true;
  }

  /// Names begin with no digit, as numbers and dates do.
  static bool is_header(const Row& row) {
    return std::ranges::none_of(row, [](const std::string& field) {
      return !field.empty() && field[0] >= '0' && field[0] <= '9';
    });
  }

  Layout given_;
  std::string body_;
  Layout layout_ = given_;
  std::string packed_;  ///< What `layout_` was unpacked from.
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
       .options = Joiner::options_with(
           {{.name = "columns",
             .summary = "The names, for input without a header or with one column.",
             .arity = Option::Arity::list},
            {.name = "delimiter",
             .summary =
                 "By default the one of comma, semicolon, tab and bar that the header has most of.",
             .check = check_delimiter},
            body_option()},
           "5s"),
       .before_queue = true},
      filter_maker<Csv>()};
}

}  // namespace weir
