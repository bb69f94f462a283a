#include "messages/model/apm/series.hpp"

#include <algorithm>

namespace weir::apm {
namespace {

template <class Either>
auto rank_of(Samples::List list, const Either& sample) {
  return std::tuple(list == Samples::slowest ? -sample.duration : Duration(), sample.time,
                    std::string_view(sample.tree_id), std::string_view(sample.trace_id),
                    sample.duration, sample.failed);
}

/// As `put_sized` on each, in a third of the time.
void put_labels(std::string& out, std::initializer_list<std::string_view> labels) {
  size_t size = 0;
  for (const std::string_view label : labels) {
    size += 1 + label.size();
    if (label.size() < 0x80) continue;
    for (const std::string_view each : labels) put_sized(out, each);
    return;
  }
  out.resize(out.size() + size);
  char* at = out.data() + out.size() - size;
  for (const std::string_view label : labels) {
    *at++ = static_cast<char>(label.size());
    at += label.copy(at, label.size());
  }
}

void merge_totals(Figures& into, const Figures& other) {
  if (other.count == 0) return;
  into.min = into.count == 0 ? other.min : std::min(into.min, other.min);
  into.max = into.count == 0 ? other.max : std::max(into.max, other.max);
  into.count += other.count;
  into.failures += other.failures;
  into.sum += other.sum;
}

}  // namespace

Minute minute_of(Timestamp time) {
  return static_cast<Minute>(std::max<int64_t>(
      0, std::chrono::floor<std::chrono::minutes>(time).time_since_epoch().count()));
}

void Key::write(std::string& out) const {
  put_fixed(out, report);
  put_fixed(out, period);
  put_labels(out, {service, host, type, name, status});
}

Key Key::read(std::string_view bytes) {
  ByteReader in(bytes);
  Key key{in.fixed<Report>(), in.fixed<Minute>(), in.sized()};
  key.read_labels(in.rest());
  return key;
}

void Key::write_labels(std::string& out) const { put_labels(out, {host, type, name, status}); }

void Key::read_labels(std::string_view bytes) {
  ByteReader in(bytes);
  for (std::string_view* label : {&host, &type, &name, &status}) *label = in.sized();
}

void Figures::add(double value, bool failed) {
  min = count == 0 ? value : std::min(min, value);
  max = count == 0 ? value : std::max(max, value);
  ++count;
  failures += failed ? 1 : 0;
  sum += value;
}

void Figures::merge(const Figures& other) {
  merge_totals(*this, other);
  sketch.merge(other.sketch);
}

void Figures::merge(std::string_view encoded) {
  ByteReader in(encoded);
  merge_totals(*this, {in.varint(), in.varint(), in.fixed<double>(), in.fixed<double>(),
                       in.fixed<double>()});
  sketch.merge(in.rest());
}

std::string Figures::encoded() const {
  std::string out;
  put_varint(out, count);
  put_varint(out, failures);
  for (const double number : {min, max, sum}) put_fixed(out, number);
  sketch.write(out);
  return out;
}

bool Samples::offer(const Candidate& candidate) {
  const bool is_slow = candidate.duration > Duration() && offer(slowest, candidate);
  return offer(candidate.failed ? failed : successful, candidate) || is_slow;
}

bool Samples::offer(List list, const Candidate& candidate) {
  std::vector<Sample>& kept = lists.at(list);
  const auto rank = rank_of(list, candidate);
  if (kept.size() == most && rank >= rank_of(list, kept.back())) return false;
  const auto place =
      std::ranges::find_if(kept, [&](const Sample& one) { return rank <= rank_of(list, one); });
  if (place != kept.end() && rank == rank_of(list, *place)) return false;
  const auto index = place - kept.begin();
  // The one that falls out lends its strings' room.
  if (kept.size() < most) kept.emplace_back();
  Sample& sample = kept.back();
  std::tie(sample.time, sample.duration, sample.failed, sample.trace_id, sample.tree_id) = std::tie(
      candidate.time, candidate.duration, candidate.failed, candidate.trace_id, candidate.tree_id);
  std::rotate(kept.begin() + index, kept.end() - 1, kept.end());
  return true;
}

bool Samples::offer_detail(Timestamp time, std::string_view text) {
  if (text.empty() || (!detail.empty() &&
                       std::pair(time, text) >= std::pair(detail_time, std::string_view(detail))))
    return false;
  detail_time = time;
  detail = text;
  return true;
}

void Samples::merge(const Samples& other) {
  for (const List list : {successful, failed, slowest}) {
    for (const Sample& one : other.lists.at(list))
      offer(list, {one.time, one.duration, one.failed, one.trace_id, one.tree_id});
  }
  offer_detail(other.detail_time, other.detail);
}

void Samples::merge(std::string_view encoded) {
  ByteReader in(encoded);
  const Timestamp time = from_nanoseconds(in.signed_varint());
  offer_detail(time, in.sized());
  while (!in.empty()) {
    const auto head = in.fixed<uint8_t>();
    const Candidate candidate{from_nanoseconds(in.fixed<int64_t>()),
                              Duration(in.varint() & INT64_MAX), (head & 1U) != 0, in.sized(),
                              in.sized()};
    if (in.ok() && head / 2 <= slowest) offer(static_cast<List>(head / 2), candidate);
  }
}

std::string Samples::encoded() const {
  std::string out;
  put_signed(out, to_nanoseconds(detail_time));
  put_sized(out, detail);
  for (const List list : {successful, failed, slowest}) {
    for (const Sample& one : lists.at(list)) {
      put_fixed(out, static_cast<uint8_t>(2 * list + (one.failed ? 1 : 0)));
      put_fixed(out, to_nanoseconds(one.time));
      put_varint(out, static_cast<uint64_t>(one.duration.count()));
      put_sized(out, one.trace_id);
      put_sized(out, one.tree_id);
    }
  }
  return out;
}

}  // namespace weir::apm
