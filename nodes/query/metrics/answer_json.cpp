#include "nodes/query/metrics/answer_json.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "messages/codecs/json/json.hpp"

namespace weir::apm {
namespace {

/// For a time or a value.
constexpr size_t number_room = 32;

char* write_text(char* at, std::string_view text) { return at + text.copy(at, text.size()); }

char* write_seconds(char* at, metrics::Millis time) {
  if (time < 0) *at++ = '-';
  const metrics::Millis size = std::abs(time);
  at = std::to_chars(at, at + number_room, size / 1000).ptr;
  if (size % 1000 == 0) return at;
  char* const end = std::to_chars(at, at + number_room, 1000 + size % 1000).ptr;
  *at = '.';
  return end;
}

char* write_value(char* at, double value) {
  const double size = std::abs(value);
  char* const limit = at + number_room;
  if (size >= 1 && size < 1e15) {
    if (const auto whole = static_cast<int64_t>(value); static_cast<double>(whole) == value)
      return std::to_chars(at, limit, whole).ptr;
  }
  if (std::isnan(value)) return write_text(at, "NaN");
  if (std::isinf(value)) return write_text(at, value > 0 ? "+Inf" : "-Inf");
  if (size == 0 || (size >= 1e-6 && size < 1e15))
    return std::to_chars(at, limit, value, std::chars_format::fixed).ptr;
  char* const end = std::to_chars(at, limit, value, std::chars_format::scientific).ptr;
  if (size < 1 || size >= 1e21) return end;
  if (size < 0x1p53) return std::to_chars(at, limit, value, std::chars_format::fixed).ptr;
  // Zeros follow the digits that count, where `fixed` would go on with exact ones.
  const int digits = (end[-2] - '0') * 10 + (end[-1] - '0') + 1;
  char* const whole_end = at + (value < 0 ? 1 : 0) + digits;
  std::fill(std::remove(at, end - 4, '.'), whole_end, '0');
  return whole_end;
}

void put_time(std::string& out, metrics::Millis time) {
  std::array<char, 2 * number_room> text{};
  out.append(text.data(), write_seconds(text.data(), time));
}

void put_value(std::string& out, double value) {
  std::array<char, number_room + 2> text{'"'};
  out.append(text.data(), write_text(write_value(text.data() + 1, value), "\""));
}

void put_point(std::string& out, const metrics::FloatSample& sample) {
  // NOLINTNEXTLINE(*-member-init): a large matrix has millions of these.
  std::array<char, 3 * number_room> text;
  char* at = write_seconds(write_text(text.data(), "["), sample.time);
  at = write_value(write_text(at, ",\""), sample.value);
  out.append(text.data(), write_text(at, "\"]"));
}

/// 0 if it has its upper bound, 1 if its lower, and 3 if both.
char boundaries_of(const metrics::Interval& bucket, bool is_custom) {
  if (is_custom) return std::isinf(bucket.lower) ? '3' : '0';
  return bucket.lower <= 0 && bucket.upper >= 0 ? '3' : bucket.upper < 0 ? '1' : '0';
}

void put_point(std::string& out, const metrics::HistogramSample& sample) {
  put_time(out += '[', sample.time);
  put_value(out += R"(,{"count":)", sample.value.count);
  put_value(out += R"(,"sum":)", sample.value.sum);
  bool has_buckets = false;
  for (const metrics::Interval& bucket : metrics::intervals_of(sample.value)) {
    if (bucket.count == 0) continue;
    out += std::exchange(has_buckets, true) ? ",[" : R"(,"buckets":[[)";
    out += boundaries_of(bucket, sample.value.is_custom());
    for (const double number : {bucket.lower, bucket.upper, bucket.count})
      put_value(out += ',', number);
    out += ']';
  }
  out += has_buckets ? "]}]" : "}]";
}

/// Under `name` for a vector, and under its plural for a matrix.
template <class Sample>
void put_points(std::string& out, const std::vector<Sample>& samples, std::string_view name,
                bool is_matrix, Budget& budget) {
  if (samples.empty()) return;
  out.append(",\"").append(name).append(is_matrix ? "s\":[" : "\":");
  size_t charged = out.size();
  for (const Sample& sample : samples) {
    put_point(out, sample);
    out += ',';
    if (out.size() - charged < 64 * kib && &sample != &samples.back()) continue;
    budget.take(out.size() - charged);
    charged = out.size();
  }
  out.pop_back();
  if (is_matrix) out += ']';
}

}  // namespace

std::string sample_text(double value) {
  std::array<char, number_room> text{};
  return {text.data(), write_value(text.data(), value)};
}

void put_json_labels(std::string& out, const metrics::Labels& labels) {
  out += '{';
  metrics::for_each_label(labels.encoded(), [&](const metrics::Label& label) {
    put_json_string(put_json_name(out, label.name), label.value);
  });
  out += '}';
}

void put_json_answer(std::string& out, promql::Answer answer, metrics::Millis time,
                     Budget& budget) {
  constexpr std::array types{"scalar", "vector", "matrix", "string"};
  out.append(R"({"resultType":")").append(types.at(static_cast<size_t>(answer.type)));
  out += R"(","result":)";
  if (answer.type == promql::Type::scalar) {
    put_point(out, answer.series.at(0).samples.floats.at(0));
  } else if (answer.type == promql::Type::string) {
    put_time(out += '[', time);
    put_json_string(out += ',', answer.text);
    out += ']';
  } else {
    const bool is_matrix = answer.type == promql::Type::matrix;
    out += '[';
    for (metrics::Series& series : answer.series) {
      budget.check();
      const size_t before = out.size();
      put_json_labels(out += out.back() == '[' ? R"({"metric":)" : R"(,{"metric":)", series.labels);
      budget.take(out.size() - before);
      put_points(out, series.samples.floats, "value", is_matrix, budget);
      put_points(out, series.samples.histograms, "histogram", is_matrix, budget);
      out += '}';
      series = {};
    }
    out += ']';
  }
  out += '}';
}

}  // namespace weir::apm
