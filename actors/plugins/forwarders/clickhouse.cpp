#include <fmt/core.h>

#include "actors/io/refusals.hpp"
#include "actors/pipe/dispatch.hpp"
#include "actors/plugins/common/clients.hpp"
#include "actors/plugins/common/network_options.hpp"
#include "actors/plugins/common/plugin.hpp"
#include "actors/plugins/forwarders/http_destination.hpp"
#include "actors/transform/field.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/url.hpp"

namespace weir {
namespace {

/// An event that is sent again has the same key, so merges remove the repeat.
constexpr std::string_view own_table =
    "(time DateTime, time_ns Int64, kind String, body String, "
    "attributes Nested(name String, value String), source UInt64, number UInt64) "
    "ENGINE = ReplacingMergeTree() PARTITION BY toYYYYMM(time) ORDER BY (time, source, number)";
constexpr std::string_view own_columns =
    "time, time_ns, kind, body, `attributes.name`, `attributes.value`, source, number";

constexpr uint64_t unknown_table = 60;

void put_escaped(std::string& out, std::string_view text) {
  constexpr std::string_view special("\\\t\n\r\0'", 6);
  constexpr std::string_view written = "\\tnr0'";
  for (const char c : text) {
    const size_t at = c > '\\' ? std::string_view::npos : special.find(c);
    at == std::string_view::npos ? out.push_back(c) : out.append(1, '\\').push_back(written[at]);
  }
}

int64_t seconds_of(Timestamp time) {
  return std::clamp<int64_t>(
      std::chrono::floor<std::chrono::seconds>(time).time_since_epoch().count(), 0, INT32_MAX);
}

void put_own_row(std::string& out, const Event& event, const Id& source, uint64_t number) {
  out += fmt::format("{:010}\t{}\t{}\t", seconds_of(event.time), to_nanoseconds(event.time),
                     name_of(event.kind));
  put_escaped(out, event.body);
  for (const bool names : {true, false}) {
    out += "\t[";
    event.attributes.for_each([&](const Attribute& attribute) {
      put_escaped(out += out.back() == '[' ? "'" : ",'",
                  names ? std::string(attribute.name) : to_text(attribute.value));
      out += '\'';
    });
    out += ']';
  }
  out += fmt::format("\t{}\t{}\n", source.low, number);
}

struct Column {
  std::string name;
  std::string part;  ///< "time", "time_ns", or a field.
  std::optional<Field> field;
};

/// What the event lacks is left out, and so gets its column's default.
void put_named_row(std::string& out, const Event& event, const std::vector<Column>& columns) {
  const size_t start = out.size();
  for (const Column& column : columns) {
    const auto value = column.field            ? column.field->of(event)
                       : column.part == "time" ? seconds_of(event.time)
                                               : to_nanoseconds(event.time);
    if (!value) continue;
    const auto* flag = std::get_if<bool>(&*value);
    out.append(out.size() == start ? "" : "\t").append(column.name).push_back('=');
    put_escaped(out, flag == nullptr ? to_text(*value) : *flag ? "1" : "0");
  }
  out += '\n';
}

struct Table {
  HttpDestination destination;
  std::vector<std::string> credentials;
  std::string create;  ///< Empty if the table is the user's own.
  std::string insert;
  std::vector<Column> columns;
};

/// Answers the insert that found the table missing, so that it is sent again.
void create_table(const Table& table, Reply<> insert) {
  const auto classify = [](const HttpClient::Answer& answer) -> Result<> {
    const Result<> created = clickhouse_outcome(answer);
    if (created) return fail(Code::interrupted, "the table had to be created first");
    // No row is at fault.
    return fail({Code::unavailable,
                 "cannot create the table: " + created.error().message,
                 {created.error().advice.wait}});
  };
  table.destination.send({}, {"/", table.credentials, table.create}, Attempt(), classify,
                         std::move(insert));
}

class ClickHouseForwarder final : public Forwarder {
 public:
  explicit ClickHouseForwarder(std::shared_ptr<const Table> table) : table_(std::move(table)) {}

  void send(const Delivery& delivery, const Attempt& attempt, Reply<> done) override {
    std::string rows;
    for (const Slice& slice : delivery) {
      slice.events->for_each(slice.begin, slice.end, [&](uint32_t index, const Event& event) {
        const native::Plain plain(event);
        table_->columns.empty()
            ? put_own_row(rows, plain.event(), slice.producer, slice.first_number + index)
            : put_named_row(rows, plain.event(), table_->columns);
      });
    }
    const bool creates = !table_->create.empty();
    const auto classify = [creates](const HttpClient::Answer& answer) -> Result<> {
      if (!creates || clickhouse_code(answer) != unknown_table) return clickhouse_outcome(answer);
      return fail(Code::not_found, "the table is missing");
    };
    Reply<> inserted([table = table_, done = std::move(done)](const Result<>& outcome) mutable {
      const bool missing = !outcome && outcome.error().code == Code::not_found;
      missing ? create_table(*table, std::move(done)) : done(outcome);
    });
    table_->destination.send(
        measure(delivery),
        {"/?query=" + url_encoded(table_->insert), table_->credentials, std::move(rows)}, attempt,
        classify, std::move(inserted));
  }

  void send_empty(const Attempt& attempt, Reply<> done) override {
    send({}, attempt, std::move(done));
  }

 private:
  std::shared_ptr<const Table> table_;
};

Result<> check_identifier(std::string_view name) {
  if (is_plain_name(name)) return {};
  return fail(Code::invalid, quote(name) + " must be made of letters, digits, '_', '-' and '.'");
}

Result<> check_part(std::string_view part) {
  return part == "time" || part == "time_ns" ? Result<>() : Field::check(part);
}

Result<> check_clickhouse(const Setting& options) {
  for (const Setting& column : options["columns"].items) WEIR_TRY(check_identifier(column.key));
  if (options["url"].text.find('?') != std::string::npos)
    return fail(Code::invalid, "give 'url' without a query");
  return check_client(options);
}

Result<ForwarderFactory> make_clickhouse(const Setting& options, Wiring& wiring) {
  WEIR_LET(destination, HttpDestination::of(options, wiring));
  Table table{destination, {"Content-Type: text/plain"}};
  if (options["user"]) table.credentials.push_back("X-ClickHouse-User: " + options["user"].text);
  if (!options["password"].text.empty())
    table.credentials.push_back("X-ClickHouse-Key: " + options["password"].text);
  std::vector<std::string> names;
  for (const Setting& column : options["columns"].items) {
    const auto field = Field::parse(column.text);
    table.columns.push_back(
        {column.key, column.text, field ? std::optional(*field) : std::nullopt});
    names.push_back('`' + column.key + '`');
  }
  const std::string name =
      fmt::format("`{}`.`{}`", options["database"].text, options["table"].text);
  table.insert = names.empty()
                     ? fmt::format("INSERT INTO {} ({}) FORMAT TabSeparated", name, own_columns)
                     : fmt::format("INSERT INTO {} ({}) FORMAT TSKV", name, join(names, ", "));
  if (names.empty())
    table.create = fmt::format("CREATE TABLE IF NOT EXISTS {} {}", name, own_table);
  return forwarder_of<ClickHouseForwarder>(std::make_shared<const Table>(std::move(table)));
}

}  // namespace

Plugin clickhouse_forwarder() {
  return {{.role = PluginRole::forwarder,
           .name = "clickhouse",
           .summary = "Inserts each batch as rows, over HTTP. ClickHouse wants few inserts, so "
                      "`batch` defaults to 8MiB and 1s.",
           .options = {HttpDestination::url_option("Of its HTTP interface."),
                       text_option("database", "", "default", check_identifier),
                       text_option("table", "Without `columns`, it is created if it is missing.",
                                   "events", check_identifier),
                       text_option("columns",
                                   "For a table of your own: each column's field, or `time` in "
                                   "seconds, or `time_ns`.",
                                   {}, check_part)
                           .map(),
                       text_option("user", "", {}, check_header_value),
                       text_option("password", "", {}, check_header_value).as_secret(),
                       choice_option("compression", "", "none", {"none", "gzip"}),
                       in_flight_option("", "64"), timeout_option("60s"), client_tls_option()},
           .check = check_clickhouse,
           .batch = {{8 * mib, 1s}}},
          ForwarderMaker(make_clickhouse)};
}

}  // namespace weir
