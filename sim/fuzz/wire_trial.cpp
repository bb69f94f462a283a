#include "sim/fuzz/wire_trial.hpp"

#include "actors/plugins/fetchers/scraping/scraped_series.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/apm/flat.hpp"
#include "messages/codecs/framing.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/otlp/otlp.hpp"
#include "messages/codecs/protobuf/proto_json.hpp"
#include "messages/codecs/protobuf/scrub.hpp"
#include "messages/codecs/raw.hpp"
#include "messages/codecs/scribe/scribe.hpp"
#include "messages/codecs/skywalking/skywalking.hpp"
#include "messages/metrics/to_remote_write.hpp"
#include "messages/model/apm/place.hpp"
#include "messages/model/metric.hpp"
#include "messages/schemas/apm.capnp.h"
#include "messages/schemas/wire.hpp"
#include "messages/search/span_rows.hpp"

namespace weir::fuzz {
namespace {

using namespace std::string_view_literals;

constexpr const char* logs_sample = R"({"resourceLogs":[{"resource":{"attributes":[
{"key":"a","value":{"boolValue":true}}]},"scopeLogs":[{"scope":{"name":"s"},"logRecords":[
{"timeUnixNano":"1","severityNumber":"SEVERITY_NUMBER_WARN","body":{"stringValue":"text"}},
{"body":{"kvlistValue":{"values":[{"key":"k","value":{"doubleValue":"NaN"}}]}}}]}]}]})";
constexpr const char* metrics_sample = R"({"resourceMetrics":[{"scopeMetrics":[{"metrics":[
{"name":"m","sum":{"isMonotonic":true,"dataPoints":[{"asInt":"-3"},{"asDouble":1.5}]}},
{"name":"h","histogram":{"dataPoints":[{"count":2,"bucketCounts":[1,1],"explicitBounds":[0.5]}]}},
{"exponentialHistogram":{"dataPoints":[{"scale":-2,"positive":{"bucketCounts":["7"]}}]}}]}]}]})";
constexpr const char* spans_sample = R"({"resource_spans":[{"scopeSpans":[{"spans":[
{"traceId":"AAECAwQFBgcICQoLDA0ODw==","spanId":"0102030405060708","name":"GET","kind":2,
"status":{"code":2},"events":[{"name":"e"}],"attributes":[{"key":"list","value":
{"arrayValue":{"values":[{"intValue":1},{"bytesValue":"AQ=="}]}}}]},{"traceId":"01"}]}]}]})";

RequestEvents new_incoming() { return {Timestamp(1s), 1 * mib}; }

std::vector<OwnedEvent> events_of(RequestEvents& incoming) {
  std::vector<OwnedEvent> events;
  for (const PayloadPtr& payload : incoming.take())
    payload->for_each([&](uint32_t /*index*/, const Event& event) { events.emplace_back(event); });
  return events;
}

bool has_distinct_names(const Attributes& attributes) {
  std::set<std::string_view> names;
  bool distinct = attributes.well_formed();
  attributes.for_each([&](const Attribute& one) { distinct &= names.insert(one.name).second; });
  return distinct;
}

std::string try_scrubbing(const Event& stored) {
  const auto never = [](std::string_view) { return false; };
  if (native::scrubbed(stored, {never, "***"}))
    return "a record with nothing to hide stays as it is";
  const auto scrubbed =
      native::scrubbed(stored, {[](std::string_view key) { return key.starts_with('k'); }, "***",
                                [](std::string_view text) {
                                  return std::optional(std::string(text.substr(text.size() / 2)));
                                }});
  if (!scrubbed) return "";
  if (!proto::for_each(scrubbed->body, [](const proto::Field&) {}) ||
      !has_distinct_names(native::Plain(scrubbed->view()).event().attributes))
    return "a scrubbed record is well-formed";
  return "";
}

size_t count_span_rows(const apm::FlatEvents& flat) {
  struct Counter final : apm::RowSink {
    void begin_row(Timestamp, const apm::RowSource&) override { ++rows; }
    void add(std::string_view, std::string_view) override {}
    size_t rows = 0;
  } counter;
  apm::add_span_rows(flat, counter);
  return counter.rows;
}

/// What APM's processors rely on.
std::string try_flattening(const Event& event) {
  apm::FlatEvents flat;
  if (const auto added = flat.add(event); !added)
    return added.error().code == Code::invalid ? "" : "what APM cannot read is never retried";
  for (const apm::Tree& tree : flat.trees) {
    if (tree.service.empty() || tree.id.empty() || tree.trace_id.empty())
      return "a tree has a service and ids";
  }
  for (const apm::Message& message : flat.messages) {
    if (message.parent != apm::no_parent && message.parent >= flat.messages.size())
      return "a message's parent is in its tree";
    if (message.duration < Duration() || message.status.empty())
      return "a message has a duration and a status";
    if (apm::place_in(message.data).find('\n') != std::string::npos) return "a place is one line";
  }
  if (std::cmp_not_equal(
          count_span_rows(flat),
          std::ranges::count(flat.messages, apm::Message::Kind::transaction, &apm::Message::kind)))
    return "each transaction is a row";
  return flat.messages.size() <= 16 + event.body.size() / 8 ? "" : "a tree unfolds within its size";
}

std::string tree_sample() {
  return wire::encode<schema::Tree>([](schema::Tree::Builder tree) {
    tree.setService("shop");
    auto children = tree.initRoot().initTransaction().initChildren(4);
    children[0].setName("event");
    children[1].initTransaction().setPeer("db");
    children[2].initHeartbeat(1)[0].setGroup("cpu");
    children[3].initBusiness().initFields(1)[0].setName("coupon");
  });
}

/// What the metrics store relies on.
std::string try_points(const Event& event) {
  metrics::Points points;
  if (const auto added = points.add(event); !added)
    return added.error().code == Code::invalid && points.all().empty() ? ""
                                                                       : "a bad event adds nothing";
  for (const metrics::Point& point : points.all()) {
    const auto labels = metrics::Labels::decode(std::string(point.labels));
    if (metrics::Labels(labels.list()) != labels || labels[metrics::name_label].empty())
      return "a series has a name, and its labels in order";
  }
  return "";
}

/// What filters rely on.
std::string try_plain_form(const OwnedEvent& stored) {
  const native::Plain plain(stored.view());
  if (!has_distinct_names(plain.event().attributes))
    return "no attribute is malformed, or there twice";
  if (plain.event().attributes.find(local_attribute)) return "text cannot pass for Weir's marks";
  OwnedEvent changed(plain.event());
  changed.attributes.set("added by a filter", int64_t{7});
  const OwnedEvent patched = plain.patched(changed.view());
  if (!native::Plain(patched.view()).event().attributes.find("added by a filter"))
    return "what a filter sets is there afterwards";
  std::string broken = try_flattening(stored.view());
  if (broken.empty()) broken = try_points(stored.view());
  if (broken.empty()) broken = try_points(patched.view());
  return broken.empty() ? try_scrubbing(stored.view()) : broken;
}

std::string try_otlp(std::string_view request) {
  for (const otlp::Signal& signal : otlp::signals) {
    RequestEvents incoming = new_incoming();
    if (!otlp::split(signal, request, incoming)) continue;
    const std::vector<OwnedEvent> events = events_of(incoming);
    otlp::Request joined(signal);
    for (const OwnedEvent& event : events) {
      if (std::string broken = try_plain_form(event); !broken.empty()) return broken;
      if (!joined.add(event.view())) return "what is taken can be sent on";
    }
    RequestEvents again = new_incoming();
    const auto body = &OwnedEvent::body;
    if (!otlp::split(signal, joined.finish(), again) ||
        !std::ranges::equal(events_of(again), events, {}, body, body))
      return "what is sent on has the same records";
    if (!json_items(proto::to_json(request, signal.request()))) return "its JSON is well-formed";
  }
  return "";
}

std::string try_otlp_json(std::string_view json) {
  for (const std::string& item : json_items(json).value_or(std::vector<std::string>())) {
    if (item.find('\n') != std::string::npos) return "an item is on one line";
  }
  for (const otlp::Signal& signal : otlp::signals) {
    const auto request = proto::from_json(json, signal.request());
    if (!request) continue;
    if (!proto::is_valid(*request, signal.request())) return "JSON becomes valid protobuf";
    const std::string written = proto::to_json(*request, signal.request());
    const auto again = proto::from_json(written, signal.request());
    if (!again || proto::to_json(*again, signal.request()) != written)
      return "what is written reads back the same";
  }
  return "";
}

std::string try_skywalking(std::string_view message) {
  std::set<std::pair<std::string_view, skywalking::Method::Mode>> tried;
  for (const skywalking::Method& method : skywalking::methods()) {
    if (method.encoding.empty() || !tried.emplace(method.encoding, method.mode).second) continue;
    RequestEvents incoming = new_incoming();
    skywalking::CallDecoder conversation(method.encoding, method.mode);
    if (!conversation.take(message, incoming)) continue;
    conversation.finish(incoming);
    const bool whole = method.mode == skywalking::Method::Mode::unary ||
                       method.mode == skywalking::Method::Mode::stream;
    for (const OwnedEvent& event : events_of(incoming)) {
      if (whole && event.body != message) return "a stream's first message is kept as it is";
      if (std::string broken = try_plain_form(event); !broken.empty()) return broken;
    }
  }
  return "";
}

bool is_same_point(const metrics::Point& one, const metrics::Point& other) {
  const auto value_of = [](const metrics::Point& point) {
    return point.histogram != nullptr ? remote_write::write_histogram(*point.histogram, 0)
                                      : big_endian(point.value);
  };
  return one.labels == other.labels && one.time == other.time && value_of(one) == value_of(other);
}

template <remote_write::Version version>
std::string try_remote_write(std::string_view request) {
  RequestEvents incoming = new_incoming();
  const auto written = remote_write::split(version, request, incoming);
  if (!written) return "";
  metrics::Points points;
  otlp::Request as_otlp(*otlp::signal_of(EventKind::metric));
  for (const OwnedEvent& event : events_of(incoming)) {
    if (std::string broken = try_plain_form(event); !broken.empty()) return broken;
    if (!points.add(event.view())) return "what is taken can be stored";
    std::string line;
    put_raw(line, event.view());
    if (event.kind == EventKind::metric && (line.empty() || !as_otlp.add(event.view())))
      return "a sample has other forms";
  }
  if (points.all().size() != written->samples + written->histograms)
    return "the answer counts what is stored";
  RequestEvents again = new_incoming();
  const std::string sent = metrics::WriteEncoder(version).request_of(points.all(), points.metadata);
  if (!remote_write::split(version, sent, again)) return "what is sent on is well-formed";
  metrics::Points arrived;
  for (const OwnedEvent& event : events_of(again)) std::ignore = arrived.add(event.view());
  return std::ranges::equal(points.all(), arrived.all(), is_same_point)
             ? ""
             : "what is sent on has the same samples";
}

template <remote_write::Version version>
Subject remote_write_subject(const char* name) {
  const metrics::Labels labels({{"__name__", "wait"}, {"Zone", "\u00e9"}, {"job", "a"}});
  const metrics::Histogram exponential{.schema = 3,
                                       .zero_count = 1,
                                       .count = 7,
                                       .sum = 2,
                                       .positive = {{-1, 2}, {4, 1}},
                                       .negative = {{0, 3}}};
  const metrics::Histogram custom{.schema = metrics::Histogram::custom_schema,
                                  .count = 0.5,
                                  .positive = {{1, 0.5}},
                                  .bounds = {1, 2}};
  const std::array points{metrics::Point{labels.encoded(), 5, 1.5},
                          metrics::Point{labels.encoded(), 6, metrics::stale_marker},
                          metrics::Point{labels.encoded(), 7, 0, &exponential},
                          metrics::Point{labels.encoded(), -8, 0, &custom}};
  const std::array metadata{metrics::Metadata{"wait", "histogram", "How long.", "seconds"}};
  return {name,
          "",
          {metrics::WriteEncoder(version).request_of(points, metadata),
           // A series that is a number, and so has no bytes.
           "\x08\x01"},
          try_remote_write<version>};
}

std::string try_scribe(std::string_view message) {
  const auto call = scribe::read_call(message);
  if (!call) return call.error().message.empty() ? "a refusal names its cause" : "";
  for (const scribe::Entry& entry : call->entries) {
    if (message.find(entry.category) == std::string_view::npos ||
        message.find(entry.message) == std::string_view::npos)
      return "an entry is a part of its call";
  }
  const std::string answer = scribe::answer(call->header, scribe::Outcome::ok);
  return scribe::frame_size(answer) == answer.size() ? "" : "an answer is one whole frame";
}

std::vector<Frame> syslog_frames(std::string_view input, size_t bytes_a_read) {
  SyslogFraming framing(40);
  std::vector<Frame> frames;
  std::string held;
  for (bool ended = false; !ended;) {
    ended = input.empty();
    held += input.substr(0, bytes_a_read);
    input.remove_prefix(std::min(bytes_a_read, input.size()));
    held.erase(0, framing.split(held, ended, frames).value());
  }
  return frames;
}

std::string try_syslog_framing(std::string_view input) {
  const std::vector<Frame> frames = syslog_frames(input, SIZE_MAX);
  if (frames != syslog_frames(input, 1 + checksum(input) % 16))
    return "how the bytes arrive changes nothing";
  std::string kept;
  for (const Frame& frame : frames) kept += frame.bytes;
  const auto words = [](std::string text) {
    std::erase_if(text, [](char c) { return "0123456789 \r\n\0"sv.find(c) != std::string::npos; });
    return text;
  };
  return words(kept) == words(std::string(input)) ? "" : "only lengths and line ends are left out";
}

std::string try_prometheus(std::string_view text) {
  const ScrapeJob job;
  const std::string page = std::string(text) + "\nlast_line{at=\"the end\"} 1";
  ScrapedSeries series(prometheus::LabelList{{"job", "j"}});
  RequestEvents incoming = new_incoming();
  const auto scrape = [&](std::string_view with, Timestamp time) {
    for (const PayloadPtr& payload : series.add({job, ScrapedSeries::Page{with}, time}).events)
      payload->for_each([&](uint32_t /*index*/, const Event& event) { incoming.add(event); });
  };
  // A page that starts like one for people would fail whole.
  scrape("first_line 1\n" + page, incoming.arrival());
  scrape("", incoming.arrival() + 1s);
  const std::vector<OwnedEvent> events = events_of(incoming);
  const auto has = [&](std::string_view body) {
    return std::ranges::count(events, body, &OwnedEvent::body) > 0;
  };
  if (!has(R"(last_line{job="j",at="the end"} 1)")) return "a bad line costs only itself";
  if (!has(R"(# stale last_line{job="j",at="the end"})")) return "a series that ends is marked";
  for (const OwnedEvent& event : events) {
    if (!has_distinct_names(event.attributes.view()) ||
        !event.attributes.view().find(metric::value))
      return "a sample has a value, and each label once";
  }
  return "";
}

}  // namespace

std::string try_decoder(const std::function<void(RequestEvents&)>& decode) {
  RequestEvents incoming = new_incoming();
  decode(incoming);
  for (const OwnedEvent& event : events_of(incoming)) {
    if (std::string broken = try_plain_form(event); !broken.empty()) return broken;
  }
  return "";
}

std::vector<Subject> wire_subjects() {
  const std::vector<std::string> json{logs_sample, metrics_sample, spans_sample};
  std::vector<std::string> requests;
  requests.reserve(json.size());
  for (size_t i = 0; i < json.size(); ++i)
    requests.push_back(proto::from_json(json[i], otlp::signals.at(i).request()).value());
  const auto message = [](const char* definition, std::string_view text) {
    return proto::from_json(text, skywalking::schema()[definition]).value();
  };
  const std::string entries("\x0f\0\1\x0c\0\0\0\1\x0b\0\1\0\0\0\3web\x0b\0\2\0\0\0\2hi\0\0"sv);
  return {
      {"otlp", "", requests, try_otlp},
      {"otlp_json", "", json, try_otlp_json},
      {"skywalking",
       "",
       {message("SegmentObject", R"({"traceId":"t","service":"s","spans":[{"startTime":5,
          "endTime":9,"isError":true,"tags":[{"key":"a","value":"b"}]}]})"),
        message("LogData", R"({"service":"s","timestamp":5,"body":{"text":{"text":"x"}},
          "tags":{"data":[{"key":"level","value":"INFO"}]},"traceContext":{"spanId":1}})"),
        message("MeterData", R"({"service":"s","singleValue":{"name":"n","value":1.5}})")},
       try_skywalking},
      remote_write_subject<remote_write::Version::one>("remote_write_1"),
      remote_write_subject<remote_write::Version::two>("remote_write_2"),
      {"tree",
       "",
       {tree_sample()},
       [](std::string_view body) {
         return try_flattening({EventKind::tree, {}, {}, body});
       }},
      {"scribe",
       "",
       {std::string("\x80\1\0\1\0\0\0\3Log\0\0\0\7"sv) + entries,
        std::string("\0\0\0\3Log\1\0\0\0\7"sv) + entries},
       try_scribe},
      {"syslog_framing",
       "",
       {"10 <34>a\nb c.5 <1>xy", std::string("<34>one\r\n12 monkeys\0<1>last"sv)},
       try_syslog_framing},
      {"prometheus",
       "",
       {"# TYPE a counter\na_total{job=\"q\\\"r\",b=\"\"} 1e3 1769860800000\n{\"c.d\"} NaN # x"},
       try_prometheus},
  };
}

}  // namespace weir::fuzz
