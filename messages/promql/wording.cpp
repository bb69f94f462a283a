#include "messages/promql/wording.hpp"

#include <charconv>
#include <cmath>

#include "messages/base/text.hpp"
#include "messages/model/metric.hpp"

namespace weir::promql {

std::string in_quotes(std::string_view text) {
  return printable(metric::label_text(shortened(text, 256)));
}

std::string short_number(double number) {
  return shortest_text(number, std::chars_format::general);
}

std::string_view text_of(Type type) {
  constexpr std::array names{"scalar", "instant vector", "range vector", "string"};
  return names[static_cast<size_t>(type)];
}

std::string text_of(const Place& place) { return fmt::format("{}:{}", place.line, place.column); }

std::string text_of(const metrics::Labels& labels) {
  std::vector<std::string> pairs;
  for (const auto& [name, value] : labels.list()) {
    pairs.push_back((metrics::is_bare_name(name) ? std::string(name) : in_quotes(name)) + '=' +
                    in_quotes(value));
  }
  return '{' + join(pairs, ", ") + '}';
}

std::string text_of(const metrics::Histogram& histogram) {
  std::string text =
      fmt::format("{{count:{}, sum:{}", short_number(histogram.count), short_number(histogram.sum));
  const bool is_custom = histogram.is_custom();
  for (const auto& [lower, upper, count] : intervals_of(histogram)) {
    if (count == 0) continue;
    const bool has_lower = is_custom ? std::isinf(lower) : lower < 0 || upper == 0;
    const bool has_upper = is_custom || upper > 0 || lower == 0;
    text += fmt::format(", {}{},{}{}:{}", has_lower ? '[' : '(', short_number(lower),
                        short_number(upper), has_upper ? ']' : ')', short_number(count));
  }
  return text + '}';
}

void reject(const Place& place, std::string_view message) {
  throw Fault({Code::invalid, fmt::format("{}: parse error: {}", text_of(place), message)});
}

}  // namespace weir::promql
