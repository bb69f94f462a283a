#include "actors/runtime/call_server.hpp"

#include "messages/base/text.hpp"

namespace weir {

void CallServer::add(const std::string& method, PackedHandler handler) const {
  const std::lock_guard lock(table_->mutex);
  table_->handlers[method] = std::make_shared<const PackedHandler>(std::move(handler));
}

void CallServer::dispatch(const Caller& caller, const std::string& method, std::string_view request,
                          Reply<std::string> done) const {
  std::unique_lock lock(table_->mutex);
  const auto found = table_->handlers.find(method);
  const auto handler = found == table_->handlers.end() ? nullptr : found->second;
  lock.unlock();
  if (method.starts_with("broker.") && (!handler || broker_.get()->name != self_))
    return done(fail(Code::unavailable, self_ + " is not the broker"));
  if (!handler) return done(fail(Code::unavailable, self_ + " does not serve " + quote(method)));
  (*handler)(caller, request, std::move(done));
}

}  // namespace weir
