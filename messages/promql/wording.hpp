#pragma once

#include "messages/base/number_text.hpp"
#include "messages/promql/expression.hpp"

/// Things as Prometheus writes them in errors, warnings and labels.
namespace weir::promql {

/// Printable, shortened and in double quotes.
std::string in_quotes(std::string_view text);
/// With an exponent if it is very large or small.
std::string short_number(double number);

std::string_view text_of(Type type);
std::string text_of(const Place& place);
std::string text_of(const metrics::Labels& labels);
std::string text_of(const metrics::Histogram& histogram);

/// Throws the `Fault` of a query that cannot be parsed.
[[noreturn]] void reject(const Place& place, std::string_view message);

}  // namespace weir::promql
