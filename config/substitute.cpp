#include "config/substitute.hpp"

#include <fmt/core.h>

#include <cstdlib>

#include "messages/base/file.hpp"
#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/text/lines.hpp"

namespace weir {
namespace {

constexpr std::string_view file_prefix = "file:";

Result<std::string> expand(std::string_view reference, const Variables& variables) {
  const size_t split_at = reference.find(":-");
  std::string_view name = reference.substr(0, split_at);
  std::optional<std::string> fallback;
  if (split_at != std::string_view::npos) fallback = reference.substr(split_at + 2);

  if (name.starts_with(file_prefix)) {
    const auto content = read_file(std::string(name.substr(file_prefix.size())), 1 * mib);
    if (!content && fallback && content.error().code == Code::not_found) return *fallback;
    if (!content) return fail(Code::invalid, content.error().message);
    std::string text = decode_text(*content);
    while (text.ends_with('\n') || text.ends_with('\r')) text.pop_back();
    return text;
  }
  if (name.starts_with("env:")) name.remove_prefix(4);
  if (name.empty() || name.find_first_of(":${ ") != std::string_view::npos) {
    return fail(Code::invalid,
                "cannot expand {}: write ${{VAR}}, ${{VAR:-default}}, ${{env:VAR}} "
                "or ${{file:PATH}}",
                quote(fmt::format("${{{}}}", reference)));
  }
  const auto value = variables(std::string(name));
  if (fallback && (!value || value->empty())) return *fallback;
  if (value) return *value;
  return fail(Code::invalid,
              "the environment variable {} is not set; set it, or give a "
              "default as in ${{{}:-value}}",
              quote(name), printable(name));
}

/// Where the reference that `text` starts with ends. A default may hold references of its own.
size_t closing_brace(std::string_view text) {
  size_t depth = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '{') ++depth;
    if (text[i] == '}' && --depth == 0) return i;
  }
  return std::string_view::npos;
}

std::string escaped(std::string text) { return replaced(std::move(text), "${", "$${"); }

}  // namespace

std::optional<std::string> process_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value == nullptr ? std::nullopt : std::optional<std::string>(value);
}

Result<Substituted> substitute(std::string_view text, const Variables& variables) {
  // Without variables it is text from a file that is no config.
  if (!variables) return Substituted{std::string(text), std::string(text)};
  Substituted out;
  for (size_t at = 0; (at = text.find("${")) != std::string_view::npos;) {
    if (at > 0 && text[at - 1] == '$') {
      out.text.append(text.substr(0, at)).push_back('{');
      out.shown.append(text.substr(0, at + 2));
      text.remove_prefix(at + 2);
      continue;
    }
    out.text.append(text.substr(0, at));
    out.shown.append(text.substr(0, at));
    text.remove_prefix(at);
    const size_t end = closing_brace(text);
    if (end == std::string_view::npos) {
      return fail(Code::invalid, "{} has no closing brace", quote(text));
    }
    const std::string_view written = text.substr(2, end - 2);
    // No variable is called "1", but a group of a regular expression is.
    if (parse_count(written)) {
      out.text.append(text.substr(0, end + 1));
      out.shown.append(text.substr(0, end + 1));
      text.remove_prefix(end + 1);
      continue;
    }
    if (written.size() > 4 * kib) {
      return fail(Code::invalid, "{} is too long", quote(text));
    }
    // Only a default that is used gets expanded, so an unset variable in an unused one is no error.
    const size_t split_at = written.find(":-");
    const bool nested = split_at != std::string_view::npos &&
                        written.find("${", split_at) != std::string_view::npos;
    WEIR_LET(value, expand(written, variables));
    Substituted part{value, written.starts_with(file_prefix) ? std::string(text.substr(0, end + 1))
                                                             : escaped(value)};
    if (nested && value == written.substr(split_at + 2)) {
      WEIR_LET(inner, substitute(value, variables));
      part = std::move(inner);
    }
    out.text += part.text;
    out.shown += part.shown;
    text.remove_prefix(end + 1);
  }
  out.text.append(text);
  out.shown.append(text);
  return out;
}

}  // namespace weir
