#include "actors/apm/clickhouse_session.hpp"

#include "actors/io/refusals.hpp"
#include "messages/codecs/text/binary_text.hpp"

namespace weir::apm {

ClickHouseSession::ClickHouseSession(const Setting& options, Reactor& reactor)
    : url_(options["url"].text),
      database_(options["database"].text),
      http_(reactor, {options["tls"]["ca"].text, 20s, 256 * mib, options["tls"]["cert"].text,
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
  auto answer =
      http_.send_and_wait({"POST", url, headers_, std::string(rows.empty() ? statement : rows)});
  // A web page is a proxy's, such as its login.
  if (answer && answer->ok() && !answer->is_web_page()) return std::move(answer->body);
  const std::string who = "ClickHouse at " + origin_of(url_).value_or("");
  if (!answer) return fail(Code::unavailable, who + ": " + answer.error().message);
  // The codes of an unknown table and an unknown database.
  const uint64_t code = clickhouse_code(*answer);
  return fail(code == 60 || code == 81 ? Code::not_found : Code::unavailable,
              http_refusal(*answer, answer->body).within(who).message);
}

}  // namespace weir::apm
