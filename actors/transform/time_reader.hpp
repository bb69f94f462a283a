#pragma once

#include <cctz/time_zone.h>

#include "actors/transform/time_format.hpp"
#include "config/option.hpp"
#include "messages/base/result.hpp"

namespace weir {

/// A name such as Europe/Paris, or an offset such as +05:30.
std::optional<cctz::time_zone> zone_named(const std::string& name);

/// Reads times as logs and spreadsheets spell them.
class TimeReader {
 public:
  /// `zone` is that of times that name none. `formats` must compile; without any it knows the
  /// common ones.
  explicit TimeReader(const std::string& zone, const std::vector<std::string>& formats = {});

  /// A time without a year or a date is taken as the latest one that is not far ahead of `now`.
  Result<Timestamp> read(std::string_view text, Timestamp now);

  static Option zone_option();

 private:
  Result<Timestamp> guess(std::string_view text, Timestamp now);
  /// These give `Code::not_found` for a date that does not exist.
  Result<Timestamp> instant_of(const TimeParts& parts, Timestamp now);
  Result<cctz::time_zone> zone_of(const TimeParts& parts);

  cctz::time_zone zone_;
  std::vector<std::string> formats_;
  size_t last_form_ = 0;
  std::pair<std::string, std::optional<cctz::time_zone>> last_named_;
};

}  // namespace weir
