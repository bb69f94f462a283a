#include "messages/logsql/tally.hpp"

#include <algorithm>
#include <cmath>

#include "messages/base/text.hpp"

namespace weir::logsql {
namespace {

constexpr std::string_view rounded_mark = "rounded";

std::string with_three_digits(std::string_view value) {
  const double number = number_of(value);
  if (!std::isfinite(number)) return std::string(value);
  return plain_number(parse_number(fmt::format("{:.2e}", number)).value_or(number));
}

uint64_t count_in(std::string_view text) {
  if (const auto count = parse_count(text)) return *count;
  throw Fault({Code::damaged, "a scan gave " + quote(text) + " for a count"});
}

}  // namespace

void Tally::add_extreme(const Aggregate& aggregate, const Ordered& value, Lease& lease) {
  if (!extreme_) {
    lease.take(entry_bytes);
    extreme_ = std::make_unique<Extreme>();
  } else if (aggregate.kind == Aggregate::Kind::min ? value >= extreme_->place
                                                    : value <= extreme_->place) {
    return;
  }
  lease.release(extreme_->text.size());
  extreme_->text = value.text;
  extreme_->place = {value.number, extreme_->text, value.rank};
  lease.take(value.text.size());
}

void Tally::add_value(const Aggregate& aggregate, std::string_view value, uint64_t count,
                      Lease& lease) {
  if (!values_) {
    lease.take(2 * entry_bytes);
    values_ = std::make_unique<TextMap<uint64_t>>();
  }
  if (values_->size() >= aggregate.limit) return;
  std::string rounded;
  if (is_rounded_) value = rounded = with_three_digits(value);
  if (const auto known = values_->find(value); known != values_->end()) {
    known->second += count;
    return;
  }
  lease.take(entry_bytes + value.size());
  values_->emplace(value, count);
  if (aggregate.kind == Aggregate::Kind::quantile && values_->size() > most_exact_values)
    start_rounding(aggregate, lease);
}

void Tally::start_rounding(const Aggregate& aggregate, Lease& lease) {
  if (std::exchange(is_rounded_, true) || !values_) return;
  for (const auto& [value, count] : std::exchange(*values_, {})) {
    lease.release(entry_bytes + value.size());
    add_value(aggregate, value, count, lease);
  }
}

void Tally::put(const Aggregate& aggregate, const std::string& name, Row& row) const {
  using enum Aggregate::Kind;
  if (count_ > 0) {
    const std::string total =
        aggregate.kind == count ? "" : plain_number(static_cast<double>(sum_)) + ' ';
    row.push_back({name, total + std::to_string(count_)});
  }
  if (extreme_) row.push_back({name, result(aggregate)});
  if (is_rounded_) row.push_back({name, std::string(rounded_mark)});
  if (!values_) return;
  for (const auto& [value, times] : *values_)
    row.push_back(
        {name, aggregate.kind == count_uniq ? value : fmt::format("{} {}", times, value)});
}

void Tally::merge(const Aggregate& aggregate, std::string_view field, Lease& lease) {
  using Kind = Aggregate::Kind;
  switch (aggregate.kind) {
    case Kind::count: return add_count(count_in(field));
    case Kind::sum:
    case Kind::avg: {
      const double sum = number_of(take_until(field, ' '));
      return add_number(sum, count_in(field));
    }
    case Kind::min:
    case Kind::max: return add_extreme(aggregate, Ordered::of(field), lease);
    case Kind::count_uniq: return add_value(aggregate, field, 1, lease);
    case Kind::quantile:
      if (field == rounded_mark) return start_rounding(aggregate, lease);
      const uint64_t times = count_in(take_until(field, ' '));
      return add_value(aggregate, field, times, lease);
  }
}

std::string Tally::result(const Aggregate& aggregate) const {
  using Kind = Aggregate::Kind;
  switch (aggregate.kind) {
    case Kind::count: return std::to_string(count_);
    case Kind::count_uniq: return std::to_string(values_ ? values_->size() : 0);
    case Kind::sum: return plain_number(count_ == 0 ? NAN : static_cast<double>(sum_));
    case Kind::avg:
      return plain_number(count_ == 0 ? NAN
                                      : static_cast<double>(sum_) / static_cast<double>(count_));
    case Kind::quantile: return quantile(aggregate.share);
    default: break;
  }
  if (!extreme_) return "";
  const auto& [number, text, rank] = extreme_->place;
  if (!text.empty() || rank == Ordered::Rank::empty) return extreme_->text;
  return rank == Ordered::Rank::time ? time_text(from_nanoseconds(static_cast<int64_t>(number)))
                                     : std::to_string(static_cast<uint64_t>(number));
}

std::string Tally::quantile(double share) const {
  if (!values_) return "";
  std::vector<std::pair<Ordered, uint64_t>> sorted;
  uint64_t total = 0;
  for (const auto& [value, count] : *values_) {
    sorted.emplace_back(Ordered::of(value), count);
    total += count;
  }
  std::ranges::sort(sorted, [](const auto& a, const auto& b) { return a.first < b.first; });
  auto before = static_cast<uint64_t>(share * static_cast<double>(total));
  for (const auto& [value, count] : sorted) {
    if (before < count) return std::string(value.text);
    before -= count;
  }
  return std::string(sorted.back().first.text);
}

}  // namespace weir::logsql
