#include "messages/protocols/calls.hpp"

#include "messages/base/crypto.hpp"

namespace weir {

Result<std::string> MeshIdentity::decrypt(const Artifact& artifact) const {
  for (const std::string& key : keys) {
    if (auto content = weir::decrypt(key, artifact.sealed)) return std::move(*content);
  }
  return fail(Code::unavailable, "none of this node's keys opens the artifact");
}

}  // namespace weir
