#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/parsers/fields.hpp"
#include "actors/plugins/parsers/line_joiner.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/model/event.hpp"

namespace weir {
namespace {

struct LinePart {
  Timestamp time;
  std::string stream;
  std::string_view text;  ///< In the line, or in `storage`.
  std::string storage;
  bool last = true;
  AttributeList attributes;
};

/// "TIME stdout F text", where P in place of F says that more follows.
bool read_cri(std::string_view rest, LinePart& piece) {
  std::array<std::string_view, 3> words;
  for (std::string_view& word : words) word = take_until(rest, ' ');
  const auto time = parse_timestamp(words[0]);
  const std::string_view tag = words[2].substr(0, words[2].find(':'));
  if (!time || (words[1] != "stdout" && words[1] != "stderr") || (tag != "F" && tag != "P"))
    return false;
  piece.time = *time;
  piece.stream = words[1];
  piece.text = rest;
  piece.last = tag == "F";
  return true;
}

/// {"log":"text\n","stream":"stdout","time":"TIME"}, without the newline if more follows.
bool read_docker(std::string_view line, LinePart& piece) {
  piece.stream.clear();
  bool has_text = false;
  Result<Timestamp> time = fail(Code::invalid, "");
  const auto read = flatten_json(line, [&](std::string_view name, const Value& value) {
    if (name == "log") {
      piece.text = piece.storage = to_text(value);
      has_text = true;
    } else if (name == "time") {
      time = parse_timestamp(to_text(value));
    } else if (name == "stream") {
      piece.stream = to_text(value);
    } else {
      piece.attributes.add(name, value);
    }
  });
  if (!read || !has_text || !time) return false;
  piece.time = *time;
  piece.last = piece.text.ends_with('\n');
  piece.text.remove_suffix(piece.text.ends_with("\r\n") ? 2 : piece.last ? 1 : 0);
  return true;
}

class Container final : public LineJoiner {
 public:
  using LineJoiner::LineJoiner;

  [[nodiscard]] bool sets_time() const override { return true; }

 private:
  bool take_line(EventDraft& draft) override {
    const std::string_view line = draft.event().body;
    piece_.attributes.assign({});
    if (!(line.starts_with('{') ? read_docker : read_cri)(line, piece_))
      return flag_unparsed(draft, "it is neither a CRI nor a Docker log line");
    Source& source = source_of(draft.event(), piece_.stream);
    if (source.held) {
      source.held->body += piece_.text;
    } else {
      fields_.begin(draft.event());
      if (!piece_.stream.empty()) fields_.add("stream", std::string_view(piece_.stream));
      piece_.attributes.view().for_each(
          [&](const Attribute& own) { fields_.add(own.name, own.value); });
      fields_.finish(draft);
      draft.set_time(piece_.time);
      draft.set_body(piece_.text);
      if (piece_.last) return true;
      hold(source, draft.event());
    }
    if (!piece_.last && fits(source, 0)) return false;
    draft.replace(piece_.last ? release(source) : flush(source).front());
    return true;
  }

  std::vector<OwnedEvent> flush(Source& source) override {
    OwnedEvent record = release(source);
    record.attributes.set(cut_attribute, true);
    return {std::move(record)};
  }

  LinePart piece_;  ///< It keeps its room for the next line.
  Fields fields_;
};

}  // namespace

Plugin container_parser() {
  return {{.role = PluginRole::parser,
           .name = "container",
           .summary = "Reads the log files of CRI runtimes and of Docker's json-file: the time, "
                      "the body and `stream`. It joins partial lines.",
           .options = LineJoiner::options_with({}, "5s"),
           .before_queue = true},
          filter_maker<Container>()};
}

}  // namespace weir
