#pragma once

#include <array>

#include "messages/codecs/native.hpp"
#include "messages/codecs/otlp/from_plain.hpp"
#include "messages/model/request_events.hpp"

/// OpenTelemetry's protocol. Each span, log record and data point is one event.
namespace weir::otlp {

struct Signal {
  EventKind kind;
  std::string_view encoding;
  std::string_view method;
  std::string_view path;
  std::string_view name;  ///< What the names of its messages have in them.

  [[nodiscard]] const proto::Definition& request() const;
  [[nodiscard]] const proto::Definition& response() const;
};

inline constexpr std::array<Signal, 3> signals{{
    {EventKind::log, "otlp.log", "/opentelemetry.proto.collector.logs.v1.LogsService/Export",
     "/v1/logs", "Logs"},
    {EventKind::metric, "otlp.metric",
     "/opentelemetry.proto.collector.metrics.v1.MetricsService/Export", "/v1/metrics", "Metrics"},
    {EventKind::span, "otlp.span", "/opentelemetry.proto.collector.trace.v1.TraceService/Export",
     "/v1/traces", "Spans"},
}};

/// Null for a kind that OTLP does not have.
const Signal* signal_of(EventKind kind);

const proto::Schema& schema();
/// Null if the encoding is not OTLP's.
const native::Form* form_of(std::string_view encoding, std::string_view envelope);

/// The field of a Metric that holds its points; an empty one if it has none that is known.
proto::Field data_of(std::string_view metric);

/// An error if the request is malformed. A record that breaks a rule is rejected alone.
Result<> split(const Signal& signal, std::string_view request, RequestEvents& incoming);

/// The answer to a request whose other records are stored.
std::string response_to(const RequestEvents& incoming);

/// Puts events of one kind into a request. Neighbours share their resource and scope.
class Request {
 public:
  explicit Request(const Signal& signal, size_t expected_bytes = 0) : signal_(signal) {
    request_.reserve(expected_bytes);
  }

  /// One that is not OTLP's is converted.
  Result<> add(const Event& event);
  std::string finish();

 private:
  void add_plain_log(const Event& event);
  /// Closes the level unless it has these fields.
  void set_head(size_t level, std::string_view head);
  /// A level is a resource, a scope or a metric.
  void open(size_t level);
  /// Closes it and those inside it, if they are open.
  void close(size_t level);

  const Signal& signal_;
  std::string marks_;                 ///< The attributes of the last event.
  std::array<std::string, 3> heads_;  ///< Of each level: all its fields but its list.
  size_t open_levels_ = 0;
  std::array<size_t, 3> starts_{};  ///< Of each open level's fields.
  size_t data_start_ = 0;           ///< Of the fields of an open metric's data.
  PlainLog log_;
  std::string head_;
  std::string request_;
};

}  // namespace weir::otlp
