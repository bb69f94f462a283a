#include <fmt/core.h>

#include "actors/io/refusals.hpp"
#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/forwarders/http_destination.hpp"
#include "actors/transform/expression/expression.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/agent_log.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/json/json_reader.hpp"
#include "messages/codecs/json/json_scanner.hpp"

namespace weir {
namespace {

/// Copies a value, and stops at a word that only a lenient reader takes.
void copy_json(JsonScanner& json, std::string& out) {
  const char first = json.peek();
  std::string storage;
  if (first != '[' && first != '{') {
    const std::optional<Value> value = json.value(storage);
    if (value && first != '"' && value->index() == 0) json.stop("");
    return value ? put_json_value(out, *value) : void(out += "null");
  }
  out += first;
  if (first == '[') {
    json.items([&] { copy_json(json, out.ends_with('[') ? out : out += ','); });
  } else {
    json.members([&](std::string_view key) { copy_json(json, put_json_name(out, key)); });
  }
  out += first == '[' ? ']' : '}';
}

/// Gatherers and parsers keep a list as JSON text, and a mapping needs it as a list again.
void put_field(std::string& out, const Value& value) {
  const auto* text = std::get_if<std::string_view>(&value);
  if (text == nullptr || !text->starts_with('[')) return put_json_value(out, value);
  JsonScanner json(*text);
  std::string list;
  copy_json(json, list);
  json.finish() ? void(out += list) : put_json_value(out, value);
}

/// The body is the `message`, unless an attribute is. What a gatherer has added could clash with
/// the index's own fields.
void put_document(std::string& out, const Event& event) {
  constexpr auto reserved = std::to_array<std::string_view>(
      {"_id", "_index", "_routing", "_source", "_type", "_version", "_seq_no", "_ignored"});
  out += fmt::format(R"({{"@timestamp":"{}")", format_timestamp(event.time));
  const std::optional<Value> message = event.attributes.find("message");
  if (!event.attributes.find(no_message_attribute) && message != Value(event.body))
    put_json_string(out += message ? R"(,"_line":)" : R"(,"message":)", event.body);
  event.attributes.for_each([&](const Attribute& one) {
    if (one.name == "@timestamp" || one.name == agent_address_attribute ||
        one.name == no_message_attribute || one.name == "elasticsearch.index" ||
        one.name == "elasticsearch.dataset")
      return;
    put_json_name(out, (contains(reserved, one.name) ? "_" : "") + std::string(one.name));
    put_field(out, one.value);
  });
  out += "}\n";
}

/// Nothing for an item that is stored. A conflict means that an earlier try has stored it.
Result<> outcome_of_item(std::string_view item) {
  std::map<std::string, std::string> facts;
  WEIR_TRY(flatten_json(item, [&](std::string_view name, const Value& value) {
    facts[std::string(name)] = to_text(value);
  }));
  const uint64_t status = parse_count(facts["create.status"]).value_or(0);
  if (status / 100 == 2 || status == 409) return {};
  const std::string& type = facts["create.error.type"];
  const std::string& reason = facts["create.error.reason"];
  // These are the state of the index or of the cluster, though their status blames the document.
  const bool is_servers = type == "index_closed_exception" || type == "validation_exception" ||
                          fits("*no write index*", reason) ||
                          fits("*pipeline with id*does not exist*", reason);
  return fail(status == 400 && !is_servers ? Code::invalid : Code::unavailable, "{} {}: {}", status,
              printable(type), printable(shortened(reason, 500)));
}

Result<> bulk_outcome(const HttpClient::Answer& answer) {
  if (!answer.ok()) return fail(http_refusal(answer, answer.body));
  std::optional<Value> has_errors;
  std::string items;
  const auto read = flatten_json(answer.body, [&](std::string_view name, const Value& value) {
    if (name == "errors") has_errors = value == Value(true);
    if (name == "items") items = to_text(value);
  });
  if (!read || !has_errors)
    return fail(Code::unavailable, "it does not answer as Elasticsearch does");
  if (has_errors == Value(false)) return {};
  // While any item may pass, all are sent again. After that, halving finds those that never will.
  Result<> rejected;
  WEIR_TRY(for_each_json_item(items, [&](std::string_view item) {
             Result<> own = outcome_of_item(item);
             if (own || own.error().code != Code::invalid) return own;
             rejected = std::move(own);
             return Result<>();
           }).map_error([](const Error& error) {
    return Error{Code::unavailable, error.message};
  }));
  return rejected;
}

class ElasticsearchForwarder final : public Forwarder {
 public:
  ElasticsearchForwarder(HttpDestination destination, const std::string& index)
      : destination_(std::move(destination)), index_(expression::Template::parse(index).value()) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    std::string body;
    for (const Slice& slice : delivery) {
      const std::string producer = slice.producer.hex();
      slice.events->for_each(slice.begin, slice.end, [&](uint32_t index, const Event& stored) {
        const native::Plain plain(stored);
        put_json_string(body += R"({"create":{"_index":)", index_.fill(plain.event()));
        body += fmt::format(R"(,"_id":"{}-{}"}}}})"
                            "\n",
                            producer, slice.first_number + index);
        put_document(body, plain.event());
      });
    }
    destination_.send(measure(delivery),
                      {"/_bulk?filter_path=errors,items.*.status,items.*.error",
                       {"Content-Type: application/x-ndjson"},
                       std::move(body)},
                      attempt, bulk_outcome, std::move(done));
  }

 private:
  HttpDestination destination_;
  expression::Template index_;
};

Result<ForwarderFactory> make_elasticsearch(const Setting& options, Wiring& wiring) {
  WEIR_LET(destination, HttpDestination::of_server(options, wiring));
  return forwarder_of<ElasticsearchForwarder>(destination, options["index"].text);
}

}  // namespace

Plugin elasticsearch_forwarder() {
  return {{.role = PluginRole::forwarder,
           .name = "elasticsearch",
           .summary = "Creates a document of each log in Elasticsearch or OpenSearch. One that is "
                      "sent again has the same id, and is stored once.",
           .options = HttpDestination::server_options({text_option(
               "index", "An index or a data stream. `{{EXPRESSION}}` stands for its value.",
               R"('{{attributes.elasticsearch.index ?? "weir"}}')",
               check_by<expression::Template::parse>)}),
           .check = HttpDestination::check_server,
           .batch = {{4 * mib, 200ms}},
           .kinds = {"log"}},
          ForwarderMaker(make_elasticsearch)};
}

}  // namespace weir
