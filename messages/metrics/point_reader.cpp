#include "messages/metrics/point_reader.hpp"

#include <array>
#include <charconv>
#include <cmath>

#include "messages/base/number_text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/text/utf8.hpp"
#include "messages/model/metric.hpp"

namespace weir::metrics {

Result<> PointReader::take(const Event& event) {
  // Each bucket of a histogram repeats all its labels.
  constexpr size_t most_growth = 128;
  bytes_left_ = most_growth * event.size();
  labels_.clear();
  if (!kept_.empty()) kept_.clear();
  read(event);
  if (!refusal_) return {};
  return fail(Code::invalid, *std::exchange(refusal_, {}));
}

void PointReader::refuse(std::string reason) {
  if (!refusal_) refusal_ = std::move(reason);
}

void PointReader::set_label(std::string_view name, std::string_view value) {
  if (name.empty()) return refuse("a label has no name");
  if (!is_ascii(name) && !is_utf8(name)) name = keep(valid_utf8(name));
  if (!is_ascii(value) && !is_utf8(value)) value = keep(valid_utf8(value));
  const auto place = std::ranges::lower_bound(labels_, name, {}, &Label::name);
  if (place != labels_.end() && place->name == name) {
    place->value = value;
  } else if (labels_.size() < metric::most_labels) {
    labels_.insert(place, {name, value});
  } else if (!refusal_) {
    refuse(fmt::format("a series has more than {} labels", metric::most_labels));
  }
}

void PointReader::set_attribute(std::string_view name, const Value& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  set_label(name, text != nullptr ? *text : keep(to_text(value)));
}

std::string_view PointReader::label(std::string_view name) const {
  const auto place = std::ranges::lower_bound(labels_, name, {}, &Label::name);
  return place != labels_.end() && place->name == name ? place->value : std::string_view();
}

void PointReader::add(std::string_view name, Point point) {
  if (refusal_) return;
  if (name.empty()) return refuse("a metric has no name");
  set_label(name_label, name);
  encoded_.clear();
  for (const Label& one : labels_) {
    if (!one.value.empty()) put_label(encoded_, one);
  }
  if (encoded_.size() > metric::most_label_bytes) {
    return refuse(fmt::format("the labels of {} take more than {}", quote(name),
                              format_size(metric::most_label_bytes)));
  }
  if (encoded_.size() > bytes_left_)
    return refuse(fmt::format("{} has too many series for the size of its labels", quote(name)));
  bytes_left_ -= encoded_.size();
  point.labels = encoded_;
  points_.add(point);
}

void PointReader::add(std::string_view name, std::string_view own_label, double number,
                      const Point& point) {
  if (refusal_) return;
  const std::string_view before = label(own_label);
  const std::string text = shortest_text(number, std::chars_format::fixed);
  set_label(own_label, text);
  add(name, point);
  set_label(own_label, before);
}

}  // namespace weir::metrics
