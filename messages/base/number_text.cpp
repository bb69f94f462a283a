#include "messages/base/number_text.hpp"

#include <array>
#include <cmath>

namespace weir {

std::string shortest_text(double number, std::chars_format format) {
  if (std::isnan(number)) return "NaN";
  if (std::isinf(number)) return number > 0 ? "+Inf" : "-Inf";
  std::array<char, 400> text;
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), number, format).ptr};
}

std::string plain_number(double number) {
  std::string text = shortest_text(number, std::chars_format::fixed);
  if (!std::isfinite(number) || std::abs(number) < 0x1p53) return text;
  // Digits that tell no two numbers apart are zeros.
  std::string digits = shortest_text(number, std::chars_format::scientific);
  const size_t mark = digits.find('e');
  const size_t size = std::stoul(digits.substr(mark + 1)) + (number < 0 ? 2 : 1);
  digits.resize(mark);
  std::erase(digits, '.');
  digits.resize(size, '0');
  return digits;
}

}  // namespace weir
