#include <array>

#include "messages/base/text.hpp"
#include "messages/codecs/apm/flat.hpp"
#include "messages/codecs/native.hpp"
#include "messages/model/log_fields.hpp"

namespace weir::apm {

void add_log(FlatEvents& flat, const Event& event) {
  const native::Plain plain(event);
  LogFields fields = log_fields_of(plain.event().attributes);
  Log log{.source = event,
          .time = plain.event().time,
          .level = static_cast<Level>(fields.severity.grade),
          .service = std::move(fields.service),
          .host = std::move(fields.host),
          .trace_id = std::move(fields.trace_id),
          // A parser leaves the whole line as the body.
          .text = plain.is_native() ? "" : std::move(fields.message),
          .exception = std::move(fields.exception),
          .stack_trace = std::move(fields.stack_trace)};
  if (log.text.empty()) log.text = plain.event().body;
  if (log.service.empty()) log.service = unknown_service;
  log.trace_id.resize(shortened(log.trace_id, longest_name).size());
  flat.logs.push_back(std::move(log));
}

}  // namespace weir::apm
