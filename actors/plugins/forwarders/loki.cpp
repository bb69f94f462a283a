#include <fmt/core.h>

#include <set>

#include "actors/io/refusals.hpp"
#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/forwarders/http_destination.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/loki/push.hpp"
#include "messages/model/apm/tree.hpp"
#include "messages/model/log_fields.hpp"

namespace weir {
namespace {

/// Within Loki's default limits, over which it refuses the line.
constexpr size_t most_metadata = 128;
constexpr size_t most_metadata_bytes = 60'000;

/// A JSON object whose names are those that Loki takes, and distinct.
class LokiPairs {
 public:
  void add(std::string_view name, std::string_view value) {
    std::string label = (!name.empty() && is_letter(name[0]) ? "" : "key_") + std::string(name);
    std::ranges::replace_if(label, std::not_fn(is_alphanumeric), '_');
    if (value.empty() || !names_.insert(label).second) return;
    put_json_string(put_json_name(json_, label), value);
  }

  [[nodiscard]] bool fits_in_metadata() const {
    return names_.size() <= most_metadata && json_.size() <= most_metadata_bytes;
  }
  [[nodiscard]] std::string json() const { return '{' + json_ + '}'; }

 private:
  std::set<std::string> names_;
  std::string json_;
};

class LokiForwarder final : public Forwarder {
 public:
  LokiForwarder(HttpDestination destination, const Setting& options)
      : destination_(std::move(destination)),
        labels_(options["labels"].texts()),
        sends_json_(options["format"].text == "json") {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    std::map<std::string, std::string> streams;
    for (const Slice& slice : delivery) {
      const Payload::Group* group = slice.events->groups().data();
      slice.events->for_each(slice.begin, slice.end, [&](uint32_t index, const Event& stored) {
        while (index >= group->first + group->count) ++group;
        // Lines that were read together have one time, and Loki would keep one of those that are
        // alike.
        add_entry(native::Plain(stored).event(), Duration(index - group->first), streams);
      });
    }
    std::string body;
    for (const auto& [labels, values] : streams)
      body += fmt::format(R"({}{{"stream":{},"values":[{}]}})", body.empty() ? "" : ",", labels,
                          values);
    const auto classify = [](const HttpClient::Answer& answer) -> Result<> {
      return answer.ok() && !answer.is_web_page() ? Result<>()
                                                  : fail(http_refusal(answer, answer.body));
    };
    destination_.send(measure(delivery),
                      {std::string(loki::push_path),
                       {"Content-Type: application/json"},
                       R"({"streams":[)" + body + "]}"},
                      attempt, classify, std::move(done));
  }

 private:
  void add_entry(const Event& event, Duration offset,
                 std::map<std::string, std::string>& streams) const {
    const LogFields fields = log_fields_of(event.attributes);
    LokiPairs labels;
    for (const std::string& name : labels_) labels.add(name, text_at(event.attributes, name));
    labels.add("service_name", fields.service.empty() ? apm::unknown_service : fields.service);
    LokiPairs metadata;
    event.attributes.for_each([&](const Attribute& one) {
      if (!sends_json_ && one.name != "service_name" && !contains(labels_, one.name))
        metadata.add(one.name, to_text(one.value));
    });
    std::string& values = streams[labels.json()];
    values +=
        fmt::format(R"({}["{}",)", values.empty() ? "" : ",", to_nanoseconds(event.time + offset));
    if (sends_json_ || !metadata.fits_in_metadata()) {
      std::string line = "{";
      put_json_members(line, event);
      put_json_string(values, line + '}');
    } else {
      put_json_string(values, event.body);
      values += ',' + metadata.json();
    }
    values += ']';
  }

  HttpDestination destination_;
  std::vector<std::string> labels_;
  bool sends_json_;
};

Result<ForwarderFactory> make_loki(const Setting& options, Wiring& wiring) {
  WEIR_LET(destination, HttpDestination::of_server(options, wiring));
  return forwarder_of<LokiForwarder>(destination, options);
}

}  // namespace

Plugin loki_forwarder() {
  return {{.role = PluginRole::forwarder,
           .name = "loki",
           .summary = "Pushes logs to Loki, with the label `service_name`.",
           .options = HttpDestination::server_options(
               {text_option("labels", "The attributes that become labels too.", "[]").list(),
                choice_option("format",
                              "`raw` sends the body, and other attributes as structured metadata, "
                              "which needs Loki 3. `json` sends the whole event as the line.",
                              "raw", {"raw", "json"})}),
           .check = HttpDestination::check_server,
           .batch = {{1 * mib, 200ms}},
           .kinds = {"log"}},
          ForwarderMaker(make_loki)};
}

}  // namespace weir
