// OTLP's data points, as Prometheus's own receiver stores them by default.

#include <cmath>

#include "messages/base/number_text.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/any_value.hpp"
#include "messages/codecs/protobuf/numbers.hpp"
#include "messages/metrics/otlp_names.hpp"
#include "messages/metrics/point_reader.hpp"

namespace weir::metrics {
namespace {

/// The fields of a Metric that hold its points.
struct OtlpData {
  enum : uint8_t { gauge = 5, sum = 7, histogram = 9, exponential = 10, summary = 11 };
};

/// The last of each of a data point's fields, by number.
using PointFields = std::array<proto::Field, 12>;

/// Returns whether doubles can be in all the buckets. Those of a finer scale than `schema` are
/// joined.
bool read_otlp_buckets(std::string_view buckets, int64_t scale, int32_t schema,
                       std::vector<Histogram::Bucket>& side) {
  int64_t next = proto::signed_of(proto::find(buckets, 1).bits);
  for (const uint64_t count : proto::numbers_at(buckets, 2, false)) {
    // OTLP numbers a bucket by where it begins, and Prometheus by where it ends.
    const int64_t index = (next++ >> std::min<int64_t>(scale - schema, 63)) + 1;
    if (count == 0) continue;
    if (!has_bucket(schema, index)) return false;
    if (side.empty() || side.back().index != index) side.push_back({static_cast<int32_t>(index)});
    side.back().count += static_cast<double>(count);
  }
  return true;
}

class OtlpReader final : public PointReader {
 public:
  using PointReader::PointReader;

 private:
  /// What the points of one metric share.
  struct Family {
    uint32_t data = 0;
    bool is_delta = false;
    std::string name;
    std::string bucket_name;
    std::string count_name;
    std::string sum_name;
  };

  struct Target {
    std::string resource;
    std::string job;
    std::string instance;
    bool has_info = false;
    std::optional<Millis> info_time;  ///< Of its last `target_info`.
  };

  std::string_view text_of_any(std::string_view any) {
    std::string storage;
    const Value value = proto::read_any(any, storage);
    const auto* text = std::get_if<std::string_view>(&value);
    if (text != nullptr && storage.empty()) return *text;
    const auto* real = std::get_if<double>(&value);
    const bool is_fixed = real != nullptr && std::abs(*real) >= 1e-6 && std::abs(*real) < 1e21;
    return keep(is_fixed ? shortest_text(*real, std::chars_format::fixed) : to_text(value));
  }

  void read_pairs(std::string_view message, uint32_t number) {
    pairs_.clear();
    proto::for_each_item(message, number, [&](std::string_view pair) {
      pairs_.push_back({proto::find(pair, 1).bytes, text_of_any(proto::find(pair, 2).bytes)});
    });
  }

  /// The values of keys that come to have one name are joined, in the order of the keys.
  void label_with_pairs() {
    constexpr size_t most_joins = 32;
    size_t joins = 0;
    clear_labels();
    std::ranges::sort(pairs_, {}, &Label::name);
    for (const auto& [key, value] : pairs_) {
      const std::string_view name = is_translated_label(key) ? key : keep(translated_label(key));
      const std::string_view earlier = label(name);
      if (!earlier.empty() && ++joins > most_joins)
        return refuse("too many attributes become the label " + quote(name));
      set_label(name, earlier.empty() ? value : keep(fmt::format("{};{}", earlier, value)));
    }
    if (!target_.job.empty()) set_label("job", target_.job);
    if (!target_.instance.empty()) set_label("instance", target_.instance);
  }

  /// Leaves the resource's other attributes in `pairs_`.
  void read_target() {
    read_pairs(target_.resource, 1);
    const auto take = [&](std::string_view key) {
      const auto found = std::ranges::find(pairs_, key, &Label::name);
      if (found == pairs_.end()) return std::optional<std::string>();
      std::optional<std::string> value(found->value);
      pairs_.erase(found);
      return value;
    };
    const auto space = take("service.namespace");
    const auto service = take("service.name");
    target_.job = service && space ? *space + '/' + *service : service.value_or("");
    target_.instance = take("service.instance.id").value_or("");
    target_.has_info = !pairs_.empty() && !(target_.job.empty() && target_.instance.empty());
  }

  void read_envelope(std::string_view envelope) {
    envelope_ = envelope;
    const std::string_view resource = proto::find(proto::find(envelope, 1).bytes, 1).bytes;
    if (resource != target_.resource) {
      target_ = {std::string(resource)};
      read_target();
      if (target_.has_info)
        points().metadata.push_back({"target_info", "gauge", "Target metadata"});
    }
    const std::string_view metric = proto::find(envelope, 3).bytes;
    const proto::Field data = otlp::data_of(metric);
    const bool counts = data.number == OtlpData::sum && proto::find(data.bytes, 3).bits != 0;
    const std::string_view unit = proto::find(metric, 3).bytes;
    const std::string_view given = proto::find(metric, 1).bytes;
    const Instrument instrument = counts                           ? Instrument::counter
                                  : data.number == OtlpData::gauge ? Instrument::gauge
                                                                   : Instrument::other;
    const std::string name = given.empty() ? "" : translated_name(given, unit, instrument);
    family_ = {
        data.number,  proto::find(data.bytes, 2).bits == 1, name, name + "_bucket", name + "_count",
        name + "_sum"};
    const char* type = counts                             ? "counter"
                       : data.number <= OtlpData::sum     ? "gauge"
                       : data.number == OtlpData::summary ? "summary"
                                                          : "histogram";
    if (name.empty()) return;
    points().metadata.push_back(
        {name, type, std::string(proto::find(metric, 2).bytes), translated_unit(unit)});
  }

  /// The points of one export are seldom more than milliseconds apart.
  void add_target_info(Millis time) {
    const auto last = target_.info_time;
    if (!target_.has_info || (last && time >= *last && time < *last + 1000)) return;
    target_.info_time = time;
    read_target();
    label_with_pairs();
    add("target_info", {.time = time, .value = 1, .is_spare = true});
  }

  [[nodiscard]] Point point_of(double value) const {
    return {.time = time_, .value = is_gone_ ? stale_marker : value, .is_delta = family_.is_delta};
  }

  void add_buckets(std::string_view point, const PointFields& fields) {
    const std::vector<uint64_t> counts = proto::numbers_at(point, 6, true);
    const std::vector<uint64_t> bounds = proto::numbers_at(point, 7, true);
    double below = 0;
    for (size_t i = 0; i < std::min(counts.size(), bounds.size()); ++i) {
      below += static_cast<double>(counts[i]);
      if (const double bound = proto::real_of(bounds[i]); bound != INFINITY)
        add(family_.bucket_name, "le", bound, point_of(below));
    }
    add(family_.bucket_name, "le", INFINITY, point_of(static_cast<double>(fields[4].bits)));
  }

  void add_exponential(const PointFields& fields) {
    if (is_gone_) return add(family_.name, point_of(0));
    const int64_t scale = proto::signed_of(fields[6].bits);
    if (scale < -4) return refuse(quote(family_.name) + " has a scale below -4");
    Histogram histogram{.schema = static_cast<int32_t>(std::min<int64_t>(scale, 8)),
                        .zero_threshold = 1e-128,
                        .zero_count = static_cast<double>(fields[7].bits),
                        .count = static_cast<double>(fields[4].bits),
                        .sum = proto::real_of(fields[5].bits)};
    if (!read_otlp_buckets(fields[8].bytes, scale, histogram.schema, histogram.positive) ||
        !read_otlp_buckets(fields[9].bytes, scale, histogram.schema, histogram.negative))
      return refuse(quote(family_.name) + " has a bucket that no number can be in");
    add(family_.name, {.time = time_, .histogram = &histogram, .is_delta = family_.is_delta});
  }

  void add_data(std::string_view point, const PointFields& fields) {
    if (family_.data == OtlpData::exponential) return add_exponential(fields);
    if (family_.data <= OtlpData::sum) {
      const auto whole = static_cast<double>(static_cast<int64_t>(fields[6].bits));
      return add(family_.name,
                 point_of(fields[6].number != 0 ? whole : proto::real_of(fields[4].bits)));
    }
    if (family_.data == OtlpData::summary || fields[5].number != 0)
      add(family_.sum_name, point_of(proto::real_of(fields[5].bits)));
    add(family_.count_name, point_of(static_cast<double>(fields[4].bits)));
    if (family_.data == OtlpData::histogram) return add_buckets(point, fields);
    proto::for_each_item(point, 6, [&](std::string_view quantile) {
      add(family_.name, "quantile", proto::real_of(proto::find(quantile, 1).bits),
          point_of(proto::real_of(proto::find(quantile, 2).bits)));
    });
  }

  void read(const Event& event) override {
    const std::string_view envelope = native::envelope_of(event.attributes);
    if (envelope != envelope_) read_envelope(envelope);
    PointFields fields;
    const bool is_whole = proto::for_each(event.body, [&](const proto::Field& field) {
      if (field.number < fields.size()) fields.at(field.number) = field;
    });
    if (!is_whole || family_.data == 0) return refuse("an OTLP data point is malformed");
    if (family_.name.empty()) return refuse("an OTLP metric has no letter or digit in its name");
    const uint64_t nanoseconds = fields[3].bits;
    time_ = nanoseconds == 0 || nanoseconds > INT64_MAX
                ? to_millis(event.time)
                : static_cast<Millis>(nanoseconds / 1'000'000);
    const bool has_buckets =
        family_.data == OtlpData::histogram || family_.data == OtlpData::exponential;
    is_gone_ = (fields.at(has_buckets ? 10 : 8).bits & 1U) != 0;
    // An increase that was not recorded leaves the total as it is.
    if (is_gone_ && family_.is_delta) return;
    add_target_info(time_);
    read_pairs(event.body, family_.data == OtlpData::exponential ? 1 : has_buckets ? 9 : 7);
    // A sender for all tenants puts its mark in the record too.
    if (event.attributes.find(tenant_attribute))
      std::erase_if(pairs_, [](const Label& pair) { return pair.name == tenant_attribute; });
    label_with_pairs();
    add_data(event.body, fields);
  }

  std::string envelope_;
  Target target_;
  Family family_;
  // Of the point at hand:
  std::vector<Label> pairs_;
  Millis time_ = 0;
  bool is_gone_ = false;  ///< It has the flag for no recorded value.
};

}  // namespace

std::unique_ptr<PointReader> otlp_reader(Points& points) {
  return std::make_unique<OtlpReader>(points);
}

}  // namespace weir::metrics
