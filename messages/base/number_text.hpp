#pragma once

#include <charconv>
#include <string>

/// Numbers as Go prints them, with the fewest digits that read back the same: also NaN and +Inf.
namespace weir {

std::string shortest_text(double number, std::chars_format format);

/// Without an exponent.
std::string plain_number(double number);

}  // namespace weir
