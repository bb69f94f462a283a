#include <weir/client.hpp>

#include <cstdlib>

#include "messages/base/text.hpp"

namespace weir::client {
namespace {

std::string variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): nothing here sets one.
  return std::string(trim(value == nullptr ? "" : value));
}

}  // namespace

std::vector<std::string> default_nodes() {
  const std::string nodes = variable("WEIR_NODE");
  return split(nodes.empty() ? "127.0.0.1:7400" : nodes, ',');
}

std::string default_token() { return variable("WEIR_TOKEN"); }
std::string default_ca() { return variable("WEIR_CA"); }

}  // namespace weir::client
