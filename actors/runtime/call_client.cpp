#include "actors/runtime/call_client.hpp"

namespace weir {

void CallClient::send(const std::string& node, const std::string& method, std::string request,
                      const Attempt& attempt, Reply<std::string> done) const {
  if (node.empty() && !clustered_)
    return done(fail(Code::not_found, "this node has no broker: give it that role, or --join"));
  if (node.empty()) return done(fail(Code::unavailable, "no broker has been found yet"));
  done = attempt.guard(std::move(done));
  if (node == self_) return own_.dispatch({node, attempt}, method, request, std::move(done));
  links_.tell(&protocol::Links::call, node, method, std::move(request), attempt, std::move(done));
}

}  // namespace weir
