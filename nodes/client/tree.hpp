#pragma once

#include <weir/apm.hpp>

#include "messages/base/time.hpp"

namespace weir::client {

/// A message that has been made, with those below it.
struct TreeMessage {
  std::string type;
  std::string name;
  std::string status;
  std::string data;
  bool success = true;
  Time time;

  struct Span {
    Duration duration{};
    std::string id;
    std::string peer;
    std::vector<TreeMessage> children;
  };

  /// Nothing for an event.
  std::variant<std::monostate, Span, std::vector<Figure>, Business> body;

  /// About what it takes when sent, without its children.
  [[nodiscard]] size_t own_bytes() const;
};

struct TreeHead {
  std::string id;
  std::string parent_id;
  std::string root_id;
};

/// A Tree of `apm.capnp`.
std::string encode_tree(const TracerOptions& environment, const std::string& thread,
                        const TreeHead& head, const TreeMessage& root);

}  // namespace weir::client
