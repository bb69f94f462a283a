#include "nodes/client/tree.hpp"

#include "messages/schemas/apm.capnp.h"
#include "messages/schemas/wire.hpp"

namespace weir::client {
namespace {

void write(schema::TreeMessage::Builder out, const TreeMessage& message) {
  out.setType(message.type);
  out.setName(message.name);
  if (!message.status.empty()) out.setStatus(message.status);
  if (!message.data.empty()) out.setData(message.data);
  out.setSuccess(message.success);
  out.setTime(to_nanoseconds(message.time));
  if (const auto* span = std::get_if<TreeMessage::Span>(&message.body)) {
    auto transaction = out.initTransaction();
    transaction.setDuration(span->duration.count());
    if (!span->id.empty()) transaction.setId(span->id);
    if (!span->peer.empty()) transaction.setPeer(span->peer);
    if (!span->children.empty())
      wire::fill(transaction.initChildren(wire::size_of(span->children)), span->children, write);
  } else if (const auto* figures = std::get_if<std::vector<Figure>>(&message.body)) {
    wire::fill(out.initHeartbeat(wire::size_of(*figures)), *figures,
               [](auto one, const Figure& figure) {
                 one.setGroup(figure.group);
                 one.setName(figure.name);
                 one.setValue(figure.value);
               });
  } else if (const auto* data = std::get_if<Business>(&message.body)) {
    auto business = out.initBusiness();
    business.setUserId(data->user_id);
    business.setBusinessId(data->business_id);
    wire::fill(business.initFields(wire::size_of(data->fields)), data->fields,
               [](auto one, const auto& field) {
                 one.setName(field.first);
                 one.setValue(field.second);
               });
  }
}

size_t bytes_of(const TreeMessage& message) {
  size_t bytes = message.own_bytes();
  if (const auto* span = std::get_if<TreeMessage::Span>(&message.body)) {
    for (const TreeMessage& child : span->children) bytes += bytes_of(child);
  }
  return bytes;
}

}  // namespace

size_t TreeMessage::own_bytes() const {
  constexpr size_t overhead = 128;
  size_t bytes = overhead + type.size() + name.size() + status.size() + data.size();
  if (const auto* figures = std::get_if<std::vector<Figure>>(&body))
    bytes += overhead * figures->size();
  if (const auto* business = std::get_if<Business>(&body)) {
    for (const auto& [key, value] : business->fields) bytes += overhead + key.size() + value.size();
  }
  return bytes;
}

std::string encode_tree(const TracerOptions& environment, const std::string& thread,
                        const TreeHead& head, const TreeMessage& root) {
  // One segment is smaller, and faster to read.
  constexpr size_t head_bytes = 1024;
  capnp::MallocMessageBuilder message(
      static_cast<unsigned>((head_bytes + bytes_of(root)) / sizeof(capnp::word)));
  auto out = message.initRoot<schema::Tree>();
  out.setService(environment.service);
  out.setHost(environment.host);
  if (!environment.ip.empty()) out.setIp(environment.ip);
  out.setThread(thread);
  out.setId(head.id);
  if (!head.parent_id.empty()) out.setParentId(head.parent_id);
  out.setRootId(head.root_id);
  write(out.initRoot(), root);
  const auto words = capnp::messageToFlatArray(message);
  return {words.asChars().begin(), words.asChars().size()};
}

}  // namespace weir::client
