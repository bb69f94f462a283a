#include "actors/apm/clickhouse_session.hpp"

#include <fmt/core.h>

#include "messages/base/text.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir::apm {

ClickHouseSession::ClickHouseSession(const Setting& options)
    : url_(options["url"].text),
      database_(options["database"].text),
      http_({options["tls"]["ca"].text, 20s, 256 * mib, options["tls"]["cert"].text,
             options["tls"]["key"].text, 25s}) {
  if (!url_.ends_with('/')) url_ += '/';
  if (options["user"] || options["password"])
    headers_.push_back("X-ClickHouse-User: " +
                       (options["user"] ? options["user"].text : "default"));
  if (!options["password"].text.empty())
    headers_.push_back("X-ClickHouse-Key: " + options["password"].text);
}

Result<std::string> ClickHouseSession::run(std::string statement, std::string_view rows) {
  if (const size_t at = statement.find('$'); at != std::string::npos)
    statement.replace(at, 1, '`' + database_ + '`');
  // Otherwise an error after the first rows would come with the status 200.
  std::string url = url_ + "?wait_end_of_query=1";
  if (!rows.empty()) url += "&query=" + url_encoded(statement);
  auto answer = http_.send({"POST", url, headers_, rows.empty() ? statement : rows});
  // A web page is a proxy's, such as its login.
  if (answer && answer->ok() && !answer->is_web_page()) return std::move(answer->body);
  const std::string who = "ClickHouse at " + origin_of(url_).value_or("");
  if (!answer) return fail(Code::unavailable, who + ": " + answer.error().message);
  // The codes of an unknown table and an unknown database.
  const std::string start = answer->body.substr(0, answer->body.find_first_of(".,"));
  return fail(start == "Code: 60" || start == "Code: 81" ? Code::not_found : Code::unavailable,
              fmt::format("{}: HTTP {}: {}", who, answer->status,
                          printable(trim(answer->body).substr(0, 500))));
}

std::string ClickHouseSession::literal(std::string_view text) {
  return "unhex('" + to_hex(text) + "')";
}

}  // namespace weir::apm
