#include "actors/apm/clickhouse/session.hpp"

#include <fmt/core.h>

#include "actors/io/refusals.hpp"
#include "messages/base/text.hpp"
#include "messages/codecs/text/url.hpp"

namespace weir::apm {
namespace {

/// An unknown table, and an unknown database.
constexpr std::array<uint64_t, 2> codes_of_absence{60, 81};
/// Too many rows, too much memory, too many bytes, and too many of either.
constexpr std::array<uint64_t, 4> codes_of_size{158, 241, 307, 396};

}  // namespace

ClickHouseSession::ClickHouseSession(const Setting& options, Reactor& reactor, Duration timeout,
                                     std::function<bool()> is_unwanted)
    : url_(options["url"].text),
      database_(options["database"].text),
      http_(reactor, {options["tls"]["ca"].text, timeout, 256 * mib, options["tls"]["cert"].text,
                      options["tls"]["key"].text, timeout}),
      is_unwanted_(std::move(is_unwanted)) {
  if (!url_.ends_with('/')) url_ += '/';
  if (options["user"] || options["password"])
    headers_.push_back("X-ClickHouse-User: " +
                       (options["user"] ? options["user"].text : "default"));
  if (!options["password"].text.empty())
    headers_.push_back("X-ClickHouse-Key: " + options["password"].text);
}

Result<std::string> ClickHouseSession::run(std::string statement, std::string_view rows,
                                           std::string_view settings) {
  if (const size_t at = statement.find('$'); at != std::string::npos)
    statement.replace(at, 1, '`' + database_ + '`');
  // Otherwise an error after the first rows would come with the status 200.
  std::string url = url_ + "?wait_end_of_query=1" + std::string(settings);
  if (!rows.empty()) url += "&query=" + url_encoded(statement);
  auto answer = http_.send_and_wait(
      {"POST", url, headers_, std::string(rows.empty() ? statement : rows)}, is_unwanted_);
  // A web page is a proxy's, such as its login.
  if (answer && answer->ok() && !answer->is_web_page()) return std::move(answer->body);
  const std::string who = "ClickHouse at " + origin_of(url_).value_or("");
  if (!answer) return fail(Code::unavailable, who + ": " + answer.error().message);
  const uint64_t code = clickhouse_code(*answer);
  return fail(Error{
      contains(codes_of_absence, code) ? Code::not_found : Code::unavailable,
      http_refusal(*answer, answer->body).within(who).message,
      {.likely_cause = contains(codes_of_size, code) ? LikelyCause::size : LikelyCause::none}});
}

Result<> ClickHouseSession::create(std::span<const std::string> tables) {
  // An account may have the right to make tables, and not databases.
  const auto has_database = run("CREATE DATABASE IF NOT EXISTS $");
  for (const std::string& statement : tables)
    WEIR_TRY(run(statement).map_error(
        [&](const Error& error) { return has_database ? error : has_database.error(); }));
  return {};
}

Result<> ClickHouseSession::drop(std::string_view table, const std::string& partitions) {
  WEIR_LET(found, run(partitions + " FORMAT RowBinary"));
  for (ByteReader in(found); !in.empty();)
    WEIR_TRY(run(fmt::format("ALTER TABLE $.{} DROP PARTITION {}", table, in.fixed<uint16_t>())));
  return {};
}

std::string literal(std::string_view text) {
  std::string sql = "'";
  for (const char byte : text) {
    if (is_plain_name({&byte, 1})) {
      sql += byte;
    } else {
      sql += fmt::format("\\x{:02x}", static_cast<uint8_t>(byte));
    }
  }
  return sql + '\'';
}

}  // namespace weir::apm
