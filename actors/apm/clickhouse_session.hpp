#pragma once

#include "actors/apm/settings.hpp"
#include "actors/io/http/http_client.hpp"

namespace weir::apm {

/// Statements over ClickHouse's HTTP interface. It blocks.
class ClickHouseSession {
 public:
  ClickHouseSession(const Setting& options, Reactor& reactor);

  /// In `statement`, `$` stands for the database. `rows` are for an insert. `Code::not_found` if
  /// the database or a table is missing.
  Result<std::string> run(std::string statement, std::string_view rows = {});

 private:
  std::string url_;
  std::string database_;
  std::vector<std::string> headers_{"Content-Type: application/octet-stream"};
  HttpClient http_;
};

}  // namespace weir::apm
