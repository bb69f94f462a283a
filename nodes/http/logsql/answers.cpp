#include "nodes/http/logsql/answers.hpp"

#include <fmt/core.h>

#include <map>

#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/logsql/values.hpp"
#include "nodes/http/api.hpp"
#include "nodes/query/search/row_text.hpp"

namespace weir::http {
namespace {

struct HitSeries {
  std::map<Timestamp, uint64_t> hits;
  uint64_t total = 0;

  void add(Timestamp time, uint64_t count) {
    hits[time] += count;
    total += count;
  }
};

/// By their fields, in JSON.
using AllHits = std::map<std::string, HitSeries>;

Timestamp time_of_row(const logsql::Row& row) {
  return logsql::time_of(logsql::value_of(row, logsql::time_field)).value_or(Timestamp());
}

void sum_up_smallest(AllHits& all, uint64_t kept) {
  std::vector<AllHits::iterator> order;
  for (auto one = all.begin(); one != all.end(); ++one) order.push_back(one);
  std::ranges::stable_sort(order, std::greater(), [](auto one) { return one->second.total; });
  HitSeries others;
  for (const auto one : std::span(order).subspan(kept)) {
    for (const auto& [time, count] : one->second.hits) others.add(time, count);
    all.erase(one);
  }
  all["{}"] = std::move(others);
}

/// Each step of the request's time, or of the hits' where it has no bound.
std::vector<Timestamp> steps_of(const AllHits& all, const logsql::Request& request,
                                Budget& budget) {
  constexpr uint64_t point_bytes = 40;
  Timestamp first = Timestamp::max();
  Timestamp last = Timestamp::min();
  for (const auto& [fields, series] : all) {
    first = std::min(first, series.hits.begin()->first);
    last = std::max(last, series.hits.rbegin()->first);
  }
  if (request.end != Timestamp::max()) last = std::max(last, request.end - Duration(1));
  // Unsigned, since two times can be further apart than a `Duration` holds.
  const auto since_1970 = [](Timestamp time) {
    return static_cast<uint64_t>(to_nanoseconds(time));
  };
  const auto step = static_cast<uint64_t>(request.step.count());
  const uint64_t before = request.start == Timestamp::min() || request.start >= first
                              ? 0
                              : (since_1970(first) - since_1970(request.start) - 1) / step + 1;
  const uint64_t count = before + (since_1970(last) - since_1970(first)) / step + 1;
  for (size_t i = 0; i <= all.size(); ++i)
    budget.take(std::min<uint64_t>(count, uint64_t{1} << 48U) * point_bytes);
  std::vector<Timestamp> steps(count);
  for (uint64_t i = 0; i < count; ++i)
    steps[i] = from_nanoseconds(static_cast<int64_t>(since_1970(first) + (i - before) * step));
  return steps;
}

/// Calls `visit(index, metric, value)` for each figure of a row, with the metric in JSON.
template <class Visitor>
void for_each_figure(const logsql::Row& row, const std::vector<std::string>& figures,
                     bool time_is_label, Visitor visit) {
  logsql::Row labels{{"__name__", ""}};
  std::ranges::copy_if(row, std::back_inserter(labels), [&](const logsql::Field& field) {
    return !contains(figures, field.name) && (time_is_label || field.name != logsql::time_field);
  });
  size_t index = 0;
  for (const auto& [name, value] : row) {
    if (!contains(figures, name)) continue;
    labels.front().value = name;
    std::string metric = R"({"metric":{)";
    apm::put_json_fields(metric, labels);
    visit(index++, std::move(metric += '}'), value);
  }
}

void put_point(std::string& out, Timestamp time, std::string_view value) {
  out.append("[").append(plain_number(to_seconds(time.time_since_epoch()))).append(",");
  put_json_string(out, value);
  out += ']';
}

std::string result_of_type(std::string_view type) {
  return fmt::format(R"({{"status":"success","data":{{"resultType":"{}","result":[)", type);
}

}  // namespace

std::string hits_json(const logsql::Rows& rows, const logsql::Request& request,
                      uint64_t most_series, Budget& budget) {
  AllHits all;
  for (const logsql::Row& row : rows) {
    std::string fields = "{";
    apm::put_json_fields(fields, std::span(row).subspan(1, row.size() - 2));
    all[fields + '}'].add(time_of_row(row), parse_count(row.back().value).value_or(0));
  }
  if (most_series > 0 && all.size() > most_series) sum_up_smallest(all, most_series);
  std::string out = R"({"hits":[)";
  if (all.empty()) return out + "]}";
  const std::vector<Timestamp> steps = steps_of(all, request, budget);
  std::string times = "[";
  for (const Timestamp time : steps) put_json_string(next_item(times), logsql::time_text(time));
  for (const auto& [fields, series] : all) {
    next_item(out) += fmt::format(R"({{"fields":{},"timestamps":{}],"values":[)", fields, times);
    for (const Timestamp time : steps) {
      const auto found = series.hits.find(time);
      next_item(out) += std::to_string(found == series.hits.end() ? 0 : found->second);
    }
    out += fmt::format(R"(],"total":{}}})", series.total);
  }
  return std::move(out += "]}");
}

std::string vector_json(const logsql::Rows& rows, const std::vector<std::string>& figures,
                        Timestamp time) {
  std::string out = result_of_type("vector");
  for (const logsql::Row& row : rows) {
    for_each_figure(row, figures, true,
                    [&](size_t, std::string_view metric, std::string_view value) {
                      put_point(next_item(out).append(metric).append(R"(,"value":)"), time, value);
                      out += '}';
                    });
  }
  return std::move(out += "]}}");
}

std::string matrix_json(const logsql::Rows& rows, const std::vector<std::string>& figures) {
  std::map<std::pair<size_t, std::string>, std::multimap<Timestamp, std::string_view>> all;
  for (const logsql::Row& row : rows) {
    for_each_figure(row, figures, false,
                    [&](size_t index, std::string metric, std::string_view value) {
                      all[{index, std::move(metric)}].emplace(time_of_row(row), value);
                    });
  }
  std::string out = result_of_type("matrix");
  for (const auto& [series, points] : all) {
    next_item(out).append(series.second).append(R"(,"values":[)");
    for (const auto& [time, value] : points) put_point(next_item(out), time, value);
    out += "]}";
  }
  return std::move(out += "]}}");
}

std::string values_json(const logsql::Rows& rows) {
  std::string out = R"({"values":[)";
  for (const logsql::Row& row : rows) {
    put_json_string(next_item(out) += R"({"value":)", logsql::value_of(row, "value"));
    out.append(R"(,"hits":)").append(logsql::value_of(row, "hits")).append("}");
  }
  return std::move(out += "]}");
}

}  // namespace weir::http
