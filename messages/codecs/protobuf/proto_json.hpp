#pragma once

#include "messages/codecs/protobuf/proto_schema.hpp"

/// Protobuf's JSON form, as OTLP has it: ids in hexadecimal, and enums as numbers.
namespace weir::proto {

/// Also reads every other form that leaves no doubt: snake_case, enums by name, ids in base64, and
/// numbers with or without quotes. Unknown keys are skipped. So is a value that fits no member, and
/// `warning` names the first.
Result<std::string> from_json(std::string_view json, const Definition& definition,
                              std::string* warning = nullptr);

/// Leaves out unknown fields.
std::string to_json(std::string_view message, const Definition& definition);

/// One member's value alone. Empty if `fields` lack it.
std::string to_json(const std::vector<Field>& fields, const Member& member);

}  // namespace weir::proto
