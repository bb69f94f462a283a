#include "config/scalar.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "messages/base/text.hpp"
#include "messages/model/stream.hpp"

namespace weir {
namespace {

Result<uint64_t> within_bounds(const Option& option, std::string_view text, uint64_t value) {
  if (value >= option.least && value <= option.most) return value;
  const uint64_t bound = value < option.least ? option.least : option.most;
  const std::string shown = option.type == Option::Type::size ? format_size(bound)
                            : option.type == Option::Type::duration
                                ? format_duration(Duration(bound))
                                : std::to_string(bound);
  return fail(Code::invalid, fmt::format("{} is out of range: the {} is {}", quote(text),
                                         value < option.least ? "least" : "most", shown));
}

}  // namespace

Result<uint64_t> check_scalar(const Option& option, std::string_view text) {
  if (option.check) WEIR_TRY(option.check(text));
  switch (option.type) {
    case Option::Type::name:
      WEIR_TRY(check_name(option.name == "name"                                   ? "stream"
                          : contains(std::array{"at", "from", "to"}, option.name) ? "site"
                                                                                  : option.name,
                          text));
      break;
    case Option::Type::address: WEIR_TRY(Address::parse(text)); break;
    case Option::Type::choice:
      if (std::find(option.choices.begin(), option.choices.end(), text) != option.choices.end()) {
        break;
      }
      return fail(Code::invalid,
                  fmt::format("unknown value {}; {}", quote(text), suggest(text, option.choices)));
    case Option::Type::count:
      if (const auto count = parse_count(trim(text))) return within_bounds(option, text, *count);
      return fail(Code::invalid, fmt::format("{} is not a whole number", quote(text)));
    case Option::Type::size: {
      WEIR_LET(size, parse_size(text));
      return within_bounds(option, text, size);
    }
    case Option::Type::duration: {
      WEIR_LET(duration, parse_duration(text));
      return within_bounds(option, text, static_cast<uint64_t>(duration.count()));
    }
    default: break;
  }
  return 0;
}

}  // namespace weir
