#pragma once

#include "messages/protocols/apm/query.hpp"

namespace weir::apm {

using Parameters = std::vector<std::pair<std::string, std::string>>;

/// A question as a user puts it, on the command line or over HTTP.
struct Request {
  std::string view;
  Parameters parameters;
  std::string tenant;
  bool json = false;

  /// Takes out the parameter "tenant". Only an admin may name another than the caller's own.
  Result<> choose_tenant(bool is_admin);
};

/// One of the things that can be asked for.
struct View {
  std::string name;
  std::string summary;
  std::string example;
  std::vector<std::string> parameters;
  std::string by;  ///< The default, if it takes that.
  std::vector<Report> reports;
  std::optional<Dataset> dataset;
};

struct Parameter {
  std::string name;
  std::string value;  ///< What help shows in its place.
  std::string summary;
  std::string Query::*field = nullptr;  ///< Where its value goes, if that is taken as it is.
};

const std::vector<View>& views();
const std::vector<Parameter>& parameters();
/// What the parameter "sort" takes.
const std::vector<std::string>& sort_orders();

/// `Code::not_found` for an unknown view, and `Code::invalid` for a wrong parameter.
Result<Query> query_of(const Request& request, Timestamp now);

}  // namespace weir::apm
