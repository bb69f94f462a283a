#pragma once

#include <string>

#include "messages/model/event.hpp"

/// Events that have not come as OTLP, on their way into it.
namespace weir::otlp {

/// A span's, with what OTLP has places of its own for under the names that go there.
AttributeList with_otlp_names(const Attributes& attributes);

/// A log in OTLP's messages. It is what `native::convert` would make, in one pass.
struct PlainLog {
  /// It keeps its room for the next.
  void assign(const Event& plain);

  std::string resource;
  std::string scope;
  std::string record;
};

}  // namespace weir::otlp
