#pragma once

#include "actors/apm/settings.hpp"
#include "actors/io/http/http_client.hpp"

namespace weir::apm {

/// Statements over ClickHouse's HTTP interface. It blocks.
class ClickHouseSession {
 public:
  explicit ClickHouseSession(const Settings& settings)
      : ClickHouseSession(settings.clickhouse, *settings.reactor) {}

  /// In `statement`, `$` stands for the database. `rows` are for an insert.
  Result<std::string> run(std::string statement, std::string_view rows = {});

  /// Text as an expression, written in hexadecimal so that none of it can be read as SQL.
  static std::string literal(std::string_view text);

  /// Whether the error is of a database or a table that is not there.
  static bool is_missing(const Error& error) { return error.code == Code::not_found; }

 private:
  ClickHouseSession(const Setting& options, Reactor& reactor);

  std::string url_;
  std::string database_;
  std::vector<std::string> headers_{"Content-Type: application/octet-stream"};
  HttpClient http_;
};

}  // namespace weir::apm
