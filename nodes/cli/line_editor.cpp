#include "nodes/cli/line_editor.hpp"

#include <histedit.h>

#include <algorithm>
#include <clocale>
#include <filesystem>
#include <memory>

#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "nodes/cli/terminal.hpp"

namespace weir::cli {
namespace {

constexpr int history_lines = 1000;

const char* prompt(EditLine* /*editor*/) { return "weir> "; }

unsigned char on_tab(EditLine* editor, int /*key*/) {
  Completer* completer = nullptr;
  el_get(editor, EL_CLIENTDATA, &completer);
  const LineInfo* info = el_line(editor);
  const std::string line(info->buffer, info->cursor);
  const std::vector<std::string> candidates = (*completer)(line);
  if (candidates.empty()) return CC_REFRESH_BEEP;
  std::string common = candidates.front();
  for (const std::string& candidate : candidates)
    common.erase(std::ranges::mismatch(common, candidate).in1, common.end());
  if (candidates.size() == 1) common.push_back(' ');
  const size_t typed = line.size() - (line.rfind(' ') + 1);
  if (common.size() > typed) {
    return el_insertstr(editor, common.substr(typed).c_str()) == 0 ? CC_REFRESH : CC_ERROR;
  }
  std::ignore = print('\n' + join(candidates, "\n") + '\n');
  return CC_REDISPLAY;
}

}  // namespace

void edit_lines(const std::string& history_path, Completer completer,
                const std::function<bool(const std::string&)>& on_line) {
  History* lines = history_init();
  const std::unique_ptr<History, decltype(&history_end)> lines_owner(lines, history_end);
  std::setlocale(LC_CTYPE, "");
  HistEvent event;
  history(lines, &event, H_SETSIZE, history_lines);
  history(lines, &event, H_SETUNIQUE, 1);
  history(lines, &event, H_LOAD, history_path.c_str());
  std::ignore = make_directories(std::filesystem::path(history_path).parent_path());
  EditLine* editor = el_init("weir", stdin, stdout, stderr);
  const std::unique_ptr<EditLine, decltype(&el_end)> editor_owner(editor, el_end);
  el_set(editor, EL_CLIENTDATA, &completer);
  el_set(editor, EL_EDITOR, "emacs");
  el_set(editor, EL_PROMPT, prompt);
  el_set(editor, EL_HIST, history, lines);
  el_set(editor, EL_ADDFN, "weir-complete", "Complete a word", on_tab);
  el_set(editor, EL_BIND, "^I", "weir-complete", nullptr);
  el_set(editor, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_source(editor, nullptr);
  for (bool more = true; more;) {
    int size = 0;
    catch_interrupts();
    const char* typed = el_gets(editor, &size);
    more = typed != nullptr || interrupted();
    release_interrupts();
    if (typed == nullptr) std::ignore = print("\n");
    const std::string line(trim(typed == nullptr ? "" : typed));
    if (line.empty()) continue;
    history(lines, &event, H_ENTER, line.c_str());
    history(lines, &event, H_SAVE, history_path.c_str());
    more = on_line(line);
  }
}

}  // namespace weir::cli
