#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/yaml.h>

#include <sstream>

#include "config/reader.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/lines.hpp"

namespace weir {
namespace {

/// The parser says little about the slips that people make most.
std::string hint_for(std::string_view line) {
  if (line.find("${") != std::string_view::npos) {
    return "; a value with ${...} needs quotes inside { } or [ ]";
  }
  if (line.find('\\') != std::string_view::npos) {
    return "; inside double quotes a backslash must be doubled";
  }
  return "";
}

/// Finds what the parser would misread without complaint, or blame on something else.
void check_characters(const std::vector<std::string>& lines, Problems& problems) {
  size_t block_indent = SIZE_MAX;  // Lines with more are the free text after a | or a >.
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string_view line = lines[i];
    const size_t start = line.find_first_not_of(" \t");
    if (start == std::string_view::npos || line[start] == '#') continue;
    const auto complain = [&](const char* what) {
      problems.add(static_cast<int>(i + 1), "{}", what);
    };
    if (!is_utf8(line.substr(0, line.find(" #")))) {
      complain("the line is not valid UTF-8; save the file in that encoding");
    }
    if (line.find_first_not_of(' ') > block_indent) continue;
    const bool opens_block = fits("*: |*", line) || fits("*: >*", line);
    block_indent = opens_block ? line.find_first_not_of(" -") : SIZE_MAX;
    if (line.starts_with("```")) complain("this is a Markdown fence, not YAML; remove the line");
    if (line.find('\t') < start) complain("the line is indented with a tab; YAML needs spaces");
    if (line.substr(start).starts_with("\u00A0")) {
      complain("the line is indented with a no-break space; YAML needs plain spaces");
    }
    if (const size_t colon = line.find(':');
        colon < line.find_first_of("\"'#") && line.substr(colon + 1).starts_with("\u00A0"))
      complain("a no-break space follows the colon; YAML needs a plain space");
    for (const std::string_view curly : {": \u201C", ": \u2018"}) {
      if (line.find(curly) < line.find_first_of("\"'#"))
        complain("a value starts with a curly quote; use a straight one");
    }
  }
}

/// UTF-8 with LF line ends, however the file was saved.
std::string normalized(std::string_view bytes) {
  const std::string decoded = decode_text(bytes);
  std::string text;
  for (size_t i = 0; i < decoded.size(); ++i) {
    if (decoded.compare(i, 2, "\r\n") != 0) text.push_back(decoded[i] == '\r' ? '\n' : decoded[i]);
  }
  return text;
}

/// At a token that can start nothing, such as a comma after the last brace, the parser yields empty
/// documents for ever. This throws instead.
class ProgressCheck final : public YAML::EventHandler {
 public:
  static void run(const std::string& text) {
    std::istringstream stream(text);
    YAML::Parser parser(stream);
    ProgressCheck check;
    while (parser.HandleNextDocument(check)) {
    }
  }

 private:
  using Mark = const YAML::Mark&;
  using Text = const std::string&;
  using Style = YAML::EmitterStyle::value;

  void OnDocumentStart(Mark mark) override {
    if (std::exchange(last_start_, mark.pos) == mark.pos)
      throw YAML::Exception(mark, "a stray character, such as a comma after the end");
  }
  void OnDocumentEnd() override {}
  void OnNull(Mark /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnAlias(Mark /*mark*/, YAML::anchor_t /*anchor*/) override {}
  void OnScalar(Mark /*mark*/, Text /*tag*/, YAML::anchor_t /*anchor*/, Text /*value*/) override {}
  void OnSequenceStart(Mark /*mark*/, Text /*tag*/, YAML::anchor_t /*anchor*/,
                       Style /*style*/) override {}
  void OnSequenceEnd() override {}
  void OnMapStart(Mark /*mark*/, Text /*tag*/, YAML::anchor_t /*anchor*/,
                  Style /*style*/) override {}
  void OnMapEnd() override {}

  int last_start_ = -1;
};

}  // namespace

std::optional<YAML::Node> load_yaml(std::string_view bytes, Problems& problems) {
  const std::string text = normalized(bytes);
  const std::vector<std::string> lines = split(text, '\n');
  check_characters(lines, problems);
  if (problems.count() > 0) return std::nullopt;
  try {
    ProgressCheck::run(text);
    std::vector<YAML::Node> documents;
    for (const YAML::Node& document : YAML::LoadAll(text)) {
      if (!document.IsNull()) documents.push_back(document);
    }
    if (documents.size() > 1)
      problems.add(documents[1].Mark().line + 1,
                   "a second YAML document starts here; a config is one");
    return documents.empty() ? YAML::Node() : documents[0];
  } catch (const YAML::Exception& error) {
    const auto line = std::min(static_cast<size_t>(std::max(error.mark.line, 0)), lines.size() - 1);
    problems.add(static_cast<int>(line + 1), "invalid YAML: {}{}", error.msg,
                 hint_for(lines[line]));
    return std::nullopt;
  }
}

}  // namespace weir
