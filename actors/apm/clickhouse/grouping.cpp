#include "actors/apm/clickhouse/grouping.hpp"

#include <fmt/core.h>

#include <set>

#include "actors/apm/clickhouse/session.hpp"
#include "messages/base/lookup.hpp"
#include "messages/logsql/values.hpp"

namespace weir::apm {
namespace {

/// A count is fed digit by digit in this base, each to a scan whose figures are then multiplied.
constexpr uint64_t count_base = 256;
/// Numbers are added up in two halves, so that no sum overflows.
constexpr uint64_t half_base = uint64_t{1} << 25U;
/// It starts the name of a field that says whether a row passes an aggregate's condition.
constexpr char flag_mark = '\1';

/// The numbers of one field in one group, all with as many decimals, and without their point.
/// They stand in as the greatest, the least, and others in between that give the same sum.
class Numbers {
 public:
  Numbers(ByteReader& in, uint64_t count)
      : decimals_(in.fixed<uint64_t>()), least_(in.fixed<uint64_t>()), most_(in.fixed<uint64_t>()) {
    __extension__ unsigned __int128 rest = in.fixed<uint64_t>();
    rest = rest * half_base + in.fixed<uint64_t>() - least_ - most_;
    if (count <= 2) return;
    usual_ = static_cast<uint64_t>(rest / (count - 2));
    first_usual_ += static_cast<uint64_t>(rest % (count - 2));
  }

  /// From here on, all are the same.
  [[nodiscard]] uint64_t first_usual() const { return first_usual_; }

  /// Empty if the group's value is no such number.
  [[nodiscard]] std::string at(uint64_t row) const {
    if (decimals_ > 15) return "";
    const uint64_t number = row == 0 ? most_ : row == 1 ? least_ : usual_ + (row < first_usual_);
    std::string text = fmt::format("{:0{}}", number, decimals_ + 1);
    return decimals_ == 0 ? text : text.insert(text.size() - decimals_, 1, '.');
  }

 private:
  uint64_t decimals_;
  uint64_t least_;
  uint64_t most_;
  uint64_t usual_ = 0;
  uint64_t first_usual_ = 2;
};

std::string times_as_much(std::string_view number, uint64_t weight) {
  if (const auto count = parse_count(number); count && *count <= UINT64_MAX / weight)
    return std::to_string(*count * weight);
  return plain_number(logsql::number_of(number) * static_cast<double>(weight));
}

}  // namespace

std::optional<Grouping> Grouping::of(const logsql::Query& query, const Verdict& filter) {
  if (query.pipes.empty()) return std::nullopt;
  Grouping grouping;
  grouping.query_ = {query.start, query.end, {}, {query.pipes.front()}};
  grouping.doubt_ = filter.maybe == filter.surely ? never : not_sql(filter.surely);
  logsql::Pipe& pipe = grouping.query_.pipes.front();
  grouping.counts_names_ = std::holds_alternative<logsql::FieldNames>(pipe);
  auto* stats = std::get_if<logsql::Stats>(&pipe);
  if (!(stats != nullptr ? grouping.take(*stats) : grouping.counts_names_) ||
      grouping.doubt_ == always)
    return std::nullopt;
  return grouping;
}

bool Grouping::take(logsql::Stats& stats) {
  using enum logsql::Aggregate::Kind;
  std::set<std::string> told_apart;
  std::set<std::string> summed;
  for (const logsql::GroupKey& key : stats.by)
    key.field == logsql::time_field ? take_time(key.bucket) : void(told_apart.insert(key.field));
  std::vector<std::string> doubts{doubt_};
  for (logsql::Aggregate& aggregate : stats.aggregates) {
    const bool needs_each = aggregate.kind == count_uniq || aggregate.kind == quantile;
    if (needs_each && contains(aggregate.fields, logsql::time_field)) return false;
    (needs_each ? told_apart : summed).insert(aggregate.fields.begin(), aggregate.fields.end());
    const Verdict condition = Verdict::of(aggregate.condition);
    const std::string flag = fmt::format("{}{}", flag_mark, doubts.size());
    keys_[flag] = fmt::format("toString({})", condition.surely);
    aggregate.condition = {.kind = logsql::Filter::Kind::exact, .field = flag, .values = {always}};
    doubts.push_back(condition.doubt());
  }
  doubt_ = any_sql(doubts);
  summed.insert(told_apart.begin(), told_apart.end());
  for (const std::string& field : summed) {
    if (logsql::is_pattern(field) || field == logsql::sequence_field ||
        field.starts_with(flag_mark))
      return false;
    if (field == logsql::stream_id_field) {
      keys_[std::string(logsql::stream_field)] = text_sql(logsql::stream_field);
    } else if (told_apart.contains(field) || field == logsql::stream_field) {
      keys_[field] = text_sql(field);
    } else if (field != logsql::time_field) {
      summed_.push_back(field);
    }
  }
  return true;
}

void Grouping::take_time(const std::optional<logsql::Bucket>& bucket) {
  if (!bucket || bucket->size >= 4e18) {
    time_keys_.emplace_back("time_ns");
    return;
  }
  logsql::Bucket even = *bucket;
  // Months and years are made of days.
  if (std::exchange(even.calendar, {}) != logsql::Bucket::Calendar::none) even.size = 864e11;
  const auto size = static_cast<int64_t>(std::max(even.size, 1.0));
  const int64_t edge = to_nanoseconds(logsql::bucket_of(from_nanoseconds(size - 1), even));
  // A division rounds earlier times the wrong way, so those stay apart.
  time_keys_.push_back(
      fmt::format("if(time_ns < {0}, time_ns - {0}, intDiv(time_ns - {0}, {1}))", edge, size));
}

std::string Grouping::statement(const std::string& rows) const {
  std::vector<std::string> texts{fmt::format("toString({})", doubt_)};
  for (const auto& [field, sql] : keys_) texts.push_back(sql);
  std::vector<std::string> keys = time_keys_;
  std::string figures;
  for (size_t index = 0; index < summed_.size(); ++index) {
    const std::string value = text_sql(summed_[index]);
    // Any other value is a key.
    const std::string is_number = fmt::format("(length({0}) < 16 AND match({0}, {1}))", value,
                                              literal(R"(^(0|[1-9]\d*)(\.\d+)?$)"));
    texts.push_back(fmt::format("if({}, '', {})", is_number, value));
    keys.push_back(fmt::format("decimals{}", index));
    figures += fmt::format(
        ", toUInt64(if({0}, length(splitByChar('.', {1})[2]), 99)) AS decimals{2}, "
        "min(toUInt64OrZero(replaceOne({1}, '.', '')) AS digits{2}), max(digits{2}), "
        "sum(intDiv(digits{2}, {3})), sum(digits{2} % {3})",
        is_number, value, index, half_base);
  }
  if (counts_names_) texts.insert(texts.end(), {"'_stream'", "if(empty(message), '', '_msg')"});
  keys.emplace_back("texts");
  return fmt::format(
      "SELECT materialize(arrayConcat([{}]{})) AS texts, count(), min(time_ns), max(time_ns){} "
      "FROM {} GROUP BY {}",
      join(texts, ", "), counts_names_ ? ", field_names" : "", figures, rows, join(keys, ", "));
}

bool Grouping::read_group(ByteReader& in, const std::function<Feed&(uint64_t)>& feed_of) const {
  const auto texts = read_array<std::string_view>(in);
  const auto count = in.fixed<uint64_t>();
  const std::array times{in.fixed<int64_t>(), in.fixed<int64_t>()};
  const auto numbers = map_each(summed_, [&](const std::string&) { return Numbers(in, count); });
  if (!in.ok() || texts.size() <= keys_.size() + summed_.size())
    throw Fault({Code::unavailable, cut_short});
  if (texts.front() != never) return true;
  // Runs of rows that are alike end here. The first row has the earliest time, the others the
  // latest.
  std::set<uint64_t> ends{std::min<uint64_t>(1, count), std::min<uint64_t>(2, count), count};
  for (const Numbers& one : numbers) ends.insert(std::min(one.first_usual(), count));
  uint64_t row = 0;
  for (const uint64_t end : ends) {
    for (uint64_t left = end - row, weight = 1; left > 0;
         left /= count_base, weight *= count_base) {
      if (left % count_base == 0) continue;
      Feed& feed = feed_of(weight);
      feed.begin_rows(from_nanoseconds(times[row == 0 ? 0 : 1]), 0,
                      static_cast<uint32_t>(left % count_base));
      auto text = texts.begin() + 1;
      for (const auto& key : keys_) feed.add(key.first, *text++);
      for (size_t at = 0; at < numbers.size(); ++at, ++text)
        text->empty() ? feed.add_copy(summed_[at], numbers[at].at(row))
                      : feed.add(summed_[at], *text);
      for (; text != texts.end(); ++text) feed.add(*text, *text);
    }
    row = end;
  }
  return false;
}

Grouping::Scanned Grouping::scan(std::string_view answer, Budget& budget) const {
  const logsql::Plan plan(query_);
  Feeds feeds;
  const std::function feed_of = [&](uint64_t weight) -> Feed& {
    const auto found = feeds.find(weight);
    return (found != feeds.end() ? found : feeds.emplace(weight, plan.scan(budget)).first)->second;
  };
  Scanned scanned;
  for (ByteReader in(answer); !in.empty(); budget.check())
    scanned.has_doubts |= read_group(in, feed_of);
  for (auto& [weight, feed] : feeds) {
    feed.flush();
    for (logsql::Row& partial : feed.scan().finish()) {
      if (weight > 1) multiply(partial, weight);
      scanned.rows.push_back(std::move(partial));
    }
  }
  return scanned;
}

void Grouping::multiply(logsql::Row& partial, uint64_t weight) const {
  using enum logsql::Aggregate::Kind;
  if (counts_names_) {
    partial.back().value = times_as_much(partial.back().value, weight);
    return;
  }
  const auto& stats = std::get<logsql::Stats>(query_.pipes.front());
  for (auto& [index, figure] : std::span(partial).subspan(stats.by.size())) {
    const auto kind = stats.aggregates.at(parse_count(index).value()).kind;
    if (kind == min || kind == max || kind == count_uniq || figure == "rounded") continue;
    std::string_view rest = figure;
    std::string more = times_as_much(take_until(rest, ' '), weight);
    if (kind != count)
      more += ' ' + (kind == quantile ? std::string(rest) : times_as_much(rest, weight));
    figure = std::move(more);
  }
}

}  // namespace weir::apm
