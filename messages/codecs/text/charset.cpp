#include "messages/codecs/text/charset.hpp"

#include <iconv.h>

#include <array>
#include <cerrno>
#include <memory>

#include "messages/base/text.hpp"

namespace weir {
namespace {

Result<std::string> recode(std::string_view& bytes, const std::string& from, const std::string& to,
                           size_t unit, bool complete) {
  iconv_t opened = ::iconv_open(to.c_str(), from.c_str());
  if (reinterpret_cast<intptr_t>(opened) == -1) return fail(os_error("cannot convert " + from));
  const std::unique_ptr<void, decltype(&::iconv_close)> converter(opened, ::iconv_close);
  std::string text;
  std::array<char, 4096> block{};
  const auto convert = [&](char** in, size_t* in_left) {
    char* out = block.data();
    size_t out_left = block.size();
    const int error = ::iconv(opened, in, in_left, &out, &out_left) == SIZE_MAX ? errno : 0;
    text.append(block.data(), block.size() - out_left);
    return error;
  };
  while (!bytes.empty()) {
    char* in = const_cast<char*>(bytes.data());
    size_t left = bytes.size();
    const int error = convert(&in, &left);
    bytes = {in, left};
    if (error == EINVAL && !complete) break;
    if (error == 0 || error == E2BIG) continue;
    text += "\uFFFD";
    bytes.remove_prefix(std::min(unit, left));
  }
  // Some sets hold a letter back, in case an accent follows.
  convert(nullptr, nullptr);
  return text;
}

}  // namespace

Result<Charset> Charset::named(std::string_view name) {
  std::string plain = to_lower(name);
  std::erase_if(plain, [](char c) { return c == '-' || c == '_'; });
  if (plain == "utf8") return Charset();
  // As Windows and browsers read it. The strict table has a yen sign in place of the backslash.
  Charset charset{plain == "shiftjis" || plain == "sjis" ? "CP932" : std::string(name)};
  const auto encoded = [&](std::string_view text) {
    return recode(text, "UTF-8", charset.name, 1, true);
  };
  const auto first = encoded("\n");
  const auto all = encoded("\n\r\n");
  if (name.empty() || name.find('/') != std::string_view::npos || !first || !all) {
    return fail(Code::invalid, "{} is no character set; 'iconv --list' has the names", quote(name));
  }
  // The first character may come with a byte order mark.
  const size_t unit = (all->size() - first->size()) / 2;
  charset.cr = all->substr(first->size(), unit);
  charset.lf = all->substr(first->size() + unit);
  return charset;
}

std::string Charset::take_as_utf8(std::string_view& bytes, bool complete) const {
  auto text = recode(bytes, name, "UTF-8", unit(), complete);
  require(text.has_value(), "the C library converts a character set that it knows");
  return std::move(*text);
}

}  // namespace weir
