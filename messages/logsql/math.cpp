#include <cmath>
#include <map>
#include <random>

#include "messages/logsql/row_pipes.hpp"
#include "messages/logsql/values.hpp"

namespace weir::logsql {
namespace {

template <class Operation>
double bitwise(double left, double right) {
  if (std::isnan(left) || std::isnan(right)) return NAN;
  const auto bits = [](double number) {
    if (number < 0) return static_cast<uint64_t>(static_cast<int64_t>(std::max(number, -0x1p63)));
    return number < 0x1p64 ? static_cast<uint64_t>(number) : uint64_t{1} << 63U;
  };
  return static_cast<double>(Operation()(bits(left), bits(right)));
}

double rounded_to(double number, double step) {
  const double scale = decimal_scale(step);
  const double whole = std::round(number / step) * std::round(step * scale);
  return scale < 1 ? whole * std::round(1 / scale) : whole / scale;
}

/// Those that give a whole zero give it without a sign.
double remainder_of(double left, double right) { return std::fmod(left, right) + 0.0; }

const std::map<std::string_view, double (*)(double)> unary_operations = {
    {"-", [](double x) { return -x; }},
    {"abs", [](double x) { return std::abs(x); }},
    {"ceil", [](double x) { return std::ceil(x); }},
    {"exp", [](double x) { return std::exp(x); }},
    {"floor", [](double x) { return std::floor(x); }},
    {"ln", [](double x) { return std::log(x); }},
    {"round", [](double x) { return std::round(x); }}};

const std::map<std::string_view, double (*)(double, double)> binary_operations = {
    {"+", [](double x, double y) { return x + y; }},
    {"-", [](double x, double y) { return x - y; }},
    {"*", [](double x, double y) { return x * y; }},
    {"/", [](double x, double y) { return x / y; }},
    {"%", remainder_of},
    {"^", [](double x, double y) { return std::pow(x, y); }},
    {"&", bitwise<std::bit_and<>>},
    {"or", bitwise<std::bit_or<>>},
    {"xor", bitwise<std::bit_xor<>>},
    {"default", [](double x, double y) { return std::isnan(x) ? y : x; }},
    {"max", [](double x, double y) { return std::isnan(x) || y > x ? y : x; }},
    {"min", [](double x, double y) { return std::isnan(x) || y < x ? y : x; }},
    {"round", rounded_to}};

/// For each of the frame's rows.
std::vector<double> evaluate(const Expression& expression, Frame& frame) {
  frame.lease.check();
  const auto& [operation, operands, field, number] = expression;
  if (operands.empty() && !field.empty() && !frame.has_stored(field, time_field))
    return convert_each(frame.column(field), frame.rows, quantity_of);
  if (operands.empty()) {
    std::vector<double> numbers(frame.rows.size(), number);
    if (!field.empty()) {
      const auto times = frame.block().times();
      std::ranges::transform(frame.rows, numbers.begin(), [&](uint32_t row) {
        return static_cast<double>(to_nanoseconds(times[row]));
      });
    } else if (operation == "rand") {
      std::mt19937_64 random(std::random_device{}());
      for (double& each : numbers) each = std::uniform_real_distribution()(random);
    }
    return numbers;
  }
  std::vector<double> left = evaluate(operands[0], frame);
  if (operands.size() == 1)
    std::ranges::transform(left, left.begin(), unary_operations.at(operation));
  for (size_t index = 1; index < operands.size(); ++index)
    std::ranges::transform(left, evaluate(operands[index], frame), left.begin(),
                           binary_operations.at(operation));
  return left;
}

}  // namespace

RowPipe prepare_math(const Math& math) {
  return [&math](Frame& frame) {
    const std::vector<double> numbers = evaluate(math.expression, frame);
    Column& column = frame.new_column();
    for (size_t index = 0; index < numbers.size(); ++index)
      set_value(column, frame.rows[index], frame.hold(plain_number(numbers[index])));
    frame.set(math.result, column);
  };
}

}  // namespace weir::logsql
