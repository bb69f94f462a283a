#include "nodes/cli/line_editor.hpp"

#include <algorithm>
#include <clocale>
#include <filesystem>

#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "nodes/cli/console.hpp"

namespace weir::cli {
namespace {

constexpr int history_lines = 1000;

const char* prompt(EditLine* /*editor*/) { return "weir> "; }

}  // namespace

LineEditor::LineEditor(std::string history_path, Completer completer)
    : history_path_(std::move(history_path)), completer_(std::move(completer)) {
  std::setlocale(LC_CTYPE, "");
  HistEvent event;
  history(history_, &event, H_SETSIZE, history_lines);
  history(history_, &event, H_SETUNIQUE, 1);
  history(history_, &event, H_LOAD, history_path_.c_str());
  std::ignore = make_directories(std::filesystem::path(history_path_).parent_path());
  editor_ = el_init("weir", stdin, stdout, stderr);
  el_set(editor_, EL_CLIENTDATA, this);
  el_set(editor_, EL_EDITOR, "emacs");
  el_set(editor_, EL_PROMPT, prompt);
  el_set(editor_, EL_HIST, history, history_);
  el_set(editor_, EL_ADDFN, "weir-complete", "Complete a word", on_tab);
  el_set(editor_, EL_BIND, "^I", "weir-complete", nullptr);
  el_set(editor_, EL_BIND, "^R", "em-inc-search-prev", nullptr);
  el_set(editor_, EL_BIND, "^W", "ed-delete-prev-word", nullptr);
  el_source(editor_, nullptr);
}

LineEditor::~LineEditor() {
  el_end(editor_);
  history_end(history_);
}

std::optional<std::string> LineEditor::read() {
  int size = 0;
  catch_interrupts();
  const char* typed = el_gets(editor_, &size);
  const bool cancelled = interrupted();
  release_interrupts();
  if (typed == nullptr) {
    std::ignore = print("\n");
    return cancelled ? std::optional<std::string>("") : std::nullopt;
  }
  std::string line(trim(typed));
  if (line.empty()) return line;
  HistEvent event;
  history(history_, &event, H_ENTER, line.c_str());
  history(history_, &event, H_SAVE, history_path_.c_str());
  return line;
}

unsigned char LineEditor::on_tab(EditLine* editor, int /*key*/) {
  LineEditor* self = nullptr;
  el_get(editor, EL_CLIENTDATA, &self);
  return self->complete();
}

unsigned char LineEditor::complete() {
  const LineInfo* info = el_line(editor_);
  const std::string line(info->buffer, info->cursor);
  const std::vector<std::string> candidates = completer_(line);
  if (candidates.empty()) return CC_REFRESH_BEEP;
  std::string common = candidates.front();
  for (const std::string& candidate : candidates) {
    common.erase(
        std::mismatch(common.begin(), common.end(), candidate.begin(), candidate.end()).first,
        common.end());
  }
  if (candidates.size() == 1) common.push_back(' ');
  const size_t typed = line.size() - (line.rfind(' ') + 1);
  if (common.size() > typed) {
    return el_insertstr(editor_, common.substr(typed).c_str()) == 0 ? CC_REFRESH : CC_ERROR;
  }
  std::ignore = print('\n' + join(candidates, "\n") + '\n');
  return CC_REDISPLAY;
}

}  // namespace weir::cli
