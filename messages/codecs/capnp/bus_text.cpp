#include "messages/codecs/capnp/bus_text.hpp"

#include <capnp/compat/json.h>
#include <capnp/dynamic.h>
#include <fmt/format.h>

#include "messages/base/text.hpp"
#include "messages/base/units.hpp"
#include "messages/codecs/capnp/bus.hpp"
#include "messages/codecs/json/json.hpp"
#include "messages/codecs/text/binary_text.hpp"
#include "messages/schemas/wire.hpp"

namespace weir {
namespace {

void put_json(std::string& out, const capnp::DynamicValue::Reader& value);

void put_object(std::string& out, capnp::DynamicStruct::Reader object) {
  out += '{';
  for (const auto field : object.getSchema().getFields()) {
    if (out.back() != '{') out += ',';
    const std::string_view name = wire::view(field.getProto().getName());
    const auto value = object.get(field);
    const auto bytes = field.getType().isData() ? wire::view(value.as<capnp::Data>()) : "";
    if (!is_utf8(bytes)) {
      out += fmt::format(R"("{}Base64":"{}")", name, to_base64(bytes));
    } else if (name == "since") {
      out +=
          fmt::format(R"("since":"{}")", format_timestamp(from_nanoseconds(value.as<int64_t>())));
    } else {
      out += fmt::format(R"("{}":)", name);
      put_json(out, value);
    }
  }
  out += '}';
}

/// Cap'n Proto's own encoder quotes large numbers, and passes on bytes that drive a terminal.
void put_json(std::string& out, const capnp::DynamicValue::Reader& value) {
  using Type = capnp::DynamicValue;
  switch (value.getType()) {
    case Type::BOOL: out += value.as<bool>() ? "true" : "false"; return;
    case Type::INT: out += std::to_string(value.as<int64_t>()); return;
    case Type::UINT: out += std::to_string(value.as<uint64_t>()); return;
    case Type::FLOAT: out += fmt::format("{:.6g}", value.as<double>()); return;
    case Type::TEXT: return put_json_string(out, wire::view(value.as<capnp::Text>()));
    case Type::DATA: return put_json_string(out, wire::view(value.as<capnp::Data>()));
    case Type::STRUCT: return put_object(out, value.as<capnp::DynamicStruct>());
    case Type::ENUM: {
      const auto choice = value.as<capnp::DynamicEnum>();
      const auto name = choice.getSchema().getEnumerants()[choice.getRaw()].getProto().getName();
      return put_json_string(out, wire::view(name));
    }
    case Type::LIST:
      out += '[';
      for (const auto item : value.as<capnp::DynamicList>()) {
        if (out.back() != '[') out += ',';
        put_json(out, item);
      }
      out += ']';
      return;
    default: out += "null";
  }
}

capnp::StructSchema::Field field_of(EventType type) {
  return capnp::Schema::from<schema::BusEvent>().getUnionFields()[static_cast<unsigned>(type)];
}

}  // namespace

std::string encode(const BusEvent& event) {
  return wire::encode<schema::BusEvent>([&](auto out) { wire::write(out, event); });
}

Result<BusEvent> decode_bus_event(std::string_view bytes) {
  return wire::decode<schema::BusEvent>(bytes, [](auto in) { return wire::read(in); });
}

std::string type_name_of(const BusEvent& event) {
  if (event.type == EventType::custom) return event.as<Custom>().type;
  return field_of(event.type).getProto().getName();
}

std::string body_to_json(const BusEvent& event) {
  capnp::MallocMessageBuilder message;
  const auto root = message.initRoot<schema::BusEvent>();
  wire::write(root, event);
  std::string json;
  put_json(json, capnp::toDynamic(root.asReader()).get(field_of(event.type)));
  return json;
}

Result<BusEvent> bus_event_from_json(std::string_view json) {
  capnp::MallocMessageBuilder message;
  const auto root = message.initRoot<schema::BusEvent>();
  try {
    capnp::JsonCodec().decode(kj::arrayPtr(json.data(), json.size()),
                              capnp::toDynamic(message.getRoot<schema::BusEvent>()));
  } catch (const kj::Exception& exception) {
    return fail(Code::invalid, R"({} is not an event such as {{"ping": {{}}}}: {})", quote(json),
                exception.getDescription().cStr());
  }
  return wire::read(root.asReader());
}

}  // namespace weir
